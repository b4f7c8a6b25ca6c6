//! A user with a ticket, whose principal is not their login.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Ran, Sandbox};

/// The default file system, with YARN. It has `dfs.encrypt.data.transfer`.
pub const MAIN: &str = "hdfs://localhost:20020";
pub const MAIN_WEB: &str = "swebhdfs://localhost:21871";
/// Its tokens lapse after six seconds, and it has `dfs.data.transfer.protection` alone.
pub const BRIEF: &str = "hdfs://localhost:21020";
pub const BRIEF_WEB: &str = "swebhdfs://localhost:22871";

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("run this through .ci/suites/kerberos").into()
}

pub fn of_kdc(name: &str) -> PathBuf {
    folder("HOWDAH_TEST_KDC").join(name)
}

pub fn of_cluster(name: &str) -> PathBuf {
    folder("HOWDAH_TEST_SECURE").join(name)
}

/// Gives the sandbox the cluster's configuration, and a ticket for `reader`.
pub fn furnished() -> Sandbox {
    let sandbox = Sandbox::new();
    let own = std::fs::read_to_string(sandbox.beside("conf/core-site.xml")).unwrap();
    for name in ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"] {
        let site = std::fs::read_to_string(of_cluster("conf").join(name)).unwrap();
        // Each test names its runner.
        std::fs::write(sandbox.beside("conf").join(name), site.replace(">yarn<", ">local<")).unwrap();
    }
    std::fs::write(sandbox.beside("conf/hadoop-site.xml"), own).unwrap();
    std::fs::create_dir(sandbox.beside("home")).unwrap();
    let mut kinit = sandbox.program("kinit");
    kinit.arg("-c").arg(sandbox.beside("ticket")).arg("-kt").arg(of_kdc("reader.keytab"));
    Ran::of(kinit.arg("reader")).exits(0);
    sandbox
}

pub fn with_ticket(sandbox: &Sandbox, mut command: Command) -> Ran {
    Ran::of(command.env("KRB5CCNAME", sandbox.beside("ticket")).env("SSL_CERT_FILE", of_kdc("ca.pem")))
}

pub fn run(sandbox: &Sandbox, line: &str) -> Ran {
    with_ticket(sandbox, sandbox.command(line))
}

#[track_caller]
pub fn ok(sandbox: &Sandbox, line: &str) -> Ran {
    run(sandbox, line).exits(0)
}

pub fn new_folder() -> String {
    format!("/test-{:x}", fastrand::u64(..))
}
