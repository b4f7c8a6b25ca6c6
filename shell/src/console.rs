//! Where a verb's output, complaints and progress go.

use std::io;
use std::time::Duration;

use howdah_core::{Error, Result};
use parking_lot::Mutex;

use crate::sizes::abbreviated;

/// The user's side of the shell. A copy calls it from several threads.
pub trait Console: Sync {
    /// Takes the verb's output. `BrokenPipe` stops the verb, and is no failure.
    fn write(&self, bytes: &[u8]) -> io::Result<()>;

    /// Takes a failure, in Hadoop's words. The verb goes on with its other paths.
    fn error(&self, error: &Error);

    /// Takes a line that is neither output nor a failure, such as a warning.
    fn note(&self, line: &str);

    /// Files are about to be copied. An error stops the verb.
    fn copy_started(&self) -> Result<()> {
        Ok(())
    }

    /// Called a few times a second while they are.
    fn copy_progressed(&self, _progress: &Progress) {}

    /// The copying is over, whether or not all of it arrived.
    fn copy_ended(&self) {}
}

/// How far a copy is. It displays as a sentence.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The time since it started.
    pub elapsed: Duration,
    /// The bytes written.
    pub bytes: u64,
    /// Unknown if a source is a pipe.
    pub total_bytes: Option<u64>,
    /// The files that are done.
    pub files: usize,
    /// All files.
    pub total_files: usize,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Copied {}", abbreviated(self.bytes))?;
        self.total_bytes.iter().try_for_each(|&total| write!(f, " of {}", abbreviated(total)))?;
        write!(f, " bytes, {} of {} files", self.files, self.total_files)
    }
}

#[derive(Default)]
pub struct Capture {
    pub output: Mutex<Vec<u8>>,
    pub first_error: Mutex<Option<Error>>,
}

impl Console for Capture {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.output.lock().extend_from_slice(bytes);
        Ok(())
    }

    fn error(&self, error: &Error) {
        self.first_error.lock().get_or_insert_with(|| error.clone());
    }

    fn note(&self, _: &str) {}
}
