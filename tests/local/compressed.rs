//! Files as the compressors' own commands write them.

use crate::bash;
use crate::support::Sandbox;

#[test]
fn every_usual_suffix_is_decoded_in_any_case() {
    let sandbox = Sandbox::new();
    let files = [
        ("xz", "a.xz a.XZ"),
        ("xz -9e", "b.xz"),
        ("xz --format=lzma", "a.lzma"),
        ("zstd", "a.zstd a.ZSTD a.Zst"),
        ("gzip", "a.gzip a.bgz a.GZ"),
        ("bzip2", "a.bzip2 a.bz a.BZ2"),
    ];
    for (compressor, names) in files {
        bash(
            &sandbox,
            &format!("mkdir -p in; for name in {names}; do echo word | {compressor} > in/$name; done"),
        )
        .exits(0);
    }
    bash(&sandbox, "{ cat in/a.xz; head -c 8 /dev/zero; cat in/b.xz; head -c 4 /dev/zero; } > in/joined.xz")
        .exits(0);
    sandbox.ok("run wordcount in out");
    assert_eq!(sandbox.read("out/part-r-00000"), "word\t15\n");
}

#[test]
fn xz_is_written_and_its_faults_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write("text.xz", "only text\n");
    sandbox.ok("run sort in out -D mapred.output.compress=true -D mapred.output.compression.codec=xz");
    assert_eq!(bash(&sandbox, "xz -dc out/part-r-00000.xz; head -c 40 out/*.xz > cut.xz").stdout, "a\n");
    sandbox.run("run sort cut.xz a").exits(1).says(&["cut.xz", "cut short"]);
    sandbox.run("run sort text.xz a").exits(1).says(&["text.xz", "suffix"]);
}

#[test]
fn a_large_window_is_read_within_the_budget_or_named() {
    for (compressor, suffix, window) in [
        ("zstd --long=31", "zst", 2048),
        ("zstd --long=27", "zst", 128),
        ("xz --lzma2=preset=0,dict=64MiB", "xz", 64),
    ] {
        let sandbox = Sandbox::new();
        let lines = "yes $(printf %01000d 0) | head -n 20000";
        let make =
            format!("mkdir in; {lines} | {compressor} > in/a.{suffix}; cp in/a.{suffix} in/b.{suffix}");
        bash(&sandbox, &make).exits(0);
        let job = "streaming -input in -output out -overwrite -mapper 'wc -l' -D howdah.threads=2";
        sandbox.ok(&format!("{job} -D howdah.memory=64m"));
        assert_eq!(sandbox.read("out/part-00000"), "20000\t\n20000\t\n");
        let refused = sandbox.run(&format!("{job} -D howdah.memory=32m")).exits(1);
        let remedy = format!("-D howdah.memory={}m", 2 * window);
        assert!(!refused.says(&[&format!("window of {window} MiB"), &remedy]).stderr.contains("damaged"));
    }
}
