//! How a streaming command is read, and what it may do with its input and its stderr.

use crate::support::{Ran, Sandbox};
use crate::{assert_never_started, parts};

const JOB: &str = "streaming -input in -output out -overwrite -numReduceTasks 0 -D howdah.output.trailing-tab=false \
                   -D mapreduce.map.maxattempts=1";

fn map(sandbox: &Sandbox, mapper: &str) -> Ran {
    Ran::of(sandbox.command(JOB).args(["-mapper", mapper]))
}

#[track_caller]
fn assert_gives(sandbox: &Sandbox, mapper: &str, expected: &str) {
    let ran = map(sandbox, mapper).exits(0);
    assert_eq!(sandbox.read("out/part-00000"), expected, "{mapper}");
    assert!(!ran.stderr.contains("warning"), "{mapper}: {}", ran.stderr);
}

#[test]
fn a_command_with_two_readings_is_refused_with_both() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "ab\n").script("own", "#!/bin/sh\ncat\n");
    let commands = [
        "echo head; cat",
        "echo head;cat",
        "tr a A|rev",
        "tr a A |rev",
        "tr a A| own",
        "tr a A|&rev",
        "tr a A|LC_ALL=C sort",
        "echo a&&cat",
        "echo a||cat",
        "echo a & cat",
        "echo a\ncat",
        "grep -E a|b|wc -l",
        "sed 's/a/b/'|rev",
        "echo a > file",
        "echo a>>file",
        "echo a >&2",
        "echo a 1>&2",
        "echo a &>/dev/null",
        "grep a > file",
        "echo < in",
        "echo <<< word",
        "echo $(date)",
        "echo `date`",
        "paste - <(seq 3)",
        "(cat; cat)",
    ];
    for command in commands {
        assert_never_started(map(&sandbox, command), &["two readings", "put quotes around"]);
    }
    map(&sandbox, "echo head; cat").says(&["`;` starts the command `cat`", "bash -c 'echo head; cat'"]);
    assert_gives(&sandbox, "bash -c 'echo head; cat'", "head\nab\n");
    assert_gives(&sandbox, "tr a 'A|rev'", "Ab\n");
    for role in ["-reducer", "-combiner"] {
        assert_never_started(sandbox.run(&format!("{JOB} {role} 'tr a A|rev'")), &["two readings"]);
    }
}

#[test]
fn an_operator_that_no_shell_could_mean_is_text() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a;b|c <t> >x\n");
    for (command, expected) in [
        ("cut -d; -f1", "a\n"),
        ("cut -d| -f1", "a;b\n"),
        ("cut -d ; -f 1", "a\n"),
        ("cut -d> -f3", "x\n"),
        ("cut -d' ' -f2", "<t>\n"),
        ("grep -cE a|b", "1\n"),
        ("grep -cE a|warning|cat", "1\n"),
        ("grep -cE (a|cat)", "1\n"),
        ("grep -c <t>", "1\n"),
        ("grep -c >x", "1\n"),
        ("sed s|a.*|cat|", "cat\n"),
        ("sed s/a/z/;s/;.*//", "z\n"),
        ("sed s/.*/<&>/;s/;.*//", "<a\n"),
        ("awk NF>2{print$2}", "<t>\n"),
        ("awk -F; '{print $1}'", "a\n"),
        ("tr -d <>;|", "abc t x\n"),
    ] {
        assert_gives(&sandbox, command, expected);
    }
}

#[test]
fn what_a_shell_would_only_read_otherwise_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (command, remark) in [
        ("echo $HOWDAH_HOME", "$HOWDAH_HOME is not expanded"),
        ("echo --name='a b'", r#"["echo", "--name=", "a b"]"#),
        ("echo '' a", "an empty word is dropped"),
        (r"echo a\ b", "protects nothing"),
        ("echo 'a", "never closed"),
        ("tr a A|no-such-program", "names no program here"),
    ] {
        map(&sandbox, command).exits(0).says(&["gets no shell", remark]);
    }
}

#[test]
fn a_search_in_a_pipeline_may_find_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (command, expected) in [
        ("cat | grep zzz", ""),
        ("cat | LC_ALL=C grep zzz", ""),
        ("LC_ALL=C grep zzz | cat", ""),
        ("cat | env A=1 /bin/grep zzz 2>/dev/null | wc -l", "0\n"),
        ("cat|grep zzz | cat", ""),
        ("grep zzz | cat && true", ""),
        ("grep zzz | cat && echo after", "after\n"),
        ("true && cat | grep zzz", ""),
        ("cat | grep zzz && echo found", ""),
        ("cat | grep zzz || echo none", "none\n"),
        ("if cat | grep -q zzz ; then echo yes ; else echo no ; fi", "no\n"),
        ("cat ; yes | head -1 && echo after", "a\ny\nafter\n"),
        ("cat | while read x; do echo $x$x; done | cat", "aa\n"),
        ("cat | { read x; case $x in b|a) echo yes;; esac; }", "yes\n"),
        ("cat | X=$(echo b | cat) awk '{ print $0 ENVIRON[\"X\"] }' # grep | it", "ab\n"),
    ] {
        assert_gives(&sandbox, command, expected);
    }
    for failing in [
        "false | grep zzz",
        "cat | grep a gone",
        "grep a gone | cat && true",
        "grep a | false",
        "cat | cat && false",
    ] {
        map(&sandbox, failing).exits(1).says(&["exited with status"]);
    }
}

