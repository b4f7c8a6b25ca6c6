//! Clients that share no code with the tracker: one generated for Python, and Chromium.

use crate::server::Tracker;
use crate::support::Sandbox;
use crate::transports::make_certificate;

#[test]
#[ignore = "needs grpcio"]
fn a_generated_python_client_submits_and_follows_a_job() {
    Tracker::start("--listen 127.0.0.1:0").play("grpc_client.py");
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_work_in_chromium() {
    Tracker::start("-D mapred.queue.names=default,reports").play("browser.py");
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_follow_running_jobs_over_tls_and_behind_a_proxy() {
    let sandbox = Sandbox::new();
    make_certificate(&sandbox, "own");
    let options = "--web tls://127.0.0.1:0 --certificate ../work/own.pem --key ../work/own.key \
        -D howdah.tracker.max-running=1";
    Tracker::start_in(sandbox, options).play("live_pages.py");
}
