//! `howdah splits` on a user's own format and strategy, sound and faulty.

use crate::support::Sandbox;
use crate::{C_EXAMPLE, compile, library, mirror};

#[test]
fn verify_names_the_record_that_a_format_loses_doubles_or_tears() {
    let (sandbox, verify) = (Sandbox::new(), "splits verify -libjars libnul.so -inputformat nul in");
    sandbox.write("in", "one\0two\0three\0");
    compile(&sandbox, C_EXAMPLE, "libnul.so");
    sandbox.ok(verify).prints(&["exactly once: 3 records"]);
    for (old, new, report) in [
        (
            "? end.number :",
            "? end.number - 1 :",
            ["Record 3 of", "is lost: \"three\"", "0 to 8, then 8 to 14"],
        ),
        ("? end.number :", "? end.number + 1 :", ["Record 3 of", "is read twice: \"three\"", "of 7 bytes"]),
        ("start.number > 0", "false", ["Record 4 of", "in the whole file, but as: \"\"", "of 13 bytes"]),
    ] {
        compile(&sandbox, &C_EXAMPLE.replace(old, new), "libnul.so");
        sandbox.run(verify).exits(1).prints(&report);
    }
}

#[test]
#[ignore = "needs the libraries"]
fn a_users_strategy_is_planned_verified_and_timed() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a/1", "one\n").write("in/a/2", "two\n").write("in/b/1", "three\n");
    let sound = format!("-libjars {}", library("by_folder"));
    sandbox
        .ok(&format!("splits plan {sound} --strategy by-folder in"))
        .prints(&["2 splits: a split for each folder"]);
    sandbox.ok(&format!("splits bench {sound} --sizes default --repeats 1 in")).prints(&["by-folder"]);
    let faulty = format!("-libjars {} -D howdah.split.strategy=forgetful", mirror());
    sandbox.ok(&format!("splits plan {faulty} in")).prints(&["2 splits: one for each file but the first"]);
    let ran = sandbox.run(&format!("splits verify {faulty} in"));
    ran.exits(1).prints(&["a/1 is lost: \"one\"", "`forgetful`, which leaves the file out"]);
    sandbox.run(&format!("run wordcount {faulty} in out")).exits(1).says(&[
        "`forgetful`",
        "leaves out",
        "a/1",
    ]);
    let bench = format!("splits bench {faulty} --strategies mapred --sizes default --repeats 1 in");
    sandbox.run(&bench).exits(1).prints(&["The output differs"]);
}
