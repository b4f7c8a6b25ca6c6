//! Options that write a file or fill a folder.

use crate::{sh, with_input};

const BENCH: &str = "splits bench --repeats 1 --sizes default --strategies mapred";

#[test]
fn a_page_replaces_only_an_earlier_page() {
    let sandbox = with_input();
    sandbox.write("in/empty.txt", "").write("notes.html", "<p>mine").script("m.sh", "#!/bin/sh\ncat\n");
    sandbox.ok(&format!("{BENCH} --html old.html in"));
    sh(&sandbox, "ln -s in/a link.html").exits(0);
    let before = sandbox.files("");
    for (rest, cause) in [
        ("in/a in/empty.txt", "is not a page"),
        ("in/empty.txt in/a", "is not a page"),
        ("notes.html in", "is not a page"),
        ("link.html in", "would replace the input"),
        ("old.html in old.html", "would replace the input"),
        ("m.sh in -- streaming -mapper ./m.sh", "would replace the command's file"),
        ("old.html missing", "does not exist"),
        ("old.html in -- streaming -mapper false", "failed"),
        ("nowhere/new.html in", "cannot write"),
    ] {
        assert_ne!(sandbox.run(&format!("{BENCH} --html {rest}")).says(&[cause]).status, Some(0));
        assert_eq!(sandbox.files(""), before, "{rest}");
    }

    sh(&sandbox, "ln -s old.html latest.html").exits(0);
    sandbox.ok(&format!("{BENCH} --html latest.html in -- run wordcount"));
    assert!(sandbox.path("latest.html").is_symlink() && sandbox.read("old.html").contains("run wordcount"));
    sandbox.ok(&format!("{BENCH} --html /dev/stdout in")).prints(&["<!doctype html>"]);
}

#[test]
fn a_replayed_task_is_kept_only_in_an_empty_folder() {
    let sandbox = with_input();
    sandbox.write("kept/input", "mine").write("far/deep/f", "");
    sandbox.run("streaming -file in/a -input in -output out -mapper false").exits(1);
    sandbox.run("replay last --keep kept").exits(5).says(&["already holds files"]);
    sh(&sandbox, "ln -s far/deep link; howdah replay last --keep link/../kept").exits(1);
    assert_eq!(sandbox.names("kept"), ["input"]);
    assert_eq!(
        ["kept/input", "far/kept/input", "far/kept/work/a"].map(|name| sandbox.read(name)),
        ["mine", "new\n", "new\n"]
    );
}
