//! One script of `howdah mr` commands that must give the local runner's results on every runner and storage.

use super::{Ran, Sandbox};

/// Events as JSON lines. Only the last but one has the field `late`.
pub fn events(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let event = |number| {
        let (user, ts, status) = (random.u8(..40), random.u32(..20_000), [200, 304, 404][random.usize(..3)]);
        let late = if number + 2 == count { r#","late":true"# } else { "" };
        format!(
            "{{\"user\":\"u{user}\",\"ts\":{ts},\"status\":{status},\"client\":{{\"n\":{number}}}{late}}}\n"
        )
    };
    (0..count).map(event).collect()
}

/// Runs it below the folder `root`. `far` runs a command line there, and `runner` holds the options of its jobs.
pub fn run_script(sandbox: &Sandbox, root: &str, runner: &str, far: impl Fn(&str) -> Ran) {
    sandbox.write("events.jsonl", events(30_000));
    let local = format!("file://{}", sandbox.path("").display());
    far(&format!("fs -put {local}/events.jsonl {root}/copy.jsonl")).exits(0);
    let jobs = [
        // The first guess of the schema fails.
        "AT/copy.jsonl --to parquet --partition-by status --parts 2 -o AT/table",
        // Two jobs.
        "AT/table --columns user,ts --group-by user --sort-by ts --parts 2 --reduce 'uniq | cut -f1 | uniq -c' \
         --to csv -o AT/counts",
        "AT/table --sort-by late:r,client.n --limit 3",
    ];
    for job in jobs {
        let near =
            job.replace("AT/copy", &format!("{local}/events")).replace("AT/", &format!("{local}/near-"));
        let expected = sandbox.ok(&format!("mr {near} --runner local"));
        let ran = far(&format!("mr {} {runner}", job.replace("AT", root))).exits(0);
        assert_eq!(ran.stdout, expected.stdout, "{job}");
        assert_eq!(
            ran.stdout.starts_with("{\"user\":") && ran.stdout.contains("true"),
            !job.contains(" -o ")
        );
    }
    for folder in ["table", "counts"] {
        far(&format!("fs -get {root}/{folder} {local}/far-{folder}")).exits(0);
        assert!(
            sandbox.files(&format!("far-{folder}")) == sandbox.files(&format!("near-{folder}")),
            "{folder}"
        );
    }
    far(&format!("mr {root}/copy.jsonl --group-by usr -o {root}/none {runner}"))
        .exits(1)
        .says(&["nearest is `user`"]);
    assert!(!far(&format!("fs -ls {root}/")).exits(0).stdout.contains("howdah-mr"));
}
