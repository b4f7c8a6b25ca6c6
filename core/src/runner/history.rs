//! The jobs that ran from this account, a folder each under `HOWDAH_HOME/history`.
//!
//! ```text
//! JOB/running.json    the record, while the job runs
//!     events          a line for each attempt that has ended, while the job runs
//!     ended.json      the record at the end
//!     ATTEMPT.log     stderr, if there was any
//!     job.xml, job.plan   for replay
//! ```
//! A job never fails for the sake of its history: trouble here is a warning.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::io::{BufWriter, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::clock::now;
use crate::base::counters::Counters;
use crate::base::ids::{AttemptId, JobId};
use crate::base::messages::warn;
use crate::contracts::status::{AttemptLog, JobStatus, State, TaskEvent};
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::journal::Summary;
use crate::machine::home::history_folder;
use crate::staging::folder::{CONF_FILE, PLAN_FILE};
use crate::{Configuration, Owner, Result, ResultExt, bail, error, keys, stored};

const VERSION: u32 = 1;
const RUNNING: &str = "running.json";
const ENDED: &str = "ended.json";
const EVENTS: &str = "events";
pub(super) const LOG_LEFT_OUT: &str = "[left out: the job's logs are too long]\n";
const DAY: Duration = Duration::from_secs(24 * 3600);
/// The plan of more splits is too long to keep, and is not even read.
const MOST_SPLITS_KEPT: usize = 10_000;
const MILLIS_BETWEEN_UPDATES: u64 = 1000;
/// A job that ends sooner writes its record twice only.
const MILLIS_TO_FIRST_UPDATE: u64 = 200;

/// All that is known of one job.
#[derive(Serialize, Deserialize)]
pub(super) struct JobRecord<Events = Vec<TaskEvent>> {
    pub status: JobStatus,
    pub owner: Owner,
    pub counters: Counters,
    pub events: Events,
}

#[derive(Clone)]
pub(super) struct History {
    root: PathBuf,
    max_jobs: u64,
    max_age: Duration,
    max_bytes: u64,
}

impl History {
    pub fn open(conf: &Configuration) -> Result<Self> {
        let root = match history_folder(conf) {
            Err(error) if error.kind() == crate::ErrorKind::NotFound => None,
            folder => Some(folder?),
        };
        Ok(Self {
            max_jobs: if root.is_some() { conf.parse(keys::HISTORY_MAX_JOBS)?.unwrap_or(200) } else { 0 },
            max_age: conf.duration(keys::HISTORY_MAX_AGE, DAY)?.unwrap_or(30 * DAY),
            max_bytes: conf.size(keys::HISTORY_MAX_SIZE)?.unwrap_or(256 << 20),
            root: root.unwrap_or_default(),
        })
    }

    fn folder(&self, job: &JobId) -> PathBuf {
        self.root.join(job.as_str())
    }

    /// Oldest first, as ids start with the time.
    pub fn ids(&self) -> BTreeSet<JobId> {
        entries(&self.root).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn read(&self, job: &JobId) -> Result<JobRecord> {
        let read = |name| {
            let path = self.folder(job).join(name);
            fs::read(&path)
                .ok()
                .map(|json| stored::from_json::<JobRecord>(VERSION, &json).context(|| path.display()))
        };
        let running = read(RUNNING).transpose();
        let events_so_far = fs::read(self.folder(job).join(EVENTS)).unwrap_or_default();
        // Asked before the last look for an end, or a job that ends in between would pass for dead.
        let is_dead = matches!(&running, Ok(Some(record)) if record.owner.is_dead());
        let Some(mut record) = read(ENDED).or(running.transpose()).transpose()? else {
            let hint =
                if job.runner().is_empty() { "; for a tracker's job, add --runner HOST:PORT" } else { "" };
            bail!(NotFound, "{job} is not in the history under {}{hint}", self.root.display());
        };
        if !record.status.state.is_final() {
            // The last line may be half written.
            let lines = events_so_far.split_inclusive(|&byte| byte == b'\n');
            record.events = lines.map_while(|line| stored::from_json(VERSION, line).ok()).collect();
        }
        if is_dead && !record.status.state.is_final() {
            let cause = error!(Killed, "its process was killed, or its machine stopped");
            (record.status.state, record.status.failure) = (State::Failed, Some(cause.into()));
            record.status.running.clear();
        }
        Ok(record)
    }

    pub fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        let mut logs = Vec::new();
        for entry in entries(&self.folder(job)) {
            if let Some(attempt) =
                entry.file_name().to_str().and_then(|name| name.strip_suffix(".log")?.parse().ok())
            {
                logs.push(AttemptLog {
                    attempt,
                    text: String::from_utf8_lossy(&fs::read(entry.path())?).into_owned(),
                });
            }
        }
        logs.sort_by(|a, b| a.attempt.cmp(&b.attempt));
        Ok(logs)
    }

