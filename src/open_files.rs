//! Room for open files: each thread holds its input, its spills and the pipes of its children.

use howdah_core::job::warn;
use howdah_core::{Configuration, keys, resources};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What a thread is sure to need, with a mapper and a combiner running.
const LEAST_PER_THREAD: u64 = 8;
/// What leaves it room to merge many spills.
const AMPLE_PER_THREAD: u64 = 128;
const USUAL_LIMIT: u64 = 1024;
/// The kernel's usual ceiling, for a hard limit of "unlimited".
const MOST: u64 = 1 << 20;

/// Raises a soft limit that is below the usual one. It needs no configuration, so it serves workers too.
pub fn raise_low_limit() {
    if getrlimit(Resource::Nofile).current.is_some_and(|soft| soft < USUAL_LIMIT) {
        raise();
    }
}

/// Raises the soft limit if `howdah.threads` could reach it, and warns if even the hard one is too low.
pub fn make_room(conf: &Configuration) {
    // A wrong setting is reported by whatever uses it.
    let Ok(threads) = resources::threads(conf) else { return };
    let soft_limit = || getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    // Children inherit the limit, and some programs are slow under a high one, so an ample limit stays.
    if soft_limit() < threads as u64 * AMPLE_PER_THREAD {
        raise();
    }
    let limit = soft_limit();
    if limit < threads as u64 * LEAST_PER_THREAD {
        warn(format_args!(
            "the limit of {limit} open files may be too low for {threads} threads; raise it with `ulimit -n`, \
             or lower {}",
            keys::THREADS
        ));
    }
}

fn raise() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = Some(maximum.unwrap_or(MOST).min(MOST)).max(current);
    // If the system refuses, `make_room` names the limit that stays.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: raised, maximum });
}
