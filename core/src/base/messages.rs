//! Lines for the user, on stderr.

use std::fmt::Display;
use std::io::Write;

/// One write, so that a closed stderr or another job's lines do no harm.
pub(crate) fn say(text: impl Display) {
    drop(std::io::stderr().write_all(format!("{text}\n").as_bytes()));
}

/// Tells the user of something that does not stop the job.
pub fn warn(text: impl Display) {
    say(format_args!("howdah: warning: {text}"));
}
