//! The conformance suites and fault injection reach a plugin's author, and not the binary's users.

use std::process::Command;
use std::sync::Arc;

use howdah::fs::FsPath;
use howdah::protocol::{LaunchingRunner, SubmissionProtocol, TaskLauncher, worker};
use howdah::task::{Monitor, StagedJob, TaskReport, TaskRequest};
use howdah::{Configuration, Context, Plugin, Registry, keys};

use crate::support::{HOWDAH, Ran, Sandbox};

/// The functions of `program` that come from the module `testing`.
fn test_code_in(program: impl AsRef<std::ffi::OsStr>) -> Vec<String> {
    let symbols =
        Ran::of(Command::new("nm").args(["--demangle", "--format=just-symbols"]).arg(program)).exits(0);
    assert!(symbols.stdout.contains("howdah_core::"), "the program has no symbols");
    let is_test_code = |symbol: &&str| symbol.contains("howdah_core::") && symbol.contains("::testing::");
    symbols.stdout.lines().filter(is_test_code).map(Into::into).collect()
}

#[test]
fn the_binary_holds_none_of_them() {
    assert_eq!(test_code_in(HOWDAH), [""; 0]);
    // This program calls a suite, below.
    assert!(!test_code_in(std::env::current_exe().unwrap()).is_empty());
}

struct Processes;

impl TaskLauncher for Processes {
    fn is_remote(&self) -> bool {
        true
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        worker::run_task(Command::new(HOWDAH), job, request, monitor)
    }
}

/// The author's test links only storage and the text formats.
#[test]
fn the_binary_still_serves_as_the_worker_of_the_runners_suite() -> howdah::Result<()> {
    let sandbox = Sandbox::new();
    let mut registry = Registry::new();
    for plugin in Registry::linked()?.plugins() {
        if ["howdah-fs-local", "howdah-format-text"].contains(&plugin.origin()) {
            registry.add(plugin.clone())?;
        }
    }
    registry.add(Plugin::new::<dyn SubmissionProtocol>("processes", "a test's", |context| {
        Ok(Arc::new(LaunchingRunner::new(context, Processes)?))
    }))?;
    let mut conf = Configuration::defaults();
    conf.set(keys::FRAMEWORK, "processes");
    conf.set(keys::WORKER_BINARY, HOWDAH);
    conf.set("hadoop.tmp.dir", sandbox.beside("tmp").display());
    howdah::testing::check_runner(&Context::new(conf, registry), &FsPath::local(sandbox.path(""))?)
}
