//! Two NodeManagers with Hadoop's own memory checks, on the cluster of `tests/services/hadoop wide`.

use std::process::Command;

use crate::cluster::{Site, finish, home, job_of, text};
use crate::support::Ran;

fn order(words: &[&str]) {
    Ran::of(Command::new("tests/services/hadoop").arg(words[0]).arg(home()).args(&words[1..])).exits(0);
}

/// One test, as its second part takes the cluster apart.
#[test]
#[ignore = "needs YARN"]
fn long_jobs_fit_the_memory_checks_and_outlive_a_node_and_a_manager() {
    let site = Site::new();
    site.put("in", &text(400_000));
    let job = "run sort -D howdah.split.share=4m -D mapreduce.job.reduces=2 @/in @/out";
    site.ok(job);
    site.assert_as_local(job);
    for node in ["nodemanager", "node2"] {
        let log = std::fs::read_to_string(home().join(format!("logs/{node}.log"))).unwrap();
        assert!(log.contains("Virtual memory check enabled: true"));
        assert_eq!(log.lines().find(|line| line.contains("memory limit")), None);
    }

    let site = Site::new();
    site.put("in", &text(4000));
    let here = site.sandbox.path("");
    let script = format!(
        "#!/bin/sh\ncd '{}'\n[ -z \"$CONTAINER_ID\" ] || echo $LOCAL_DIRS >$mapreduce_task_ismap-$NM_PORT\n\
         [ $mapreduce_task_ismap = true ] || {{ echo $LOCAL_DIRS >reducer; until [ -e go ]; do sleep 0.2; done; }}\nexec cat\n",
        here.display()
    );
    site.sandbox.script("gated", &script);
    let job = "streaming -D mapreduce.job.maps=6 -input @/in -output @/out -files gated -mapper gated -reducer gated";
    let client = site.start(job);
    let node = if site.line_from_task("reducer").contains("/node2/") { "node2" } else { "nodemanager" };
    assert_eq!(site.sandbox.names("").iter().filter(|name| name.starts_with("true-")).count(), 2);
    order(&["fail-over"]);
    order(&["lose", node]);
    site.sandbox.write("go", "");
    let ran = finish(client).exits(0);
    assert_eq!(ran.counter("Map input records"), 4000);
    site.assert_left(&job_of(&ran), &["in", "out"]);
    site.assert_as_local(job);
}
