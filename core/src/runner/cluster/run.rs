//! One run of a job, and what its processes tell each other beside the log, in `run-N` under the staging folder.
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

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::FORMAT_VERSION;
use super::records::Record;
use crate::base::ids::{JobId, TaskKind};
use crate::conf::is_secret;
use crate::contracts::status::{Failure, JobProfile, JobStatus, State};
use crate::coordinator::Coordinator;
use crate::fs::{CreateOptions, FileStatus, FsPath, Storage};
use crate::journal::ledger::Ledger;
use crate::journal::{Journal, MAPS, REDUCES};
use crate::runner::heartbeat::show;
use crate::runner::process::detached_order;
use crate::staging::credentials::is_for_storage;
use crate::staging::shipping::Shipped;
use crate::{Cancel, Configuration, Context, Error, ErrorKind, Result, ResultExt, host, keys, stored};

const STOP: &str = "stop";
pub(super) const END: &str = "end";
/// Longer values are lists of input and the like, which a worker reads from `job.xml`.
const LONGEST_SETTING: usize = 4096;
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");
const SECOND: Duration = Duration::from_secs(1);

/// One value for the maps and one for the reduces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerKind {
    /// For the maps.
    pub maps: usize,
    /// For the reduces.
    pub reduces: usize,
}

impl PerKind {
    /// The value for `kind`.
    pub fn of(self, kind: TaskKind) -> usize {
        if kind == TaskKind::Map { self.maps } else { self.reduces }
    }
}

/// What a process of a round does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Runs tasks while there are any.
    Tasks(TaskKind),
    /// Commits, or starts another round.
    Commit,
    /// Runs both kinds of task, and commits if its number is 0. Its round is [opened](Run::open) before it starts.
    ///
    /// The cluster starts it again under its number unless it exits with 0 or [`EXIT_FAILED`](super::EXIT_FAILED).
    /// The run has ended once number 0 has.
    Crew,
}

impl Step {
    /// Those of a round, in their order.
    pub const ALL: [Self; 3] = [Self::Tasks(TaskKind::Map), Self::Tasks(TaskKind::Reduce), Self::Commit];
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tasks(TaskKind::Map) => "map",
            Self::Tasks(TaskKind::Reduce) => "reduce",
            Self::Commit => "commit",
            Self::Crew => "worker",
        })
    }
}

/// One go at the tasks that are left.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Round {
    /// From 1 in each run.
    pub number: usize,
    /// The most tasks that its workers will find.
    pub tasks: PerKind,
    /// The coordinator's own round, and the attempts that had started before.
    pub(super) in_log: u32,
    pub(super) starts: u64,
}

impl Round {
    pub(super) fn new(number: usize, coordinator: &Coordinator) -> Self {
        let maps = coordinator.unfinished(MAPS);
        // A map that runs again may write other records, and so void the finished reducers.
        let reduces =
            if maps > 0 { coordinator.plan(REDUCES).tasks } else { coordinator.unfinished(REDUCES) };
        Self {
            number,
            tasks: PerKind { maps, reduces },
            in_log: coordinator.round(),
            starts: coordinator.starts(),
        }
    }
}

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

