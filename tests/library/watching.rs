//! The same rules through the command: a streaming job's races, and what another terminal sees of it.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{Sandbox, eventually};

/// Each attempt leaves a side file and counts itself, and waits while `hold-ATTEMPT` exists.
const TASK: &str = r#"#!/bin/sh
attempt=${mapreduce_task_attempt_id##*_0001_}
echo $attempt > ${mapreduce_task_output_dir#file:}/side-${attempt%_*}
echo reporter:counter:own,attempts,1 >&2
echo reporter:status:at work >&2
while [ -e hold-$attempt ]; do sleep 0.05; done
exec cat
"#;
const JOB: &str =
    "streaming -input in -output out -mapper task.sh -reducer task.sh -numReduceTasks 2 -D howdah.threads=2";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    (0..6).for_each(|file| _ = sandbox.write(&format!("in/{file}"), format!("key{file}\t{file}\n")));
    sandbox.script("task.sh", TASK);
    sandbox
}

#[test]
fn of_two_attempts_one_counts_with_its_counters_and_side_files() {
    for keeps_work in [false, true] {
        let sandbox = sandbox();
        sandbox.write("hold-m_000003_0", "").write("hold-r_000001_0", "");
        let races = "-D mapreduce.map.speculative=true -D mapreduce.reduce.speculative=true";
        let ran = sandbox.ok(&format!("{JOB} {races} -D howdah.resume={keeps_work}"));
        assert_eq!((ran.counter("attempts"), ran.counter("Reduce output records")), (8, 6));
        assert_eq!(sandbox.read("out/side-m_000003"), "m_000003_1\n");
        assert_eq!(sandbox.read("out/side-r_000001"), "r_000001_1\n");
        sandbox.assert_tidy();
    }
}

#[test]
fn another_terminal_sees_the_running_attempts_and_the_events_so_far() {
    let sandbox = sandbox();
    let mut client = sandbox.write("hold-m_000003_0", "").command(JOB).stderr(Stdio::null()).spawn().unwrap();
    let json =
        |verb: &str| serde_json::from_str::<Value>(&sandbox.run(&format!("job {verb} last --json")).stdout);
    let events = || json("-events").ok().and_then(|events| events.as_array().cloned()).unwrap_or_default();
    eventually("five maps have ended", || events().len() == 5);
    // By now the held map would have been raced, if that were the default.
    let status = || json("-status").unwrap()["status"].take();
    eventually("the held map is old", || status()["running"][0]["age"].as_u64() > Some(2500));
    let running = status()["running"].take();
    assert_eq!(running.as_array().unwrap().len(), 1, "{running}");
    assert!(running[0]["attempt"].as_str().unwrap().ends_with("_m_000003_0"), "{running}");
    assert!(running[0]["input"][0]["path"].as_str().unwrap().ends_with("/in/3"), "{running}");
    assert!(running[0]["progress"].is_number() && running[0]["message"] == "at work", "{running}");
    sandbox.ok("job -status last").prints(&["_m_000003_0", "/in/3"]);

    let early = events();
    std::fs::remove_file(sandbox.path("hold-m_000003_0")).unwrap();
    assert!(client.wait().unwrap().success());
    assert!(events().starts_with(&early) && events().len() == 8);
    assert_eq!(status()["running"], serde_json::json!([]));
}

#[test]
fn compressed_map_output_is_smaller_and_gives_the_same() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in",
        (0..30_000).map(|line| format!("{}\tthe same words again {line}\n", line % 977)).collect::<String>(),
    );
    for memory in ["1g", "1m"] {
        let job =
            format!("streaming -input in -mapper cat -numReduceTasks 2 -overwrite -D howdah.memory={memory}");
        let plain = sandbox.ok(&format!("{job} -output plain"));
        let packed = sandbox.ok(&format!("{job} -output packed -D mapreduce.map.output.compress=true"));
        assert_eq!(sandbox.files("packed"), sandbox.files("plain"));
        assert!(
            2 * packed.counter("Map output materialized bytes")
                < plain.counter("Map output materialized bytes")
        );
    }
}
