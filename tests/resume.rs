//! `howdah resume` with the local runner, and the shuffle over files that it rests on.

mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use support::{Ran, Sandbox, eventually, files_below};

const KEEP: &str = "-D howdah.resume=true -D howdah.threads=1 -D mapreduce.map.maxattempts=1 \
                    -D mapreduce.reduce.maxattempts=1";
const STAGES: &str = "-input in -mapper map.sh -reducer reduce.sh -numReduceTasks 3";

/// Each task notes its start in `ran`. It fails while `fail-TASK` exists, and waits while `hold-TASK` does.
const TASK: &str = r#"#!/bin/sh
task=${mapreduce_task_id##*_0001_}
echo $task >> "$HADOOP_CONF_DIR/../ran"
[ -e fail-$task ] && exit 1
while [ -e hold-$task ]; do sleep 0.05; done
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in 0..4 {
        let lines: String = (0..100).map(|line| format!("key{}\t{file}.{line}\n", line % 40)).collect();
        sandbox.write(&format!("in/{file}"), lines);
    }
    sandbox.script("map.sh", &format!("{TASK}exec cat\n")).script("reduce.sh", &format!("{TASK}exec cat\n"));
    sandbox.ok(&format!("streaming {STAGES} -output wanted"));
    take_ran(&sandbox);
    sandbox
}

