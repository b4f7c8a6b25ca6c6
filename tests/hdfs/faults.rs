//! Broken connections, and servers that go away.

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use howdah::Result;
use howdah::fs::CreateOptions;

use crate::cluster::{BOTH, NATIVE, SERVERS, Site, WEB, home, text};
use crate::detour::{Detour, loopback};
use crate::jobs::HeldJob;
use crate::support::dying::kill_at_each_step;
use crate::support::proxy::{Fault, Proxy};
use crate::support::{Ran, Sandbox};

/// Strikes every `period`th request, `times` times.
fn strike(proxy: &Proxy, fault: Fault, period: usize, times: usize) {
    let mut seen = 0;
    proxy.take_requests();
    proxy.set(move |_| {
        seen += 1;
        if seen % period == 0 && seen / period <= times { fault } else { Fault::None }
    });
}

#[track_caller]
fn assert_struck(proxy: &Proxy) {
    assert!(proxy.take_requests().iter().any(|(_, fault)| *fault != Fault::None), "no fault struck");
    proxy.set(|_| Fault::None);
}

/// A site whose file `in` a job copies to `out`, each line with a tab added.
fn with_input(site: Site, len: usize) -> (Site, String) {
    let content = text(len);
    site.context
        .storage()
        .write(&site.path(NATIVE, "in"), content.as_bytes(), &CreateOptions::default())
        .unwrap();
    (site, content.replace('\n', "\t\n"))
}

fn copy(site: &Site, from: &str, to: &str, options: &str) -> Ran {
    let (input, output) = (site.path(from, "in"), site.path(to, "out"));
    site.sandbox
        .run(&format!("streaming {options} -input {input} -output {output} -mapper cat -numReduceTasks 0"))
}

#[track_caller]
fn assert_copied(site: &Site, wanted: &str) {
    let files = site.files(&site.path(NATIVE, "out"));
    assert_eq!(files[0].0, "_SUCCESS");
    assert!(files.iter().map(|(_, part)| part.as_str()).collect::<String>() == wanted, "the parts differ");
    site.context.storage().delete(&site.path(NATIVE, "out"), true).unwrap();
}

const ONE_ATTEMPT: &str = "-D mapreduce.map.maxattempts=1";

fn reads_go_on(root: &str, faults: &[Fault]) {
    let ((site, wanted), detour) = (with_input(Site::new(), 600_000), Detour::to(root));
    let options = format!("{ONE_ATTEMPT} -D howdah.memory=16m -D dfs.client.socket-timeout=3s");
    for &fault in faults {
        strike(&detour.data_node, fault, 2, if matches!(fault, Fault::StallAfter(_)) { 1 } else { 4 });
        copy(&site, &detour.root, NATIVE, &options).exits(0);
        assert_struck(&detour.data_node);
        assert_copied(&site, &wanted);
    }
}

#[test]
#[ignore = "needs HDFS"]
fn hdfs_reads_go_on_after_resets_and_stalls() {
    reads_go_on(NATIVE, &[Fault::ResetAfter(0), Fault::ResetAfter(70_000), Fault::StallAfter(70_000)]);
}

#[test]
#[ignore = "needs HDFS"]
fn webhdfs_reads_go_on_after_resets_stalls_and_errors() {
    reads_go_on(
        WEB,
        &[Fault::ResetAfter(70_000), Fault::StallAfter(70_000), Fault::Status(500), Fault::Status(503)],
    );
}

#[test]
#[ignore = "needs HDFS"]
fn a_flaky_name_node_gives_the_right_parts_or_none() {
    let (site, wanted) = with_input(Site::new(), 10_000);
    let lost_answers = Fault::ResetAfter(0);
    for (root, fault) in [(WEB, Fault::Status(500)), (WEB, Fault::Status(503)), (WEB, lost_answers)] {
        let detour = Detour::to(root);
        strike(&detour.name_node, fault, 4, 100);
        copy(&site, &detour.root, &detour.root, ONE_ATTEMPT).exits(0);
        assert_struck(&detour.name_node);
        assert_copied(&site, &wanted);
    }
    // Here some of the lost answers belong to a write, which cannot be repeated.
    let detour = Detour::to(NATIVE);
    for period in [3, 7, 11, 13, 17, 23] {
        strike(&detour.name_node, lost_answers, period, 2);
        let ran = copy(&site, &detour.root, &detour.root, "");
        assert_struck(&detour.name_node);
        if ran.status == Some(0) {
            assert_copied(&site, &wanted);
        } else {
            assert!(!site.exists("out") && ran.stderr.contains(&detour.root), "{ran:?}");
        }
    }
}

#[test]
#[ignore = "needs HDFS"]
fn a_rename_whose_answer_is_lost_succeeds() -> Result<()> {
    let site = Site::new();
    for (root, name) in BOTH.into_iter().zip(["a", "b"]) {
        let (storage, detour) = (site.context.storage(), Detour::to(root));
        site.put("from", "x");
        let from = storage.status(&site.path(&detour.root, "from"))?.path;
        strike(&detour.name_node, Fault::ResetAfter(0), 1, 1);
        storage.rename(&from, &site.path(&detour.root, name))?;
        assert_struck(&detour.name_node);
        assert!(site.exists(name) && !site.exists("from"));
    }
    Ok(())
}

