//! The failure report, `replay`, skipping, history and `check`.

use crate::support::{Ran, Sandbox};

const PARSE: &str =
    "#!/usr/bin/env python3\nimport sys\nfor line in sys.stdin:\n    print('sum', int(line), sep='\\t')\n";
const SUM: &str = r#"#!/bin/sh
exec awk -F'\t' '{ s[$1] += $2 } END { for (k in s) print k "\t" s[k] }'"#;
const SUM_JOB: &str = "streaming -input in -output out -mapper parse.py -reducer sum";

fn with_numbers(input: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", input).script("parse.py", PARSE).script("sum", SUM);
    sandbox
}

#[test]
fn the_report_shows_cause_task_input_stderr_and_a_replay_command_that_works() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "1\n2\n3\n")
        .script("m", "#!/bin/sh\nread a; read b; echo boom $b $FLAVOUR >&2; exit 1\n");
    let ran = sandbox.run("streaming -input in -output out -mapper m -cmdenv FLAVOUR=mint").exits(1);
    let ran = ran.says(&[
        "the mapper `m` exited with status 1",
        "_m_000000, tried 4 times",
        "work/in, bytes 0 to 6",
        "| boom 2 mint",
    ]);
    let command = ran.stderr.lines().find_map(|line| line.strip_prefix("  replay:  ")).unwrap();
    Ran::of(sandbox.program("sh").args(["-c", command]).current_dir("/"))
        .exits(1)
        .says(&["boom 2 mint", "status 1"]);
    sandbox.ok("job -status last").prints(&["FAILED", "boom 2 mint"]);
    sandbox.script("m", "#!/bin/sh\ncat\n").ok("replay last").prints(&["succeeded"]);
    assert!(!sandbox.path("out").exists());
    sandbox.assert_tidy();
}

#[test]
fn a_program_that_cannot_start_gets_its_own_sentence_and_one_try() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write("plain.sh", "#!/bin/sh\ncat\n").script("dos.sh", "#!/bin/sh\r\ncat\r\n");
    sandbox.script("lost.py", "#!/usr/bin/python9\n").script("env.py", "#!/usr/bin/env python9\n");
    for (mapper, sentence) in [
        ("nothing.py", "nothing.py was not found"),
        ("plain.sh", "chmod +x plain.sh"),
        ("dos.sh", "CRLF"),
        ("lost.py", "interpreter /usr/bin/python9"),
        ("env.py", "interpreter python9"),
    ] {
        sandbox.run(&format!("streaming -input in -output out -mapper {mapper}")).exits(1).says(&[sentence]);
        assert_eq!(sandbox.ok("job -events last").stdout.lines().count(), 1, "{mapper}");
    }
}

#[test]
fn common_slips_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("bare.py", "print('a')\n");
    sandbox.run("streaming -input in -output out -mapper bare.py").exits(1).says(&["has no #! line"]);
    sandbox.run("job -status job_1700000000000_0001").exits(5).says(&["add --runner HOST:PORT"]);
    sandbox.run("streaming -input in -output out -maper cat").exits(1).says(&["did you mean -mapper?"]);
}

#[test]
fn a_signal_is_named_and_a_reducer_can_be_replayed() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\na\n").script("r", "#!/bin/sh\ncat >&2; kill -SEGV $$\n");
    sandbox
        .run("streaming -input in -output out -mapper cat -reducer r")
        .exits(1)
        .says(&["SIGSEGV", "r_000000"]);
    sandbox.run("replay last").exits(1).says(&["a\t\nb\t\n", "SIGSEGV"]);
}

#[test]
fn find_names_the_record_and_its_line() {
    let sandbox = with_numbers("1\nx\n3\n");
    sandbox.run(SUM_JOB).exits(1);
    sandbox.ok("replay last --find").prints(&["work/in, line 2 (byte 2):\nx\n", "ValueError"]);

    let lines: String =
        (1..=300).map(|line| if line == 222 { "y\r\n".into() } else { format!("{line}\r\n") }).collect();
    sandbox.write("in", lines).run(&format!("{SUM_JOB} -D mapreduce.job.maps=3")).exits(1);
    sandbox.ok("replay last --find").prints(&["line 222 ", ":\ny\n"]);
}

#[test]
fn keep_leaves_the_input_and_a_script() {
    let sandbox = with_numbers("1\nx\n3\n");
    sandbox.run(&format!("{SUM_JOB} -files parse.py -cmdenv API_TOKEN=hunter2")).exits(1);
    sandbox.run("replay last --keep kept");
    assert_eq!(sandbox.read("kept/input"), "1\nx\n3\n");
    Ran::of(sandbox.program("sh").arg("kept/run.sh")).exits(1).prints(&["sum\t1"]).says(&["ValueError"]);
    let stored = crate::support::files_below(&sandbox.beside("home"))
        .into_values()
        .chain([sandbox.read("kept/run.sh").into()]);
    assert!(!stored.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains("hunter2")));
}

