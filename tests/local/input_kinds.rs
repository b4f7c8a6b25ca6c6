//! Input that is not the plain text file that it seems to be.

use crate::support::Sandbox;
use crate::{assert_never_started, bash, parts};

const TEXT_FORMATS: [&str; 8] = [
    "-inputformat text",
    "-inputformat key-value",
    "-inputformat nline",
    "-inputformat combine-text",
    "-inputformat csv",
    "-inputformat auto",
    "-inputreader xml,begin=<a>,end=</a>",
    "-D textinputformat.record.delimiter=;",
];

#[test]
fn a_binary_file_is_named_in_every_format_that_reads_text() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a", "word\n")
        .write("parquet", b"PAR1\x15\x04\x15\x10\x15\x14L\x15\x02\x15\x00\x12\x00\x00PAR1")
        .write("avro", b"Obj\x01\x04\x14avro.codec\x08null\x16avro.schema\x10\"string\"\x00")
        .write("a.lzo", b"\x89LZO\x00\r\n\x1a\n\x10\x40\x20\xa0\x09\x40")
        .write("png", b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")
        .write("wide", b"\xff\xfe<\x00a\x00>\x00");
    let make = "gzip <a >gz; bzip2 <a >bz; xz <a >x; zstd <a >z; tar cf tar a; tar czf a.tar.gz a; \
                python3 -m zipfile -c zip a; howdah run sort a seq -outputformat sequence";
    bash(&sandbox, make).exits(0);
    let kinds = [
        ("gz", "gzip data", ".gz"),
        ("bz", "bzip2 data", ".bz2"),
        ("x", "xz data", ".xz"),
        ("z", "zstd data", ".zst"),
        ("zip", "ZIP", "unpack"),
        ("tar", "(.tar)", "unpack"),
        ("parquet", "Parquet", "-inputformat parquet"),
        ("avro", "Avro", "export"),
        ("a.lzo", "(.lzo)", "decompress"),
        ("png", "(.png)", "whole-file"),
        ("wide", "UTF-16", "UTF-8"),
        ("seq", "SequenceFile", "-inputformat sequence"),
    ];
    for (file, kind, remedy) in kinds {
        let said = [&format!("work/{file}"), kind, remedy, "howdah.input.binary=true"];
        assert_never_started(sandbox.run(&format!("run wordcount {file} out")), &said);
    }
    for format in TEXT_FORMATS {
        let job = format!("streaming -output out -overwrite {format} -input");
        sandbox.run(&format!("{job} zip")).exits(1).says(&["ZIP"]);
        sandbox.run(&format!("{job} a.tar.gz")).exits(1).says(&["(.tar)"]);
        sandbox.ok(&format!("{job} tar -D howdah.input.binary=true"));
    }
    for format in ["auto", "whole-file"] {
        sandbox.ok(&format!(
            "streaming -input seq -output out -overwrite -mapper 'wc -c' -inputformat {format}"
        ));
    }
}

#[test]
fn a_binary_file_is_found_among_many_others() {
    let sandbox = Sandbox::new();
    (0..150).for_each(|number| _ = sandbox.write(&format!("in/{number}"), "a\n"));
    bash(&sandbox, "echo a | gzip > in/last; howdah run wordcount in out")
        .exits(1)
        .says(&["in/last", "gzip"]);
}

#[test]
fn text_is_never_refused_for_how_it_begins() {
    let sandbox = Sandbox::new();
    let tar_like = format!("{}ustar  ", "x".repeat(257));
    let starts = [
        "BZh91AY&SY",
        "PK",
        "MZ",
        "SEQ",
        "SEQ\x01",
        "PAR1",
        "Obj",
        "Obj\x01",
        "ORC",
        "%PDF-1.4",
        "GIF89a",
        "BM",
        "ID3",
        "RIFF....WAVE",
        "!<arch>",
        "x^",
        "ARROW1",
        "<?xml version",
        "#!/bin/sh",
        "{\\rtf1",
        "\u{feff}MZ",
        &tar_like,
    ];
    let endings: [&[u8]; 5] =
        [b"\n", b" caf\xe9\r\n", b"\x01b\x02c\x03d\n", b"\x1b[0m\x07\x0c\n", b" one\0two\0\n"];
    for (number, start) in starts.iter().enumerate() {
        for (variant, ending) in endings.iter().enumerate() {
            sandbox.write(&format!("in/{number}-{variant}"), [start.as_bytes(), ending].concat());
        }
    }
    let files = (starts.len() * endings.len()) as i64;
    for format in ["text", "csv -D howdah.csv.delimiter=,", "key-value"] {
        let ran = sandbox.ok(&format!("streaming -input in -output out -overwrite -inputformat {format}"));
        assert_eq!(ran.counter("Map input records"), files);
    }
}

