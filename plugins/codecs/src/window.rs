//! Holds the windows of all this process's decoders within a share of `howdah.memory`.
//!
//! A window takes memory only as it fills, so a short stream costs little whatever its header asks for.

use std::sync::{Condvar, Mutex, PoisonError};

use howdah_core::{Configuration, Error, Result, error, keys, resources};

/// What the usual levels need. It counts among a thread's own buffers.
const SMALL_WINDOW: u64 = 9 << 20;
/// A stream that is no longer than this waits for no one, whatever its window.
const SHORT_STREAM: u64 = 1 << 20;
/// What the `zstd` command reads without being asked, and so what we do unless the user sets a budget.
const USUAL_LIMIT: u64 = 128 << 20;

/// The bytes of the large windows that are in use.
static TAKEN: Mutex<u64> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

#[derive(Clone, Copy)]
pub struct Budget {
    codec: &'static str,
    bytes: u64,
}

impl Budget {
    pub fn new(conf: &Configuration, codec: &'static str) -> Result<Self> {
        let least = if conf.is_explicit(keys::MEMORY)? { SMALL_WINDOW } else { USUAL_LIMIT };
        Ok(Self { codec, bytes: (resources::memory(conf)? / 2).max(least) })
    }
}

/// One decoder's part of the budget.
pub struct Usage {
    budget: Budget,
    /// By the stream at hand.
    written: u64,
    taken: u64,
}

impl Usage {
    pub fn new(budget: Budget) -> Self {
        Self { budget, written: 0, taken: 0 }
    }

    /// Counts a stream's output. Once a large window starts to fill, waits until there is room for all of it.
    pub fn add(&mut self, written: usize, window: u64) -> Result<()> {
        self.written += written as u64;
        let filled = self.written.min(window);
        if filled > self.budget.bytes {
            return Err(self.refusal(window));
        }
        if window > SMALL_WINDOW && filled > SHORT_STREAM && self.taken == 0 {
            let wanted = window.min(self.budget.bytes);
            let taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
            let taken = FREED.wait_while(taken, |taken| *taken + wanted > self.budget.bytes);
            *taken.unwrap_or_else(PoisonError::into_inner) += wanted;
            self.taken = wanted;
        }
        Ok(())
    }

    /// The likely cause if a decoder fails before its first byte: the library or the system has refused the window.
    pub fn explain_failure(&self, window: u64) -> Option<Error> {
        (self.written == 0 && window > self.budget.bytes).then(|| self.refusal(window))
    }

    fn refusal(&self, window: u64) -> Error {
        let mebibytes = window.div_ceil(1 << 20);
        error!(
            Limit,
            "the {} data needs a window of {mebibytes} MiB, and windows may take half of {1}; \
             add -D {1}={2}m, or compress it with a smaller window",
            self.budget.codec,
            keys::MEMORY,
            2 * mebibytes
        )
    }

    /// Ends a stream. If its window was large, `free` frees it and other decoders get the room.
    pub fn end(&mut self, free: impl FnOnce() -> Result<()>) -> Result<()> {
        self.written = 0;
        if self.taken > 0 {
            free()?;
            self.give_back();
        }
        Ok(())
    }

    fn give_back(&mut self) {
        if self.taken > 0 {
            *TAKEN.lock().unwrap_or_else(PoisonError::into_inner) -= std::mem::take(&mut self.taken);
            FREED.notify_all();
        }
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.give_back();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_windows_are_open_than_fit() {
        let budget = Budget { codec: "test", bytes: 40 << 20 };
        let open = AtomicUsize::new(0);
        let decode = || {
            for _ in 0..200 {
                let mut usage = Usage::new(budget);
                usage.add(100 << 20, 16 << 20).unwrap();
                let others = open.fetch_add(1, SeqCst);
                std::thread::yield_now();
                open.fetch_sub(1, SeqCst);
                assert!(others < 2);
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(decode)));
    }
}
