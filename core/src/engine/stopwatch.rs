//! Sums up where an attempt's time goes. It is read once a batch, and never for a record.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::contracts::figures::{PHASES, Phase};

/// Nanoseconds by phase.
#[derive(Default)]
pub(crate) struct Stopwatch([AtomicU64; PHASES.len()]);

impl Stopwatch {
    pub fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0[phase as usize].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    pub fn nanos(&self, phase: Phase) -> u64 {
        self.0[phase as usize].load(Relaxed)
    }

    /// Counts some of the time of `from` for `to`.
    pub fn reassign(&self, from: Phase, to: Phase, nanos: u64) {
        let nanos = nanos.min(self.nanos(from));
        self.0[from as usize].fetch_sub(nanos, Relaxed);
        self.0[to as usize].fetch_add(nanos, Relaxed);
    }

    /// What the engine has not taken of the `total` is the job's own code.
    pub fn millis(&self, total: Duration) -> [f32; PHASES.len()] {
        let mut nanos = self.0.each_ref().map(|own| own.load(Relaxed));
        nanos[Phase::Code as usize] += (total.as_nanos() as u64).saturating_sub(nanos.iter().sum());
        nanos.map(|own| (own / 10_000) as f32 / 100.0)
    }
}
