//! Compressed input and output, and shipped archives, through the real binary.

mod support;

use std::fs;

use support::{Ran, Sandbox};

/// The short name, the suffix and Hadoop's class.
const CODECS: [(&str, &str, &str); 6] = [
    ("gzip", "gz", "GzipCodec"),
    ("deflate", "deflate", "DefaultCodec"),
    ("bzip2", "bz2", "BZip2Codec"),
    ("snappy", "snappy", "SnappyCodec"),
    ("lz4", "lz4", "Lz4Codec"),
    ("zstd", "zst", "ZStandardCodec"),
];
const COPY: &str = "streaming -mapper cat -numReduceTasks 0";

fn lines(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|number| format!("{number}\t{}\n", random.u64(..))).collect()
}

fn shell(sandbox: &Sandbox, script: &str) {
    Ran::of(sandbox.program("sh").args(["-ec", script])).exits(0);
}

/// Compresses a file into the only part of `output`.
fn compress(sandbox: &Sandbox, input: &str, output: &str, codec: &str) {
    let key = "-D mapreduce.output.fileoutputformat.compress";
    let whole = "-D mapreduce.job.maps=1 -D bzip2.compress.blocksize=1";
    sandbox.ok(&format!("{COPY} {whole} {key}=true {key}.codec={codec} -input {input} -output {output}"));
}

fn decompress(sandbox: &Sandbox, input: &str) -> String {
    sandbox.ok(&format!("{COPY} -D mapreduce.job.maps=1 -input {input} -output plain -overwrite"));
    sandbox.read("plain/part-00000")
}

#[test]
fn each_codec_answers_to_its_names_and_reads_its_own_files() {
    let (sandbox, text) = (Sandbox::new(), lines(100));
    sandbox.write("in", &text).write("empty", "");
    for (name, suffix, class) in CODECS {
        compress(&sandbox, "in", name, name);
        assert_eq!(sandbox.names(name), ["_SUCCESS", &format!("part-00000.{suffix}")]);
        assert_eq!(decompress(&sandbox, name), text);
        compress(&sandbox, "empty", class, &format!("org.apache.hadoop.io.compress.{class}"));
        assert_eq!(decompress(&sandbox, &format!("{class}/part-00000.{suffix}")), "");
    }
}

#[test]
fn joined_gzip_members_are_read_and_fail_without_their_last_bytes() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "(echo a | gzip; echo b | gzip) > two.gz; head -c -4 two.gz > cut.gz");
    assert_eq!(decompress(&sandbox, "two.gz"), "a\t\nb\t\n");
    shell(&sandbox, "cp two.gz TWO.GZ");
    assert_eq!(decompress(&sandbox, "TWO.GZ"), "a\t\nb\t\n");
    let place =
        format!("cut short at compressed byte {}", fs::metadata(sandbox.path("cut.gz")).unwrap().len());
    sandbox.run(&format!("{COPY} -input cut.gz -output out")).exits(1).says(&["cut.gz", &place]);
    assert!(!sandbox.path("out/_SUCCESS").exists());
}

#[test]
fn a_short_or_misnamed_file_fails_the_job_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", lines(100));
    for (name, suffix, _) in CODECS {
        compress(&sandbox, "in", name, name);
        let whole = fs::read(sandbox.path(&format!("{name}/part-00000.{suffix}"))).unwrap();
        let [short, misnamed] = ["short", "misnamed"].map(|stem| format!("{stem}.{suffix}"));
        sandbox.write(&short, &whole[..500]).write(&misnamed, lines(100));
        for (file, cause) in [(short, "cut short at compressed byte 500"), (misnamed, "compressed byte")] {
            sandbox.run(&format!("{COPY} -input {file} -output {file}.out")).exits(1).says(&[&file, cause]);
            assert!(!sandbox.path(&format!("{file}.out/_SUCCESS")).exists());
        }
    }
}

#[test]
fn bzip2_input_is_split_and_each_line_comes_once() {
    let (sandbox, text) = (Sandbox::new(), lines(15_000));
    sandbox.write("in", text.replace('\n', "\r\n"));
    // The second stream starts between a CR and its LF.
    let seam = sandbox.read("in")[200_000..].find('\n').unwrap() + 200_000;
    shell(&sandbox, &format!("(head -c {seam} in | bzip2 -1; tail -c +{} in | bzip2 -1) > in.bz2", seam + 1));
    for maps in [2, 23] {
        let output = format!("out{maps}");
        sandbox.ok(&format!("{COPY} -D mapreduce.job.maps={maps} -input in.bz2 -output {output}"));
        let mut parts: Vec<String> =
            sandbox.files(&output).into_values().map(|part| String::from_utf8(part).unwrap()).collect();
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| part.split('\t').next().unwrap().parse::<u32>().unwrap());
        assert!(parts.len() >= maps.min(4) && parts.concat() == text, "{maps} maps, {} parts", parts.len());
    }
}

