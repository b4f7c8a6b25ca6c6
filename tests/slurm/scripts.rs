//! What needs no cluster. `PATH` is empty here, so that no Slurm on this machine is asked.

use crate::support::{Ran, Sandbox};

fn without_slurm(sandbox: &Sandbox, options: &str) -> Ran {
    let line = format!("streaming -D mapreduce.framework.name=slurm -input in -output out {options}");
    let mut command = sandbox.write("in/a", "a\n").write("in/b", "b\n").command(&line);
    Ran::of(command.env("PATH", sandbox.path("no-programs")).env_remove("SLURM_JOB_ID"))
}

#[test]
fn a_dry_run_prints_the_scripts_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let options = r#"--dry-run -D mapreduce.job.queuename=gpu -D 'howdah.slurm.account=a b' -D howdah.slurm.memory=2g
        -D 'howdah.slurm.reduce.options=--gres=gpu:1 --constraint "a|b"' -D 'howdah.slurm.setup=module load R'
        -cmdenv API_TOKEN=hunter2"#;
    let ran = without_slurm(&sandbox, options).exits(0).prints(&[
        "--partition=gpu --account='a b' --cpus-per-task=1 --mem=2048M",
        "--array=0-1\n#!/bin/bash",
        "--gres=gpu:1 --constraint 'a|b'",
        "--dependency=afterany:MAP_JOB",
        "--dependency=afterany:REDUCE_JOB",
        "eval 'module load R'",
    ]);
    assert!(!ran.stdout.contains("hunter2"));
    assert_eq!(ran.stdout.matches("--gres").count(), 1);
    sandbox.assert_tidy();
    sandbox.run("streaming -input in -output out --dry-run").exits(0).prints(&["Runner: local"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn wrong_settings_and_a_missing_slurm_are_named() {
    let sandbox = Sandbox::new();
    for (setting, message) in [
        ("howdah.slurm.options=--array=1-9", "howdah.slurm.options holds --array"),
        ("'howdah.slurm.map.options=-J x'", "holds --job-name"),
        (r#"'howdah.slurm.options="open'"#, "quote that is not closed"),
        ("howdah.slurm.memory=4096", "give it a unit"),
        ("howdah.slurm.launch=srun", "not inside an allocation"),
        ("howdah.slurm.workers=many", "howdah.slurm.workers is \"many\""),
    ] {
        without_slurm(&sandbox, &format!("-D {setting}")).exits(1).says(&[message]);
    }
    without_slurm(&sandbox, "").exits(5).says(&["cannot run Slurm's scontrol"]);
    sandbox.assert_tidy();
}
