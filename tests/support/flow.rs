//! One flow that must give the results of separate local jobs on every runner and storage, and reuse its work there.

use super::mr::events;
use super::{Ran, Sandbox};

const FLOW: &str = r#"
[steps.clean]
input = "AT/events"
map = "sh clean.sh"
file = "clean.sh"

[steps.counts]
input = "@clean"
group-by = "user"
parts = 2
reduce = "cut -d, -f1 | uniq -c"

[steps.table]
input = "@counts"
job = "sort"
output = "AT/sorted"
"#;

/// Runs it below the folder `root`. `far` runs a command line there, and `runner` holds the options of its jobs.
pub fn run_script(sandbox: &Sandbox, root: &str, runner: &str, far: impl Fn(&str) -> Ran) {
    let local = format!("file://{}", sandbox.path("").display());
    // The tests' own `@` for their folder is filled in on a command line only.
    far(&format!("fs -mkdir -p {root}/events")).exits(0);
    let listed = far(&format!("fs -ls -C -d {root}/events")).exits(0).stdout;
    sandbox.write(
        "far.toml",
        FLOW.replace("AT/events", listed.trim()).replace("AT", listed.trim().trim_end_matches("/events")),
    );
    sandbox.write("clean.sh", "grep -v 404\n");
    let put = |name: &str, text: String| {
        sandbox.write(&format!("events/{name}"), text);
        far(&format!("fs -put -f {local}/events/{name} {root}/events/{name}")).exits(0);
    };
    let check = |number: usize, kept: Option<u64>| {
        let report = far(&format!("flow far.toml --json {runner}")).exits(0).stdout;
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert_eq!(
            report["steps"][1]["counters"]["Reuse"]["Map outputs that were kept"].as_u64(),
            kept,
            "{report}"
        );
        let near = format!("{local}/near-{number}");
        let reducer = "--group-by user --parts 2 --reduce 'cut -d, -f1 | uniq -c' --runner local";
        sandbox.ok(&format!("mr {local}/events --map 'sh clean.sh' {reducer} -o {near}/counts"));
        sandbox
            .ok(&format!("run sort -jt local -D mapreduce.framework.name=local {near}/counts {near}/sorted"));
        let found = far(&format!("fs -cat {root}/sorted/part-*")).exits(0).stdout;
        assert!(
            found.len() > 400 && found == sandbox.read(&format!("near-{number}/sorted/part-r-00000")),
            "run {number}"
        );
    };
    put("1.jsonl", events(900));
    put("2.jsonl", events(500));
    check(1, None);
    far(&format!("flow far.toml {runner}")).exits(0).prints(&["up to date"]);
    put("2.jsonl", events(500).replace("404", "405"));
    put("3.jsonl", events(300));
    check(2, Some(1));
    sandbox.write("clean.sh", "echo broken >&2; exit 3\n");
    let failed = far(&format!("flow far.toml -D mapreduce.map.maxattempts=1 {runner}")).exits(1);
    failed.says(&["step counts, with clean inside it", "broken"]);
    far("cache clear").exits(0).prints(&["0 B left"]);
}
