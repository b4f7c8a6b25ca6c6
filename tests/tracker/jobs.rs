//! Submitting, staging and following jobs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::server::Tracker;
use crate::support::{HOWDAH, Ran, eventually, files_below};

#[test]
fn every_verb_of_job_reaches_the_tracker() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    tracker.script("tools/map", "#!/bin/sh\necho reporter:counter:own,runs,1 >&2\necho hello >&2\ncat\n");
    let job = "streaming -D mapreduce.job.maps=1 -input in -file tools/map -mapper map -reducer 'uniq -c'";
    let ran = tracker.admin(&format!("{job} -output far")).exits(0).says(&[&tracker.url]);
    assert_eq!(ran.counter("Map input records"), 3);
    tracker.ok(&format!("{job} -output near"));
    assert_eq!(tracker.files("far"), tracker.files("near"));

    let id = tracker.status("last")["id"].as_str().unwrap().to_owned();
    tracker.ok(&format!("job -D mapred.job.tracker={} -list", tracker.address)).prints(&["jobs:1", &id]);
    let url = format!("{}/#/jobs/{id}", tracker.url);
    tracker.admin(&format!("job -status {id}")).prints(&["SUCCEEDED", &url]);
    tracker.admin(&format!("job -logs {id}")).prints(&["hello"]);
    assert_eq!(tracker.admin(&format!("job -counter {id} own runs")).stdout, "1\n");

    let settings = [
        ("mapred.input.dir", "in"),
        ("mapred.output.dir", "filed"),
        ("mapred.mapper.class", "org.apache.hadoop.streaming.PipeMapper"),
        ("stream.map.streamprocessor", "cat"),
        ("stream.map.input.ignoreKey", "true"),
    ];
    let settings = settings.map(|(key, value)| format!(r#"<property name="{key}" value="{value}"/>"#));
    tracker.write("job.xml", format!("<configuration>{}</configuration>", settings.concat()));
    tracker.admin("job -submit job.xml").exits(0).prints(&["Created job job_"]);
    tracker.await_end("last", "SUCCEEDED");
    assert_eq!(tracker.read("filed/part-00000"), "a\t\nb\t\nb\t\n");

    let id = tracker.submit_gated("endless", "");
    tracker.await_start("endless");
    let running = || tracker.status(&id)["running"].take();
    eventually("the gated attempt is listed", || running()[0]["age"].as_u64() > Some(0));
    assert_eq!(running()[0]["attempt"], format!("{}_m_000000_0", id.replace("job_", "attempt_")));
    assert!(running()[0]["input"][0]["path"].is_string(), "{}", running());
    tracker.admin(&format!("job -kill {id}")).exits(0).prints(&["Killed job"]);
    assert!(!tracker.path("endless").exists());
    assert_eq!(running(), serde_json::json!([]));
    eventually("the jobs' folders were removed", || {
        tracker.beside("home/tracker/jobs").read_dir().unwrap().count() == 0
    });
    tracker.assert_tidy();
}

#[test]
fn a_failure_is_reported_and_can_be_replayed() {
    let tracker = Tracker::start("");
    let job = r#"streaming -input in -output out -mapper "sh -c 'echo broken >&2; exit 3'""#;
    let ran = tracker.admin(job).says(&["broken"]);
    assert_ne!(ran.status, Some(0));
    let advice = ran.stderr.lines().find_map(|line| line.split_once("howdah replay ")).unwrap().1;
    let again = tracker.run(&format!("replay {advice}")).says(&["broken"]);
    assert_ne!(again.status, Some(0));
}

#[test]
fn an_input_that_the_tracker_cannot_reach_fails_at_submission() {
    let tracker = Tracker::start("");
    // Only the client has this descriptor.
    let line = r#""$0" streaming -jt "$1" -input /proc/self/fd/77 -output out -mapper cat -background 77<in"#;
    let ran = Ran::of(tracker.program("bash").args(["-c", line, HOWDAH, &tracker.address]));
    assert_ne!(ran.says(&["cannot reach the input"]).status, Some(0));
    tracker.admin("job -list").prints(&["jobs:0"]);
}

#[test]
fn a_typed_jobs_program_is_shipped_once() {
    let tracker = Tracker::start("");
    tracker.write("products", "1\ttea\n").write("orders", "7\t1\t2\n");
    let site = format!(
        r#"<configuration><property name="mapred.job.tracker" value="{}"/></configuration>"#,
        tracker.address
    );
    fs::write(tracker.beside("conf/mapred-site.xml"), site).unwrap();
    let program = Path::new(HOWDAH).with_file_name("examples/join");
    let cached = ["first", "second"].map(|output| {
        Ran::of(tracker.program(&program).args(["products", "orders", output])).exits(0);
        assert_eq!(tracker.read(&format!("{output}/part-r-00000")), "7\ttea\t2\n");
        let cache = tracker.beside("home/tracker/programs").read_dir().unwrap();
        cache.map(|entry| entry.unwrap().metadata().unwrap().ino()).collect::<Vec<_>>()
    });
    assert_eq!((cached[0].len(), &cached[0]), (1, &cached[1]));
}

#[cfg(feature = "dynamic")]
#[test]
#[ignore = "needs the libraries"]
fn a_library_travels_without_the_program() {
    let tracker = Tracker::start("-D howdah.tracker.max-running=1");
    fs::copy(crate::server::library("howdah_mirror"), tracker.path("mirror.so")).unwrap();
    tracker.submit_gated("first", "");
    let job = "run loaded-wordcount -libjars mirror.so in out";
    let mut client = tracker.client(job).stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("it was accepted", || tracker.admin("job -list").stdout.contains("PREP"));
    fs::remove_file(tracker.path("mirror.so")).unwrap();
    tracker.open_gate("first");
    assert!(client.wait().unwrap().success(), "{}", tracker.status("last"));
    assert_eq!(tracker.read("out/part-r-00000"), "a\t1\nb\t2\n");
    assert_eq!(tracker.beside("home/tracker/programs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_job_that_loses_its_process_fails_alone() {
    let tracker = Tracker::start("");
    tracker.script("fatal", "#!/bin/sh\nkill -9 $PPID\n");
    let ran = tracker.admin("streaming -input in -output out -mapper ./fatal");
    assert_ne!(ran.says(&["ended without a report", "SIGKILL"]).status, Some(0));
    tracker.admin("streaming -input in -output out -mapper cat").exits(0);
}

#[test]
fn a_job_that_does_not_stop_is_killed() {
    let tracker = Tracker::start("-D howdah.tracker.kill-grace=1");
    tracker.script("freeze", "#!/bin/sh\nkill -STOP $PPID\nexec ./gated out\n");
    tracker.admin("streaming -input in -output out -mapper ./freeze -background").exits(0);
    tracker.await_start("out");
    tracker.admin("job -kill last").prints(&["Killed job"]);
    tracker.admin("streaming -input in -output out -mapper cat").exits(0);
}

#[test]
fn a_secret_reaches_the_task_and_is_not_kept() {
    let tracker = Tracker::start("");
    tracker
        .admin("streaming -input in -output out -cmdenv API_TOKEN=hush-1 -mapper 'printenv API_TOKEN'")
        .exits(0);
    assert!(tracker.read("out/part-00000").starts_with("hush-1"));
    eventually("the job's folder was removed", || {
        tracker.beside("home/tracker/jobs").read_dir().unwrap().count() == 0
    });
    for (name, content) in files_below(&tracker.beside("home")) {
        assert!(!String::from_utf8_lossy(&content).contains("hush-1"), "{}", name.display());
    }
}

#[test]
fn an_oversized_upload_is_refused() {
    let tracker = Tracker::start("-D howdah.tracker.max-upload=1m");
    tracker.write("large", vec![0; 8 << 20]);
    let ran = tracker.admin("streaming -files large -input in -output out -mapper cat");
    assert_ne!(ran.says(&["1048576 bytes", "howdah.tracker.max-upload"]).status, Some(0));
    assert_eq!(tracker.beside("home/tracker/jobs").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "takes minutes"]
fn long_a_thousand_jobs_from_fifty_clients_each_run_once() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    std::thread::scope(|scope| {
        for client in 0..50 {
            let tracker = &tracker;
            scope.spawn(move || {
                for name in (0..20).map(|job| format!("out-{client}-{job}")) {
                    tracker.open_gate(&name);
                    tracker.admin(&tracker.gated(&name, "")).exits(0);
                    assert_eq!(tracker.read(&format!("{name}/part-00000")), "a\t\nb\t\nb\t\n");
                }
            });
        }
    });
    assert_eq!(tracker.started().len(), 1000);
}

#[test]
fn mr_gives_the_local_results() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    let root = tracker.path("").display().to_string();
    crate::support::mr::run_script(&tracker, &root, "", |line| tracker.admin(line));
    assert_eq!(tracker.status("last")["profile"]["name"], "mr");
}

#[test]
fn a_flow_is_one_job_and_gives_the_local_results() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    crate::support::flow::run_script(&tracker, &tracker.path("far").display().to_string(), "", |line| {
        tracker.admin(line)
    });
    tracker.admin("job -list").exits(0).prints(&["Total jobs:3"]);
}

#[test]
fn a_flow_outlives_its_client_and_takes_the_files_that_it_names() {
    let tracker = Tracker::start("--listen 127.0.0.1:0");
    let gate = tracker.path("gate");
    tracker.write("lines", "b\na\n").write("scripts/up.sh", "sh scripts/inner.sh\n").write("data/word", "!");
    tracker.write(
        "scripts/inner.sh",
        format!("until [ -e {} ]; do sleep 0.05; done; cat - dat?/word\n", gate.display()),
    );
    let flow = "[steps.up]\ninput = 'lines'\nmap = 'sh scripts/up.sh'\ndepends = 'data/*'\nsort-by = 1\noutput = 'out'";
    tracker.write("flow.toml", flow);
    let id = tracker.admin("flow flow.toml --background").exits(0).stdout.trim().to_owned();
    crate::support::eventually("the status names the step", || {
        tracker.status(&id)["message"] == "up: map 0% reduce 0%"
    });
    tracker.write("gate", "");
    tracker.await_end(&id, "SUCCEEDED");
    assert_eq!(tracker.read("out/part-00000"), "!\na\nb\n");
    tracker.admin("flow flow.toml --dry-run").exits(0).prints(&["up to date"]);
}
