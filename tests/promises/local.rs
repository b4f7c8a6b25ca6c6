//! History, staging folders and kept work of local jobs.

use std::fs;

use crate::fixture::{self, KEPT, Kept, id_of, unpack};
use crate::support::{Ran, files_below};

#[test]
fn history_gives_the_same_answers() {
    let sandbox = unpack("local");
    assert_eq!(fixture::assert_same_answers(&sandbox, |question| sandbox.run(question)), 40);
}

#[test]
fn kept_jobs_run_only_what_was_left() {
    let sandbox = unpack("local");
    KEPT.iter().for_each(|job| job.assert_resumes(&sandbox));
    Kept { name: "crashed", options: "", left: "m2 m3 r0 r1 r2" }.assert_resumes(&sandbox);
    fixture::assert_typed_job_resumes(&sandbox);
}

#[test]
fn a_changed_reducer_runs_again_on_the_kept_maps() {
    let options = "-D mapreduce.reduce.own=other";
    Kept { name: "reducing", options, left: "r0 r1 r2" }.assert_resumes(&unpack("local"));
}

#[test]
fn a_map_whose_kept_output_is_gone_runs_again() {
    let sandbox = unpack("local");
    let area = sandbox.beside("tmp/mapred/staging/root/.staging").join(id_of(&sandbox, "crashed"));
    let (second, _) = files_below(&area.join("shuffle")).pop_last().unwrap();
    fs::remove_file(area.join("shuffle").join(second)).unwrap();
    sandbox.ok(&format!("resume {} -D own.secret.key=sesame", id_of(&sandbox, "crashed")));
    assert_eq!(sandbox.names("../ran").join(" "), "m1_1 m2_1 m3_0 r0_0 r1_0 r2_0");
    fixture::assert_output_is_wanted(&sandbox, "crashed");
}

#[test]
fn what_a_kept_job_rests_on_is_still_checked() {
    let sandbox = unpack("local");
    let resume = format!("resume {}", id_of(&sandbox, "reducing"));
    sandbox.run(&resume).exits(1).says(&["own.secret.key"]);
    let resume = format!("{resume} -D own.secret.key=sesame");
    sandbox.write("label", "other\n").run(&resume).exits(1).says(&["label", "--same-mapper"]);
    sandbox.write("label", "shipped\n").write("in/1", "other\n").run(&resume).exits(1).says(&["in/1"]);
}

#[test]
fn kept_work_can_be_cleaned() {
    fixture::assert_cleans(&unpack("local"), "reducing");
}

#[test]
fn the_next_job_clears_what_a_dead_one_left() {
    let sandbox = unpack("local");
    let staged = sandbox.beside("tmp/mapred/staging/root/.staging").join(id_of(&sandbox, "abandoned"));
    assert!(staged.exists() && sandbox.path(".abandoned.howdah").exists());
    Ran::of(sandbox.command("run wordcount in abandoned").env("HADOOP_USER_NAME", "root")).exits(0);
    assert_eq!(sandbox.names("abandoned"), ["_SUCCESS", "part-r-00000"]);
    assert!(!staged.exists() && !sandbox.path(".abandoned.howdah").exists());
}
