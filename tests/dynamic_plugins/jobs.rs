//! A loaded job does all that a linked one does.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Sandbox, eventually};
use crate::{library, mirror};

fn with_words() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for file in 0..3 {
        let line = |_| format!("w{}\tw{} größe\n", random.u32(..20_000), random.u32(..50));
        sandbox.write(&format!("in/{file}"), (0..12_000).map(line).collect::<String>());
    }
    sandbox
}

/// The closing report, less what depends on time.
fn counters(stderr: &str) -> Vec<&str> {
    stderr.lines().filter(|line| line.starts_with("\t\t") && !line.contains("(ms)")).collect()
}

#[test]
#[ignore = "needs the libraries"]
fn loaded_jobs_give_the_bytes_and_counters_of_linked_ones() {
    let (sandbox, mirror) = (with_words(), mirror());
    let small =
        "-D howdah.sort.buffer=100k -numReduceTasks 3 -D mapreduce.output.fileoutputformat.compress=true";
    for job in ["wordcount", "sort", "grep 'w1[0-9]*'"] {
        for options in ["", small] {
            let linked = sandbox.ok(&format!("run {job} {options} -overwrite in linked"));
            let loaded =
                sandbox.ok(&format!("run loaded-{job} {options} -libjars {mirror} -overwrite in loaded"));
            assert!(sandbox.files("loaded") == sandbox.files("linked"), "{job} {options}");
            assert_eq!(counters(&loaded.stderr), counters(&linked.stderr));
            assert!(loaded.counter("Map input records") == 36_000 && !loaded.stderr.contains("warning"));
        }
    }
    sandbox.assert_tidy();
}

#[test]
#[ignore = "needs the libraries"]
fn a_streaming_job_runs_on_loaded_parts_alone() {
    let (sandbox, mirror) = (with_words(), mirror());
    let run = |loaded: &str, output: &str| {
        let parts = format!("-inputformat {loaded}text -outputformat {loaded}text -partitioner {loaded}hash");
        let keys =
            format!("-D howdah.split.strategy={loaded}mapreduce -D mapreduce.framework.name={loaded}local");
        let paths = format!(
            "-input {loaded}file:{0}/in -output {loaded}file:{0}/{output}",
            sandbox.path("").display()
        );
        let stages = "-D stream.map.input.ignoreKey=true -mapper 'cut -f2' -combiner uniq -reducer 'uniq' -numReduceTasks 2";
        sandbox.ok(&format!("streaming -libjars {mirror} {parts} {keys} {paths} {stages}"))
    };
    let (linked, loaded) = (run("", "linked"), run("loaded-", "loaded"));
    assert_eq!(sandbox.files("loaded"), sandbox.files("linked"));
    for title in ["Bytes Read", "Bytes Written", "Combine input records", "Reduce output records"] {
        assert!(loaded.counter(title) == linked.counter(title) && loaded.counter(title) > 0, "{title}");
    }
}

#[test]
#[ignore = "needs the libraries"]
fn a_loaded_job_has_all_of_its_task() {
    let (sandbox, mirror) = (Sandbox::new(), mirror());
    sandbox.write("in", "a 1\nbb 2\na 3\n").write("more", "a 4\n").write("lib/p", "+");
    let ran = sandbox
        .ok(&format!("run everything -libjars {mirror} -files lib/p#prefix -numReduceTasks 2 more in out"));
    let files = ["part-r-00000", "part-r-00001", "seen-m-00000", "seen-m-00001"];
    let files = files.map(|name| sandbox.read(&format!("out/{name}")));
    assert_eq!(files, ["bb\t+2\n", "a\t+1,+3,+extra:4\n", "in\t0\nin\t4\nin\t9\n", "more\t0\n"]);
    assert_eq!((ran.counter("lines"), ran.counter("Bytes Written")), (4, files.concat().len() as i64));
    sandbox.ok("job -logs last").prints(&["the mapper has started"]);
    sandbox.ok("job -status last").prints(&["obeying"]);

    sandbox.ok(&format!("run backwards -libjars {mirror} in back"));
    assert_eq!(sandbox.read("back/part-r-00000"), "bb\t2\na\t1,3\n");
    sandbox
        .ok(&format!("check -libjars {mirror} run loaded-wordcount in unused"))
        .prints(&["stays the same"]);
    sandbox
        .run(&format!("run backwards -libjars {mirror} -D howdah.thread=1 in typo"))
        .says(&["howdah.threads?"]);
}

