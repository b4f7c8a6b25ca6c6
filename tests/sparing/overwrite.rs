//! `-overwrite`, at submission, at the commit and on resuming.

use crate::support::{Ran, Sandbox};
use crate::{JOB, sh, sh_unprivileged, sh_with_mounts, with_input};

const NEW: &str = "new\t\n";
const CAT: &str = "#!/bin/sh\ncat\n";
const SITE: &str = r#"<configuration><property name="k" value="v"/></configuration>"#;

/// The script must be refused for `lost` before any task, with every file as it was.
#[track_caller]
fn assert_spares(sandbox: &Sandbox, script: &str, lost: &str) {
    let before = sandbox.files("");
    let ran = sh(sandbox, script).exits(1).says(&["-overwrite would remove", lost]);
    assert!(!ran.stderr.contains("Counters"), "{}", ran.stderr);
    assert_eq!(sandbox.files(""), before, "{script}");
}

#[test]
fn the_jobs_own_code_is_spared() {
    let sandbox = with_input();
    sandbox.script("out/m.sh", CAT).write("out/m.awk", "1\n").write("out/site.xml", SITE);
    sh(&sandbox, "ln -s out/m.sh alias.sh; ln -s ../in/a out/side").exits(0);
    for (options, lost) in [
        ("-mapper out/m.sh", "out/m.sh"),
        ("-mapper cat -reducer 'sh out/m.sh'", "out/m.sh"),
        ("-mapper cat -combiner \"$PWD/out/m.sh\" -reducer cat", "out/m.sh"),
        ("-mapper ./alias.sh", "alias.sh"),
        ("-mapper 'awk -fout/m.awk'", "out/m.awk"),
        ("-mapper 'cd out && ./m.sh'", "out/m.sh"),
        ("-mapper m.sh -cmdenv \"PATH=$PWD/out:$PATH\"", "out/m.sh"),
        ("-mapper m.sh -file out/m.sh", "the shipped file"),
        ("-mapper cat -files out/side#other", "the shipped file"),
        ("-mapper cat -archives out", "the shipped file"),
        ("-mapper cat -conf out/site.xml", "the configuration"),
        ("-mapper cat -D my.table=out/m.awk", "the file of my.table"),
    ] {
        assert_spares(
            &sandbox,
            &format!("howdah streaming -overwrite -input in -output out {options}"),
            lost,
        );
    }
    let on_path = "PATH=$PWD/out:$PATH howdah streaming -overwrite -input in -output out -mapper m.sh";
    assert_spares(&sandbox, on_path, "out/m.sh");
    assert_spares(&sandbox, &format!("HADOOP_CONF_DIR=out howdah {JOB} -output out"), "the configuration");

    sandbox.ok("streaming -overwrite -input in -output out -mapper 'grep -v out'");
    assert_eq!(
        sandbox.read("out/part-00000"),
        NEW,
        "a word that only spells the output is no file of the job"
    );
}

#[test]
fn the_program_is_spared() {
    let sandbox = with_input();
    sh(&sandbox, &format!("mkdir out; cp \"$(command -v howdah)\" out; out/howdah {JOB} -output out"))
        .exits(1)
        .says(&["would remove the program"]);
}

#[test]
fn home_staging_and_scratch_are_spared_even_before_they_exist() {
    for exists in [false, true] {
        let sandbox = with_input();
        if exists {
            sandbox.write("out/x/kept", "");
        }
        for (variable, option, lost) in [
            ("HOWDAH_HOME=out", "", "HOWDAH_HOME"),
            ("HOWDAH_HOME=out/x", "", "HOWDAH_HOME"),
            ("", "-D howdah.history.dir=out/x", "the history"),
            ("", "-D mapreduce.jobtracker.staging.root.dir=out/x", "the staging area"),
            ("", "-D mapreduce.cluster.local.dir=../tmp,out/x", "the scratch folder"),
        ] {
            assert_spares(&sandbox, &format!("{variable} howdah {JOB} -output out {option}"), lost);
        }
    }
    let sandbox = with_input();
    sandbox.ok(&format!("{JOB} -output ../home/results"));
    assert_spares(&sandbox, &format!("howdah {JOB} -output ../home/history/job_*"), "a part of the history");
    assert_spares(&sandbox, &format!("howdah {JOB} -output ../home/tracker"), "the tracker's state");
}

