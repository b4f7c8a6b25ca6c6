//! What every other layer speaks in: errors, ids, paths, counters, the clock, and the names of keys.

pub(crate) mod cancel;
pub(crate) mod clock;
pub(crate) mod counters;
pub(crate) mod error;
pub mod host;
pub(crate) mod ids;
pub mod keys;
pub(crate) mod links;
pub(crate) mod messages;
pub(crate) mod owner;
pub(crate) mod path;
pub(crate) mod runtime;
pub mod stored;
