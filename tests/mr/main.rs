//! `howdah mr`, and the formats of rows, through the real binary.

mod failures;
mod fields;
mod formats;
mod parquet;
mod pipes;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use support::{HOWDAH, Ran, Sandbox};

/// Makes many tasks of a small input.
const SMALL_SPLITS: &str = "-D howdah.split.share=20k";

fn with_file(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox
}

/// What `howdah mr` prints, which must be all that it has to say.
#[track_caller]
fn printed(sandbox: &Sandbox, options: &str) -> String {
    let ran = sandbox.ok(&format!("mr {options}"));
    assert_eq!(ran.stderr, "");
    ran.stdout
}

/// The parts of a folder, joined.
fn joined(sandbox: &Sandbox, folder: &str) -> String {
    String::from_utf8(sandbox.files(folder).into_values().flatten().collect()).unwrap()
}

fn bash(sandbox: &Sandbox, script: &str) -> Ran {
    let path =
        format!("{}:{}", Path::new(HOWDAH).parent().unwrap().display(), std::env::var("PATH").unwrap());
    Ran::of(sandbox.program("bash").env("PATH", path).args(["-ec", script]))
}
