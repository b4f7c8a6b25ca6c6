//! Formats that cut files at lines, marks and lengths.

use howdah::fs::FsPath;
use howdah::testing::check_input_format;
use howdah::{Configuration, Context, Registry};

use super::*;

#[test]
fn each_format_keeps_the_promises_of_a_format() {
    let mut random = fastrand::Rng::with_seed(11);
    let pieces = ["<r>a\tb</r>\n", "##", "#", "\r\n", "\r", "x,\"y\"\n", "\n\"1\n2\"\n"];
    let file: String = (0..40).map(|_| pieces[random.usize(..pieces.len())]).collect();
    let sandbox = with_input(format!("{file:-<300}"));
    let marks = "stream.recordreader.begin=<r> stream.recordreader.end=</r>";
    let cases = [
        ("text", ""),
        ("text", "textinputformat.record.delimiter=##"),
        ("key-value", ""),
        ("nline", ""),
        ("combine-text", ""),
        ("fixed-length", "fixedlengthinputformat.record.length=6"),
        ("whole-file", ""),
        ("xml", marks),
        ("xml", &format!("{marks} stream.recordreader.slowmatch=true")),
        ("csv", "howdah.csv.delimiter=, howdah.csv.skip-lines=1"),
    ];
    for (format, settings) in cases {
        let mut conf = Configuration::defaults();
        settings
            .split(' ')
            .filter_map(|pair| pair.split_once('='))
            .for_each(|(key, value)| conf.set(key, value));
        let context = Context::new(conf, Registry::linked().unwrap());
        let records = check_input_format(&context, format, &FsPath::local(sandbox.path("in")).unwrap());
        assert!(!records.unwrap_or_else(|error| panic!("{format} {settings}: {error}")).is_empty());
    }
}

#[test]
fn whole_files_reach_their_tasks_byte_for_byte() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", b"\0\n\r\xff").write("in/b", b"\0\n\r\xff").write("in/empty", "");
    sandbox.script("map", "#!/bin/sh\necho ${mapreduce_map_input_file##*/} $(od -An -tx1)\n");
    let options = "-inputformat whole-file -mapper map -numReduceTasks 0 -D fs.local.block.size=1";
    assert_eq!(parts(&sandbox, options), ["a 00 0a 0d ff\t\n", "b 00 0a 0d ff\t\n", "empty\t\n"]);
    refused(&sandbox, &format!("{options} -D howdah.record.max-size=3"), &["in/a", "longer than 3 bytes"]);
}

#[test]
fn a_delimiter_is_found_after_a_false_start_at_every_cut() {
    assert_at_every_cut(&with_input("1aab2"), "-D textinputformat.record.delimiter=ab", &["1a", "2"]);
}

#[test]
fn control_characters_can_delimit_and_separate() {
    let sandbox = with_input("a\u{1}1\r\nb\u{1}2");
    assert_eq!(
        parts(&sandbox, &format!("{COPY} -D 'textinputformat.record.delimiter=\u{1}'")),
        ["a\n1\nb\n2\n"]
    );
    let count = "-mapper 'wc -c' -D 'textinputformat.record.delimiter=\r\n'";
    assert_eq!(parts(&sandbox, count), ["8\t\n"]);
    let pairs = "-inputformat key-value -D 'key.value.separator.in.input.line=\u{1}'";
    assert_eq!(parts(&sandbox, pairs), ["a\t1\nb\t2\n"]);
}

#[test]
fn a_key_value_separator_may_have_several_bytes() {
    let options = "-inputformat key-value -D key.value.separator.in.input.line=::";
    assert_at_every_cut(&with_input("a:b::c::d\r\ne\n"), options, &["a:b\tc::d", "e\t"]);
}

#[test]
fn a_line_past_the_limit_is_refused_with_its_file_and_offset() {
    let sandbox = with_input(format!("short\n{}\nshort\n", "x".repeat(1 << 20)));
    for key in ["mapreduce.input.linerecordreader.line.maxlength", "howdah.record.max-size"] {
        refused(&sandbox, &format!("{COPY} -D {key}=1024"), &["work/in", "byte 6 is longer than 1024", key]);
    }
    assert!(!sandbox.path("out/_SUCCESS").exists());
}