/// The tasks that have started since the last call.
fn take_ran(sandbox: &Sandbox) -> String {
    let ran = fs::read_to_string(sandbox.beside("ran")).unwrap_or_default().replace("_00000", "");
    fs::write(sandbox.beside("ran"), "").unwrap();
    ran.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs the job until `task` fails, and takes the cause away.
fn fail_at(sandbox: &Sandbox, task: &str, options: &str) -> Ran {
    sandbox.write(&format!("fail-{task}"), "");
    let ran = sandbox.run(&format!("streaming {KEEP} {STAGES} -output out {options}")).exits(1);
    fs::remove_file(sandbox.path(&format!("fail-{task}"))).unwrap();
    take_ran(sandbox);
    ran.says(&[" resume job_local"])
}

#[track_caller]
fn assert_complete(sandbox: &Sandbox) {
    assert_eq!(sandbox.files("out"), sandbox.files("wanted"));
    sandbox.assert_tidy();
    sandbox.ok("resume").prints(&["No job's work is kept."]);
}

fn kept_files(sandbox: &Sandbox, ending: &str) -> Vec<PathBuf> {
    let names = files_below(&sandbox.beside("tmp")).into_keys();
    names
        .filter(|name| name.to_str().unwrap().ends_with(ending))
        .map(|name| sandbox.beside("tmp").join(name))
        .collect()
}

#[test]
fn only_unfinished_tasks_run_again() {
    let sandbox = sandbox();
    fail_at(&sandbox, "m_000002", "");
    sandbox.ok("resume").prints(&["FAILED", "/work/out"]);
    sandbox.write("fail-r_000001", "").run("resume last").exits(1);
    assert_eq!(take_ran(&sandbox), "m2 m3 r0 r1");
    assert!(!sandbox.path("out").exists());

    fs::remove_file(sandbox.path("fail-r_000001")).unwrap();
    let ran = Ran::of(sandbox.command("resume last").current_dir("/")).exits(0);
    assert_eq!(take_ran(&sandbox), "r1 r2");
    assert_eq!((ran.counter("Map input records"), ran.counter("Reduce output records")), (400, 400));
    assert_complete(&sandbox);
    sandbox.ok("job -status last").prints(&["SUCCEEDED"]);
}

#[test]
fn a_job_that_was_killed_outright_is_resumed() {
    let sandbox = sandbox();
    sandbox.write("hold-m_000002", "");
    let line = format!("streaming {KEEP} {STAGES} -output out");
    let mut client = sandbox.command(&line).stderr(Stdio::null()).spawn().unwrap();
    eventually("the third map starts", || {
        fs::read_to_string(sandbox.beside("ran")).unwrap().contains("m_000002")
    });
    sandbox.run("resume last").exits(1).says(&["is still running"]);
    sandbox.run("resume --clean last").exits(1).says(&["is still running"]);
    client.kill().unwrap();
    client.wait().unwrap();
    fs::remove_file(sandbox.path("hold-m_000002")).unwrap();
    // Another job sweeps what dead processes left, and must spare this.
    sandbox.ok("streaming -input in -output other");
    take_ran(&sandbox);
    sandbox.ok("resume last");
    assert_eq!(take_ran(&sandbox), "m2 m3 r0 r1 r2");
    assert_complete(&sandbox);
}

#[test]
fn a_mended_reducer_keeps_the_maps_and_writes_every_part() {
    for (options, resumed_with) in [("", ""), ("-files map.sh,reduce.sh", ""), ("", "-reducer cat")] {
        let sandbox = sandbox();
        sandbox.script("reduce.sh", &format!("{TASK}exec sed s/key/wrong/\n"));
        fail_at(&sandbox, "r_000002", options);
        if resumed_with.is_empty() {
            sandbox.script("reduce.sh", &format!("{TASK}exec cat\n"));
        }
        sandbox.ok(&format!("resume last {resumed_with}"));
        assert_eq!(take_ran(&sandbox), if resumed_with.is_empty() { "r0 r1 r2" } else { "" });
        assert_complete(&sandbox);
    }
}

#[test]
fn a_change_to_map_output_is_refused() {
    let sandbox = sandbox();
    sandbox.write("table", "1");
    fail_at(&sandbox, "r_000001", "-files table");
    let refused =
        |options: &str, reason: &str| sandbox.run(&format!("resume last {options}")).exits(1).says(&[reason]);
    refused("-numReduceTasks 2", r#"mapreduce.job.reduces was "3" and is now "2""#);
    refused("-mapper cat", "stream.map.streamprocessor");
    refused("-combiner cat", "may change map output");
    refused("-D my.own.key=1", "my.own.key was not set");
    refused("-input elsewhere", "-input cannot be given");

    sandbox.write("in/new", "a\n");
    refused("", "/in/new is new");
    fs::remove_file(sandbox.path("in/new")).unwrap();
    fs::rename(sandbox.path("in/1"), sandbox.path("aside")).unwrap();
    refused("", "/in/1 is gone");
    sandbox.write("in/1", sandbox.read("aside").replace("key", "KEY"));
    refused("--same-mapper", "/in/1 has changed");
    fs::rename(sandbox.path("aside"), sandbox.path("in/1")).unwrap();

    sandbox.write("table", "2");
    refused("", "table has changed");
    sandbox.write("table", "1").script("map.sh", &format!("{TASK}exec cat # a remark\n"));
    refused("", "map.sh has changed");
    assert_eq!(take_ran(&sandbox), "");

    sandbox.ok("resume last --same-mapper -D howdah.memory=200m -D mapreduce.task.timeout=0");
    assert_eq!(take_ran(&sandbox), "r0 r1 r2");
    assert_complete(&sandbox);
}

#[test]
fn a_typed_job_knows_its_program() {
    let sandbox = sandbox();
    sandbox.ok("run wordcount -numReduceTasks 2 in wanted -overwrite");
    sandbox.write("build", "1");
    let job = format!("run wordcount {KEEP} -D howdah.program.path=build -numReduceTasks 2 in out");
    sandbox.run(&format!("{job} -D howdah.record.max-size=2")).exits(1).says(&[" resume job_local"]);
    sandbox.write("build", "2");
    sandbox.run("resume last").exits(1).says(&["the program has changed", "--same-mapper"]);
    sandbox.ok("resume last --same-mapper -D howdah.record.max-size=1m");
    assert_complete(&sandbox);
}

#[test]
fn damaged_and_missing_work_is_made_again() {
    let sandbox = sandbox();
    fail_at(&sandbox, "r_000000", "");
    let runs = kept_files(&sandbox, ".run");
    assert_eq!(runs.len(), 4);
    fs::remove_file(&runs[0]).unwrap();
    let mut bytes = fs::read(&runs[3]).unwrap();
    bytes[30] ^= 1;
    fs::write(&runs[3], bytes).unwrap();
    // The page that holds the second map's success.
    let mut pages =
        kept_files(&sandbox, "").into_iter().filter(|file| file.parent().unwrap().ends_with("log"));
    let page = pages.find(|page| fs::read_to_string(page).unwrap().contains("m_000001_0")).unwrap();
    fs::write(page, r#"{"version":1,"cont"#).unwrap();

    sandbox.ok("resume last");
    assert_eq!(take_ran(&sandbox), "m0 m1 m3 r0 r1 r2");
    sandbox.ok("job -events last").prints(&["is damaged"]);
    assert_complete(&sandbox);
}

#[test]
fn reducers_never_mix_two_attempts_at_a_map() {
    let sandbox = sandbox();
    // Each attempt gives its records other keys, and so other reducers.
    sandbox.script("map.sh", &format!("{TASK}exec sed \"s/^/$mapreduce_task_attempt_id/\"\n"));
    fail_at(&sandbox, "r_000002", "");
    fs::remove_file(&kept_files(&sandbox, ".run")[1]).unwrap();
    sandbox.ok("resume last");
    assert_eq!(take_ran(&sandbox), "m1 r0 r1 r2");
    let parts = String::from_utf8(sandbox.files("out").into_values().flatten().collect()).unwrap();
    let values: std::collections::BTreeSet<_> =
        parts.lines().map(|line| line.split_once('\t').unwrap().1).collect();
    assert_eq!((parts.lines().count(), values.len()), (400, 400));
}

#[test]
fn running_the_command_again_takes_the_output_from_kept_work() {
    let sandbox = sandbox();
    fail_at(&sandbox, "r_000002", "");
    sandbox.ok(&format!("streaming {STAGES} -output out"));
    sandbox.run("resume last").exits(5).says(&["has been made since"]);
    take_ran(&sandbox);
    sandbox.ok("resume last -overwrite");
    assert_eq!(take_ran(&sandbox), "r0 r1 r2");
    assert_complete(&sandbox);
}

#[test]
fn secrets_are_not_kept() {
    let sandbox = sandbox();
    fail_at(&sandbox, "r_000000", "-cmdenv API_TOKEN=hunter2");
    let kept = [files_below(&sandbox.beside("tmp")), files_below(&sandbox.beside("home"))];
    assert!(
        !kept
            .iter()
            .flat_map(|files| files.values())
            .any(|bytes| String::from_utf8_lossy(bytes).contains("hunter2"))
    );
    sandbox.run("resume last").exits(1).says(&["API_TOKEN"]);
    sandbox.ok("resume last -cmdenv API_TOKEN=hunter3");
    assert_complete(&sandbox);
}

#[test]
fn kept_work_is_cleaned_on_request_and_by_age() {
    let sandbox = sandbox();
    for clean in ["resume --clean last", "resume --clean --older-than 0s"] {
        fail_at(&sandbox, "r_000001", "");
        sandbox.ok("resume --clean --older-than 1h").prints(&["Nothing was removed."]);
        sandbox.ok(clean).prints(&["Removed the work of job_local"]);
        sandbox.assert_tidy();
    }
    fail_at(&sandbox, "r_000001", "");
    sandbox.ok(&format!("streaming {KEEP} -input in -output second"));
    sandbox.ok("resume").prints(&["FAILED"]);
    sandbox.ok(&format!("streaming {KEEP} -D howdah.resume.max-age=0s -input in -output third"));
    sandbox.assert_tidy();
    sandbox.run("resume last").exits(5).says(&["no job's work is kept"]);
}

#[test]
fn nothing_is_kept_unless_asked() {
    let sandbox = sandbox();
    let ran = sandbox.run("streaming -input in -output out -mapper false").exits(1);
    assert!(!ran.stderr.contains("resume"));
    sandbox.assert_tidy();
    let id = ran.stderr.split_whitespace().find(|word| word.starts_with("job_")).unwrap();
    sandbox.run(&format!("resume {id}")).exits(5).says(&["howdah.resume=true"]);
}

/// Listed and tabled files, copied and opened pieces, one run or many for each map, and compressed or not.
#[test]
fn the_shuffle_over_files_gives_what_the_one_in_memory_gives() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(8));
    for file in 0..3 {
        let line =
            |line| format!("{}\t{file} {line} {}\n", random.u32(..5000), "x".repeat(random.usize(..100)));
        sandbox.write(&format!("in/{file}"), (0..12_000).map(line).collect::<String>());
    }
    sandbox.write("in/empty", "");
    for (reducers, buffer, packs) in
        [(1, "16m", false), (2, "64k", true), (17, "16m", true), (60, "64k", false)]
    {
        let job = format!(
            "streaming -input in -overwrite -numReduceTasks {reducers} -D howdah.sort.buffer={buffer}"
        );
        sandbox.ok(&format!("{job} -mapper cat -output wanted"));
        sandbox.ok(&format!("{job} -mapper cat -output out -D howdah.resume=true -D howdah.threads=2 -D mapreduce.map.output.compress={packs}"));
        assert_complete(&sandbox);
    }
}

#[test]
fn many_maps_share_their_files_and_keep_input_order() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(9);
    for file in 0..400 {
        let lines = (0..random.usize(..60)).map(|line| format!("{}\t{file} {line}\n", random.u32(..200)));
        sandbox.write(&format!("in/{file}"), lines.collect::<String>());
    }
    let job =
        "streaming -input in -inputformat KeyValueTextInputFormat -numReduceTasks 40 -D howdah.threads=2";
    sandbox.ok(&format!("{job} -output wanted"));
    let ran = sandbox.ok(&format!("{job} -output out -D howdah.resume=true"));
    assert_eq!(ran.counter("Shuffled Maps"), 400 * 40);
    assert!(ran.counter("Reads from storage") <= 20 * 40, "{}", ran.stderr);
    assert_complete(&sandbox);
}

