//! A step as its author declares it.

use std::collections::BTreeMap;

use howdah_core::fs::FsPath;
use serde::{Deserialize, Serialize};

/// One node of a [`Flow`](crate::Flow). Nothing in it is checked before the flow runs or is explained.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Step {
    pub(crate) name: String,
    /// Where it is written, such as `flow.toml:12`.
    pub(crate) place: Option<String>,
    pub(crate) job: Option<String>,
    pub(crate) arguments: Vec<String>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) conf: BTreeMap<String, String>,
    pub(crate) files: Vec<String>,
    pub(crate) depends: Vec<String>,
    pub(crate) variables: Vec<String>,
    pub(crate) output: Option<String>,
    pub(crate) output_place: Option<String>,
    pub(crate) keeping: Keeping,
}

/// What becomes of a step's result.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keeping {
    /// It is kept for later runs.
    #[default]
    Kept,
    /// So it is, and its tasks cost little to start. Each file is then cut by its own size, whatever the others are.
    KeptByFile,
    /// The step runs every time. Without an output, it writes below this folder, for its readers alone.
    PassingIn(FsPath),
}

impl Step {
    /// A step that does what `howdah mr` does under its [options](Self::option).
    pub fn commands(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A step that runs the job that is registered as `job`, such as a typed one.
    pub fn job(name: &str, job: &str) -> Self {
        Self { job: Some(job.into()), ..Self::commands(name) }
    }

    /// Adds a file, a folder or a glob, or `@NAME` for the result of another step.
    pub fn input(mut self, input: impl Into<Input>) -> Self {
        self.inputs.push(input.into());
        self
    }

    /// Sets a long option of `howdah mr`, without its dashes. One that takes no value is `true` or `false`.
    ///
    /// A job takes `from`, `to`, `parts` and `overwrite`.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.options.insert(name.into(), value.to_string());
        self
    }

    /// Adds a word that a job gets before its inputs and its output, as after `howdah run JOB`.
    pub fn argument(mut self, word: &str) -> Self {
        self.arguments.push(word.into());
        self
    }

    /// Sets a key of the configuration for this step alone.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.conf.insert(key.into(), value.to_string());
        self
    }

    /// Ships a file or folder to its tasks. `path#name` gives it another name there.
    pub fn file(mut self, path: &str) -> Self {
        self.files.push(path.into());
        self
    }

    /// Declares a file, a folder or a glob that its code reads, so that a change to it runs the step again.
    ///
    /// `@NAME` declares the output of another step, which it then waits for.
    pub fn depends(mut self, path: &str) -> Self {
        self.depends.push(path.into());
        self
    }

    /// Declares an environment variable that its code reads, or with `NAME=VALUE` sets one for its commands.
    pub fn env(mut self, variable: &str) -> Self {
        self.variables.push(variable.into());
        self
    }

    /// Gives its result a folder. Without one, the result is only kept for other steps.
    pub fn output(mut self, folder: &str) -> Self {
        self.output = Some(folder.into());
        self
    }

    /// A step that is kept must not read one that is not.
    #[doc(hidden)]
    pub fn keeping(mut self, keeping: Keeping) -> Self {
        self.keeping = keeping;
        self
    }
}

/// One input of a [`Step`]. A plain path converts into one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Input {
    pub(crate) path: String,
    pub(crate) place: Option<String>,
    pub(crate) options: BTreeMap<String, String>,
}

impl Input {
    /// A file, a folder or a glob, or `@NAME` for the result of another step.
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Sets `from`, `columns`, `map` or `group-by` for this input alone. A job's input takes `from`.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.options.insert(name.into(), value.to_string());
        self
    }

    /// For a job, names the input's mapper. For commands, stands in front of its lines after the shuffle.
    pub fn tag(self, tag: &str) -> Self {
        self.option("tag", tag)
    }
}

impl<T: AsRef<str>> From<T> for Input {
    fn from(path: T) -> Self {
        Self::new(path.as_ref())
    }
}
