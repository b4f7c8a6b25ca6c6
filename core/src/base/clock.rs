//! The time, as records hold it.

use std::time::{SystemTime, UNIX_EPOCH};

/// The time in milliseconds since 1970, as statuses hold it.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