#[test]
fn utf_16_is_refused_by_name() {
    let sandbox = with_input(b"\xff\xfea\0\r\0\n\0");
    for format in ["text", "key-value", "csv"] {
        refused(&sandbox, &format!("{COPY} -inputformat {format}"), &["work/in", "UTF-16"]);
    }
}

#[test]
fn nline_gives_each_task_its_lines_whatever_ends_them() {
    let mut random = fastrand::Rng::with_seed(12);
    for per_map in [1, 2, 3, 1, 2, 3] {
        let lines: Vec<String> = (0..random.usize(1..9)).map(|number| format!("{number}\n")).collect();
        let ends = lines.iter().map(|line| line.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]));
        let file: String = ends.collect();
        let sandbox = with_input(if random.bool() { file.trim_end() } else { &file });
        let options = "-D howdah.split.strategy=nline -D mapreduce.input.lineinputformat.linespermap";
        let mut found = parts(&sandbox, &format!("{COPY} {options}={per_map}"));
        found.sort();
        assert_eq!(found, lines.chunks(per_map).map(<[_]>::concat).collect::<Vec<_>>(), "{file:?}");
    }
}

#[test]
fn nline_makes_hadoops_splits_and_loses_nothing() {
    let sandbox = with_input("bb\ndddd\r\nc");
    let ranges = "-inputformat nline -mapper 'sh -c \"echo $map_input_start $map_input_length\"'";
    assert_eq!(parts(&sandbox, ranges), ["0 2\t\n2 6\t\n8 1\t\n"]);
    sandbox.write("in", "\na\nb\n");
    assert_eq!(sorted_lines(&sandbox, &format!("{COPY} -inputformat nline")), ["0\t", "1\ta", "3\tb"]);
    sandbox.write("in", "a\nb");
    let bytes =
        "-inputformat fixed-length -D fixedlengthinputformat.record.length=1 -D howdah.split.strategy=nline";
    assert_eq!(stream(&sandbox, bytes).exits(0).counter("Map input records"), 3);
}

#[test]
fn xml_records_come_once_at_every_cut_and_an_open_one_is_refused() {
    let (sandbox, reader) =
        (with_input("x<a>1</a> <a><a>2</a></a>"), "-inputreader 'xml,begin=<a>,end=</a>'");
    assert_at_every_cut(&sandbox, reader, &["<a>1</a>\t", "<a><a>2</a>\t"]);
    refused(sandbox.write("in", "<a>1</a><a>2"), reader, &["work/in", "record at byte 8 is not closed"]);
    refused(&sandbox, "-inputformat xml", &["two marks"]);
    let mistyped = format!("streaming -input in -output none {COPY} -inputreader 'xml,begin=<A>,end=</A>'");
    sandbox.run(&mistyped).exits(0).says(&["no XML record starts in", "work/in"]);
}

#[test]
fn slowmatch_takes_patterns_and_passes_over_cdata() {
    let record = format!("<a id='1'><![CDATA[{}</a>]]></a>", "x".repeat(50_000));
    let sandbox = with_input(format!("<all><![CDATA[<a>]]>{}</all>", format!("{record}<a>2</a>").repeat(9)));
    let options = format!("{COPY} -inputreader 'StreamXmlRecordReader,begin=<a[ >],end=</a>,slowmatch=true'");
    assert!(parts(&sandbox, &options) == [format!("{record}\t\n<a>2</a>\t\n").repeat(9)]);
    refused(sandbox.write("in", "<a><![CDATA[</a>"), &options, &["CDATA at byte 3 is not closed"]);
}

#[test]
fn the_null_output_counts_records_and_writes_none() {
    let sandbox = with_input("a\nb\n");
    let ran = stream(&sandbox, "-mapper cat -outputformat org.apache.hadoop.mapred.lib.NullOutputFormat");
    assert_eq!(ran.exits(0).counter("Reduce output records"), 2);
    assert_eq!(sandbox.names("out"), ["_SUCCESS"]);
}