#[test]
fn a_map_that_writes_the_same_again_leaves_finished_reducers_alone() {
    let sandbox = sandbox();
    fail_at(&sandbox, "r_000002", "");
    fs::remove_file(&kept_files(&sandbox, ".run")[1]).unwrap();
    sandbox.ok("resume last");
    assert_eq!(take_ran(&sandbox), "m1 r2");
    assert_complete(&sandbox);
}

/// Maps with little for each reducer are merged in another way than large ones, and one file may hold both.
#[test]
fn small_maps_for_many_reducers_give_the_same_parts_through_files() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(7);
    for file in 0..700 {
        let mut line = |number| {
            let stem = "k".repeat([0, 4, 5, 6, 7, 12, 14][random.usize(..7)]);
            let tail: String = (0..random.usize(..3)).map(|_| random.char('j'..='l')).collect();
            format!("{stem}{tail}\t{file}.{number}\n")
        };
        let lines = if file == 690 { 5000 } else { file % 30 };
        sandbox.write(&format!("in/{file:03}"), (0..lines).map(&mut line).collect::<String>());
    }
    for inputs in ["in/[0-5]*", "in"] {
        for more in ["", "-D howdah.memory=1m -D mapreduce.map.output.compress=true"] {
            let job = format!("streaming -D mapreduce.job.reduces=5 {more} -input {inputs} -overwrite");
            sandbox.ok(&format!("{job} -output wanted"));
            sandbox.ok(&format!("{job} -output out -D howdah.resume=true"));
            assert_complete(&sandbox);
        }
    }
}