#[test]
fn inputs_are_spared_under_any_name() {
    let sandbox = with_input();
    sandbox.write("hidden/_only", "x\n").write("out/old", "");
    sh(&sandbox, "ln -s in same; ln -s ../in out/hop; ln -s out/hop far; ln -s . here").exits(0);
    for (input, output) in [
        ("in", "same"),
        ("same", "in"),
        ("far", "out"),
        ("hidden", "hidden"),
        ("in", "here/in"),
        ("in", "file://localhost$PWD/in"),
    ] {
        assert_spares(&sandbox, &format!("howdah run wordcount -overwrite {input} {output}"), "the input");
    }
}

#[test]
fn dot_dot_after_a_link_means_what_it_means_to_the_kernel() {
    let sandbox = with_input();
    sandbox
        .write("x/mine", "")
        .write("far [1]/x/old", "")
        .write("far [1]/deep/f", "")
        .write("far [1]/in/b", "b\n");
    sh(&sandbox, "ln -s 'far [1]/deep' link").exits(0);
    sandbox.ok(&format!("{JOB} -output link/../x"));
    assert_eq!(sandbox.names("x"), ["mine"]);
    assert_eq!(sandbox.names("far [1]/x"), ["_SUCCESS", "part-00000"]);

    sandbox.ok("run wordcount -overwrite 'link/../in/*' link/../deep/../x");
    assert_eq!(sandbox.read("far [1]/x/part-r-00000"), "b\t1\n");
    assert_spares(&sandbox, "howdah run wordcount -overwrite 'far*/in' link/../in", "the input");
    sh(&sandbox, &format!("howdah {JOB} -D howdah.fs.mounts=/m=$PWD -output /m/link/../x"))
        .exits(1)
        .says(&["`..` follows the link"]);
    assert_eq!(sandbox.names("x"), ["mine"]);
}

#[test]
fn a_link_stays_and_its_target_is_replaced() {
    let sandbox = with_input();
    sh(sandbox.write("disk/real/old", ""), "ln -s disk/real step; ln -s step out").exits(0);
    sandbox.run("streaming -overwrite -input in -output out -mapper false").exits(1);
    assert_eq!(sandbox.names("disk/real"), ["old"]);
    sandbox.ok(&format!("{JOB} -output out/"));
    assert!(sandbox.path("out").is_symlink() && sandbox.path("step").is_symlink());
    assert_eq!(sandbox.names("disk/real"), ["_SUCCESS", "part-00000"]);
    assert_eq!(sandbox.names("disk"), ["real"]);
    sandbox.assert_tidy();
}

#[test]
fn the_mount_tables_mounts_are_spared() {
    let sandbox = with_input();
    sandbox.write("all/data/old", "").write("logs/day", "").write("out/archive/day", "");
    for (table, output, point) in [
        ("/archive=$PWD/out/archive", "out", "file:/archive"),
        ("old://nn=$PWD/all,old://nn/data/logs=$PWD/logs", "old://nn/data", "old://nn/data/logs"),
        ("old://nn=$PWD/all,old://*/data/logs=$PWD/logs", "old://nn/data", "old://*/data/logs"),
        ("$PWD/out/logs=$PWD/logs", "$PWD/out", "out/logs"),
        ("old://nn=$PWD/all", "old://nn/", "old://nn/"),
    ] {
        assert_spares(
            &sandbox,
            &format!("howdah {JOB} -D \"howdah.fs.mounts={table}\" -output {output}"),
            point,
        );
    }
    sh(&sandbox, &format!("howdah {JOB} -D howdah.fs.mounts=/results=$PWD/logs -output /results")).exits(0);
    assert_eq!(sandbox.read("logs/part-00000"), NEW);
}

