//! Through a plain link, a script's "HDFS" is the user's own disk.

use crate::support::{HOWDAH, Sandbox};
use crate::{sh, with_input};

const JOB: &str = "hadoop jar hadoop-streaming.jar -mapper cat";

fn with_links() -> Sandbox {
    let sandbox = with_input();
    std::fs::create_dir(sandbox.beside("bin")).unwrap();
    for name in ["hadoop", "hdfs"] {
        std::os::unix::fs::symlink(HOWDAH, sandbox.beside("bin").join(name)).unwrap();
    }
    sandbox
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, script: &str) {
    let before = sandbox.files("");
    sh(sandbox, script).exits(1).says(&["Howdah did not write it", "hadoop-home"]);
    assert_eq!(sandbox.files(""), before, "{script}");
}

#[test]
fn what_howdah_did_not_write_is_left_alone() {
    let sandbox = with_links();
    sandbox.write("m.py", "mine").write("theirs/_SUCCESS", "").write("theirs/part-00000", "from a cluster");
    sh(
        &sandbox,
        "mkdir empty; hadoop fs -mkdir -p in empty; hadoop fs -touch m.py; ! hadoop fs -put in/a m.py",
    )
    .exits(0);
    for verb in [
        "-rm -r m.py",
        "-rm -r -f $PWD/in",
        "-rmr theirs",
        "-rm -skipTrash '*.py'",
        "-D fs.trash.interval=5 -rm m.py",
        "-rmdir empty",
        "-mv m.py elsewhere",
        "-put -f in/a m.py",
        "-cp -f in/a m.py",
        "-appendToFile in/a m.py",
        "-chmod -R 777 in",
    ] {
        assert_refused(&sandbox, &format!("HOME=$PWD hdfs dfs {verb}"));
    }
}

#[test]
fn a_script_removes_its_own_files_and_runs_again() {
    let sandbox = with_links();
    let script = format!(
        "hadoop fs -rm -r -f input results flag
         hadoop fs -mkdir -p input/day/1
         hadoop fs -put in/a input/day/1
         hadoop fs -put -f in/a input/day/1
         echo more | hadoop fs -appendToFile - input/day/1/a
         hadoop fs -put in input
         hadoop fs -chmod -R 700 input
         hadoop fs -touchz flag; hadoop fs -touch flag
         {JOB} -D howdah.history.max-jobs=0 -input input -output results/first/try
         hadoop fs -mv results/first/try results/final
         hadoop fs -cp results/final/part-00000 input/copy
         hadoop fs -rm results/final/_SUCCESS
         hadoop fs -getmerge results/final merged"
    );
    for _ in 0..2 {
        sh(&sandbox, &script).exits(0);
        assert_eq!(sandbox.read("merged"), "more\t\nnew\t\nnew\t\n");
    }
    sh(&sandbox, "hadoop fs -rm -r input results flag").exits(0);
    assert_eq!(sandbox.names(""), ["in", "merged"]);
    assert_refused(&sandbox, "hadoop fs -rm merged");
}

#[test]
fn the_output_of_a_job_that_came_through_no_link_can_go() {
    let sandbox = with_links();
    sh(&sandbox, "howdah run wordcount in one; howdah run wordcount in two; hadoop fs -rm -r one").exits(0);
    assert_refused(sandbox.write("two/notes", "mine"), "hadoop fs -rm -r two");
}

#[test]
fn what_the_user_has_changed_since_is_theirs() {
    let sandbox = with_links();
    let script = format!(
        "{JOB} -input in -output out; hadoop fs -put in/a edited; hadoop fs -put in/a swapped; hadoop fs -mkdir box
         echo mine | tee out/notes >> edited; cp -p swapped copy; mv copy swapped; ln -s ../in box/link"
    );
    sh(&sandbox, &script).exits(0);
    for operand in ["out", "edited", "swapped", "box/link/a"] {
        assert_refused(&sandbox, &format!("hadoop fs -rm -r {operand}"));
    }
}

#[test]
fn the_users_trash_is_not_a_scripts_to_empty() {
    let sandbox = with_links();
    let script =
        "export HOME=$PWD/me; howdah fs -D fs.trash.interval=5 -rm in/a; hadoop fs -expunge -immediate";
    sh(&sandbox, script).exits(1).says(&["only `howdah fs -expunge`"]);
    assert_eq!(sandbox.files("me/.Trash").len(), 1);
}

#[test]
fn a_script_that_means_local_disk_or_a_mount_is_obeyed() {
    let sandbox = with_links();
    for name in ["a", "b", "c", "d", "hdfs/data/x"] {
        sandbox.write(name, "mine");
    }
    let script = "hadoop fs -rm file://$PWD/a; hadoop fs -fs file:/// -rm b; hadoop fs -moveFromLocal c moved
                  hadoop fs -get -f in/a d; hadoop fs -D howdah.fs.mounts=/=$PWD/hdfs -rm -r /data";
    sh(&sandbox, script).exits(0);
    assert_eq!(sandbox.names(""), ["d", "hdfs", "in", "moved"]);
    assert!(sandbox.names("hdfs").is_empty() && sandbox.read("d") == "new\n");
}
