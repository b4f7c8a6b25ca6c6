//! How a job ended, as JSON for a program to read.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::contracts::status::{Failure, State};
use crate::{Result, ResultExt};

/// What `--json` prints.
#[derive(Serialize)]
pub struct JobReport<'a> {
    /// None for a pipe that was mapped as it came, which is no job.
    pub id: Option<&'a JobId>,
    /// How it ended.
    pub state: State,
    /// Its folder, or `-`.
    pub output: &'a str,
    /// Its counters, by group and name.
    pub counters: &'a Counters,
    /// Why it failed.
    pub failure: Option<&'a Failure>,
}

impl JobReport<'_> {
    /// Prints it on `stream`, the value of `howdah.report.json`.
    pub fn print(&self, stream: &str) -> Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        let written = match stream {
            "stderr" => io::stderr().write_all(text.as_bytes()),
            _ => io::stdout().write_all(text.as_bytes()),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context(|| format!("cannot write to {stream}")),
        }
    }
}
