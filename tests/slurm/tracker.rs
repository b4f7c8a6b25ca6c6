//! A tracker that hands its jobs to Slurm.

use std::fs;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::cluster::Cluster;
use crate::support::Sandbox;

#[allow(dead_code, reason = "the tracker's own tests use the rest")]
#[path = "../tracker/server.rs"]
mod server;

#[test]
#[ignore = "needs Slurm"]
fn a_job_outlives_the_tracker_and_its_own_process() {
    let (_share, sandbox) = (Cluster::new(), Sandbox::new());
    // Leaves the scratch folders unchosen, as most sites do.
    fs::remove_file(sandbox.beside("conf/core-site.xml")).unwrap();
    let mut tracker = server::Tracker::start_in(sandbox, "--runner slurm -D howdah.slurm.poll=300ms");
    tracker.script("where", "#!/bin/sh\necho $SLURM_JOB_NAME $mapreduce_job_dir\necho hello >&2\n");
    let id = tracker.submit_gated("out", "-files where#shipped -reducer shipped");
    tracker.await_start("out");
    tracker.kill();
    let order = tracker.beside("home/tracker/jobs").join(&id).join("order");
    let reads_the_order =
        |process: &fs::DirEntry| process.path().join("fd/0").read_link().is_ok_and(|it| it == order);
    let own = fs::read_dir("/proc").unwrap().flatten().find(reads_the_order).unwrap().file_name();
    kill_process_group(Pid::from_raw(own.to_str().unwrap().parse().unwrap()).unwrap(), Signal::KILL).unwrap();

    tracker.revive();
    let other = tracker.submit_gated("other", "");
    tracker.open_gate("out");
    tracker.await_end(&id, "SUCCEEDED");
    let part = tracker.read("out/part-00000");
    assert!(part.starts_with("howdah-") && part.contains("/work/.howdah-staging"), "{part}");
    assert_eq!(tracker.started().iter().filter(|name| *name == "out").count(), 1);
    tracker.admin(&format!("job -logs {id}")).prints(&["hello"]);
    tracker.admin(&format!("job -status {id}")).prints(&["Map input records=3"]);
    tracker.admin(&format!("job -kill {other}")).prints(&["Killed job"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_flow_goes_through_the_tracker_to_one_allocation() {
    let _share = Cluster::new();
    let tracker =
        server::Tracker::start("--runner slurm -D howdah.slurm.poll=300ms -D howdah.slurm.workers=2");
    let step = |name, input| format!("[steps.{name}]\ninput = '{input}'\nreduce = 'sh where.sh'\n");
    tracker.write("where.sh", "cat; echo $SLURM_JOB_ID\n").write("lines", "a\n");
    tracker.write("flow.toml", step("one", "lines") + &step("two", "@one") + "output = 'out'");
    tracker.admin("flow flow.toml").exits(0);
    let part = tracker.read("out/part-00000");
    assert!(
        matches!(part.lines().collect::<Vec<_>>()[..], ["a", one, two] if one == two && !one.is_empty()),
        "{part}"
    );
}

#[test]
#[ignore = "needs Slurm and Chromium"]
fn a_jobs_page_follows_its_tasks_on_the_nodes() {
    let _share = Cluster::new();
    server::Tracker::start("--runner slurm -D howdah.slurm.poll=300ms").play("cluster_page.py");
}
