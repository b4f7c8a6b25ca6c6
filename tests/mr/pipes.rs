//! Among other Unix commands. Most of these would never end if they were broken.

use serde_json::Value;

use crate::support::Sandbox;
use crate::support::mr::events;
use crate::{SMALL_SPLITS, bash, joined, printed, with_file};

fn quietly(sandbox: &Sandbox, script: &str) -> String {
    let ran = bash(sandbox, &script.replace("howdah", "timeout 120 howdah")).exits(0);
    assert_eq!(ran.stderr, "");
    ran.stdout
}

#[test]
fn a_limit_ends_on_endless_input() {
    let sandbox = Sandbox::new();
    assert_eq!(quietly(&sandbox, "yes | howdah mr --limit 2"), "y\ny\n");
    assert_eq!(quietly(&sandbox, "yes | howdah mr - --map 'tr y n' --limit 2"), "n\nn\n");
    assert_eq!(quietly(&sandbox, r#"yes '{"a":1}' | howdah mr --columns a --to csv --limit 2"#), "a\n1\n1\n");
    quietly(&sandbox, "yes | howdah mr --limit 2 -o out");
    assert_eq!(joined(&sandbox, "out"), "y\ny\n");
    sandbox.write("in", "a\n");
    assert_eq!(printed(&sandbox, "in --map yes --limit 2"), "y\ny\n");
    assert_eq!(printed(&sandbox, "in --reduce yes --limit 2"), "y\ny\n");
    assert_eq!(printed(&sandbox, "in --limit 0"), "");
    bash(&sandbox, r#"yes '{"user":1}' | howdah mr --columns usr --limit 2"#)
        .exits(1)
        .says(&["nearest is `user`"]);
    sandbox.assert_tidy();
}

#[test]
fn it_ends_when_its_reader_leaves() {
    let sandbox = with_file("in/a", "first\n");
    sandbox.write("in/b", "second\n");
    let status = "; echo ${PIPESTATUS[-2]}";
    assert_eq!(quietly(&sandbox, &format!("yes | howdah mr --map cat | head -1{status}")), "y\n0\n");
    let stalling = "--per-file --map 'grep first || exec sleep 600'";
    assert_eq!(quietly(&sandbox, &format!("howdah mr in {stalling} | head -1{status}")), "first\n0\n");
    assert_eq!(quietly(&sandbox, &format!("howdah mr in {stalling} --limit 1")), "first\n");
    assert_eq!(quietly(&sandbox, &format!("howdah mr in --reduce 'exec sleep 600' | true{status}")), "0\n");
    sandbox.assert_tidy();
}

#[test]
fn stdin_may_hold_any_format() {
    let sandbox = with_file("in.jsonl", events(50));
    let through = "howdah mr --to parquet < in.jsonl | howdah mr --from parquet --to csv | howdah mr --from csv --columns user";
    assert_eq!(quietly(&sandbox, through), printed(&sandbox, "in.jsonl --columns user"));
    assert_eq!(quietly(&sandbox, "howdah mr in.jsonl --compress gzip | zcat"), events(50));
    assert_eq!(quietly(&sandbox, "howdah mr --sort-by 1 --reduce 'wc -l' < /dev/null"), "0\n");
    sandbox.assert_tidy();
}

#[test]
fn the_status_says_that_stdout_is_not_whole() {
    let sandbox = with_file("in.jsonl", events(5000) + "{\"torn");
    let ran = sandbox.run(&format!("mr in.jsonl {SMALL_SPLITS}")).exits(1);
    assert!(events(5000).starts_with(&ran.stdout));
    bash(&sandbox, "echo a | howdah mr > /dev/full").exits(5).says(&["stdout"]);
    bash(&sandbox, "echo a | howdah mr --map 'cat; exit 3'").exits(1).says(&["3"]);
}

#[test]
fn every_command_that_runs_a_job_reports_as_json() {
    let sandbox = with_file("in", "a\nb\n");
    for job in [
        "mr in -o out",
        "mr in --map cat --to csv -o out",
        "streaming -input in -output out",
        "run wordcount in out",
    ] {
        let report: Value =
            serde_json::from_str(&sandbox.ok(&format!("{job} --json --overwrite")).stdout).unwrap();
        assert!(
            report["id"].as_str().unwrap().starts_with("job_")
                && report["output"].as_str().unwrap().ends_with("/out")
        );
        assert_eq!(
            report["counters"]["org.apache.hadoop.mapreduce.TaskCounter"]["MAP_INPUT_RECORDS"], 2,
            "{job}"
        );
    }
    let ran = sandbox.ok("mr in --json");
    assert_eq!(
        (&*ran.stdout, &serde_json::from_str::<Value>(&ran.stderr).unwrap()["output"]),
        ("a\nb\n", &"-".into())
    );
    let report: Value =
        serde_json::from_str(&sandbox.run("mr in --map 'exit 3' -o new --json").exits(1).stdout).unwrap();
    assert!(report["state"] == "FAILED" && report["failure"].is_object(), "{report}");
}

#[test]
fn help_opens_with_examples() {
    assert!(Sandbox::new().ok("mr --help").stdout.starts_with("Examples:\n  howdah mr "));
}
