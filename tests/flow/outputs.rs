//! A flow replaces only what it wrote, and only with a whole result.

use crate::{TWO_STEPS, lines, project, remove, run, take_ran};

#[test]
fn another_writers_output_stays_unless_told() {
    let sandbox = project(TWO_STEPS);
    sandbox
        .write("out/mine", "precious")
        .run("flow flow.toml")
        .exits(5)
        .says(&["this flow did not write it", "--overwrite"]);
    assert_eq!((take_ran(&sandbox), sandbox.read("out/mine")), (String::new(), "precious".into()));
    run(&sandbox, "--overwrite");
    sandbox
        .write("other.toml", TWO_STEPS)
        .run("flow other.toml")
        .exits(5)
        .says(&["belongs to step count of ../flow.toml"]);
    sandbox.write("out/notes", "precious").run("flow flow.toml").exits(5).says(&["holds notes"]);
    assert_eq!(sandbox.read("out/notes"), "precious");
}

#[test]
fn its_own_output_is_made_again_if_it_was_touched_or_all_else_is_forgotten() {
    let sandbox = project(TWO_STEPS);
    run(&sandbox, "");
    let whole = sandbox.files("out");
    remove(&sandbox, "out/part-00000");
    sandbox.ok("flow flow.toml").prints(&["its output has changed"]);
    std::fs::remove_dir_all(sandbox.beside("home")).unwrap();
    sandbox.ok("flow flow.toml").prints(&["it has not run before"]);
    assert_eq!(sandbox.files("out"), whole);
}

#[test]
fn a_failure_names_its_step_and_leaves_the_old_output() {
    let sandbox = project(TWO_STEPS);
    run(&sandbox, "");
    sandbox.write("in/d", "d\n").write("fail-clean", "");
    let ran = sandbox.run("flow flow.toml").exits(1).says(&[
        "step count, with clean inside it: ",
        "in/d",
        "told to fail",
    ]);
    assert_eq!(lines(&sandbox, "out"), "1 a, 1 b, 1 c, 3 x");
    sandbox.ok("job -status last").prints(&["Name: flow.toml\n", "FAILED", "count: failed"]);
    sandbox.ok("job -logs last count").prints(&["| told to fail", "failed"]);
    let replay = ran.stderr.split(" replay ").last().unwrap();
    sandbox.run(&format!("replay {replay}")).exits(1).says(&["told to fail"]);

    remove(&sandbox, "fail-clean");
    run(&sandbox, "");
    assert_eq!(
        sandbox.ok("job -counter last 'count: Map-Reduce Framework' 'Reduce output records'").stdout,
        "5\n"
    );
    sandbox.assert_tidy();
}

#[test]
fn a_file_that_is_put_into_an_output_while_its_step_runs_stays() {
    let sandbox = project(TWO_STEPS);
    run(&sandbox, "");
    let child = crate::stopping::start(sandbox.write("in/d", "d\n").write("hold-count", ""), "", "count");
    remove(sandbox.write("out/notes", "precious"), "hold-count");
    assert!(String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr).contains("holds notes"));
    assert_eq!(sandbox.read("out/notes"), "precious");
}
