//! The state of a tracker that was killed with one job running and one waiting.

use crate::fixture::{self, ROOT, id_of, note};
use crate::server::Tracker;
use crate::support::{HOWDAH, Ran};

#[test]
fn history_gives_the_same_answers() {
    let sandbox = fixture::unpack("tracker");
    // For `replay`, the plans in the database must name the sandbox's files.
    let program = "import sqlite3, sys\nwith sqlite3.connect(sys.argv[1]) as db: db.execute(\
        'UPDATE files SET content = CAST(replace(content, ?, ?) AS BLOB)', sys.argv[2:])";
    let mut python = sandbox.program("python3");
    Ran::of(python.args(["-c", program, "../home/tracker/tracker.db", ROOT]).arg(sandbox.beside("")))
        .exits(0);
    let tracker = Tracker::start_of(HOWDAH, sandbox, "");
    tracker.await_end(&id_of(&tracker, "unseen"), "SUCCEEDED");
    assert_eq!(fixture::assert_same_answers(&tracker, |question| tracker.admin(question)), 16);
    fixture::assert_same_answer(&tracker, &note(&tracker, "users"), |question| tracker.run(question));
}

#[test]
fn the_job_that_waited_runs_and_the_one_that_ended_does_not() {
    let tracker = Tracker::start_of(HOWDAH, fixture::unpack("tracker"), "");
    tracker.await_end(&id_of(&tracker, "unseen"), "SUCCEEDED");
    tracker.await_end(&id_of(&tracker, "waiting"), "SUCCEEDED");
    fixture::assert_output_is_wanted(&tracker, "waiting");
    assert_eq!(tracker.names("../ran").join(" "), "m0_0 m1_0 m2_0 m3_0 r0_0 r1_0 r2_0");
}

#[test]
fn tokens_groups_and_access_lists_hold() {
    let sandbox = fixture::unpack("tracker");
    // It names another address for the pages.
    std::fs::remove_file(sandbox.beside("conf/mapred-site.xml")).unwrap();
    let tracker = Tracker::start_of(HOWDAH, sandbox, "-D mapred.queue.names=default,night");
    let status = |user: &str, job: &str| {
        let token = note(&tracker, &format!("tokens/{user}"));
        tracker.with_token(&token, &format!("job -status {}", id_of(&tracker, job)))
    };
    status("ann", "unseen").exits(0).prints(&["User: ann"]);
    status("bo", "succeeded").exits(0).prints(&["Queue: night"]);
    status("bo", "unseen").exits(5).says(&["bo"]);
    status("cy", "succeeded").exits(5).says(&["token"]);
    let token = note(&tracker, "tokens/ann");
    assert_eq!(tracker.api(&token, "jobs?queue=night")["jobs"].as_array().unwrap().len(), 3);
    let conf = tracker.api(&token, &format!("jobs/{}/conf", id_of(&tracker, "succeeded"))).to_string();
    assert!(conf.contains("task.sh") && !conf.contains("sesame"), "{conf}");
}