    pub fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        if !self.folder(job).join(PLAN_FILE).exists() {
            bail!(
                NotFound,
                "{job} cannot be replayed: it has not ended, or its list of splits was too long to keep"
            );
        }
        FsPath::local(self.folder(job))
    }

    pub fn begin(self, status: &JobStatus, is_resumable: bool) -> Recorder {
        let recorder = Recorder {
            folder: self.folder(&status.id),
            is_off: AtomicBool::new(self.max_jobs == 0),
            history: self,
            bytes: AtomicU64::new(0),
            next_update: AtomicU64::new(now() + MILLIS_TO_FIRST_UPDATE),
            events_written: AtomicUsize::new(0),
        };
        recorder.attempt(|| Ok(DirBuilder::new().recursive(true).mode(0o700).create(&recorder.folder)?));
        recorder.attempt(|| recorder.write_record(RUNNING, status, Counters::default(), &[]).map(drop));
        if is_resumable {
            // Only a job that is resumed has these.
            [ENDED, EVENTS].iter().for_each(|name| drop(fs::remove_file(recorder.folder.join(name))));
        }
        recorder
    }

    /// Removes the oldest ended jobs until the limits hold.
    ///
    /// Measuring every folder is slow, so it is left to jobs that take more than an even share of half the room.
    /// All smaller ones together cannot fill the other half.
    fn prune(&self, newest: &JobId, newest_bytes: u64) {
        let measures = newest_bytes > self.max_bytes / 2 / self.max_jobs;
        let oldest_kept = now().saturating_sub(self.max_age.as_millis() as u64);
        let mut bytes = 0;
        for (count, job) in (1..).zip(self.ids().iter().rev()) {
            if measures {
                bytes += entries(&self.folder(job))
                    .filter_map(|entry| Some(entry.metadata().ok()?.len()))
                    .sum::<u64>();
            }
            let is_over = count > self.max_jobs
                || bytes > self.max_bytes / 2
                || job.local_time().is_some_and(|at| at < oldest_kept);
            let is_running = || self.read(job).is_ok_and(|record| !record.status.state.is_final());
            if is_over && job != newest && !is_running() {
                // Another job may be pruning too.
                drop(fs::remove_dir_all(self.folder(job)));
            }
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Writes one job's history.
pub(super) struct Recorder {
    history: History,
    folder: PathBuf,
    is_off: AtomicBool,
    bytes: AtomicU64,
    next_update: AtomicU64,
    events_written: AtomicUsize,
}

impl Recorder {
    pub fn history_folder(&self) -> &Path {
        &self.history.root
    }

    fn attempt(&self, write: impl FnOnce() -> Result<()>) {
        if let Some(Err(error)) = (!self.is_off.load(Relaxed)).then(write) {
            self.is_off.store(true, Relaxed);
            warn(format_args!(
                "no history is kept of this job: {}: {error}; set HOWDAH_HOME",
                self.folder.display()
            ));
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok(fs::write(self.folder.join(name), bytes)?)
    }

    /// Whether `len` more bytes keep the job within an eighth of the history's room.
    fn has_room(&self, len: usize) -> bool {
        self.bytes.load(Relaxed) + len as u64 <= self.history.max_bytes / 8
    }

    /// Gives the record's length.
    fn write_record(
        &self,
        name: &str,
        status: &JobStatus,
        counters: Counters,
        events: &[TaskEvent],
    ) -> Result<u64> {
        let draft = self.folder.join("draft");
        let mut file = BufWriter::new(fs::File::create(&draft)?);
        let record = JobRecord { status: status.clone(), owner: Owner::current().clone(), counters, events };
        stored::write_json(VERSION, &record, &mut file)?;
        file.flush()?;
        fs::rename(draft, self.folder.join(name))?;
        Ok(file.get_ref().metadata()?.len())
    }

    /// Saves a running job's progress, if some time has passed.
    pub fn update(&self, status: &JobStatus, summary: &Summary) {
        if now() < self.next_update.load(Relaxed) {
            return;
        }
        self.next_update.store(now() + MILLIS_BETWEEN_UPDATES, Relaxed);
        self.attempt(|| {
            let new = &summary.events()[self.events_written.swap(summary.events().len(), Relaxed)..];
            if !new.is_empty() {
                let mut file = BufWriter::new(
                    fs::File::options().create(true).append(true).open(self.folder.join(EVENTS))?,
                );
                for event in new {
                    stored::write_json(VERSION, event, &mut file)?;
                    file.write_all(b"\n")?;
                }
                file.flush()?;
            }
            self.write_record(RUNNING, status, summary.counters(), &[]).map(drop)
        });
    }

    pub fn log(&self, attempt: &AttemptId, text: &str, has_failed: bool) {
        let kept = if has_failed || self.has_room(text.len()) { text } else { LOG_LEFT_OUT };
        self.attempt(|| self.write(&format!("{attempt}.log"), kept.as_bytes()));
    }

    pub fn end(&self, status: &JobStatus, summary: &Summary, job: &StagedJob) {
        self.attempt(|| {
            let is_replayable = status.state == State::Failed || job.splits().len() <= MOST_SPLITS_KEPT;
            for name in [CONF_FILE].into_iter().chain(is_replayable.then_some(PLAN_FILE)) {
                // The staging storage may be why the job failed.
                let Ok(bytes) = job.context().storage().read(&job.folder().join(name)) else { break };
                if name == CONF_FILE || status.state == State::Failed || bytes.len() < 1 << 20 {
                    self.write(name, &bytes)?;
                }
            }
            let len = self.write_record(ENDED, status, summary.counters(), summary.events())?;
            self.bytes.fetch_add(len, Relaxed);
            fs::remove_file(self.folder.join(RUNNING))?;
            if self.events_written.load(Relaxed) > 0 {
                fs::remove_file(self.folder.join(EVENTS))?;
            }
            self.history.prune(job.id(), self.bytes.load(Relaxed));
            Ok(())
        });
    }
}
