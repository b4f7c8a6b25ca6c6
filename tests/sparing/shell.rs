//! `howdah fs` removes and replaces what it is told to, as the kernel would find it, and never its own ground.

use crate::{JOB, sh, with_input};

#[test]
fn dot_dot_after_a_link_reaches_what_the_kernel_would() {
    let sandbox = with_input();
    for name in ["gone", "moved", "put", "merged"] {
        sandbox.write(name, "mine").write(&format!("far/{name}"), "old");
    }
    sh(&sandbox, "mkdir far/deep; ln -s far/deep link").exits(0);
    for verb in [
        "-rm link/../go*",
        "-mv link/../moved here",
        "-put -f in/a link/../put",
        "-getmerge in link/../merged",
    ] {
        sandbox.ok(&format!("fs {verb}"));
    }
    assert_eq!(["gone", "moved", "put", "merged"].map(|name| sandbox.read(name)), ["mine"; 4]);
    assert_eq!(sandbox.names("far"), ["deep", "merged", "put"]);
    assert_eq!(["here", "far/put", "far/merged"].map(|name| sandbox.read(name)), ["old", "new\n", "new\n"]);
}

#[test]
fn the_commands_own_ground_is_left_alone() {
    let sandbox = with_input();
    sandbox.write("all/logs/day", "").ok(&format!("{JOB} -output out"));
    let before = sandbox.files("..");
    for (verb, lost) in [
        ("-rm -r ../home", "HOWDAH_HOME"),
        ("-rm -r '../home/*'", "the history"),
        ("-mv ../home elsewhere", "HOWDAH_HOME"),
        ("-moveFromLocal ../home elsewhere", "HOWDAH_HOME"),
        ("-rm -r .", "the working folder"),
        ("-rm -r ../conf", "the configuration"),
        ("-put -f in/a ../conf/core-site.xml", "the configuration"),
        ("-cp -f in/a ../conf/core-site.xml", "the configuration"),
        ("-get -f in/a ../conf/core-site.xml", "the configuration"),
        ("-getmerge in ../conf/core-site.xml", "the configuration"),
        ("-appendToFile in/a ../conf/core-site.xml", "the configuration"),
        ("-D howdah.fs.mounts=/logs=$PWD/all/logs -rm -r all", "the mount point"),
        ("-D howdah.fs.mounts=old://nn=$PWD/all -mv old://nn/ elsewhere", "the mount point"),
    ] {
        sh(&sandbox, &format!("howdah fs {verb}")).exits(1).says(&["Is left alone", lost]);
    }
    assert_eq!(sandbox.files(".."), before);
}

#[test]
fn removing_a_link_spares_its_target() {
    let sandbox = with_input();
    sandbox.ok(&format!("{JOB} -output out"));
    sh(&sandbox, "ln -s ../home link; howdah fs -rm -r link/").exits(0);
    assert_eq!(sandbox.names(""), ["in", "out"]);
    assert_eq!(sandbox.names("../home"), ["history"]);
}

#[test]
fn a_merge_never_replaces_one_of_its_parts() {
    let sandbox = with_input();
    sh(sandbox.write("in/b", "b\n"), "ln -s in/b link").exits(0);
    for target in ["in/b", "link"] {
        sandbox.run(&format!("fs -getmerge in {target}")).exits(1).says(&["one of the files to be merged"]);
    }
    assert_eq!(sandbox.read("in/b"), "b\n");
}