#[test]
fn a_mapper_that_stops_early_meets_one_rule_whatever_the_splits() {
    for (lines, status) in [(4_000, 0), (40_000, 1)] {
        for files in [1, 40, 400] {
            let sandbox = Sandbox::new();
            (0..files)
                .for_each(|file| _ = sandbox.write(&format!("in/{file}"), "a line\n".repeat(lines / files)));
            map(&sandbox, "head -2").exits(status).says(&["before it had read its input"]);
            if files == 40 {
                let ran =
                    sandbox.ok(&format!("{JOB} -mapper 'head -1' -D stream.minRecWrittenToEnableSkip_=0"));
                assert!(!ran.stderr.contains("warning"));
                assert_eq!(parts(&sandbox, "out"), "a line\n".repeat(40).as_bytes());
            }
        }
    }
}

#[test]
fn a_reducer_that_reads_slowly_does_not_time_out() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "a\n".repeat(25))
        .script("r", "#!/bin/sh\nn=0; while read l; do sleep 0.2; n=$((n+1)); done; echo $n\n");
    sandbox.ok("streaming -input in -output out -reducer r -D mapreduce.task.timeout=3000");
    assert_eq!(sandbox.read("out/part-00000"), "25\t\n");
}

#[test]
fn a_malformed_report_is_named_in_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let reporting = |line: &str| map(sandbox.write("m", format!("cat; echo '{line}' >&2")), "sh m").exits(0);
    for line in [
        "reporter:counter:g,n,0.5",
        "reporter:counter:g,n",
        "reporter:counter:g,n,x,1",
        "reporter:counter:g,n,99999999999999999999",
        "reporter:counters:g,n,1",
        "reporter: counter:g,n,1",
        " reporter:counter:g,n,1",
        "Reporter:Status:busy",
    ] {
        reporting(line).says(&[&format!("howdah: warning: a command's line `{line}` was ignored")]);
    }
    for line in ["reporter:counter:g,n,1", "reporter:status:busy", "Reporter: Ann Lee"] {
        assert!(!reporting(line).stderr.contains("warning"), "{line}");
    }
    let flood = map(sandbox.write("m", "cat; seq -f reporter:counter:g,n,%g.5 20000 >&2"), "sh m").exits(0);
    assert_eq!(flood.says(&["(19995 times)"]).stderr.matches("warning: ").count(), 6);
}

#[test]
fn a_missing_interpreter_is_named_with_one_that_is_here() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for first_line in
        ["/opt/none/python", "/usr/bin/env python1.5", "/usr/bin/env -S python1 -u", "/opt/none/python3 -u"]
    {
        sandbox.script("m.py", &format!("#!{first_line}\n"));
        map(&sandbox, "m.py").exits(1).says(&["was not found; this machine has /", "/python"]);
    }
    map(&sandbox, "python1.5 m.py").exits(1).says(&["this machine has /", "/python3"]);
}

#[test]
fn resume_sees_a_changed_file_however_the_mapper_names_it() {
    let path = format!("bin:{}", std::env::var("PATH").unwrap());
    for (mapper, file) in [
        ("awk -fm.awk", "m.awk"),
        ("sed -nEf./m.sed", "m.sed"),
        ("sed --file=m.sed", "m.sed"),
        ("sh -c \"awk -f 'my m.awk'\"", "my m.awk"),
        ("cat | awk -f $PWD/m.awk", "m.awk"),
        ("cat | awk -f ${KIT}/m.awk", "kit/m.awk"),
        ("python3 -B -m kit.words", "kit/words.py"),
        ("cat | tool", "bin/tool"),
        ("echo --lists=a,b:c", "b"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in", "a\n").script(file, "");
        let job =
            "streaming -input in -output out -reducer false -cmdenv KIT=kit -D howdah.resume=true -mapper";
        let failed =
            Ran::of(sandbox.command(job).arg(mapper).env("PATH", &path)).exits(1).says(&["the reducer"]);
        let id = failed.stderr.split_whitespace().last().unwrap();
        sandbox.script(file, "# edited\n");
        Ran::of(sandbox.command(&format!("resume {id} -reducer cat")).env("PATH", &path))
            .exits(1)
            .says(&["has changed, and the mapper may use it"]);
    }
}
