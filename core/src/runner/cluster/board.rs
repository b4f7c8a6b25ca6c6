//! What the processes of a run tell each other beside the log, in `run-N` under the staging folder.
//!
//! ```text
//! round-R          its sizes; workers start only once it is there
//! heartbeats-R/…   what each worker is doing
//! dismissed-R-…    the workers of a step that had not started in time were cancelled
//! logs/…           what each worker printed
//! pulses/…         in a crew, each worker's last sign of life
//! committing       the commit has begun
//! stop             why the run must stop; the first to create it decides
//! end              how it ended
//! ```

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use super::records::Record;
use super::run::Run;
use super::steps::{PerKind, Round};
use crate::contracts::status::{Failure, JobStatus, State};
use crate::coordinator::Coordinator;
use crate::fs::{CreateOptions, FileStatus, FsPath, Storage};
use crate::runner::heartbeat::show;
use crate::{Cancel, Error, ErrorKind, Result, ResultExt, host, stored};

const STOP: &str = "stop";
pub(super) const END: &str = "end";
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A round as its workers find it.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenRound {
    pub run: Record,
    #[serde(flatten)]
    pub round: Round,
    pub workers: PerKind,
    #[serde(default)]
    pub release: String,
}

/// Why a run ends short of its commit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Stop {
    Killed,
    Failed(Box<Failure>),
}

impl Stop {
    pub fn failed(cause: impl Into<Failure>) -> Self {
        Self::Failed(Box::new(cause.into()))
    }
}

/// Reads a file, unless it is missing or still being written.
fn read<T: DeserializeOwned>(storage: Storage<'_>, path: &FsPath) -> Result<Option<T>> {
    match storage.read(path).and_then(|json| stored::from_json(FORMAT_VERSION, &json).context(|| path)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt | ErrorKind::Changed) =>
        {
            Ok(None)
        }
        content => content.map(Some),
    }
}

/// Reads a file that another machine has written, or is about to.
pub(super) fn await_file<T: DeserializeOwned>(
    storage: Storage<'_>,
    path: &FsPath,
    patience: Duration,
    stop: &Cancel,
) -> Result<T> {
    let mut content = None;
    stop.poll(patience, || read(storage, path).map(|found| content = found).map(|()| content.is_some()))?;
    let kind = if patience.is_zero() { ErrorKind::NotFound } else { ErrorKind::Io };
    content.ok_or_else(|| Error::new(kind, format_args!("{} cannot see {path}", host::host_name())))
}

impl Run {
    /// Lets a round's workers begin. They learn how many there are of each kind.
    pub fn open(&self, round: &Round, workers: PerKind) -> Result<()> {
        self.write(
            &format!("round-{}", round.number),
            &OpenRound { run: self.record.clone(), round: *round, workers, release: RELEASE.into() },
        )
    }

    /// Whether any worker of a round has begun.
    pub fn has_begun(&self, round: &Round) -> Result<bool> {
        self.has(&format!("heartbeats-{}", round.number))
    }

    /// Whether someone has asked the run to stop.
    pub fn is_stopping(&self) -> Result<bool> {
        self.has(STOP)
    }

    /// Whether a later run has removed this one's files.
    pub(super) fn is_replaced(&self) -> Result<bool> {
        Ok(!self.has("")? && self.is_staged()?)
    }

    pub(super) fn is_staged(&self) -> Result<bool> {
        Ok(self.context.storage().find(&self.folder().join("job.xml"))?.is_some())
    }

    pub(super) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.context.storage().find(&self.path(name))?.is_some())
    }

    pub(super) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        read(self.context.storage(), &self.path(name))
    }

    pub(super) fn write(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let json = stored::to_json(FORMAT_VERSION, content)?;
        self.context.storage().write(&self.path(name), &json, &CreateOptions::overwriting())
    }

    pub(super) fn list(&self, folder: &FsPath) -> Result<Vec<FileStatus>> {
        match self.context.storage().list(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            files => files,
        }
    }

    /// Writes a file, unless another process has. Gives the content that stands.
    pub(super) fn settle<T: Serialize + DeserializeOwned>(&self, name: &str, content: T) -> Result<T> {
        let (storage, path) = (self.context.storage(), self.path(name));
        match storage.write(&path, &stored::to_json(FORMAT_VERSION, &content)?, &CreateOptions::default()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Ok(await_file(storage, &path, self.patience()?, &Cancel::default()).unwrap_or(content))
            }
            written => written.map(|()| content),
        }
    }

    /// Asks the run to stop, unless someone has. Gives the reason that stands.
    pub(super) fn request_stop(&self, reason: Stop) -> Result<Stop> {
        self.settle(STOP, reason)
    }

    /// Whether a worker of `round` has no more reason to go on: the run was stopped, has ended or was replaced.
    pub(super) fn is_over(&self, round: &Round) -> Result<bool> {
        if !self.record.sees_no_disk {
            return Ok(self.is_stopping()? || !self.is_open(round)?);
        }
        // Its files outlast it. On an object store, one listing is also cheaper than two look-ups.
        let files = self.list(&self.path(""))?;
        let has = |name: &str| files.iter().any(|file| file.path.name() == name);
        Ok(has(STOP) || has(END) || !has(&format!("round-{}", round.number)))
    }

    /// False once a later run has taken this one's place.
    pub(super) fn is_open(&self, round: &Round) -> Result<bool> {
        self.has(&format!("round-{}", round.number))
    }

    /// Fills in a running job's progress.
    pub(super) fn show(&self, status: &mut JobStatus, coordinator: &Coordinator) -> Result<()> {
        let files = self.list(&self.path(""))?;
        let number_of = |file: &FileStatus| file.path.name().strip_prefix("round-")?.parse::<usize>().ok();
        let number = files.iter().filter_map(number_of).max().unwrap_or(1);
        let files = self.list(&self.path(&format!("heartbeats-{number}")))?;
        // They are only for show, and a worker may be replacing its own just now.
        let heartbeats = files.iter().filter_map(|file| read(self.context.storage(), &file.path).ok()?);
        show(status, coordinator, &heartbeats.collect::<Vec<_>>());
        if !files.is_empty() || number > 1 || coordinator.live_attempts().next().is_some() {
            status.state = State::Running;
        }
        Ok(())
    }
}