#[test]
#[ignore = "needs the libraries"]
fn a_panic_fails_the_job_and_its_task_can_be_replayed() {
    let (sandbox, run) = (Sandbox::new(), format!("run everything -libjars {} more in out", mirror()));
    sandbox.write("in", "a 1\na panic\n").write("more", "");
    sandbox.run(&run).exits(1).says(&["panicked: in the combiner"]);
    sandbox.write("in", "a 1\npanic now\n");
    sandbox.run(&run).exits(1).says(&[
        "at byte 4",
        "jobs.rs",
        "panicked: in the mapper",
        "the mapper has started",
    ]);
    sandbox.ok("replay last --find").prints(&["line 2", "panic now"]);
    assert_eq!(sandbox.names(""), ["in", "more"]);
    sandbox.assert_tidy();
}

#[test]
#[ignore = "needs the libraries"]
fn an_interrupt_reaches_the_jobs_code() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "hang started\n");
    let mut command = sandbox.command(&format!("run backwards -libjars {} in out", mirror()));
    let mut client = command.stderr(Stdio::null()).spawn().unwrap();
    eventually("the mapper hangs", || sandbox.path("started").exists());
    kill_process(Pid::from_child(&client), Signal::INT).unwrap();
    eventually("the client ends", || client.try_wait().unwrap().is_some());
    assert_eq!(client.wait().unwrap().code(), Some(130));
    sandbox.assert_tidy();
}

#[test]
#[ignore = "needs the libraries"]
fn libraries_travel_with_the_job() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a b a\n").write("lib/notes", "");
    std::fs::copy(mirror(), sandbox.path("lib/mirror.so")).unwrap();
    // Before the first task starts, the client's copy is gone.
    sandbox.script("apart", "#!/bin/sh\nrm -rf lib\ncd / && exec env -i \"$@\"\n");
    let runner = format!("-libjars {} -D mapreduce.framework.name=prefix", library("prefix_runner"));
    sandbox.ok(&format!(
        "run loaded-wordcount -D howdah.plugin.path=lib {runner} -D howdah.prefix.command=./apart in out"
    ));
    assert_eq!(sandbox.read("out/part-r-00000"), "a\t2\nb\t1\n");
    assert!(!sandbox.path("lib").exists());
    sandbox.assert_tidy();
}

#[test]
#[ignore = "needs the libraries"]
fn resuming_finds_the_library_again_and_notices_a_new_build() {
    let (sandbox, build) = (Sandbox::new(), std::fs::read(mirror()).unwrap());
    sandbox.write("in", "panic now\n").write("mirror.so", &build);
    sandbox.run("run backwards -libjars mirror.so -D howdah.resume=true in out").exits(1);
    sandbox.run("resume last").exits(1).says(&["panicked: in the mapper"]);
    sandbox.write("mirror.so", [&build[..], b"rebuilt"].concat());
    sandbox.run("resume last").exits(1).says(&["the plugin mirror.so has changed"]);
}

#[test]
#[ignore = "needs the libraries"]
fn a_loaded_format_lets_a_malformed_record_be_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "{\"n\": 1}\n{oops\n{\"n\": 2}\n");
    let line = format!("mr in -libjars {} --from loaded-jsonl --columns n", mirror());
    sandbox.run(&line).exits(1).says(&["howdah.skip.max-records"]);
    let ran = sandbox.ok(&format!("{line} -D howdah.skip.max-records=1")).says(&["left out: 1"]);
    assert_eq!(ran.stdout, "1\n2\n");
}
