//! `kill -9` of the tracker, and connections that break.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::server::Tracker;
use crate::support::proxy::{Fault, Proxy};
use crate::support::{Ran, eventually};

#[test]
fn running_jobs_are_adopted_queued_ones_run_and_a_client_waits() {
    let mut tracker = Tracker::start("-D howdah.tracker.max-running=2");
    let mut client = tracker.client(&tracker.gated("watched", "")).stderr(Stdio::null()).spawn().unwrap();
    tracker.await_start("watched");
    let unseen = tracker.submit_gated("unseen", "");
    tracker.await_start("unseen");
    let queued = tracker.submit_gated("queued", "");
    tracker.kill();

    tracker.open_gate("unseen");
    eventually("a job ended with no tracker", || tracker.path("unseen/_SUCCESS").exists());
    tracker.revive();
    tracker.await_end(&unseen, "SUCCEEDED");
    tracker.admin(&format!("job -status {unseen}")).prints(&["Map input records=3"]);
    ["watched", "queued"].into_iter().for_each(|name| tracker.open_gate(name));
    assert!(client.wait().unwrap().success());
    tracker.await_end(&queued, "SUCCEEDED");
    assert_eq!(tracker.started(), ["watched", "unseen", "queued"]);
}

#[test]
fn a_busy_tracker_may_be_killed_again_and_again() {
    let mut tracker = Tracker::start("");
    let names: Vec<_> = (10..30).map(|number| format!("out-{number}")).collect();
    let ids: Vec<_> = names.iter().map(|name| tracker.submit_gated(name, "")).collect();
    for (round, pair) in (0..).zip(names.chunks(2)) {
        pair.iter().for_each(|name| tracker.open_gate(name));
        // Each kill falls at another point of two jobs' ends and the next ones' starts.
        std::thread::sleep(Duration::from_millis(round * 25));
        tracker.kill();
        tracker.revive();
    }
    ids.iter().for_each(|id| tracker.await_end(id, "SUCCEEDED"));
    let mut started = tracker.started();
    started.sort();
    assert_eq!(started, names);
}

#[test]
fn a_job_that_died_with_the_tracker_is_run_again() {
    let mut tracker = Tracker::start("");
    tracker.script("noting", "#!/bin/sh\necho $PPID > process\nexec ./gated out\n");
    let job = "streaming -D mapreduce.job.maps=1 -input in -output out -mapper ./noting -background";
    let id = tracker.admin(job).exits(0).stdout;
    tracker.await_start("out");
    tracker.kill();
    let process = Pid::from_raw(tracker.read("process").trim().parse().unwrap()).unwrap();
    kill_process_group(process, Signal::KILL).unwrap();

    tracker.revive();
    eventually("it started again", || tracker.started().len() == 2);
    tracker.open_gate("out");
    tracker.await_end(id.trim(), "SUCCEEDED");
    assert_eq!(tracker.read("out/part-00000"), "a\t\nb\t\nb\t\n");
    assert_eq!(tracker.admin("job -events last").stdout.lines().count(), 2);
}

#[test]
fn a_job_that_died_after_its_commit_does_not_commit_again() {
    let mut tracker = Tracker::start("");
    let id = tracker.submit_gated("out", "-overwrite");
    tracker.await_start("out");
    tracker.kill();
    tracker.open_gate("out");
    let folder = tracker.beside("home/tracker/jobs").join(&id);
    let journal = || fs::read_to_string(folder.join("journal")).unwrap();
    eventually("the job ended", || journal().contains("Ended"));
    // Leaves what a process would have that died right after the commit.
    let handover = journal().lines().find(|line| line.contains("Handover")).unwrap().to_owned();
    fs::write(folder.join("journal"), handover + "\n").unwrap();
    fs::remove_dir_all(folder.join("work/history")).unwrap();
    fs::remove_file(folder.join("work/succeeded")).unwrap();

    tracker.revive();
    tracker.await_end(&id, "FAILED");
    tracker.admin(&format!("job -status {id}")).prints(&["it is not run again"]);
    assert_eq!(tracker.started(), ["out"]);
    assert_eq!(tracker.read("out/part-00000"), "a\t\nb\t\nb\t\n");
}

#[test]
fn whichever_reply_is_lost_the_job_runs_once() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    let (proxy, mut names) = (Proxy::start(tracker.address.parse().unwrap()), Vec::new());
    for lost in 0.. {
        let (mut requests, name) = (0.., format!("out-{lost}"));
        proxy.set(move |_| if requests.next() == Some(lost) { Fault::ResetAfter(0) } else { Fault::None });
        tracker.open_gate(&name);
        // The first call's patience is too short for a loaded machine to be sure of a second try.
        let line = tracker.gated(&name, &format!("-overwrite -jt {}", proxy.address()));
        let ran = Ran::of(tracker.command(&line).env_remove("HOWDAH_TOKEN"));
        if ran.status == Some(0) || lost > 1 {
            ran.exits(0);
            names.push(name);
        }
        if proxy.take_requests().iter().all(|(_, fault)| *fault == Fault::None) {
            break;
        }
    }
    assert!(names.len() > 3, "{names:?}");
    assert_eq!(tracker.started(), names);
    tracker.admin("job -list").prints(&[&format!("jobs:{}\n", names.len())]);
}