pub(super) fn run_folder(staged: &FsPath, run: usize) -> FsPath {
    staged.join(&format!("run-{run}"))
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

/// A job's first submission to a cluster, or one `resume`.
#[derive(Clone)]
pub struct Run {
    /// Holds the job's configuration.
    pub(super) context: Context,
    pub(super) record: Record,
}

impl Run {
    /// The job.
    pub fn job(&self) -> &JobId {
        &self.record.job
    }

    /// The job's configuration.
    pub fn conf(&self) -> &Configuration {
        self.context.conf()
    }

    /// The job's name, size and output.
    pub fn profile(&self) -> &JobProfile {
        &self.record.profile
    }

    /// The job's staging folder.
    pub fn folder(&self) -> &FsPath {
        &self.record.folder
    }

    /// That folder as a shell finds it, if one can.
    ///
    /// The job's program is `job.bin` in it.
    pub fn local_folder(&self) -> Result<Option<PathBuf>> {
        self.context.storage().local_path(self.folder())
    }

    /// A name that no other run has, for all of its processes.
    pub fn name(&self) -> String {
        self.record.name()
    }

    /// What [`Cluster::allocation`](super::Cluster::allocation) said at its start.
    pub fn allocation(&self) -> Option<&str> {
        self.record.allocation.as_deref()
    }

    /// How long a file that another machine has written may take to show.
    pub fn patience(&self) -> Result<Duration> {
        Ok(self.conf().duration(&self.key("storage-wait"), SECOND)?.unwrap_or(60 * SECOND))
    }

    /// Where each worker's own output should go, in a file that is named after it. A failure's report quotes them.
    pub fn log_folder(&self) -> Result<PathBuf> {
        let in_home = || self.record.home().join(format!("run-{}.logs", self.record.number));
        Ok(self.context.storage().local_path(&self.path("logs"))?.unwrap_or_else(in_home))
    }

    /// Where a worker that cannot see that folder may say so.
    pub fn spare_log(&self) -> PathBuf {
        self.record.home().join("unseen.log")
    }

    /// The line for a worker's stdin. It may hold secrets.
    pub fn order(&self) -> Result<String> {
        detached_order(&self.record.runner, self.settings()?)
    }

    /// Whether it does.
    pub fn has_secret_order(&self) -> Result<bool> {
        Ok(self.settings()?.keys().any(|key| is_secret(key)))
    }

    /// What a worker needs before it can read the staging folder, and the secrets that are not kept there.
    fn settings(&self) -> Result<BTreeMap<String, String>> {
        let conf = self.conf();
        let mut settings =
            BTreeMap::from_iter(conf.get_raw(keys::TOKENS)?.map(|file| (keys::TOKENS.into(), file)));
        if !Shipped::libraries(&self.context)?.is_empty() {
            settings.insert(keys::CACHE_FILES.into(), conf.require(keys::CACHE_FILES)?);
        }
        let has_own_keys = conf.flag(keys::WORKLOAD_IDENTITY, false)?;
        for key in if self.local_folder()?.is_none() { conf.keys()? } else { Vec::new() } {
            let raw = conf.get_raw(&key)?.unwrap_or_default();
            let value = match is_secret(&key) {
                true if has_own_keys && is_for_storage(&key) => continue,
                // The variables that it refers to are not where the worker is.
                true => conf.get(&key).ok().flatten().unwrap_or(raw),
                false if raw.len() > LONGEST_SETTING => continue,
                false if self.record.sees_no_disk && [keys::PLUGIN_PATH, keys::LIBJARS].contains(&&*key) => {
                    continue;
                }
                false => raw,
            };
            settings.extend(conf.is_explicit(&key)?.then_some((key, value)));
        }
        Ok(settings)
    }

    /// What another client needs to find the run, for a [`Directory`](super::Directory). It holds no secret.
    pub fn entry(&self) -> Result<String> {
        Ok(String::from_utf8(stored::to_json(FORMAT_VERSION, &self.record)?)?)
    }

    /// A worker's arguments, with spaces between, but for the last: its number among those of its step.
    pub fn arguments(&self, round: &Round, step: Step) -> String {
        format!("{step} {} {}", self.record.number, round.number)
    }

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

    pub(super) fn key(&self, name: &str) -> String {
        format!("howdah.{}.{name}", self.record.runner)
    }

    /// How many times workers are started for what is left.
    pub fn max_rounds(&self) -> Result<usize> {
        Ok(self.conf().parse::<i64>(&self.key("rounds"))?.filter(|&rounds| rounds > 0).unwrap_or(3) as usize)
    }

    pub(super) fn keeps_work(&self) -> Result<bool> {
        self.conf().flag(keys::RESUME, true)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        Ledger::open(&self.context, self.folder())
    }

    pub(super) fn journal(&self) -> Result<Journal> {
        Journal::open(&self.context, self.folder(), self.patience()?)
    }

    /// Whether a later run has removed this one's files.
    pub(super) fn is_replaced(&self) -> Result<bool> {
        Ok(!self.has("")? && self.is_staged()?)
    }

    pub(super) fn is_staged(&self) -> Result<bool> {
        Ok(self.context.storage().find(&self.folder().join("job.xml"))?.is_some())
    }

    pub(super) fn path(&self, name: &str) -> FsPath {
        run_folder(self.folder(), self.record.number).join(name)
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
