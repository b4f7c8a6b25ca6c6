//! Settings and options that are nearly right, and the reports that a user leans on.

use crate::assert_never_started;
use crate::support::Sandbox;

fn with_input(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    sandbox
}

#[test]
fn a_setting_with_no_effect_gets_a_warning_that_names_the_key_meant() {
    let sandbox = with_input("a\n");
    let job = "streaming -input in -output out -overwrite";
    for (setting, meant) in [
        ("mapreduce.job.reducers=3", "mapreduce.job.reduces?"),
        ("mapred.reduce.task=3", "mapreduce.job.reduces?"),
        ("mapreduce.reduce.tasks=3", "mapreduce.job.reduces?"),
        ("MAPREDUCE_JOB_REDUCES=3", "mapreduce.job.reduces?"),
        ("mapreduce.output.compress=true", "mapreduce.output.fileoutputformat.compress?"),
        ("stream.num.map.output.key.field=2", "stream.num.map.output.key.fields?"),
        ("stream.map.output.field.seperator=,", "stream.map.output.field.separator?"),
        ("howda.threads=1", "howdah.threads?"),
        ("mapred.output.compression.codec=gzip", "mapreduce.output.fileoutputformat.compress=true"),
        ("mapred.output.compression.type=BLOCK", "mapreduce.output.fileoutputformat.compress=true"),
        ("howdah.csv.header=true", "-inputformat csv"),
    ] {
        sandbox.ok(&format!("{job} -D {setting}")).says(&["warning", meant]);
    }
    let sound = "-D mapreduce.job.tags=a -D mapreduce.map.speculative=false -D my.own.threshold=2 \
                 -D mapred.output.compress=true -D mapred.output.compression.codec=gzip";
    for job in [job, "run grep a in found"] {
        assert!(!sandbox.ok(&format!("{job} {sound}")).stderr.contains("warning"));
    }
}

#[test]
fn exponents_sort_under_g_and_get_a_warning_under_n() {
    let sandbox = with_input("a\t9.0\nb\t2.0E7\n");
    let job = "streaming -input in -output out -overwrite -mapper cat -reducer 'cut -f1' \
               -D stream.num.map.output.key.fields=2 -D mapreduce.job.output.key.comparator.class=key-field \
               -D mapreduce.partition.keycomparator.options=-k2,2";
    assert!(!sandbox.ok(&format!("{job}gr")).stderr.contains("warning"));
    assert_eq!(sandbox.read("out/part-00000"), "b\t\na\t\n");
    sandbox.ok(&format!("{job}nr")).says(&["warning", "2.0E7", "`g`"]);
    assert_eq!(sandbox.read("out/part-00000"), "a\t\nb\t\n");
}

#[test]
fn an_output_of_stdout_says_how() {
    let sandbox = with_input("a\n");
    for job in ["streaming -input in -output -", "run sort in -", "run sort in /dev/stdout"] {
        assert_never_started(sandbox.run(job), &["stdout", "howdah fs -cat"]);
    }
    assert_eq!(sandbox.names(""), ["in"]);
    sandbox.ok("run sort in ./-");
}

#[test]
fn a_counter_that_was_never_added_to_is_zero() {
    let sandbox = with_input("a\n");
    sandbox.ok("run sort in out");
    assert_eq!(sandbox.ok("job -counter last Own Errors").stdout, "0\n");
}

#[test]
fn conf_get_gives_the_limits_in_force() {
    let sandbox = with_input("a\n");
    let most: usize = sandbox.ok("conf get mapreduce.job.counters.max").stdout.trim().parse().unwrap();
    for (counters, status) in [(most, 0), (most + 1, 1)] {
        sandbox.write("m", format!("cat; seq -f reporter:counter:g,%g,1 {counters} >&2"));
        sandbox
            .run("streaming -input in -output out -overwrite -mapper 'sh m' -D howdah.quiet=true")
            .exits(status);
    }
    assert_eq!(sandbox.ok("conf get howdah.record.max-size").stdout, "268435456\n");
}

#[test]
fn side_files_count_as_bytes_written() {
    let sandbox = with_input("abc\n");
    for (command, written) in [("cat >", 4), ("tee", 4 + 5)] {
        sandbox.write("m", format!("{command} ${{mapreduce_task_output_dir#file:}}/side"));
        let ran = sandbox.ok("streaming -input in -output out -overwrite -mapper 'sh m' -reducer NONE");
        assert_eq!(ran.counter("Bytes Written"), written);
    }
}

#[test]
fn check_compares_side_files() {
    let sandbox = with_input("a\nb\nc\n");
    let check = |command: &str, suffix: &str| {
        let file = "${mapreduce_task_output_dir#file:}/$mapreduce_task_id";
        sandbox.write("m", format!("{command} > {file}{suffix}"));
        sandbox.run("check streaming -input in -output out -mapper 'sh m' -reducer NONE")
    };
    check("cat", "").exits(0);
    check("gzip", ".gz").exits(0);
    check("sed s/^/$$/", "").exits(1).prints(&["from one run to the next", "(in task_local"]);
    check("cat -n", "").exits(1).prints(&["more splits"]);
}

#[test]
fn check_takes_its_sample_size_anywhere() {
    let sandbox = with_input("a\nb\nc\n");
    for (line, records) in [
        ("check streaming -input in -output out -mapper cat --sample 1m", 3),
        ("check streaming --sample=2 -input in -output=out -mapper cat", 2),
        ("check --sample 1k run sort in out", 3),
        ("check run sort in out --sample 2", 2),
    ] {
        sandbox.ok(line).prints(&[&format!("On {records} records")]);
    }
    sandbox.run("check run sort in out --sample lots").exits(1).says(&["--sample lots"]);
}

#[test]
fn a_dry_run_shows_the_plan_and_leaves_nothing() {
    let sandbox = with_input("a\nb\n");
    let ran = sandbox.ok("streaming -input in -output out -mapper 'touch ran' -numReduceTasks 3 --dry-run");
    ran.prints(&["Runner: local", "Map tasks: 1", "work/in, bytes 0 to 4", "Reduce tasks: 3", "work/out"]);
    assert_eq!(sandbox.names(""), ["in"]);
    sandbox.assert_tidy();
}
