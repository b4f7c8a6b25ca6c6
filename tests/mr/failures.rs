//! Mistakes, and the tools for a job that fails.

use crate::support::mr::events;
use crate::{SMALL_SPLITS, bash, joined, printed, with_file};

#[test]
fn a_torn_line_is_named_and_can_be_skipped() {
    let sandbox = with_file("in.jsonl", format!("{}\n{{\"user\": \"u\n{}", events(3000), events(5)));
    for options in ["", "--group-by user", "--to parquet", "--map cat", "--map cat --to parquet"] {
        let job = format!("mr in.jsonl {options} -o out {SMALL_SPLITS}");
        sandbox.run(&job).exits(1).says(&["in.jsonl: line 3002", "howdah.skip.max-records"]);
        sandbox.ok(&format!("{job} -D howdah.skip.max-records=1")).says(&["left out: 1"]);
        assert_eq!(printed(&sandbox, "out").lines().count(), 3005);
        assert_eq!(joined(&sandbox, "out/_skipped"), "{\"user\": \"u\n");
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}

#[test]
fn a_field_that_no_record_has_is_an_error() {
    let sandbox = with_file("in.jsonl", events(3000));
    printed(&sandbox, "in.jsonl --to parquet -o table");
    for (job, hint) in [
        ("in.jsonl --group-by usr -o out", "`user`"),
        ("in.jsonl --columns ts,client.m", "`client.n`"),
        ("in.jsonl --map cat --sort-by Status", "`status`"),
        ("table --partition-by staus -o out", "`status`"),
        ("in.jsonl --from text --sort-by 2", "between tabs"),
    ] {
        assert_eq!(
            sandbox.run(&format!("mr {job} {SMALL_SPLITS}")).exits(1).says(&["no record has", hint]).stdout,
            ""
        );
    }
    assert_eq!(sandbox.names(""), ["in.jsonl", "table"]);
    assert_eq!(printed(&sandbox, &format!("in.jsonl --columns late {SMALL_SPLITS}")).trim(), "true");
}

#[test]
fn options_that_cannot_work_are_refused_before_anything_runs() {
    let sandbox = with_file("in", "a\n");
    sandbox.write("taken/own", "mine");
    for (options, cause) in [
        ("--partition-by 1", "needs -o"),
        ("--sort-by 0", "count from 1"),
        ("--combine cat", "--reduce"),
        ("--to parqet", "parquet"),
        ("--from jsnl", "jsonl"),
        ("--compress gzp", "gzip"),
        ("--runner slrum", "slurm"),
        ("--encoding nonsense", "nonsense"),
        ("--to csv -o taken", "exists"),
        ("--to csv -o . --overwrite", "would remove"),
    ] {
        assert_ne!(sandbox.run(&format!("mr in --map 'touch ran' {options}")).says(&[cause]).status, Some(0));
    }
    sandbox.ok("mr in --map 'touch ran' --to csv -o out --dry-run").prints(&["Map tasks: 1", "second job"]);
    assert_eq!(sandbox.names(""), ["in", "taken"]);
}

#[test]
fn a_failed_task_can_be_replayed() {
    let sandbox = with_file("in.jsonl", events(100));
    for stage in ["--map", "--group-by user --reduce"] {
        let job = format!(
            "mr in.jsonl --columns user,ts {stage} 'head -1 >&2; exit 3' -D mapreduce.map.maxattempts=1"
        );
        let ran = sandbox.run(&job).exits(1).says(&["stderr:", "replay"]);
        let replay = ran.stderr.lines().find_map(|line| line.trim().strip_prefix("replay:")).unwrap();
        let first = ran.stderr.lines().find_map(|line| line.split_once("| u")).unwrap().1;
        bash(&sandbox, replay).exits(1).says(&[first]);
    }
}

#[test]
fn check_finds_a_reducer_that_ignores_groups() {
    let sandbox = with_file("in.jsonl", events(200));
    let job = "check mr in.jsonl --columns user --group-by user --to parquet -o out --reduce";
    sandbox.ok(&format!("{job} 'uniq -c'")).prints(&["stays the same"]);
    sandbox.run(&format!("{job} 'wc -l'")).exits(1).prints(&["with more reducers"]);
    assert_eq!(sandbox.names(""), ["in.jsonl"]);
}

#[test]
fn resume_keeps_the_maps_and_finishes_the_command() {
    let sandbox = with_file("in", "b\na\nb\n");
    let job = "mr in --map 'echo >> mapped; cat' --group-by 1 --reduce false --parts 2 --to parquet -o out";
    sandbox.run(&format!("{job} -D howdah.resume=true")).exits(1).says(&["resume"]);
    sandbox.ok("resume last --reduce uniq");
    assert_eq!(printed(&sandbox, "out --sort-by 1"), "{\"1\":\"a\"}\n{\"1\":\"b\"}\n");
    assert_eq!(sandbox.read("mapped"), "\n");
    sandbox.assert_tidy();
}

#[test]
fn the_commands_work_is_kept_if_it_cannot_be_converted() {
    let sandbox = with_file("in", "{\"a\":1}\n{\"a\":\"x\"}\n");
    let ran = sandbox.run("mr in --map cat --to parquet -o out").exits(1).says(&["line 2", "kept in"]);
    assert_eq!(printed(&sandbox, ran.stderr.split_whitespace().last().unwrap()), sandbox.read("in"));
}

#[test]
fn what_would_change_a_value_unseen_is_told() {
    let sandbox = with_file("in.jsonl", "{\"k\":\"a\",\"n\":1}\n");
    for options in ["--sort-by k", "--partition-by k"] {
        sandbox
            .run(&format!("mr in.jsonl --columns k --combine cat --reduce cat {options} -o out"))
            .exits(1)
            .says(&["are text"]);
    }
    sandbox
        .run("mr in.jsonl --partition-by k --reduce 'tr a b' -o out")
        .exits(1)
        .says(&["folder k=a", "\"b\""]);
    sandbox.ok("mr in.jsonl --map 'cat; echo oops' --group-by k").says(&["no JSON object"]);
    sandbox.write("array.json", "[{\"a\":1}]\n");
    assert_eq!(printed(&sandbox, "array.json --to jsonl"), "[{\"a\":1}]\n");
    sandbox.run("mr array.json --to csv").exits(1).says(&["not a JSON object"]);
}

#[test]
fn a_reducer_that_leaves_groups_unread_fails() {
    let sandbox = with_file("in", (0..9000).map(|n| format!("{}\t{n}\n", n % 3)).collect::<String>());
    sandbox.run("mr in --group-by 1 --reduce 'head -1'").exits(1).says(&["many groups", "n[$1]++"]);
    assert_eq!(printed(&sandbox, "in --group-by 1 --reduce \"awk 'n[\\$1]++ < 1'\""), "0\t0\n1\t1\n2\t2\n");
}

#[test]
fn files_from_other_programs_are_refused_with_a_remedy_that_works() {
    let sandbox = with_file("wide.csv", "id,name\n1,a,more\n2,b,more\n");
    sandbox.run("mr wide.csv").says(&["howdah.csv.skip-lines=1 and howdah.csv.header=false"]);
    let remedy = "-D howdah.csv.skip-lines=1 -D howdah.csv.header=false";
    assert_eq!(printed(&sandbox, &format!("wide.csv --columns 1 {remedy}")), "1\n2\n");

    sandbox.write("latin.csv", b"name\nZo\xeb\n");
    sandbox.run("mr latin.csv --to jsonl").exits(1).says(&["--encoding"]);
    assert_eq!(printed(&sandbox, "latin.csv --to jsonl --encoding latin1"), "{\"name\":\"Zoë\"}\n");

    for array in ["[\n{\"a\":1},\n{\"a\":2}\n]\n", "\u{feff}[{\"a\":1},\r\n{\"a\":2}]"] {
        sandbox.write("array.json", array);
        sandbox.run("mr array.json -D howdah.skip.max-records=9").exits(1).says(&["jq -c"]);
    }
}

#[test]
fn a_schema_of_too_many_fields_is_refused() {
    let row =
        |fields| format!("{{{}}}", Vec::from_iter((0..fields).map(|n| format!("\"f{n}\":1"))).join(","));
    let sandbox = with_file("in.jsonl", row(10_000));
    assert_eq!(printed(&sandbox, "in.jsonl --to csv").matches(',').count(), 2 * 9999);
    sandbox.write("in.jsonl", row(10_001));
    let ran = sandbox.run("mr in.jsonl --to csv");
    assert!(ran.status != Some(0) && ran.stderr.contains("10000 fields"), "{}", ran.stderr);
}
