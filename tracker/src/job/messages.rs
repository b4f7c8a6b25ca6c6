//! What a tracker and a supervisor tell each other. The two may be of different releases.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};

use howdah_core::fs::FsPath;
use howdah_core::job::{AttemptLog, Counters, Failure, JobId, JobProfile, RunningAttempt, State, TaskEvent};
use howdah_core::{Error, Result, stored};
use serde::{Deserialize, Serialize};

use super::folder::JobFolder;

pub const VERSION: u32 = 1;
/// The first argument that turns a program into a supervisor. A variable would reach its children too.
pub const SUPERVISE: &str = "--howdah-supervise";
/// A longer line of a journal is passed over. What it holds must fit a message to a client.
const LONGEST_LINE: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub folder: JobFolder,
    pub job_xml: String,
    pub secrets: BTreeMap<String, String>,
    pub site: BTreeMap<String, String>,
    pub imposed: BTreeMap<String, Option<String>>,
    /// The job's folder in the shared staging area, if it has one.
    pub staged_in: Option<FsPath>,
}

/// The second argument.
#[derive(Serialize, Deserialize)]
pub enum Duty {
    Check,
    Run {
        /// How far a supervisor that is now dead had come.
        earlier: Option<Handover>,
        /// If the runner has lost the job too, it fails with this and is not run again.
        otherwise: Option<Error>,
    },
}

/// Written before the runner gets the job, so that a later supervisor can find out what became of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    /// The job's id with that runner.
    pub id: JobId,
    /// Changes when an output is committed.
    pub output_mark: String,
}

/// A line of the journal.
#[derive(Serialize, Deserialize)]
pub enum Entry {
    Checked(Result<JobProfile>),
    Handover(Handover),
    /// The events and logs that follow are all there are.
    StartOver,
    Progress {
        maps: f32,
        reduces: f32,
        message: Option<String>,
    },
    /// The attempts under way. A tracker that does not know this entry passes over it.
    Running(Vec<RunningAttempt>),
    Event(TaskEvent),
    Counters(Counters),
    Log(AttemptLog),
    Ended {
        state: State,
        at: u64,
        failure: Option<Failure>,
    },
}

/// Appends to a journal. What a full disk does not take is kept for the next time.
pub struct JournalWriter {
    file: File,
    unwritten: Vec<u8>,
}

impl JournalWriter {
    pub fn new(file: File) -> Self {
        Self { file, unwritten: Vec::new() }
    }

    pub fn is_behind(&self) -> bool {
        !self.unwritten.is_empty()
    }

    /// Each entry starts a line, as a writer that was killed may have left one unfinished.
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        for entry in entries {
            self.unwritten.extend([&b"\n"[..], &stored::to_json(VERSION, &entry)?, b"\n"].concat());
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        while self.is_behind() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
                written => drop(self.unwritten.drain(..written)),
            }
        }
        Ok(())
    }
}

/// Reads a journal that is still growing.
pub struct JournalReader {
    file: BufReader<File>,
    line: Vec<u8>,
}

impl JournalReader {
    pub fn new(file: File) -> Self {
        Self { file: BufReader::new(file), line: Vec::new() }
    }

    /// The next whole entry, if there is one yet.
    pub fn next(&mut self) -> Result<Option<Entry>> {
        loop {
            let room = (LONGEST_LINE - self.line.len()) as u64;
            self.file.by_ref().take(room).read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") && self.line.len() < LONGEST_LINE {
                return Ok(None);
            }
            let line = std::mem::take(&mut self.line);
            if let Some(Ok(entry)) = (line.len() > 1).then(|| stored::from_json(VERSION, &line)) {
                return Ok(Some(entry));
            }
        }
    }
}