#[test]
fn skipped_records_are_bounded_counted_and_saved() {
    let sandbox = with_numbers("1\nx\n3\n");
    let ran = sandbox.ok(&format!("{SUM_JOB} -D howdah.skip.max-records=1")).says(&["_skipped"]);
    assert_eq!((ran.counter("Map skipped records"), ran.counter("Map input records")), (1, 2));
    assert_eq!(
        [sandbox.read("out/part-00000"), sandbox.read("out/_skipped/part-m-00000")],
        ["sum\t4\n", "x\n"]
    );

    sandbox.write("in", "x\n1\n3\ny\n");
    for maps in [1, 2] {
        let job = format!("{SUM_JOB} -overwrite -D mapreduce.job.maps={maps} -D howdah.skip.max-records");
        sandbox
            .run(&format!("{job}=1"))
            .exits(1)
            .says(&["more records fail than howdah.skip.max-records (1)"]);
        assert_eq!(sandbox.ok(&format!("{job}=2")).counter("Map skipped records"), 2);
        assert_eq!(sandbox.read("out/part-00000"), "sum\t4\n");
    }
}

#[test]
fn a_mapper_that_always_fails_has_no_records_skipped() {
    let sandbox = with_numbers("1\n");
    sandbox
        .run("streaming -input in -output out -mapper false -D howdah.skip.max-records=9")
        .exits(1)
        .says(&["status 1"]);
}

#[test]
fn history_shows_logs_and_counters_of_a_job_that_succeeded() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("m", "#!/bin/sh\necho dbg >&2; echo reporter:counter:G,N,7 >&2; cat\n");
    sandbox.ok("streaming -input in -output out -mapper m -D mapreduce.job.name=nightly");
    let list = sandbox.ok("job -list").prints(&["Total jobs:1", "SUCCEEDED", "nightly"]).stdout;
    let id = list.lines().last().unwrap().split(' ').next().unwrap();
    sandbox.ok(&format!("job -logs {id}")).prints(&["_m_000000_0", "dbg"]);
    assert_eq!(sandbox.ok(&format!("job -counter {id} G N")).stdout, "7\n");
    let status: serde_json::Value =
        serde_json::from_str(&sandbox.ok(&format!("job -status {id} --json")).stdout).unwrap();
    assert_eq!(status["status"]["state"], "SUCCEEDED");
    sandbox.run("job -status job_1_0001").says(&["job_1_0001 is not in the history"]);
}

#[test]
fn history_is_bounded_in_number_size_and_age() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").script("m", "#!/bin/sh\nseq 9000 >&2\n");
    let kept_after = |runs, setting: &str| {
        (0..runs).for_each(|_| {
            drop(sandbox.ok(&format!("streaming -input in -output out -overwrite -mapper m -D {setting}")))
        });
        std::fs::read_dir(sandbox.beside("home/history")).unwrap().count()
    };
    assert_eq!(kept_after(5, "howdah.history.max-jobs=3"), 3);
    assert_eq!(kept_after(1, "howdah.history.max-age=1ms"), 1);
    assert!(kept_after(10, "howdah.history.max-size=400k") < 6);
}

fn with_grades() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", (0..60).map(|n| format!("k{}\t{}\n", n % 3, n * n)).collect::<String>())
        .script("sum", SUM);
    sandbox
}

#[test]
fn check_passes_a_sound_job_and_writes_nothing() {
    let sandbox = with_grades();
    sandbox
        .ok("check streaming -input in -output out -mapper cat -combiner sum -reducer sum")
        .prints(&["60 records", "combiner"]);
    sandbox.ok("check run wordcount in out").prints(&["more reducers"]);
    sandbox.ok("check run grep k. in out");
    assert_eq!(sandbox.names(""), ["in", "sum"]);
    sandbox.assert_tidy();
}

#[test]
fn check_finds_the_smallest_example_of_luck() {
    let sandbox = with_grades();
    let awk = |program| format!("#!/bin/sh\nexec awk -F'\\t' '{program}'\n");
    sandbox.script("mean", &awk(r#"{ s[$1] += $2; n[$1]++ } END { for (k in s) print k "\t" s[k] / n[k] }"#));
    sandbox.script("last", &awk(r#"{ s[$1] = $2 } END { for (k in s) print k "\t" s[k] }"#));
    sandbox.script("numbered", &awk(r#"{ print NR "\t" $0 }"#));
    for (stages, change, records) in [
        ("-mapper cat -combiner mean -reducer mean", "when the combiner runs", 3),
        ("-mapper cat -reducer last", "values arrive in another order", 2),
        ("-mapper numbered -reducer NONE", "more splits", 2),
        ("-mapper cat -reducer 'wc -l'", "more reducers", 2),
    ] {
        let ran = sandbox
            .run(&format!("check --json streaming -input in -output out {stages}"))
            .exits(1)
            .prints(&[change]);
        let findings: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(findings[0]["difference"]["input"].as_array().unwrap().len(), records, "{stages}");
    }
}
