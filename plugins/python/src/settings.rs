//! What a job's configuration says of its Python.

use std::path::PathBuf;

use howdah_core::fs::FsPath;
use howdah_core::{Configuration, Result, ResultExt, stored};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The Python that workers run, which may lie in a shipped archive. By default it is the path of your own, or
/// `python3` on a machine that lacks that path.
pub const EXECUTABLE: &str = "howdah.python.executable";
/// Internal: what all steps of one action share. A key of this family does not count in the name of a kept result.
pub const RUN: &str = "howdah.flow.python";
/// Internal: what one step of an action does.
pub const STEP: &str = "howdah.python.step";
/// The shipped files that hold the functions and the user's modules.
pub const CODE: &str = "__howdah_code";
pub const MODULES: &str = "__howdah_modules.zip";
const VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    /// Such as `cpython 3.12`. Pickled functions load in no other.
    pub python: String,
    pub howdah: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    /// The folder that holds the client's `howdah` package.
    pub packages: PathBuf,
    pub versions: Versions,
}

/// What all steps of one action share.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub interpreter: Interpreter,
    /// For what is not kept. It goes when the action ends.
    pub folder: FsPath,
    /// The client's working folder, if functions are to run there.
    pub home: Option<PathBuf>,
    /// Whether a folder of that name is the client's wherever a task finds one.
    pub shares_files: bool,
    /// Whether the user has set a task's time limit.
    pub has_timeout: bool,
}

impl Run {
    pub fn failures(&self) -> FsPath {
        self.folder.join("failures")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// Names its stages in the shipped code. For a kept step, it is their fingerprint.
    pub code: String,
    pub work: Work,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Work {
    /// Stores the records of this shipped file.
    Items {
        file: String,
    },
    Job(Stages),
    /// Turns the JSON lines of the step with the code `rows_of` into a table.
    Table {
        rows_of: String,
        output: Output,
        partition_by: Vec<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stages {
    /// One for each input.
    pub mappers: Vec<Mapper>,
    pub shuffle: Option<Shuffle>,
    pub output: Output,
    /// Whether the rows that it writes will need a schema.
    pub surveys: bool,
    pub has_a_task_for_each_file: bool,
    /// The fields that the output's folders name.
    pub folders: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mapper {
    /// An earlier step has made the records ready for the shuffle.
    Identity,
    Python,
    /// The worker is told each file's schema.
    PythonWithSchema,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shuffle {
    Hash,
    /// Each key ends with its side.
    Join,
    Range,
    /// Each key names an output folder, and no Python runs after the shuffle.
    Folder,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub format: String,
    pub compress: Option<String>,
}

pub fn load<T: DeserializeOwned>(conf: &Configuration, key: &str) -> Result<T> {
    stored::from_json(VERSION, conf.get_raw(key)?.unwrap_or_default().as_bytes()).context(|| key)
}

/// With no dollar sign in it, nothing is taken for a variable of Hadoop's.
pub fn text_of(value: &impl Serialize) -> Result<String> {
    Ok(String::from_utf8(stored::to_json(VERSION, value)?)?.replace('$', "\\u0024"))
}

/// The tag of a job's input. The first has none, and the others sort as they come.
pub fn tag_of(input: usize) -> Option<String> {
    (input > 0).then(|| format!("input{input:05}"))
}

impl Run {
    /// The client's folder, if this machine sees it. A tracker on the client's machine says so by starting in it.
    pub fn home_here(&self) -> Option<&PathBuf> {
        self.home.as_ref().filter(|home| match self.shares_files {
            true => home.is_dir(),
            false => std::env::current_dir().is_ok_and(|here| here == **home),
        })
    }
}