#[test]
fn a_task_sees_an_archives_modes_and_links() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "x\n").script("pack/bin/run", "#!/bin/sh\ncat; cat kit/link kit/twin\n");
    sandbox.write(&format!("pack/{}/note", "long".repeat(40)), "note\n");
    shell(&sandbox, "cd pack; ln -s long*/note link; ln long*/note twin; truncate -s 1M holes");
    shell(&sandbox, "tar -C pack -czSf gnu.TGZ .; tar -C pack --format=pax -cf pax.tar .");
    for archive in ["gnu.TGZ", "pax.tar"] {
        let job = "streaming -input in -output out -overwrite -mapper 'sh -c kit/bin/run' -numReduceTasks 0";
        sandbox.ok(&format!("{job} -archives {archive}#kit"));
        assert_eq!(sandbox.read("out/part-00000"), "x\t\nnote\t\nnote\t\n");
    }
    sandbox.assert_tidy();
}

#[test]
fn a_bad_archive_fails_the_job_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", lines(100));
    shell(&sandbox, "tar -czf kit.tgz in; head -c -4 kit.tgz > cut.tgz; tar -cPf far.tar \"$PWD/in\"");
    for (archive, options, cause) in [
        ("cut.tgz", "", "cut short at compressed byte"),
        ("far.tar", "", "outside the folder"),
        ("kit.tgz", "-D howdah.archive.max-size=1k", "raise howdah.archive.max-size"),
    ] {
        let ran =
            sandbox.run(&format!("{COPY} {options} -archives {archive} -input in -output {archive}.out"));
        ran.exits(1).says(&[archive, cause]);
    }
    sandbox.assert_tidy();
}

#[test]
fn a_gzipped_tar_cut_at_any_length_fails() {
    let sandbox = Sandbox::new();
    shell(sandbox.write("in", "x\n"), "tar -czf kit.tgz in");
    let whole = fs::read(sandbox.path("kit.tgz")).unwrap();
    let context =
        howdah::Context::new(howdah::Configuration::defaults(), howdah::Registry::linked().unwrap());
    let tgz = context.plugin::<dyn howdah::task::Unpacker>(".tar.gz").unwrap();
    for len in 0..whole.len() {
        sandbox.write("cut.tgz", &whole[..len]);
        let error = tgz.unpack(&sandbox.path("cut.tgz"), &sandbox.beside("tmp")).unwrap_err().to_string();
        assert!(error.contains("cut short") && error.ends_with(&format!("byte {len}")), "{error}");
    }
}

#[test]
#[ignore = "needs the commands zstd, lz4 and zip"]
fn files_of_the_usual_commands_are_read() {
    let (sandbox, text) = (Sandbox::new(), lines(20_000));
    sandbox.write("in", &text);
    shell(&sandbox, "(zstd < in; pzstd -c in) > a.zst; (lz4 < in; lz4 -B4 -BD -BX < in) > a.lz4");
    for file in ["a.zst", "a.lz4"] {
        assert!(decompress(&sandbox, file) == text.repeat(2), "{file}");
    }
    compress(&sandbox, "in", "ours", "zstd");
    shell(&sandbox, "zstd -dc ours/part-00000.zst | cmp - in; lz4 -l < in > old.lz4");
    sandbox.run(&format!("{COPY} -input old.lz4 -output old")).exits(1).says(&["old.lz4", "lz4 -l"]);
    sandbox.script("pack/run", "#!/bin/sh\nwc -l\n");
    // Through a pipe, zip gives each size after its file, and cannot write a link.
    shell(&sandbox, "cd pack; ln -s run é; zip -qry ../linked.zip .; zip -qr - . | cat > ../piped.zip");
    for kit in ["linked", "piped"] {
        sandbox.ok(&format!(
            "streaming -archives {kit}.zip#kit -input a.zst -output {kit} -mapper 'sh -c kit/é'"
        ));
        assert_eq!(sandbox.read(&format!("{kit}/part-00000")), "40000\t\n");
    }
}

#[test]
#[ignore = "needs Hadoop: run `tests/services/hadoop jars DIR` and set HOWDAH_TEST_HADOOP=DIR"]
fn hadoops_codecs_read_ours_and_we_read_theirs() {
    let (sandbox, mut pairs, mut checks) = (Sandbox::new(), Vec::new(), Vec::new());
    for (input, text) in [("full", lines(40_000)), ("empty", String::new())] {
        sandbox.write(input, text);
        // Hadoop's zstd needs a native library, which its jars do not hold.
        for (name, suffix, _) in &CODECS[..5] {
            let (ours, theirs, back) =
                (format!("{input}-{name}"), format!("{input}.{suffix}"), format!("{input}-{name}-back"));
            compress(&sandbox, input, &ours, name);
            pairs.extend([
                input.to_owned(),
                theirs.clone(),
                format!("{ours}/part-00000.{suffix}"),
                back.clone(),
            ]);
            checks.push((input, theirs, back));
        }
    }
    let mut java = sandbox.program(std::env::var("HOWDAH_TEST_HADOOP").unwrap() + "/bin/hadoop-java");
    Ran::of(java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/Codecs.java")).args(pairs)).exits(0);
    for (input, theirs, back) in checks {
        assert!(sandbox.read(&back) == sandbox.read(input), "{back}");
        assert!(decompress(&sandbox, &theirs) == sandbox.read(input), "{theirs}");
    }
}
