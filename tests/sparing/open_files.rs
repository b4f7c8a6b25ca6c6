//! A low limit on open files.

use crate::sh;
use crate::support::Sandbox;

/// Each mapper waits until all 32 run, so that their pipes are open at once.
const GATHER: &str = "#!/bin/sh\ntouch started/$$\nfor _ in $(seq 600); do\n\
                      [ \"$(ls started | wc -l)\" -ge 32 ] && exec cat\nsleep 0.1\ndone\nexit 1\n";
const JOB: &str = "howdah streaming -D howdah.threads=32 -D howdah.memory=4g -input in -output out";

fn with_many_files() -> Sandbox {
    let sandbox = Sandbox::new();
    for number in 0..32 {
        sandbox.write(&format!("in/{number}"), "x\n");
    }
    sandbox
}

#[test]
fn a_low_soft_limit_is_raised() {
    let sandbox = with_many_files();
    sandbox.script("m.sh", GATHER);
    sh(&sandbox, &format!("mkdir started; ulimit -Sn 64; {JOB} -mapper ./m.sh")).exits(0);
    assert_eq!(sandbox.read("out/part-00000"), "x\t\n".repeat(32));
}

#[test]
fn a_low_hard_limit_is_named() {
    sh(&with_many_files(), &format!("ulimit -n 64; {JOB} -mapper cat")).says(&[
        "the limit of 64 open files",
        "ulimit -n",
        "howdah.threads",
    ]);
}
