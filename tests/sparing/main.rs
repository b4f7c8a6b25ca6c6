//! Nothing of the user's is removed or replaced unasked, whichever command writes.

#[path = "../support/mod.rs"]
mod support;

mod hadoop_home;
mod links;
mod open_files;
mod overwrite;
mod pages;
mod shell;

use std::path::Path;

use support::{HOWDAH, Ran, Sandbox};

/// A job that lacks only its output.
const JOB: &str = "streaming -overwrite -input in -mapper cat";

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "new\n");
    sandbox
}

fn search_path(sandbox: &Sandbox) -> String {
    let built = Path::new(HOWDAH).parent().unwrap().display();
    format!("{}:{built}:{}", sandbox.beside("bin").display(), std::env::var("PATH").unwrap())
}

/// Runs a script that stops at its first failure.
fn sh(sandbox: &Sandbox, script: &str) -> Ran {
    Ran::of(sandbox.program("bash").args(["-ec", script]).env("PATH", search_path(sandbox)))
}

/// The same with mounts of its own, which end with it.
fn sh_with_mounts(sandbox: &Sandbox, script: &str) -> Ran {
    let mut command = sandbox.program("unshare");
    Ran::of(
        command.args(["--map-root-user", "--mount", "bash", "-ec", script]).env("PATH", search_path(sandbox)),
    )
}

/// The same without root's right to write anywhere.
fn sh_unprivileged(sandbox: &Sandbox, script: &str) -> Ran {
    if !rustix::process::geteuid().is_root() {
        return sh(sandbox, script);
    }
    let mut command = sandbox.program("setpriv");
    command.args(["--bounding-set=-dac_override,-dac_read_search,-fowner", "bash", "-ec", script]);
    Ran::of(command.env("PATH", search_path(sandbox)))
}
