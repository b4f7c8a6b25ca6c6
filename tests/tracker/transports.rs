//! Addresses, TLS, and a tracker that is not there.

use std::net::TcpListener;

use crate::access::refused;
use crate::server::Tracker;
use crate::support::{Ran, Sandbox};

#[test]
fn a_tracker_that_is_gone_or_silent_is_named() {
    let mut tracker = Tracker::start("");
    tracker.kill();
    refused(tracker.admin("job -list"), &["cannot reach the tracker at", &tracker.address]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    refused(
        tracker.run(&format!("job -list -jt {address} -D howdah.rpc.timeout=1")),
        &[&address, "no answer"],
    );
    refused(tracker.run("job -list -jt pigeon://loft"), &["pigeon", "tcp", "tls", "unix"]);
}

#[test]
fn only_loopback_goes_without_tls() {
    let sandbox = Sandbox::new();
    for (calls, pages) in
        [("0.0.0.0:0", "127.0.0.1:0"), ("tcp://0.0.0.0:0", "127.0.0.1:0"), ("127.0.0.1:0", "0.0.0.0:0")]
    {
        let ran = sandbox.run(&format!("tracker --listen {calls} --web {pages}"));
        refused(ran, &["only loopback may go without TLS"]);
    }
}

#[test]
fn a_home_has_one_tracker() {
    let tracker = Tracker::start("");
    refused(tracker.run("tracker --listen 127.0.0.1:0 --web 127.0.0.1:0"), &["another tracker is using"]);
    let line = "tracker --runner nosuch --listen 127.0.0.1:0 --web 127.0.0.1:0";
    refused(Sandbox::new().run(line), &["nosuch"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_job_goes_over_tls_to_a_tracker_that_is_trusted() {
    let sandbox = Sandbox::new();
    ["own", "other"].into_iter().for_each(|name| make_certificate(&sandbox, name));
    let options = "--listen tls://127.0.0.1:0 --web tls://127.0.0.1:0 \
        --certificate ../work/own.pem --key ../work/own.key";
    let tracker = Tracker::start_in(sandbox, options);
    refused(tracker.admin("job -list -D howdah.rpc.tls.ca.file=other.pem"), &["certificate"]);
    tracker.admin("run wordcount in out -D howdah.rpc.tls.ca.file=own.pem").exits(0);
    assert_eq!(tracker.read("out/part-r-00000"), "a\t1\nb\t2\n");
    assert!(tracker.url.starts_with("https://"));
    let health = format!("{}/health", tracker.url);
    Ran::of(tracker.program("curl").args(["--noproxy", "*", "--cacert", "own.pem", &health])).prints(&["ok"]);
}

/// Writes `NAME.pem` and `NAME.key`.
pub fn make_certificate(sandbox: &Sandbox, name: &str) {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
         -out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    Ran::of(sandbox.program("openssl").args(line.split(' '))).exits(0);
}
