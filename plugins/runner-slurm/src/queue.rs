//! Slurm's queue as a client sees it: one `squeue` for all of its jobs, at growing intervals.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use howdah_core::Result;
use howdah_core::job::{now, warn};
use howdah_core::protocol::cluster::{Liveness, Run};

use crate::commands::{Entry, squeue};
use crate::script::BLIND;

/// The pause grows to this many times the first.
const BACK_OFF: u32 = 15;
/// The first pause while a run is stopping, as its user is then waiting.
const HURRIED: Duration = Duration::from_millis(200);
const MISHAPS_SHOWN: usize = 8;
/// Why Slurm never starts a job in some partition. `PartitionNodeLimit` may only mean that nodes are drained.
const TOO_LONG: [&str; 3] =
    ["AssocMaxWallDurationPerJobLimit", "PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit"];

/// One answer of `squeue`.
struct Snapshot {
    /// When it was asked for, in milliseconds since 1970.
    taken: u64,
    entries: Vec<Entry>,
}

pub struct Queue {
    first_pause: Duration,
    pause: Duration,
    asked: Option<Instant>,
    latest: Option<Arc<Snapshot>>,
    hurried_for: BTreeSet<String>,
    has_warned: bool,
}

impl Queue {
    pub fn new(first_pause: Duration) -> Self {
        Self {
            first_pause,
            pause: first_pause,
            asked: None,
            latest: None,
            hurried_for: BTreeSet::new(),
            has_warned: false,
        }
    }

    /// Starts the back-off anew, for a job that was just submitted.
    pub fn restart(&mut self) {
        self.pause = self.first_pause;
        self.asked.get_or_insert_with(Instant::now);
    }

    /// Whether a run that Slurm `accepted` at that time has jobs left.
    pub fn look(&mut self, run: &Run, accepted: u64, is_stopping: bool) -> Liveness {
        if is_stopping && self.hurried_for.insert(run.name()) {
            self.pause = HURRIED.min(self.first_pause);
        }
        let Some(seen) = self.recent().filter(|seen| accepted <= seen.taken) else {
            return Liveness::Alive(None);
        };
        let is_alive = |seen: &Snapshot| jobs_of(run, &seen.entries).any(Entry::is_active);
        if is_alive(&seen) {
            let hopeless = pending(run, &seen.entries).find(|entry| is_hopeless(entry));
            let waits = |entry: &Entry| format!("Slurm job {} is waiting: {}", entry.id, entry.reason);
            return match hopeless {
                Some(entry) => Liveness::Hopeless(format!(
                    "Slurm will never start its job {}: {}",
                    entry.id, entry.reason
                )),
                None => Liveness::Alive(pending(run, &seen.entries).next().map(waits)),
            };
        }
        // The clocks of two machines were compared above, so a death is confirmed before it is declared.
        let Some(seen) = self.fresh().ok().filter(|seen| !is_alive(seen)) else {
            return Liveness::Alive(None);
        };
        let last =
            jobs_of(run, &seen.entries).max_by_key(|entry| entry.id.split('_').next()?.parse::<u64>().ok());
        Liveness::Gone {
            has_completed: run.allocation().is_none() && last.is_some_and(|last| last.state == "COMPLETED"),
        }
    }

    /// The latest answer, after asking again if that is due. A controller that is away says nothing of any job.
    fn recent(&mut self) -> Option<Arc<Snapshot>> {
        if self.asked.is_none_or(|asked| asked.elapsed() >= self.pause) {
            self.pause = (self.pause * 3 / 2).min(self.first_pause * BACK_OFF);
            return self.fresh().ok();
        }
        self.latest.clone()
    }

    fn fresh(&mut self) -> Result<Arc<Snapshot>> {
        let taken = now();
        let entries = squeue();
        self.asked = Some(Instant::now());
        self.latest = None;
        let entries = entries.inspect_err(|error| {
            if !std::mem::replace(&mut self.has_warned, true) {
                warn(error);
            }
        })?;
        Ok(self.latest.insert(Arc::new(Snapshot { taken, entries })).clone())
    }
}

/// A job that names several partitions shows the reason of whichever Slurm tried last.
fn is_hopeless(entry: &Entry) -> bool {
    entry.reason == "DependencyNeverSatisfied"
        || TOO_LONG.contains(&&*entry.reason) && !entry.partitions.contains(',')
}

/// The Slurm jobs that `run` lives in.
fn jobs_of<'a>(run: &'a Run, entries: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
    let name = run.name();
    entries.iter().filter(move |entry| run.allocation().map_or(entry.name == name, |own| entry.number == own))
}

fn pending<'a>(run: &'a Run, entries: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
    jobs_of(run, entries)
        .filter(|entry| entry.state == "PENDING" && !["Dependency", "None"].contains(&&*entry.reason))
}

/// A line for each of the run's Slurm jobs that ended badly.
pub fn mishaps(run: &Run, entries: &[Entry]) -> Vec<String> {
    let line = |entry: &Entry| {
        let place = if entry.nodes.is_empty() { String::new() } else { format!(" on {}", entry.nodes) };
        let how = match entry.exit_code {
            Some(BLIND) => format!(
                ", which cannot see the staging folder {} or the program; put them on shared storage, or \
                 stage in a bucket and install howdah on the nodes",
                run.folder()
            ),
            Some(code @ 1..) if entry.state == "FAILED" => format!(", with status {code}"),
            _ => String::new(),
        };
        format!("Slurm job {}: {}{place}{how}", entry.id, entry.state)
    };
    let ended_badly = jobs_of(run, entries).filter(|entry| !entry.is_active() && entry.state != "COMPLETED");
    ended_badly.take(MISHAPS_SHOWN).map(line).collect()
}
