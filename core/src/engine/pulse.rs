//! An attempt's signs of life, which keep it from timing out.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub(crate) struct Pulse {
    has_beaten: AtomicBool,
    excuses: AtomicUsize,
}

impl Pulse {
    /// Cheap enough for each record: threads write only when the watchdog has looked since.
    #[inline(always)]
    pub fn beat(&self) {
        if !self.has_beaten.load(Relaxed) {
            self.has_beaten.store(true, Relaxed);
        }
    }

    /// Runs work of the engine's own that may be silent for long, such as a merge pass.
    pub fn excused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.excuses.fetch_add(1, Relaxed);
        let result = work();
        self.beat();
        self.excuses.fetch_sub(1, Relaxed);
        result
    }

    /// Whether there was a sign of life since the last call.
    pub fn take(&self) -> bool {
        self.excuses.load(Relaxed) > 0 || self.has_beaten.swap(false, Relaxed)
    }
}
