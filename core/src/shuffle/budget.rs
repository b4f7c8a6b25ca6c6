//! Shares one memory budget among the threads and the runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Configuration, Result, keys, resources};

/// The program, its stacks and the job's own bookkeeping.
const PROCESS: usize = 12 << 20;
/// What is kept of a map task until the job ends: its split, its event, its counters and the place of its output.
const EACH_MAP: usize = 1 << 10;
/// A thread's batches and I/O buffers.
const THREAD_BUFFERS: usize = 4 << 20;
/// A thread with less than this to work in would spend its time merging.
const LEAST_PER_THREAD: usize = 16 << 20;
/// Past this size a sort leaves the cache, and loses more than the shorter merge gains.
const BEST_SORT_BUFFER: usize = 48 << 20;
const SORT_BUFFER_BOUNDS: (usize, usize) = (1 << 10, 1 << 30);

/// How a process divides `howdah.memory`.
pub struct Budget {
    /// How many tasks or merge workers run at once.
    pub threads: usize,
    /// What one of them may use to sort, or later to merge.
    pub per_thread: usize,
    /// What is left for keeping runs in memory.
    for_runs: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let sharers = conf.parse::<u64>(keys::MEMORY_SHARERS)?.unwrap_or(1).max(1);
        let memory = usize::try_from(resources::memory(conf)? / sharers).unwrap_or(usize::MAX);
        let threads = resources::threads(conf)?.min(memory / LEAST_PER_THREAD).max(1);
        let plan = conf.parse::<usize>(keys::MAPS)?.unwrap_or(0).saturating_mul(EACH_MAP);
        let free = memory.saturating_sub(PROCESS + threads * THREAD_BUFFERS).max(memory / 4);
        let free = free.saturating_sub(plan).max(memory / 8);
        let per_thread = match conf.size(keys::SORT_BUFFER)? {
            Some(chosen) => usize::try_from(chosen).unwrap_or(usize::MAX),
            None => (free / 4 * 3 / threads).min(BEST_SORT_BUFFER),
        };
        let per_thread = per_thread.clamp(SORT_BUFFER_BOUNDS.0, SORT_BUFFER_BOUNDS.1);
        // Merging may need as much again as sorting did, for the batches that wait their turn.
        let for_runs = free.saturating_sub(2 * threads * per_thread);
        Ok(Self { threads, per_thread, for_runs: Arc::new(AtomicUsize::new(for_runs)) })
    }

    /// Gives up room for good, to buffers outside the shuffle. Call it before any task runs.
    pub fn set_aside(&self, bytes: u64) {
        let left = self.for_runs.load(Ordering::Relaxed) as u64;
        self.for_runs.store(left.saturating_sub(bytes) as usize, Ordering::Relaxed);
    }

    /// Takes room for a run, if there is any left.
    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        self.for_runs
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes))
            .ok()?;
        Some(Reservation { bytes, pool: self.for_runs.clone() })
    }
}

/// Room in the budget, given back on drop.
pub struct Reservation {
    bytes: usize,
    pool: Arc<AtomicUsize>,
}

impl Reservation {
    pub fn shrink_to(&mut self, bytes: usize) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        self.pool.fetch_add(spare, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
