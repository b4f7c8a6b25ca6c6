//! What a job's code can reach while it runs: settings, counters, shipped files, its log and more outputs.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;

use super::log::{Log, for_terminal};
use super::parts::Parts;
use super::pulse::Pulse;
use super::stopwatch::Stopwatch;
use crate::base::counters::Counters;
use crate::base::ids::AttemptId;
use crate::contracts::figures::{Figures, FlowStep};
use crate::contracts::status::RunningAttempt;
use crate::format::Split;
use crate::fs::FsPath;
use crate::staging::shipping::Shipped;
use crate::{Cancel, CancelGuard, Configuration, Context, Result, bail};

const COUNTERS_MAX: &str = "mapreduce.job.counters.max";
/// Hadoop's default of 120 refuses ordinary jobs; this only bounds the memory.
const MANY_COUNTERS: usize = 10_000;
const LONGEST_COUNTER_NAME: usize = 1024;
/// How much of the end of a running attempt's log is shown.
const LIVE_LOG: usize = 4 << 10;

type Listener = dyn Fn(f32, Option<&str>) + Send + Sync;

/// A runner's view of a running attempt: it can stop it, and hears of its progress.
#[derive(Clone, Default)]
pub struct Monitor {
    cancel: Cancel,
    listener: Option<Arc<Listener>>,
    echoes_log: bool,
    live: Arc<Mutex<Live>>,
}

/// What an attempt has to show, for whoever asks.
#[derive(Default)]
struct Live {
    log: Vec<u8>,
    steps: Option<Arc<[FlowStep]>>,
}

