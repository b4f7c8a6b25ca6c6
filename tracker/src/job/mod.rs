//! One job, from both sides: the tracker's keeper, and the supervisor in a process of its own.

pub mod account;
pub mod folder;
pub mod keeper;
pub mod messages;
pub mod process;
pub mod supervisor;

use howdah_core::Result;
use howdah_core::job::warn;
use howdah_core::protocol::RetryPolicy;

/// A job goes on while the tracker's disk is full, so its record waits for room.
fn persist(write: impl FnMut() -> Result<()>) {
    let mut has_warned = false;
    let written = RetryPolicy::endless().run_blocking_while(write, |error, _| {
        if !std::mem::replace(&mut has_warned, true) {
            warn(format_args!("cannot write to the history, and will keep trying: {error}"));
        }
        true
    });
    written.unwrap_or_else(warn);
}
