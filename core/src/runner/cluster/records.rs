//! What a client remembers of its jobs, in `RUNNER/JOB` under the history's folder.
//!
//! ```text
//! job.xml, job.plan   to reach the staging folder, and for replay
//! run-N               where the run is staged
//! run-N.accepted      when the cluster took it
//! run-N.ending        its events, counters and logs
//! run-N.status        its final status, once all is tidy
//! ```
//! The folder may be on NFS, shared by login nodes and workers. So there is no lock, no file is changed in place,
//! and each fact is a new file that appears whole.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use crate::base::ids::JobId;
use crate::contracts::status::{JobProfile, JobStatus};
use crate::fs::FsPath;
use crate::{Owner, Result, ResultExt, error, stored};

pub const ACCEPTED: &str = ".accepted";
pub const ENDING: &str = ".ending";
pub const STATUS: &str = ".status";

/// What stays the same through a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub job: JobId,
    /// From 1.
    pub number: usize,
    pub profile: JobProfile,
    pub folder: FsPath,
    pub started: u64,
    pub submitter: Owner,
    /// The allocation in which the submitter runs the workers itself.
    pub allocation: Option<String>,
    /// The submitter's history folder.
    pub history: PathBuf,
    /// Whether its cluster has a [`Directory`](super::Directory), and so no disk in common with its clients.
    #[serde(default)]
    pub sees_no_disk: bool,
    #[serde(skip)]
    pub runner: String,
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        json => {
            stored::from_json(FORMAT_VERSION, &json.context(|| path.display())?).context(|| path.display())
        }
    }
}

impl Record {
    /// The latest run of `job`.
    pub fn find(history: &Path, runner: &str, job: &JobId) -> Result<Self> {
        let home = history.join(runner).join(job.as_str());
        let number =
            names_in(&home).filter_map(|name| name.strip_prefix("run-")?.parse::<usize>().ok()).max();
        let found: Option<Self> = read(&home.join(format!("run-{}", number.unwrap_or(1))))?;
        // Another machine may know the folder by another path.
        let found = found.map(|run| Self { history: history.into(), runner: runner.into(), ..run });
        found.ok_or_else(|| {
            error!(NotFound, "{job} is not among the {runner} jobs under {}", history.display())
        })
    }

    /// The latest run of each job, oldest first.
    pub fn all(history: &Path, runner: &str) -> Vec<Self> {
        let ids = names_in(&history.join(runner)).filter_map(|name| name.parse().ok());
        let mut runs: Vec<Self> = ids.filter_map(|job| Self::find(history, runner, &job).ok()).collect();
        runs.sort_by_key(|run| run.started);
        runs
    }

    pub fn name(&self) -> String {
        format!("howdah-{}-{}", self.job, self.number)
    }

    pub fn first_status(&self) -> JobStatus {
        let mut status = JobStatus::new(self.job.clone(), self.profile.clone());
        status.started = self.started;
        status
    }

    pub fn home(&self) -> PathBuf {
        self.history.join(&self.runner).join(self.job.as_str())
    }

    fn file_name(&self, ending: &str) -> String {
        format!("run-{}{ending}", self.number)
    }

    pub fn fact<T: DeserializeOwned>(&self, ending: &str) -> Result<Option<T>> {
        read(&self.home().join(self.file_name(ending)))
    }

    pub fn note(&self, ending: &str, content: &impl Serialize) -> Result<()> {
        self.keep_file(&self.file_name(ending), &stored::to_json(FORMAT_VERSION, content)?)
    }

    pub fn keep_file(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let home = self.home();
        let path = home.join(name);
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&home)?;
            draft.write_all(bytes)?;
            draft.into_temp_path().persist(&path).map_err(|failed| failed.error)
        };
        write().context(|| format!("cannot write {}", path.display()))
    }

    pub fn make_home(&self) -> Result<()> {
        let home = self.home();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&home)
            .context(|| format!("cannot make {}", home.display()))
    }

    /// Whether this machine sees the submitter's records.
    pub fn is_at_home(&self) -> bool {
        self.home().join(self.file_name("")).exists()
    }

    /// Takes back a run that the cluster refused.
    pub fn retract(&self) {
        drop(if self.number == 1 {
            fs::remove_dir_all(self.home())
        } else {
            fs::remove_file(self.home().join(self.file_name("")))
        });
    }
}
