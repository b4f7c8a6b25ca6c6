//! A stopped flow carries on where it was, and two runs take turns.

use std::process::{Child, Stdio};

use crate::support::{Sandbox, eventually};
use crate::{TWO_STEPS, lines, project, remove, run, take_ran};

/// Starts the flow, and waits until `command` has begun.
pub fn start(sandbox: &Sandbox, options: &str, command: &str) -> Child {
    sandbox.write("ran", "");
    let child = sandbox
        .command(&format!("flow flow.toml {options}"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(command, || sandbox.read("ran").contains(command));
    child
}

#[test]
fn a_killed_flow_keeps_its_finished_maps() {
    let sandbox = project(TWO_STEPS);
    let child = start(sandbox.write("hold-clean-c", ""), "-D howdah.threads=1", "clean:c");
    eventually("the status names the step", || {
        sandbox.ok("job -status last").stdout.contains("Last status: count: map ")
    });
    sandbox.ok("job -kill last");
    let ended = child.wait_with_output().unwrap();
    assert!(
        !ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains("count: stopped"),
        "{ended:?}"
    );
    remove(&sandbox, "hold-clean-c");
    take_ran(&sandbox);
    assert_eq!(run(&sandbox, ""), "clean:c count");
    sandbox.assert_tidy();
}

#[test]
fn a_flow_that_is_killed_outright_keeps_its_finished_steps() {
    let sandbox = project(&format!(
        "{TWO_STEPS}[steps.top]\ninput = '@count'\nreduce = './task.sh top'\noutput = 'top'"
    ));
    let mut child = start(sandbox.write("hold-top", ""), "", "top");
    child.kill().and_then(|()| child.wait()).unwrap();
    remove(&sandbox, "hold-top");
    take_ran(&sandbox);
    assert_eq!(run(&sandbox, ""), "top");
    assert_eq!(lines(&sandbox, "top"), lines(&sandbox, "out"));
}

#[test]
fn a_second_run_waits_for_the_first_and_then_reuses_its_work() {
    let sandbox = project(TWO_STEPS);
    let mut first = start(sandbox.write("hold-count", ""), "", "count");
    let mut second = sandbox.command("flow flow.toml").stdout(Stdio::null()).spawn().unwrap();
    eventually("the second waits", || {
        sandbox.ok("job -status last").stdout.contains("waiting for another run")
    });
    remove(&sandbox, "hold-count");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(take_ran(&sandbox), "clean:a clean:b clean:c count");
}
