//! Clients and trackers of different releases. `.ci/suites/promises` builds the old one.

use howdah::fs::FsPath;
use howdah::{Configuration, Context, Registry, keys};

use crate::released;
use crate::server::Tracker;
use crate::support::{HOWDAH, Ran, Sandbox};

const MAPPER: &str = "#!/bin/sh\necho hello >&2\necho reporter:counter:own,maps,1 >&2\nsed \"s/$/ $(cat label)$OWN_SECRET/\"\n";

/// Every verb of `client` against a tracker that `server` runs. `typed` is a program of the client's release.
fn assert_understood(client: &str, typed: &str, server: &str) {
    let tracker = Tracker::start_of(server, Tracker::furnished(Sandbox::new()), "--listen 127.0.0.1:0");
    let run = |program: &str, line: &str| {
        let mut command = tracker.program(program);
        Ran::of(command.args(shlex::split(line).unwrap()).args(["-jt", &tracker.address]))
    };
    let ask = |line: &str| run(client, line);
    tracker.script("map.sh", MAPPER).write("label", "shipped");

    let job = "streaming -files map.sh,label -cmdenv OWN_SECRET=! -D mapreduce.job.maps=1 -input in";
    let ran = ask(&format!("{job} -output out -mapper map.sh -reducer uniq")).exits(0);
    assert_eq!(ran.counter("Map input records"), 3);
    assert_eq!(tracker.read("out/part-00000"), "a shipped!\t\nb shipped!\t\n");
    ask("job -status last").exits(0).prints(&["SUCCEEDED", "Number of maps: 1", "Reduce output records=2"]);
    ask("job -events last").exits(0).prints(&["_m_000000_0", "_r_000000_0"]);
    ask("job -logs last m0").exits(0).prints(&["hello"]);
    assert_eq!(ask("job -counter last own maps").exits(0).stdout, "1\n");

    tracker.script("fail.sh", "#!/bin/sh\necho no luck >&2\nexit 3\n");
    ask("streaming -files fail.sh -input in -output failed -mapper fail.sh").exits(1).says(&["no luck"]);
    ask("job -status last").exits(0).prints(&["FAILED", "no luck"]);
    ask("replay last m0").exits(1).says(&["no luck"]);

    let id = ask(&tracker.gated("held", "-background")).exits(0).stdout.trim().to_owned();
    tracker.await_start("held");
    ask(&format!("job -status {id}")).exits(0).prints(&["RUNNING"]);
    ask(&format!("job -kill {id}")).exits(0).prints(&["Killed job"]);

    // This program is shipped, and the tracker starts it to see its job through.
    run(typed, "run words in words").exits(0);
    assert_eq!(tracker.read("words/part-r-00000"), "a\t1\nb\t2\n");
    ask("job -list").exits(0).prints(&["Total jobs:4", "SUCCEEDED", "FAILED", "KILLED"]);
    ask("job -status job_1000000000000_9999").exits(5).says(&["job_1000000000000_9999"]);
    ask("job -list -D howdah.rpc.token.file=label").exits(5).says(&["token"]);
}

#[test]
#[ignore = "needs the release"]
fn an_old_client_with_a_new_tracker() {
    assert_understood(&released("howdah"), &released("wordcount"), HOWDAH);
}

#[test]
#[ignore = "needs the release"]
fn a_new_client_with_an_old_tracker() {
    let typed = std::path::Path::new(HOWDAH).with_file_name("examples/wordcount");
    assert_understood(HOWDAH, typed.to_str().unwrap(), &released("howdah"));
}

#[test]
#[ignore = "needs the release"]
fn an_old_tracker_is_a_sound_runner_to_a_new_program() {
    let tracker = Tracker::start_of(&released("howdah"), Tracker::furnished(Sandbox::new()), "");
    let mut conf = Configuration::defaults();
    conf.set("hadoop.tmp.dir", tracker.beside("tmp").display());
    conf.set(keys::TRACKER, &tracker.address);
    // The old tracker lacks some of today's plugins, so a program is shipped, and a test's own is no worker.
    conf.set(keys::PROGRAM_PATH, HOWDAH);
    conf.set("howdah.rpc.token.file", tracker.beside("home/tracker/admin.token").display());
    let context = Context::new(conf, Registry::linked().unwrap());
    howdah::testing::check_runner(&context, &FsPath::local(tracker.path("")).unwrap()).unwrap();
}
