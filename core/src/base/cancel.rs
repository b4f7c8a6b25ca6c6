//! Stopping work from another thread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Result, bail};

/// A request to stop, which work can check or be woken by. Clones share it.
#[derive(Clone, Default)]
pub struct Cancel(Arc<State>);

#[derive(Default)]
struct State {
    requested: AtomicBool,
    next_id: AtomicU64,
    hooks: Mutex<BTreeMap<u64, Box<dyn FnOnce() + Send>>>,
}

impl Cancel {
    /// The request that kills every job that this process waits for. The command makes it on Ctrl-C.
    pub fn interrupt() -> &'static Self {
        static INTERRUPT: LazyLock<Cancel> = LazyLock::new(Cancel::default);
        &INTERRUPT
    }

    /// Makes the request, and runs the hooks.
    pub fn request(&self) {
        // The lock is held throughout, so that no hook runs after its guard is gone.
        let mut hooks = self.0.hooks.lock();
        self.0.requested.store(true, Ordering::SeqCst);
        std::mem::take(&mut *hooks).into_values().for_each(|hook| hook());
    }

    /// Whether the request was made.
    pub fn is_requested(&self) -> bool {
        self.0.requested.load(Ordering::SeqCst)
    }

    /// Fails with `Killed` once the request was made.
    pub fn check(&self) -> Result<()> {
        if self.is_requested() {
            bail!(Killed, "stopped on request");
        }
        Ok(())
    }

    /// Asks `is_done` with growing pauses, until it says yes or `patience` has passed. Gives its last answer.
    pub fn poll(&self, patience: Duration, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let started = Instant::now();
        while !is_done()? {
            self.check()?;
            let Some(left) = patience.checked_sub(started.elapsed()) else { return Ok(false) };
            let pause = (started.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(3));
            std::thread::sleep(pause.min(left));
        }
        Ok(true)
    }

    /// Asks `is_there` of each item until it has said yes or `patience` has passed. Gives the items that are not.
    pub(crate) fn await_each<T>(
        &self,
        patience: Duration,
        items: impl IntoIterator<Item = T>,
        is_there: impl Fn(&T) -> Result<bool>,
    ) -> Result<Vec<T>> {
        let mut missing = Vec::from_iter(items);
        self.poll(patience, || {
            for item in std::mem::take(&mut missing) {
                self.check()?;
                missing.extend((!is_there(&item)?).then_some(item));
            }
            Ok(missing.is_empty())
        })?;
        Ok(missing)
    }

    /// Runs `hook` on the request, or now if it was made, unless the guard is dropped first.
    pub fn on_request(&self, hook: impl FnOnce() + Send + 'static) -> CancelGuard {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let mut hooks = self.0.hooks.lock();
        if self.is_requested() {
            hook();
        } else {
            hooks.insert(id, Box::new(hook));
        }
        CancelGuard { cancel: self.clone(), id }
    }
}

/// Keeps a hook of [`Cancel::on_request`] in place.
#[must_use = "the hook is removed when the guard is dropped"]
pub struct CancelGuard {
    cancel: Cancel,
    id: u64,
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.cancel.0.hooks.lock().remove(&self.id);
    }
}