#[test]
#[ignore = "needs the right to make a mount namespace"]
fn the_kernels_mounts_are_spared() {
    let sandbox = with_input();
    sandbox
        .write("disk/kept", "")
        .write("out/a b/.keep", "")
        .write("view/.keep", "")
        .write("out/sub/f", "x\n");
    let before = sandbox.files("");
    for (mount, rest, lost) in [
        ("disk 'out/a b'", "-output out", "the mount point"),
        ("disk out", "-output out", "the mount point"),
        ("out/sub view", "-input view -output out", "the input"),
        ("out view", "-input out/sub -output view/sub", "the input"),
    ] {
        sh_with_mounts(&sandbox, &format!("mount --bind {mount}; howdah {JOB} {rest}"))
            .exits(1)
            .says(&[lost]);
    }
    sh_with_mounts(&sandbox, "mount --bind disk 'out/a b'; howdah fs -rm -r out")
        .exits(1)
        .says(&["mount point"]);
    sh_with_mounts(&sandbox, "mount --bind out view; howdah fs -mv out/sub view/sub/in")
        .exits(1)
        .says(&["itself"]);
    assert_eq!(sandbox.files(""), before);

    let other_disk = "mount -t tmpfs none view; mkdir view/real; ln -s view/real link";
    sh_with_mounts(&sandbox, &format!("{other_disk}; howdah {JOB} -output link; cat view/real/part-*"))
        .exits(0)
        .prints(&[NEW]);
}

#[test]
fn an_old_output_that_cannot_be_removed_is_known_at_once() {
    let sandbox = with_input();
    sandbox.write("out/locked/old", "");
    let job = "howdah streaming -overwrite -input in -output out -mapper 'tee ran'";
    sh_unprivileged(&sandbox, &format!("chmod 555 out/locked; {job}"))
        .exits(5)
        .says(&["cannot remove the old", "out/locked"]);
    assert_eq!(sandbox.names(""), ["in", "out"]);
    sh(&sandbox, "chmod 755 out/locked").exits(0);
}

#[test]
fn what_an_earlier_job_could_not_remove_is_named_and_blocks_nothing() {
    let sandbox = with_input();
    let left = ".out.howdah/job_local1_0001";
    sandbox.write(&format!("{left}/replaced/locked/old"), "");
    let prepare = format!("chmod 555 {left}/replaced/locked; touch -d yesterday {left}");
    sh_unprivileged(&sandbox, &format!("{prepare}; howdah {JOB} -output out"))
        .exits(0)
        .says(&["warning", left]);
    assert_eq!(sandbox.read("out/part-00000"), NEW);
    sh(&sandbox, "chmod -R u+w .out.howdah").exits(0);
}

#[test]
fn the_commit_looks_again() {
    let sandbox = with_input();
    sandbox.script("m.sh", "#!/bin/sh\ncat\nmkdir out; mv in out; ln -s out/in in\n");
    sandbox
        .run("streaming -overwrite -input in -output out -mapper ./m.sh")
        .exits(1)
        .says(&["would remove the input"]);
    assert_eq!(sandbox.read("out/in/a"), "new\n");

    let sandbox = with_input();
    sandbox.script("m.sh", "#!/bin/sh\ncat\necho mine > out\n");
    sandbox.run("streaming -overwrite -input in -output out -mapper ./m.sh").exits(1).says(&["as a file"]);
    assert_eq!(sandbox.read("out"), "mine\n");
}

#[test]
fn a_resumed_job_looks_again() {
    let sandbox = with_input();
    let job = "streaming -D howdah.resume=true -input in -output out -mapper cat -reducer false";
    let Ran { stderr, .. } = sandbox.run(job).exits(1);
    let id = stderr.split_whitespace().last().unwrap();
    sandbox.script("out/r.sh", CAT);
    assert_spares(&sandbox, &format!("howdah resume {id} -overwrite -reducer out/r.sh"), "out/r.sh");
    sandbox.ok(&format!("resume {id} -overwrite -reducer cat"));
    assert_eq!(sandbox.read("out/part-00000"), NEW);
}
