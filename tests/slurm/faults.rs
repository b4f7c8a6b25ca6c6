//! Faults on the cluster. Each ends in the local runner's output, or in a clear failure that `resume` completes.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::cluster::{Cluster, Place, TASK};
use crate::support::{HOWDAH, Ran, eventually};

fn signal(place: &Place, signal: Signal) {
    kill_process(Pid::from_raw(place.worker).unwrap(), signal).unwrap();
}

#[test]
#[ignore = "needs Slurm"]
fn the_task_of_a_killed_worker_runs_in_a_second_round() {
    let cluster = Cluster::new();
    let id = cluster.hold("m1_0").submit("");
    cluster.await_successes(&id, 5);
    signal(&cluster.reached("ran/m1_0"), Signal::KILL);
    cluster
        .remove("hold-m1_0")
        .ends_as(&id, "SUCCEEDED")
        .prints(&["Launched map tasks=7", "Map input records=600"]);
    assert_eq!(cluster.take_ran(), "m0_0 m1_0 m1_1 m2_0 m3_0 m4_0 m5_0 r0_0 r1_0 r2_0");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_child_that_answers_slurms_signal_with_success_loses_no_record() {
    let cluster = Cluster::new();
    let (head, gate) = TASK.split_at(TASK.find("echo \"$SLURM").unwrap());
    cluster.script("map.sh", &format!("{head}trap 'exit 0' TERM\nlines=$(cat)\n{gate}echo \"$lines\"\n"));
    let id = cluster.hold("m1_0").submit("-D mapreduce.map.maxattempts=1");
    let place = cluster.reached("ran/m1_0");
    // Slurm's number for the last element of an array also stands for all of it.
    let element = cluster.slurm("squeue --noheader --format=%A,%i");
    let element =
        element.lines().find_map(|line| line.strip_prefix(&format!("{},", place.slurm_job))).unwrap();
    cluster.slurm(&format!("scancel {element}"));
    cluster.ends_as(&id, "SUCCEEDED");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_success_just_before_the_workers_own_signal_does_not_count() {
    for name in ["TERM", "INT"] {
        let cluster = Cluster::new();
        let signal_later =
            format!(r#"setsid -f sh -c "sleep 0.2; kill -{name} $PPID" >/dev/null 2>&1; sleep 0.1"#);
        let quit = format!("if [ $attempt = m1_0 ]; then {signal_later}; exit 0; fi");
        cluster.script("map.sh", &format!("{TASK}lines=$(cat)\n{quit}\necho \"$lines\"\n"));
        cluster.ends_as(&cluster.submit(""), "SUCCEEDED");
        assert!(cluster.take_ran().contains("m1_1"));
        cluster.assert_complete();
    }
}

#[test]
#[ignore = "needs Slurm"]
fn a_requeued_worker_takes_up_its_task() {
    let cluster = Cluster::new();
    let id = cluster
        .hold("m2_0")
        .submit("-D howdah.slurm.workers=1 -D howdah.slurm.rounds=1 -D mapreduce.map.maxattempts=1");
    let place = cluster.reached("ran/m2_0");
    cluster.await_successes(&id, 2);
    cluster.slurm(&format!("scontrol requeue {}", place.slurm_job));
    assert_eq!(cluster.reached("ran/m2_1").slurm_job, place.slurm_job);
    cluster.ends_as(&id, "SUCCEEDED").prints(&["Map input records=600"]);
    assert_eq!(cluster.take_ran(), "m0_0 m1_0 m2_0 m2_1 m3_0 m4_0 m5_0 r0_0 r1_0 r2_0");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn two_attempts_at_one_task_count_once() {
    for (stage, task) in [("map", "m0"), ("reduce", "r0")] {
        let cluster = Cluster::new();
        let setup = "-D 'howdah.slurm.setup=echo \"$howdah_order\" > order; while [ -e hold-$STAGE ]; do sleep 0.1; done'";
        let next = if stage == "map" { "reduce" } else { "commit" };
        let id = cluster
            .hold(next)
            .hold(&format!("{task}_0"))
            .hold(&format!("{task}_1"))
            .submit(&format!("-D howdah.slurm.workers=1 {setup}"));
        // As when Slurm requeues the job of a node that it cannot reach, and that is still at work.
        cluster.slurm(&format!(
            "scontrol write batch_script {} twin.sh",
            cluster.reached(&format!("ran/{task}_0")).slurm_job
        ));
        let mut sbatch = cluster.program("sbatch");
        sbatch.args(["--output=/dev/null", &format!("--job-name=twin{}", &id[3..]), "twin.sh"]);
        Ran::of(sbatch.env("SLURM_HOWDAH_ORDER", cluster.read("order").trim())).exits(0);
        cluster.reached(&format!("ran/{task}_1"));
        cluster
            .remove(&format!("hold-{task}_0"))
            .remove(&format!("hold-{task}_1"))
            .await_slurm(&format!("twin{}", &id[3..]));
        cluster
            .remove(&format!("hold-{next}"))
            .ends_as(&id, "SUCCEEDED")
            .prints(&["Map input records=600", "Reduce output records=600"]);
        let events = cluster.ok(&format!("job -events {id}")).stdout;
        assert_eq!(
            (events.matches("SUCCEEDED").count(), events.matches("KILLED").count()),
            (9, 1),
            "{events}"
        );
        cluster.assert_complete();
    }
}

#[test]
#[ignore = "needs Slurm"]
fn files_that_show_late_are_waited_for() {
    let cluster = Cluster::new();
    let id = cluster.hold("reduce").submit("-D howdah.slurm.storage-wait=10m");
    cluster.reached("at-reduce");
    let late = cluster.staged(".run").remove(0);
    fs::rename(&late, cluster.path("aside")).unwrap();
    cluster.remove("hold-reduce");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!cluster.names("ran").concat().contains('r'));
    fs::rename(cluster.path("aside"), late).unwrap();
    cluster.ends_as(&id, "SUCCEEDED").prints(&["Launched map tasks=6"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_shuffle_file_that_is_damaged_or_never_shows_is_made_again() {
    let cluster = Cluster::new();
    let id = cluster.hold("m5_0").hold("reduce").submit("");
    // So that the maps leave at least two files.
    cluster.await_successes(&id, 5);
    cluster.remove("hold-m5_0").reached("at-reduce");
    let runs = cluster.staged(".run");
    let mut bytes = fs::read(&runs[0]).unwrap();
    bytes[30] ^= 0x10;
    fs::write(&runs[0], bytes).unwrap();
    fs::remove_file(runs.last().unwrap()).unwrap();
    cluster.take_ran();
    cluster.remove("hold-reduce").ends_as(&id, "SUCCEEDED").prints(&["Map input records=600"]);
    assert!(cluster.take_ran().matches('m').count() >= 2);
    cluster.ok(&format!("job -events {id}")).prints(&["is damaged"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_commit_that_is_cancelled_midway_shows_nothing_and_is_completed() {
    let cluster = Cluster::new();
    // The first rename is that of a page of the log.
    let stall = "strace -f -o /dev/null -e trace=renameat2 -e inject=renameat2:delay_enter=600s:when=3";
    let stalls = format!(r#"[ $STAGE = commit ] && mkdir stalled && exec {stall} {HOWDAH} "$@""#);
    cluster.script("worker.sh", &format!("#!/bin/sh\n{stalls}\nexec {HOWDAH} \"$@\"\n"));
    let id = cluster.submit("-D howdah.worker.binary=worker.sh");
    let (place, result) = (cluster.reached("at-commit"), cluster.path(&format!(".out.howdah/{id}/result")));
    eventually("one part is moved", || fs::read_dir(&result).is_ok_and(|mut moved| moved.next().is_some()));
    cluster.take_ran();
    cluster.slurm(&format!("scancel --signal=KILL --full {}", place.slurm_job));
    cluster.ends_as(&id, "FAILED").prints(&["ended before the commit did"]);
    assert!(!cluster.path("out").exists() && result.exists());
    cluster.ok(&format!("resume {id}"));
    assert_eq!(cluster.take_ran(), "");
    cluster.assert_complete();
}

/// Puts a node back into service, whatever happens to the test.
struct OutOfService<'a>(&'a Cluster, String);

impl Drop for OutOfService<'_> {
    fn drop(&mut self) {
        self.0.slurm(&format!("scontrol update NodeName={} State=RESUME", self.1));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn long_a_node_is_drained_and_then_goes_down() {
    let cluster = Cluster::alone();
    let id = cluster.hold("m1_0").submit("");
    let node = OutOfService(&cluster, cluster.reached("ran/m1_0").node);
    for state in ["DRAIN", "DOWN"] {
        cluster.slurm(&format!("scontrol update NodeName={} State={state} Reason=test", node.1));
    }
    assert_ne!(cluster.reached("ran/m1_1").node, node.1);
    cluster.remove("hold-m1_0").ends_as(&id, "SUCCEEDED").prints(&["Map input records=600"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn long_a_job_that_hits_its_time_limit_fails_clearly_and_is_resumed() {
    let cluster = Cluster::new();
    let ran =
        cluster.hold("m1_0").run(&cluster.line("-D howdah.slurm.time=1 -D howdah.slurm.rounds=1")).exits(1);
    let ran = ran.says(&["1 map and 3 reduce tasks did not finish", "TIMEOUT on n", "by its time limit"]);
    cluster.take_ran();
    cluster.ok(&format!("resume {} -D howdah.slurm.time=5", crate::cluster::id_in(&ran)));
    assert_eq!(cluster.take_ran(), "m1_1 r0_0 r1_0 r2_0");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn another_worker_races_a_task_that_stalls() {
    let cluster = Cluster::new();
    let races = "-D mapreduce.map.speculative=true -D mapreduce.reduce.speculative=true";
    let id = cluster.hold("m1_0").hold("r2_0").submit(races);
    cluster.ends_as(&id, "SUCCEEDED").prints(&["Map input records=600", "Reduce output records=600"]);
    let ran = cluster.take_ran();
    assert!(ran.contains("m1_1") && ran.contains("r2_1"), "{ran}");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn running_attempts_are_listed_and_events_keep_their_places() {
    let cluster = Cluster::new();
    let id = cluster.hold("m1_0").submit("");
    cluster.await_successes(&id, 5);
    eventually("only the held map is listed", || {
        cluster.status(&id)["running"].as_array().unwrap().len() == 1
    });
    let running = &cluster.status(&id)["running"][0];
    assert!(
        running["attempt"].as_str().unwrap().ends_with("m_000001_0") && running["age"].as_u64() > Some(0)
    );
    assert!(running["input"][0]["path"].as_str().unwrap().contains("/in/"), "{running}");
    let events = || -> Vec<serde_json::Value> {
        serde_json::from_str(&cluster.ok(&format!("job -events {id} --json")).stdout).unwrap()
    };
    let early = events();
    cluster.remove("hold-m1_0").ends_as(&id, "SUCCEEDED");
    assert!(events().starts_with(&early) && events().len() == 9);
    cluster.assert_complete();
}
