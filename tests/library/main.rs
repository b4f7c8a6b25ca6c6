//! Howdah as a library: typed jobs, submission, and runners built from its pieces.

#[path = "../support/mod.rs"]
mod support;

mod attempts;
mod processes;
mod random_faults;
mod random_faults_in_steps;
mod submission;
mod typed_jobs;
mod typed_keys;
mod watching;

use howdah::job::JobProgram;
use howdah::{Configuration, Context, Job, Registry, keys};
use support::Sandbox;

/// A context that keeps to the sandbox, and writes no history.
fn context_in(sandbox: &Sandbox, registry: Registry) -> Context {
    let mut conf = Configuration::defaults();
    conf.set("hadoop.tmp.dir", sandbox.beside("tmp").display());
    conf.set(keys::WORKING_DIR, format!("file:{}", sandbox.path("").display()));
    conf.set(keys::HISTORY_MAX_JOBS, 0);
    Context::new(conf, registry)
}

/// A job that runs `program` from `in` to `out`.
fn job_of(sandbox: &Sandbox, program: impl JobProgram + 'static) -> Job {
    let mut registry = Registry::linked().unwrap();
    registry.add_job("own", "a test's job", program).unwrap();
    let mut job = Job::new(&context_in(sandbox, registry), "own");
    job.add_input("in").unwrap().set_output("out").unwrap();
    job
}
