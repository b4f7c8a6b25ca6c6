//! The split strategies and their laboratory.

mod balanced;
mod bench;
mod hadoop;
mod library;
mod plan;
#[path = "../support/mod.rs"]
mod support;

use howdah::format::InputFile;
use howdah::fs::BlockLocation;
use howdah::{Configuration, Context, Job, Registry};
use serde_json::Value;
use support::{Ran, Sandbox};

fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("--json {line}")).stdout).unwrap()
}

/// Makes a file that takes no room on disk.
fn sparse(sandbox: &Sandbox, name: &str, len: u64) {
    std::fs::File::create(sandbox.write(name, "").path(name)).unwrap().set_len(len).unwrap();
}

fn compress(sandbox: &Sandbox, program: &str, name: &str, content: &str) {
    Ran::of(sandbox.write(name, content).program(program).arg(name)).exits(0);
}

/// A job on the folder `in`.
fn context(sandbox: &Sandbox, settings: &[(&str, String)]) -> Context {
    let mut conf = Configuration::defaults();
    settings.iter().for_each(|(key, value)| conf.set(key, value));
    let mut job = Job::of_conf(&Context::new(conf, Registry::linked().unwrap()));
    job.add_input(sandbox.path("in").to_str().unwrap()).unwrap().context().clone()
}

/// The job's files, with each block on three of `hosts` hosts in three racks.
fn on_hosts(context: &Context, hosts: usize) -> Vec<InputFile> {
    let mut random = fastrand::Rng::with_seed(7);
    let place = |file: InputFile| {
        let (len, size) = (file.status().len, file.status().block_size);
        let blocks = (0..len).step_by(size as usize).map(|start| {
            let chosen = random.choose_multiple(0..hosts, 3);
            BlockLocation::new(
                start,
                size.min(len - start),
                chosen.iter().map(|n| format!("host{n}")).collect(),
            )
            .with_racks(chosen.iter().map(|n| format!("/rack{}", n % 3)).collect())
        });
        file.with_blocks(blocks.collect())
    };
    InputFile::list(context).unwrap().into_iter().map(place).collect()
}
