//! What goes wrong on a cluster. The output is the local runner's, or the failure is named; nothing is left.

use std::process::Command;

use crate::cluster::{HISTORY_SERVER, Site, finish, home, job_of, text};
use crate::support::{Ran, Sandbox, eventually};

/// Ships a `cat` whose attempts stall if they match one of the shell's `patterns`, after naming their containers.
fn stalling(site: &Site, patterns: &str) -> String {
    let folder = site.sandbox.path("");
    let script = format!(
        "#!/bin/sh\ncase ${{CONTAINER_ID:+$mapreduce_task_attempt_id}} in {patterns})\n\
         echo $CONTAINER_ID >'{}'/$mapreduce_task_ismap; exec sleep 600\nesac\nexec cat\n",
        folder.display()
    );
    site.sandbox.script("stall", &script);
    "streaming -input @/in -output @/out -files stall -mapper stall".into()
}

fn kill_container(site: &Site, container: &str) {
    site.rest("POST", &format!("cluster/containers/{container}/signal/FORCEFUL_SHUTDOWN"));
}

#[test]
#[ignore = "needs YARN"]
fn a_job_outlives_a_killed_container_and_a_killed_master() {
    let site = Site::new();
    site.put("in", &text(1000));
    let job = stalling(&site, "*_m_000000_0|*_r_000000_0") + " -reducer stall -D mapreduce.job.maps=1";
    let client = site.start(&job);
    kill_container(&site, &site.line_from_task("true"));
    let reducer = site.line_from_task("false");
    kill_container(&site, &format!("{}_000001", reducer.rsplit_once('_').unwrap().0));
    let ran = finish(client).exits(0);
    assert_eq!(ran.counter("Map input records"), 1000);
    let id = job_of(&ran);
    site.ok(&format!("job -events {id}")).prints(&["m_000000_1", "r_000000_1000", "KILLED"]);
    site.assert_left(&id, &["in", "out"]);
    site.assert_as_local(&job);
}

#[test]
#[ignore = "needs YARN"]
fn a_speculative_twin_overtakes_a_stalled_map() {
    let site = Site::new();
    // Far more than a pipe holds, so that the stalled task shows how little it has done.
    site.put("in/large", &format!("{:x<9999}\n", "").repeat(2000));
    site.put("in/small", &text(10));
    let job = stalling(&site, "*_m_000000_0") + " -numReduceTasks 0 -D mapreduce.job.maps=1";
    let id = job_of(&site.ok(&job));
    site.ok(&format!("job -events {id}")).prints(&["m_000000_1", "KILLED"]);
    site.assert_left(&id, &["in", "out"]);
    site.assert_as_local(&job);
}

#[test]
#[ignore = "needs YARN"]
fn a_killed_job_leaves_nothing() {
    let site = Site::new();
    site.put("in", "a\n");
    let client = site.start(&(stalling(&site, "*_m_*") + " -numReduceTasks 0 -D mapreduce.job.maps=1"));
    let container = site.line_from_task("true");
    let words: Vec<&str> = container.rsplit('_').collect();
    let id = format!("job_{}_{}", words[3], words[2]);
    site.run("run wordcount @/in @/out").exits(5).says(&["is being written by", &id]);
    site.ok(&format!("job -kill {id}")).prints(&["Killed job"]);
    finish(client).exits(1).says(&["was killed"]);
    site.assert_left(&id, &["in"]);
}

#[test]
#[ignore = "needs YARN"]
fn a_failed_task_reports_to_the_terminal_and_can_be_replayed() {
    let site = Site::new();
    site.put("in", "a\n");
    site.sandbox.script("broken", "#!/bin/sh\necho no such elephant >&2\nexit 3\n");
    let job = "streaming -input @/in -output @/out -files broken -mapper broken -D mapreduce.job.maps=1";
    let ran = site.run(&format!("{job} -D mapreduce.map.maxattempts=2")).exits(1);
    let id = job_of(&ran);
    ran.says(&["status 3", "no such elephant", "tried 2 times", &format!("replay {id} m_000000")]);
    site.assert_left(&id, &["in"]);
    site.run(&format!("replay {id} m_000000")).exits(1).says(&["no such elephant"]);
}

#[test]
#[ignore = "needs YARN"]
fn a_program_that_a_node_cannot_start_fails_the_job() {
    let site = Site::new();
    site.put("in", "a\n");
    let job = "run wordcount -D howdah.worker.binary=/nowhere -D mapreduce.map.maxattempts=1 @/in @/out";
    let ran = site.run(job).exits(1).says(&["m_000000 failed", "cannot run this program"]);
    site.assert_left(&job_of(&ran), &["in"]);
}

#[test]
#[ignore = "needs YARN"]
fn an_unknown_queue_and_too_much_memory_are_refused() {
    let site = Site::new();
    site.put("in", "a\n");
    for (setting, words) in [
        ("mapreduce.job.queuename=nowhere", "unknown queue: nowhere"),
        ("mapreduce.reduce.memory.mb=99999", "mapreduce.reduce.memory.mb is 99999"),
        ("mapreduce.job.priority=URGENT", "VERY_HIGH"),
    ] {
        let job =
            format!("run wordcount -D {setting} -D yarn.app.mapreduce.am.staging-dir=@-staging @/in @/out");
        site.run(&job).exits(1).says(&[words]);
        assert!(!site.ok("fs -ls -R @-staging").stdout.contains("job_"));
        site.assert_left("", &["in"]);
    }
}

#[test]
#[ignore = "needs YARN"]
fn a_typed_job_needs_no_history_server() {
    let (site, _alone) =
        (Site::new(), HISTORY_SERVER.write().unwrap_or_else(|poisoned| poisoned.into_inner()));
    site.put("in", &text(30_000));
    let history = |verb| Ran::of(Command::new("tests/services/hadoop").arg(verb).arg(home())).exits(0);
    history("stop-history");
    let address = site.context.conf().require("mapreduce.jobhistory.webapp.address").unwrap();
    eventually("the history server stopped", || std::net::TcpStream::connect(&address).is_err());
    let job = "run sort -D howdah.split.share=1m @/in @/out";
    let ran = site.run(job);
    history("start-history");
    let ran = ran.exits(0);
    assert_eq!((ran.counter("Map input records"), ran.counter("Shuffled Maps")), (30_000, 2));
    site.assert_left(&job_of(&ran), &["in", "out"]);
    site.assert_as_local(job);
}

#[test]
fn a_cluster_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let job = "run wordcount -D mapreduce.framework.name=yarn in out";
    sandbox.run(job).exits(1).says(&["no ResourceManager", "HADOOP_CONF_DIR"]);
    sandbox.run(&format!("{job} -D yarn.http.policy=HTTPS_ONLY")).exits(1).says(&["webapp.https.address"]);
}
