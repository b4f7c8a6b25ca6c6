//! `howdah flow`, `howdah cache` and `howdah mr --reuse`.

mod cache;
mod code;
mod library;
mod limits;
mod mistakes;
mod outputs;
mod random_edits;
mod reuse;
mod steps;
mod stopping;
#[path = "../support/mod.rs"]
mod support;

use support::Sandbox;

/// Notes its first argument in `ran`. It fails while `fail-NAME` exists, and waits while `hold-NAME` does.
const TASK: &str = r#"#!/bin/sh
read first
echo "$1${2:+:$first}" >> ran
[ -e "fail-$1" ] && echo "told to fail" >&2 && exit 1
while [ -e "hold-$1" ] || [ -e "hold-$1-$first" ]; do sleep 0.02; done
echo "$first"
exec cat
"#;

const TWO_STEPS: &str = r#"
[steps.clean]
input = "in"
map = "./task.sh clean show"

[steps.count]
input = "@clean"
group-by = 1
reduce = "./task.sh count | uniq -c"
output = "out"
"#;

/// Three files that start with `a`, `b` and `c`, and `flow.toml`.
fn project(flow: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("in/{name}"), format!("{name}\nx\n"));
    }
    sandbox.script("task.sh", TASK).write("flow.toml", flow);
    sandbox
}

/// The commands that have started since the last call.
fn take_ran(sandbox: &Sandbox) -> String {
    let ran = std::fs::read_to_string(sandbox.path("ran")).unwrap_or_default();
    sandbox.write("ran", "");
    let mut names: Vec<_> = ran.lines().collect();
    names.sort_unstable();
    names.join(" ")
}

/// Runs the flow, and gives the commands that started.
#[track_caller]
fn run(sandbox: &Sandbox, options: &str) -> String {
    sandbox.ok(&format!("flow flow.toml {options}"));
    take_ran(sandbox)
}

/// The lines of all parts, with their blanks squeezed.
fn lines(sandbox: &Sandbox, folder: &str) -> String {
    let parts = sandbox.files(folder).into_iter().filter(|(name, _)| !name.starts_with("_SUCCESS"));
    let text = String::from_utf8(parts.flat_map(|(_, bytes)| bytes).collect()).unwrap();
    text.lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect::<Vec<_>>()
        .join(", ")
}

fn remove(sandbox: &Sandbox, name: &str) {
    std::fs::remove_file(sandbox.path(name)).unwrap();
}

fn edit(sandbox: &Sandbox, name: &str, old: &str, new: &str) {
    assert!(sandbox.read(name).contains(old), "{name} lacks {old}");
    sandbox.write(name, sandbox.read(name).replace(old, new));
}

/// Gives a file other bytes of the same length, and its old time.
fn rewrite_unseen(path: &std::path::Path, change: impl FnOnce(&mut [u8])) {
    let (modified, mut bytes) = (path.metadata().unwrap().modified().unwrap(), std::fs::read(path).unwrap());
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
    std::fs::File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
}
