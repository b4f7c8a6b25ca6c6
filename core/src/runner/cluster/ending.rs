//! Closes a run: sums it up, carries that to the submitter's records, and tidies the staging folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use super::board::{END, Stop};
use super::records::{ENDING, STATUS};
use super::run::Run;
use crate::base::clock::now;
use crate::base::counters::Counters;
use crate::base::messages::warn;
use crate::client::kept::KeptJob;
use crate::contracts::status::{AttemptLog, JobStatus, State, TaskEvent};
use crate::coordinator::Entry;
use crate::fs::FsPath;
use crate::journal::Journal;
use crate::runner::heartbeat::show;
use crate::runner::history::LOG_LEFT_OUT;
use crate::staging::folder::{CONF_FILE, PLAN_FILE};
use crate::{Result, staging};

/// Past this, only the logs of attempts that failed are kept.
const ROOM_FOR_LOGS: usize = 32 << 20;
/// How much is kept of the end of what each worker printed.
const WORKER_OUTPUT: u64 = 4096;

/// What can be asked about a run's attempts.
#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub counters: Counters,
    pub events: Vec<TaskEvent>,
    pub logs: Vec<AttemptLog>,
}

/// All that is known of a run that has ended.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    pub status: JobStatus,
    pub details: Details,
    workers_output: String,
    is_kept: bool,
}

/// The attempts' logs, within the room for them.
pub fn logs(run: &Run, journal: &Journal) -> Result<Vec<AttemptLog>> {
    let failed: BTreeSet<_> = journal.summarized(|summary| {
        summary
            .events()
            .iter()
            .filter(|event| event.state == State::Failed)
            .map(|event| event.attempt.clone())
            .collect()
    });
    let mut logs = Vec::new();
    let mut bytes = 0;
    for log in run.ledger()?.logs()? {
        let mut log = log?;
        bytes += log.text.len();
        if bytes > ROOM_FOR_LOGS && !failed.contains(&log.attempt) {
            log.text = LOG_LEFT_OUT.into();
        }
        logs.push(log);
    }
    Ok(logs)
}

/// What the workers printed outside any task, each line after its worker's name.
pub fn workers_output(run: &Run) -> String {
    let entries = run.log_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let paths: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
    let mut text = String::new();
    for path in paths.into_iter().chain([run.spare_log()]) {
        let mut bytes = Vec::new();
        drop(File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(WORKER_OUTPUT)))?;
            file.read_to_end(&mut bytes)
        }));
        let name = path.file_stem().unwrap_or_default().display();
        text.extend(String::from_utf8_lossy(&bytes).lines().map(|line| format!("{name}: {line}\n")));
    }
    text
}

impl Ending {
    /// Sums up a run that was committed or has a `reason` to stop, and lets go of an output that it did not commit.
    ///
    /// The storage may be why it failed, so trouble here only leaves the summary short.
    pub fn gather(run: &Run, reason: Option<Stop>) -> Self {
        let is_there = run.is_staged().unwrap_or(false);
        let reason =
            reason.map(|own| if is_there { run.request_stop(own.clone()).unwrap_or(own) } else { own });
        let mut status = run.record.first_status();
        (status.state, status.failure) = match reason {
            None => (State::Succeeded, None),
            Some(Stop::Killed) => (State::Killed, None),
            Some(Stop::Failed(failure)) => (State::Failed, Some(*failure)),
        };
        status.finished = Some(now().max(status.started));
        let is_kept = status.state != State::Succeeded && run.keeps_work().unwrap_or(true);
        let mut ending =
            Self { status, details: Details::default(), workers_output: workers_output(run), is_kept };
        if is_there {
            ending
                .fill(run)
                .unwrap_or_else(|error| warn(format_args!("{} was not wound up: {error}", run.record.job)));
        }
        ending
    }

    fn fill(&mut self, run: &Run) -> Result<()> {
        match self.status.state {
            State::Succeeded => {}
            _ if self.is_kept => run.ledger()?.suspend()?,
            _ => run.ledger()?.abort()?,
        }
        let mut journal = run.journal()?;
        // An attempt whose worker was killed outright gets its end too.
        let has_live = journal.coordinator().live_attempts().next().is_some() && !journal.is_imported();
        let fenced = if has_live { journal.fence(Entry::RoundEnded) } else { Ok(()) };
        show(&mut self.status, journal.coordinator(), &[]);
        self.details.counters = journal.summarized(|summary| summary.counters());
        self.details.events = journal.summarized(|summary| summary.events().to_vec());
        self.status.message = self.details.events.iter().rev().find_map(|event| event.message.clone());
        self.details.logs = logs(run, &journal)?;
        fenced
    }

    /// Leaves the summary in the staging folder, unless another process has. Gives the one that stands.
    pub fn post(self, run: &Run) -> Result<Self> {
        run.settle(END, self)
    }

    /// Moves the summary to the submitter's records, and removes the staging folder unless its work is kept.
    ///
    /// A node that cannot write there leaves only the summary behind, for the next client that asks.
    pub fn archive(&self, run: &Run) -> Result<()> {
        let archived = self.move_home(run);
        staging::credentials::cancel(&run.context);
        archived
    }

    fn move_home(&self, run: &Run) -> Result<()> {
        let record = &run.record;
        if !record.is_at_home() {
            return self.remove_all_but_summary(run);
        }
        record.note(ENDING, self).or_else(|error| self.remove_all_but_summary(run).and(Err(error)))?;
        if !self.workers_output.is_empty() {
            record.keep_file("workers.log", self.workers_output.as_bytes())?;
        }
        if !self.is_kept && record.sees_no_disk {
            self.remove_all_but_summary(run)?;
            KeptJob::forget(&record.history, &record.job);
        } else if !self.is_kept {
            // Another process may be removing it too, and NFS keeps a file that is open, such as a worker's program.
            let remove = || staging::remove(&run.context, run.folder());
            remove()
                .or_else(|_| remove())
                .or_else(|error| self.remove_all_but_summary(run).and(Err(error)))?;
            KeptJob::forget(&record.history, &record.job);
        }
        record.note(STATUS, &self.status)
    }

    fn remove_all_but_summary(&self, run: &Run) -> Result<()> {
        // With no disk in common, another client reads the summary under the job's settings.
        let stays = |path: &FsPath| {
            *path == run.path("") || run.record.sees_no_disk && [CONF_FILE, PLAN_FILE].contains(&path.name())
        };
        for child in run.list(&run.record.folder)?.iter().filter(|child| !self.is_kept && !stays(&child.path))
        {
            drop(run.context.storage().delete(&child.path, true));
        }
        Ok(())
    }
}