#[test]
fn a_name_that_is_also_a_pattern_is_refused_with_both_spellings() {
    for (name, other, as_name, as_pattern) in [
        ("r[1].txt", "r1.txt", r"r\[1\].txt", "{r[1].txt}"),
        ("r{1,2}", "r1", r"r\{1\,2\}", "{r{1,2}}"),
        ("r?", "r1", r"r\?", "{r?}"),
        ("r*", "r1", r"r\*", "{r*}"),
        (r"r\1", "r1", r"r\\1", r"{r\1}"),
    ] {
        let sandbox = Sandbox::new();
        let sort = |input: &str| sandbox.run(&format!("run sort '{input}' out -overwrite"));
        sandbox.write(name, "named\n");
        sort(name).exits(0);
        sandbox.write(other, "other\n");
        assert_never_started(sort(name), &[name, other, as_name, as_pattern]);
        sort(as_name).exits(0);
        assert_eq!(parts(&sandbox, "out"), b"named\n");
        sort(as_pattern).exits(0);
        assert!(parts(&sandbox, "out").ends_with(b"other\n"));
    }
}

#[test]
fn a_folder_or_a_list_can_have_two_readings_too() {
    let sandbox = Sandbox::new();
    sandbox.write("d[1]/a.txt", "named\n").ok("run sort d[1]/*.txt out");
    sandbox.write("d1/a.txt", "other\n").write("a,b", "both\n").write("a", "").write("b", "");
    assert_never_started(sandbox.run("run sort d[1]/*.txt out -overwrite"), &[r"d\[1\]", "d1/a.txt"]);
    assert_never_started(sandbox.run("run sort a,b out -overwrite"), &["a and b", r"a\,b"]);
    sandbox.ok(r"run sort 'a\,b' out -overwrite");
    assert_eq!(parts(&sandbox, "out"), b"both\n");
}

#[test]
fn csv_that_another_delimiter_fits_asks_for_it() {
    let sandbox = Sandbox::new();
    let job = "streaming -input in -output out -overwrite -inputformat csv -mapper cat -numReduceTasks 0";
    for (file, delimiter) in [
        ("oats;0,50;1,25\n", ";"),
        ("0,50;1,25\r\n2,5;3,5\r\n", ";"),
        ("oats\t0,50\n", r"\t"),
        ("Lee, Ann, Dr|1,200,000\nWu, Li, Mr|3,000,000\n", "|"),
        ("a,b,c;1\nd;2\n", ";"),
        ("Prices\noats;1\nrye;2\n", ";"),
        ("a\x01b\n", r"\x01"),
    ] {
        let remedy = format!("-D 'howdah.csv.delimiter={delimiter}'");
        assert_never_started(sandbox.write("in", file).run(job), &["work/in", &remedy, "delimiter=,"]);
        sandbox.ok(&format!("{job} {remedy}"));
    }
    sandbox.write("in", "oats;0,50;1,25\n").ok(&format!("{job} -D howdah.csv.delimiter=;"));
    assert_eq!(parts(&sandbox, "out"), b"oats\t0,50\t1,25\n");
    for file in
        ["id,tags\n1,a;b;c\n", "1,Up,Comedy|Drama\n2,It,Drama|Horror\n", "1,\"a;b\"\n", "12:30 a\n12:31 b\n"]
    {
        sandbox.write("in", file).ok(job);
    }
}

#[test]
fn pipes_are_read_and_leave_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "a\n");
    for line in [
        "printf 'b\\na\\n' | howdah run sort - out",
        "printf 'b\\na\\n' | howdah run sort /dev/stdin out -numReduceTasks 2",
        "echo b | howdah streaming -input a - /dev/null -output out -mapper cat",
        "howdah streaming -input <(echo b) -input <(cat a) -output out -mapper cat",
        "printf 'skipped\\nb\\n' > b; { read; howdah run sort a,- out; } < b",
        "mkfifo p.gz; echo b | gzip > p.gz & howdah run sort a p.gz out; rm p.gz",
    ] {
        bash(&sandbox, &format!("set -e; rm -rf out; {line}")).exits(0);
        assert_eq!(String::from_utf8_lossy(&parts(&sandbox, "out")).replace('\t', ""), "a\nb\n", "{line}");
        sandbox.assert_tidy();
    }
    bash(&sandbox, "echo a a | howdah run grep a - found && cat found/part*").exits(0).prints(&["2\ta"]);
    assert_never_started(sandbox.run("run sort /dev/zero x"), &["/dev/zero", "a device"]);
    assert_never_started(sandbox.write("-", "").run("run sort - x"), &["/dev/stdin or ./-"]);
}

#[test]
fn a_file_whose_length_says_nothing_is_read_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.ok("run sort /proc/version out");
    assert_eq!(parts(&sandbox, "out"), std::fs::read("/proc/version").unwrap());
    assert_never_started(sandbox.run("run sort /proc/versio? x"), &["/proc/version", "length reads 0"]);
}