impl Monitor {
    /// `listener` gets the done share, from 0 to 1, at each hundredth and with each new status.
    pub fn new(cancel: Cancel, listener: impl Fn(f32, Option<&str>) + Send + Sync + 'static) -> Self {
        Self { cancel, listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// Only listens for Ctrl-C.
    pub(crate) fn foreground() -> Self {
        Self { cancel: Cancel::interrupt().clone(), ..Self::default() }
    }

    /// Also copies the attempt's log to stderr as it is written.
    pub(crate) fn echoing_log(self) -> Self {
        Self { echoes_log: true, ..self }
    }

    /// The request that stops the attempt.
    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// Fills in the end of the attempt's log, and its flow's steps.
    #[doc(hidden)]
    pub fn show(&self, running: &mut RunningAttempt) {
        let Live { log, steps } = &*self.live.lock();
        let cut = log.len().saturating_sub(LIVE_LOG);
        let line = memchr::memchr(b'\n', &log[cut..]).filter(|end| cut > 0 && cut + end + 1 < log.len());
        running.log = String::from_utf8_lossy(&log[line.map_or(cut, |end| cut + end + 1)..]).into();
        running.steps = steps.clone();
    }

    /// Tells the runner how far the attempt is.
    pub fn report(&self, progress: f32, status: Option<&str>) {
        self.listener.iter().for_each(|listener| listener(progress, status));
    }
}

/// One of a job's counters. Keep it, as looking it up takes a lock.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicI64>);

impl Counter {
    /// Adds to the counter. Only attempts that succeed count.
    #[inline]
    pub fn add(&self, amount: i64) {
        self.0.fetch_add(amount, Relaxed);
    }
}

/// How much of the job's whole input, in input order, lies before what a map is reading: out of 2³².
#[doc(hidden)]
#[derive(Clone, Default)]
pub struct InputShare(pub(crate) Arc<AtomicU32>);

impl InputShare {
    /// It never falls while the map runs.
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// One attempt at a task, as the job's code sees it.
pub struct Task {
    context: Context,
    attempt: AttemptId,
    split: Option<Split>,
    work_folder: Option<PathBuf>,
    monitor: Monitor,
    _stops_with_monitor: CancelGuard,
    percent: AtomicU32,
    #[doc(hidden)]
    pub input_share: InputShare,
    pub(crate) stopwatch: Stopwatch,
    pub(crate) figures: Mutex<Figures>,
    pub(crate) pulse: Pulse,
    pub(crate) reduces: usize,
    pub(crate) parts: Parts,
    pub(crate) builtin: Mutex<Counters>,
    own: Mutex<BTreeMap<(String, String), Counter>>,
    pub(crate) log: Mutex<Log>,
    pub(crate) status: Mutex<Option<String>>,
}

impl Task {
    pub(crate) fn new(
        parts: Parts,
        reduces: usize,
        split: Option<Split>,
        work: Option<&Path>,
        monitor: &Monitor,
    ) -> Self {
        // The attempt has a request of its own, so that a time-out stops nothing else.
        let cancel = Cancel::default();
        let own_cancel = cancel.clone();
        Self {
            context: parts.context.clone(),
            attempt: parts.attempt.clone(),
            split,
            work_folder: work.map(Into::into),
            _stops_with_monitor: monitor.cancel.on_request(move || own_cancel.request()),
            monitor: Monitor { cancel, ..monitor.clone() },
            percent: AtomicU32::new(0),
            input_share: InputShare::default(),
            stopwatch: Stopwatch::default(),
            figures: Mutex::default(),
            pulse: Pulse::default(),
            reduces,
            parts,
            builtin: Mutex::default(),
            own: Mutex::default(),
            log: Mutex::default(),
            status: Mutex::default(),
        }
    }

    /// The job's plugins and storage.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The job's configuration.
    pub fn conf(&self) -> &Configuration {
        self.context.conf()
    }

    /// This attempt.
    pub fn attempt(&self) -> &AttemptId {
        &self.attempt
    }

    /// A map task's input.
    pub fn split(&self) -> Option<&Split> {
        self.split.as_ref()
    }

    /// The folder in which shipped files and archives appear under their names, if the job has any.
    pub fn work_folder(&self) -> Option<&Path> {
        self.work_folder.as_deref()
    }

    /// The path of the shipped file called `name`.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.work_folder().unwrap_or(Path::new("")).join(name);
        if !path.exists() {
            bail!(NotFound, "the task has no file called {name}; ship it with -files");
        }
        Ok(path)
    }

    /// The paths of all shipped files, or of all unpacked archives.
    pub fn shipped(&self, archives: bool) -> Result<Vec<PathBuf>> {
        let items = Shipped::of_job(&self.context)?.into_iter().filter(|item| item.is_archive == archives);
        Ok(items.filter_map(|item| Some(self.work_folder()?.join(item.name))).collect())
    }

    /// A folder whose files join the job's output if this attempt wins.
    pub fn side_folder(&self) -> Result<FsPath> {
        self.parts.output.side_folder()
    }

    /// The request that stops the attempt. Code that runs long between records should check it.
    pub fn cancel(&self) -> &Cancel {
        self.monitor.cancel()
    }

    /// Finds or makes a counter.
    pub fn counter(&self, group: &str, name: &str) -> Result<Counter> {
        let mut own = self.own.lock();
        let key = (group.to_owned(), name.to_owned());
        if let Some(known) = own.get(&key) {
            return Ok(known.clone());
        }
        let is_chosen = self.conf().is_explicit(COUNTERS_MAX)?;
        let most = self.conf().parse(COUNTERS_MAX)?.filter(|_| is_chosen).unwrap_or(MANY_COUNTERS);
        if own.len() >= most {
            bail!(Limit, "a task made more than {most} counters; raise {COUNTERS_MAX}");
        }
        if group.len().max(name.len()) > LONGEST_COUNTER_NAME {
            bail!(Limit, "a counter's group or name is longer than {LONGEST_COUNTER_NAME} bytes");
        }
        Ok(own.entry(key).or_default().clone())
    }

    /// Says what the task is doing, for the progress display and `howdah job -status`.
    pub fn set_status(&self, status: &str) {
        self.pulse.beat();
        let status = for_terminal(status);
        self.monitor.report(self.percent.load(Relaxed) as f32 / 100.0, Some(&status));
        *self.status.lock() = Some(status);
    }

    /// Appends to the attempt's log, which `howdah job -logs` and the failure report show.
    pub fn log(&self, text: &[u8]) {
        self.pulse.beat();
        if self.monitor.echoes_log {
            drop(std::io::stderr().write_all(text));
        }
        self.log.lock().append(text);
        let shown = &mut self.monitor.live.lock().log;
        shown.extend_from_slice(&text[text.len().saturating_sub(2 * LIVE_LOG)..]);
        if shown.len() > 4 * LIVE_LOG {
            shown.drain(..shown.len() - 2 * LIVE_LOG);
        }
    }

    /// Says where the steps stand of the flow that the task drives.
    #[doc(hidden)]
    pub fn set_steps(&self, steps: Arc<[FlowStep]>) {
        self.monitor.live.lock().steps = Some(steps.clone());
        self.figures.lock().details.get_or_insert_default().steps = Some(steps);
    }

    /// Says how far the task is.
    #[doc(hidden)]
    pub fn set_progress(&self, done: u64, total: u64) {
        let percent = (done.saturating_mul(100) / total.max(1)).min(99) as u32;
        if self.percent.fetch_max(percent, Relaxed) < percent {
            self.monitor.report(percent as f32 / 100.0, None);
        }
    }

    /// Changes when the job's code adds to a counter.
    pub(crate) fn own_total(&self) -> i64 {
        self.own.lock().values().fold(0, |sum, counter| sum.wrapping_add(counter.0.load(Relaxed)))
    }

    pub(crate) fn counters(&self) -> Counters {
        let mut all = self.builtin.lock().clone();
        self.own
            .lock()
            .iter()
            .for_each(|((group, name), counter)| all.add(group, name, counter.0.load(Relaxed)));
        all
    }
}
