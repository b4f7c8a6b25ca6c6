//! A site's limits and refusals, and what the runner asks of it.

use std::time::Instant;

use crate::cluster::{Cluster, id_in};
use crate::support::{Ran, eventually};

fn lines(count: usize) -> String {
    (0..count).map(|line| format!("{line}\n")).collect()
}

const EACH_LINE: &str = "streaming -input lines -inputformat nline";

/// The cluster's `MaxArraySize` is 4.
#[test]
#[ignore = "needs Slurm"]
fn many_tasks_need_a_small_array_and_one_status_call_an_interval() {
    let cluster = Cluster::new();
    cluster.write("lines", lines(200)).ok(&format!("{EACH_LINE} -output wanted -overwrite"));
    let (line, started) =
        (format!("{EACH_LINE} -output out -D mapreduce.framework.name=slurm"), Instant::now());
    let ran = Ran::of(&mut cluster.watched(&line, "")).exits(0);
    assert_eq!(ran.counter("Launched map tasks"), 200);
    let mut calls = cluster.calls();
    let status_calls = calls.remove("squeue").unwrap_or(0);
    assert!(status_calls as u64 <= 1 + started.elapsed().as_secs() / 2, "{status_calls}");
    // Two of the four workers may find room too late.
    assert!(calls.remove("scancel").unwrap_or(0) <= 2);
    assert_eq!(Vec::from_iter(calls), [("sbatch".into(), 3), ("scontrol".into(), 1)]);
    assert!(std::fs::read_to_string(cluster.beside("calls")).unwrap().contains("--array=0-3"));
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_refusal_fails_the_job_at_once_and_cancels_the_rest() {
    let cluster = Cluster::new();
    let line = cluster.line("-D howdah.slurm.commit.options=--partition=nowhere");
    Ran::of(&mut cluster.watched(&line, ""))
        .exits(1)
        .says(&["Slurm did not take the job", "invalid partition specified: nowhere"]);
    let calls = std::fs::read_to_string(cluster.beside("calls")).unwrap();
    let name = calls.split_whitespace().find_map(|word| word.strip_prefix("--job-name=")).unwrap();
    cluster.await_slurm(name);
    assert_eq!(cluster.take_ran(), "");
    cluster.assert_tidy();
    cluster.ok("job -list -conf slurm.xml").prints(&["Total jobs:0"]);
}

/// Submit limits need Slurm's accounting database, so a stand-in refuses as `sbatch` does.
#[test]
#[ignore = "needs Slurm"]
fn a_submit_limit_makes_the_arrays_smaller() {
    let cluster = Cluster::new();
    let refuse = r#"case "$*" in *=reduce*--array=0-2*) echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1;; esac"#;
    Ran::of(&mut cluster.watched(&cluster.line("-D howdah.slurm.workers=4"), refuse)).exits(0);
    let calls = std::fs::read_to_string(cluster.beside("calls")).unwrap();
    let withdrawals = calls.lines().filter(|call| call.starts_with("scancel") && !call.contains("--state"));
    assert_eq!((cluster.calls()["sbatch"], withdrawals.count()), (5, 1));
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_slurm_would_never_start_is_not_left_pending() {
    let cluster = Cluster::new();
    let ran = cluster.run(&cluster.line("-D mapreduce.job.queuename=short -D howdah.slurm.time=11")).exits(1);
    let id = id_in(&ran.says(&["Slurm will never start", "PartitionTimeLimit"]));
    assert!(!cluster.slurm("squeue --format=%j").contains(&id));
    cluster.ok(&format!("resume {id} -D howdah.slurm.time=10"));
    cluster.assert_complete();
}

/// Slurm shows that reason only now and then, so a stand-in makes `squeue` show it each time.
#[test]
#[ignore = "needs Slurm"]
fn a_job_that_is_too_long_for_one_of_its_partitions_waits_for_another() {
    let cluster = Cluster::new();
    let options = "-D mapreduce.job.queuename=main,short -D howdah.slurm.time=11";
    let line = cluster.line(&format!("{options} -D 'howdah.slurm.map.options=--begin=now+4'"));
    let reworded =
        r#"case $0 in */squeue) /usr/bin/squeue "$@" | sed s/BeginTime/PartitionTimeLimit/; exit;; esac"#;
    Ran::of(&mut cluster.watched(&line, reworded)).exits(0);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_worker_that_is_held_does_not_hold_the_job() {
    let cluster = Cluster::new();
    let id = cluster.submit("-D howdah.slurm.map.options=--hold");
    let queue = cluster.slurm("squeue --noheader --format='%F %k %j'");
    let maps = queue.lines().find(|job| job.contains(&id) && job.contains(" map ")).unwrap();
    cluster.slurm(&format!("scontrol release {}_1", maps.split(' ').next().unwrap()));
    cluster.ends_as(&id, "SUCCEEDED");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_runs_with_none_of_its_submitters_environment() {
    let cluster = Cluster::new();
    let none =
        ["map", "reduce", "commit"].map(|step| format!("-D howdah.slurm.{step}.options=--export=NONE"));
    cluster.ok(&cluster.line(&none.join(" ")));
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_controller_that_is_away_fails_no_job() {
    let cluster = Cluster::new();
    let away = r#"case $0 in */squeue) echo "slurm_load_jobs error: Unable to contact slurm controller" >&2; exit 1;; esac"#;
    Ran::of(&mut cluster.watched(&cluster.line(""), away)).exits(0).says(&["warning", "Unable to contact"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Slurm"]
fn a_node_that_cannot_see_the_staging_folder_says_so() {
    let cluster = Cluster::new();
    let private = tempfile::tempdir_in(cluster.dir.join("tmp")).unwrap();
    let line =
        cluster.line(&format!("-D mapreduce.jobtracker.staging.root.dir={}", private.path().display()));
    let ran = cluster.run(&line).exits(1);
    ran.says(&["which cannot see the staging folder", "put them on shared storage", "howdah: the node n"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_setup_line_that_fails_is_shown() {
    let cluster = Cluster::new();
    let ran =
        cluster.run(&cluster.line("-D 'howdah.slurm.setup=no-such-module load x\ntouch later'")).exits(1);
    ran.says(&["no-such-module: command not found", "howdah.slurm.setup failed with status 127"]);
    assert!(!cluster.path("later").exists());
}

#[test]
#[ignore = "needs Slurm"]
fn long_files_and_reads_grow_with_the_workers_and_not_the_splits() {
    let (cluster, splits, reducers) = (Cluster::new(), 10_000, 500);
    let job = format!("{EACH_LINE} -numReduceTasks {reducers}");
    cluster.write("lines", lines(splits)).ok(&format!("{job} -output wanted -overwrite"));
    let line = format!("{job} -output out -conf slurm.xml -D howdah.slurm.workers=4 -background");
    let id = Ran::of(&mut cluster.hold("commit").watched(&line, "")).exits(0).stdout.trim().to_owned();
    for (progress, share) in ["map_progress", "reduce_progress"]
        .into_iter()
        .flat_map(|name| (1..=10).map(move |tenth| (name, tenth)))
    {
        eventually("the job gets on", || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            cluster.status(&id)[progress].as_f64().unwrap() * 10.0 >= f64::from(share)
        });
    }
    cluster.reached("at-commit");
    // A part for each reducer; the log and the shuffle files do not grow with the tasks.
    let files = cluster.staged("").len() + cluster.files(".out.howdah").len();
    assert!(files <= reducers + splits / 4, "{files}");
    let reads: usize =
        cluster.ok(&format!("job -counter {id} Shuffle 'Reads from storage'")).stdout.trim().parse().unwrap();
    println!("{files} files, {} of them the shuffle's, {reads} reads", cluster.staged(".run").len());
    assert!(reads <= 12 * 4 * reducers, "{reads}");
    cluster.remove("hold-commit").ends_as(&id, "SUCCEEDED");
    assert_eq!(Vec::from_iter(cluster.calls()), [("sbatch".into(), 3), ("scontrol".into(), 1)]);
    cluster.assert_complete();
}
