//! The ways in which a command reaches its code. An edit to any of it must show.

use crate::{lines, project, run, take_ran};

const SHELL: &str = "#!/bin/sh\necho OLD\n";
const MODULE: &str = "word = 'OLD'\n";
const PYTHON: &str = "#!/usr/bin/env python3\nfrom u import word\nprint(word)\n";

#[test]
fn an_edit_shows_however_the_file_is_reached() {
    // The step's keys, and its files. The last is edited.
    let cases: &[(&str, &[(&str, &str)])] = &[
        ("env = 'PYTHONPATH=lib'\nmap = 'python3 -B m.py'", &[("m.py", PYTHON), ("lib/u.py", MODULE)]),
        ("map = 'PYTHONPATH=lib python3 -B m.py'", &[("m.py", PYTHON), ("lib/u.py", MODULE)]),
        (
            "map = 'python3 -B m.py'",
            &[
                ("m.py", "import sys\nsys.path.insert(0, 'lib')\nimport u\nprint(u.word)"),
                ("lib/u.py", MODULE),
            ],
        ),
        ("map = 'cd s && python3 -B m.py'", &[("s/m.py", PYTHON), ("s/u.py", MODULE)]),
        ("map = 'python3 -B link.py'", &[("s/m.py", PYTHON), ("s/u.py", MODULE)]),
        ("env = 'PATH=b:/usr/bin:/bin'\nmap = 'tool'", &[("b/tool", SHELL)]),
        ("env = 'PATH=b:/usr/bin:/bin'\nmap = 'sh m.sh'", &[("m.sh", "tool"), ("b/tool", SHELL)]),
        ("map = 'PATH=b:$PATH tool'", &[("b/tool", SHELL)]),
        ("env = 'D=s'\nmap = 'sh $D/m'", &[("s/m", SHELL)]),
        ("map = 'cat d/*.txt'", &[("d/x.txt", "OLD\n")]),
        ("map = 'sh m.sh'", &[("m.sh", "./helper"), ("helper", SHELL)]),
        ("map = 'sh m.sh'", &[("m.sh", ". ./settings.env; echo $word"), ("settings.env", "word=OLD")]),
        ("map = 'sh m.sh'", &[("m.sh", "D=s\nsh $D/b.sh"), ("s/b.sh", SHELL)]),
        ("map = 'sh m.sh'", &[("m.sh", "cd s\nsh b.sh"), ("s/b.sh", SHELL)]),
        ("conf.my.file = 'x'\nmap = 'cat $my_file'", &[("x", "OLD\n")]),
        (
            "file = ['s/m.py', 's/u.py']\nmap = 'PYTHONPATH=. python3 -B m.py'\nreduce = 'python3 u.py; cat'",
            &[("s/m.py", PYTHON), ("s/u.py", MODULE)],
        ),
    ];
    for (keys, files) in cases {
        let sandbox =
            project(&format!("[steps.only]\ninput = 'in/a'\nper-file = true\noutput = 'out'\n{keys}"));
        files.iter().for_each(|(name, text)| _ = sandbox.script(name, text));
        std::os::unix::fs::symlink("s/m.py", sandbox.path("link.py")).unwrap();
        run(&sandbox, "");
        sandbox.ok("flow flow.toml").prints(&["up to date"]);
        let (name, text) = files[files.len() - 1];
        sandbox.script(name, &text.replace("OLD", "NEW")).ok("flow flow.toml");
        assert_eq!(lines(&sandbox, "out"), "NEW", "{keys}");
    }
}

#[test]
fn a_step_that_reads_an_output_by_itself_must_wait_for_it() {
    let table = "[steps.table]\ninput = 'in/b'\nreduce = './task.sh table'\noutput = 'tables/b'\n";
    let filter = "[steps.filter]\ninput = 'in/a'\nmap = 'grep -vxFf tables/b/part-00000'\noutput = 'out'\n";
    let sandbox = project(&format!("{filter}{table}"));
    sandbox.run("flow flow.toml").exits(1).says(&["flow.toml:1: step filter", "depends = \"@table\""]);
    assert_eq!(take_ran(&sandbox), "");
    sandbox.write("flow.toml", format!("{filter}depends = '@table'\n{table}")).ok("flow flow.toml");
    assert_eq!(lines(&sandbox, "out"), "a");
    sandbox.ok("flow flow.toml --json").prints(&["\"@table\""]);
    sandbox.write("in/b", "a\n").ok("flow flow.toml");
    assert_eq!(lines(&sandbox, "out"), "x");
    assert_eq!(sandbox.ok("flow flow.toml").stdout.matches("up to date").count(), 2);
}

#[test]
fn what_a_command_only_writes_is_no_code() {
    let sandbox =
        project("[steps.only]\ninput = 'in'\nmap = 'echo ran >> log; tee /dev/stderr'\noutput = 'out'");
    let mut first = sandbox.program("sh");
    crate::support::Ran::of(first.args([
        "-c",
        "\"$0\" flow flow.toml 2>errors && \"$0\" flow flow.toml 2>errors",
        crate::support::HOWDAH,
    ]))
    .exits(0)
    .prints(&["up to date"]);
}