#[test]
#[ignore = "needs HDFS"]
fn a_broken_write_is_tried_again_or_fails_the_job() {
    let (site, wanted) = with_input(Site::new(), 600_000);
    let options = "-D howdah.split.strategy=whole-file -D howdah.memory=16m";
    for root in BOTH {
        let detour = Detour::to(root);
        // The owner's mark is too short to be cut.
        detour.data_node.set(|_| Fault::ResetRequestAfter(30_000));
        let failed = copy(&site, NATIVE, &detour.root, &format!("{options} {ONE_ATTEMPT}"));
        failed.exits(1).says(&["cannot write", "part-00000"]);
        assert!(!site.exists("out") && !site.exists(".out.howdah"));

        let waiting = site.sandbox.path("waiting");
        let attempts = move || waiting.metadata().map_or(0, |file| file.len());
        let job = HeldJob::start(&site, &site.path(NATIVE, "in"), &site.path(&detour.root, "out"), "");
        let so_far = attempts.clone();
        detour
            .data_node
            .set(move |_| if so_far() < 2 { Fault::ResetRequestAfter(30_000) } else { Fault::None });
        job.release(&site).exits(0);
        assert!(attempts() > 1);
        assert_copied(&site, &wanted);
    }
}

#[test]
#[ignore = "needs HDFS"]
fn a_job_waits_for_servers_that_come_back_and_names_those_that_do_not() {
    let (site, wanted) = with_input(Site::new(), 6 << 20);
    for root in BOTH {
        let detour = Detour::to(root);
        let set_down = |is_down| [&detour.name_node, &detour.data_node].map(|proxy| proxy.set_down(is_down));
        let (input, output) = (site.path(&detour.root, "in"), site.path(NATIVE, "out"));
        let job = HeldJob::start(&site, &input, &output, ONE_ATTEMPT);
        set_down(true);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_secs(1));
                set_down(false);
            });
            job.release(&site).exits(0);
        });
        assert_copied(&site, &wanted);

        let job = HeldJob::start(&site, &input, &output, "-D howdah.hdfs.patience=200ms");
        set_down(true);
        job.release(&site)
            .exits(1)
            .says(&[&format!("NameNode at {} is unavailable", detour.name_node.address())]);
        assert!(!site.exists("out"));
    }
}

#[test]
#[ignore = "needs HDFS"]
fn a_data_node_out_of_reach_is_named() {
    let site = Site::new();
    site.put("in", "x");
    for root in BOTH {
        let detour = Detour::to(root);
        detour.data_node.set_down(true);
        let ran = site
            .sandbox
            .run(&format!("fs -D howdah.hdfs.patience=1s -cat {}", site.path(&detour.root, "in")));
        ran.exits(1).says(&[&format!(":{}", detour.data_node.address().port())]);
    }
}

#[test]
fn an_endpoint_that_never_answered_is_named_without_the_long_wait() {
    // It accepts connections, and says nothing.
    let silent = TcpListener::bind(loopback(0)).unwrap();
    let closing = Proxy::start(silent.local_addr().unwrap());
    closing.set_down(true);
    let cases = [(silent.local_addr().unwrap(), "no answer for 1s"), (closing.address(), "")];
    std::thread::scope(|scope| {
        for (scheme, (address, cause)) in
            ["hdfs", "webhdfs"].into_iter().flat_map(|it| cases.map(|case| (it, case)))
        {
            scope.spawn(move || {
                let options = "-D howdah.hdfs.patience=1d -D dfs.client.socket-timeout=1s";
                let ran = Sandbox::new().run(&format!("run wordcount {options} {scheme}://{address}/in out"));
                ran.exits(5).says(&[&format!("the NameNode at {address} is unavailable"), cause]);
            });
        }
    });
}

/// Runs a held job over each protocol at once, and does something while both mappers wait.
fn while_mappers_wait(options: &str, new_site: impl Fn() -> Site, event: impl FnOnce()) {
    let jobs = BOTH.map(|root| {
        let (site, wanted) = with_input(new_site(), 16 << 20);
        let job = HeldJob::start(&site, &site.path(root, "in"), &site.path(root, "out"), options);
        (site, wanted, job)
    });
    event();
    for (site, wanted, job) in jobs {
        job.release(&site).exits(0);
        assert_copied(&site, &wanted);
    }
}

#[test]
#[ignore = "needs HDFS"]
fn long_a_job_outlives_a_restart_of_both_servers() {
    let _alone = SERVERS.write().unwrap_or_else(|poisoned| poisoned.into_inner());
    let restart = || {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/services/hadoop");
        assert!(Command::new(script).arg("hdfs").arg(home()).status().unwrap().success());
    };
    while_mappers_wait("", || Site::holding(None), restart);
}

#[test]
#[ignore = "needs HDFS"]
fn long_a_mapper_that_pauses_for_minutes_keeps_its_stream() {
    let _running = SERVERS.read().unwrap_or_else(|poisoned| poisoned.into_inner());
    while_mappers_wait(ONE_ATTEMPT, || Site::holding(None), || std::thread::sleep(Duration::from_secs(200)));
}

#[test]
#[ignore = "needs HDFS"]
fn long_kill_9_at_each_step_leaves_a_whole_result_and_nothing_for_ever() {
    for root in BOTH {
        let site = Site::new();
        kill_at_each_step(&site.sandbox, &site.context, &site.path(root, ""));
    }
}
