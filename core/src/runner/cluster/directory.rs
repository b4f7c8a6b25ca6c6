//! What a client learns of the runs that other machines have submitted, where no disk is shared.
//!
//! The cluster's [`Directory`](super::Directory) leads to a job's staging folder, and that says which run is the last.

use std::fs;

use super::FORMAT_VERSION;
use super::board::OpenRound;
use super::client::Client;
use super::records::{ACCEPTED, Record};
use super::run::Run;
use crate::base::ids::JobId;
use crate::client::kept::{ELSEWHERE, KeptJob};
use crate::staging::folder::CONF_FILE;
use crate::{ErrorKind, Result, staging, stored};

impl Client {
    /// Brings this machine's records of `job` up to date.
    pub fn look_up(&self, job: &JobId) -> Result<()> {
        match Record::find(&self.history, self.name, job) {
            // If the storage is away, what is known here may still answer, and nothing can be harmed there.
            Ok(known) => drop(self.follow(&known).and_then(|followed| self.adopt_later_run(&followed.run))),
            Err(_) => self.entries(Some(job))?.into_iter().try_for_each(|record| self.adopt(record))?,
        }
        Ok(())
    }

    pub fn adopt_own_jobs(&self) -> Result<()> {
        let mut own = self.entries(None)?.into_iter().filter(|record| self.is_own(record));
        own.try_for_each(|record| self.adopt(record))
    }

    /// Colleagues may share a namespace and a bucket. Their jobs are reached only by id.
    pub fn is_own(&self, record: &Record) -> bool {
        !record.sees_no_disk || record.profile.user == self.context.storage().user(&record.folder)
    }

    /// Says whether there is one.
    pub fn adopt_later_run(&self, run: &Run) -> Result<bool> {
        let folders = run.list(run.folder())?;
        let numbers =
            folders.iter().filter_map(|folder| folder.path.name().strip_prefix("run-")?.parse().ok());
        let Some(number) = numbers.max().filter(|&number| number > run.record.number) else {
            return Ok(false);
        };
        let later = Run { record: Record { number, ..run.record.clone() }, context: run.context.clone() };
        let Some(OpenRound { run: record, .. }) = later.read("round-1")? else { return Ok(false) };
        self.adopt(Record { job: later.record.job, folder: later.record.folder, number, ..record })?;
        Ok(true)
    }

    /// Leaves out any entry that could lead a clean-up to other files than a job's.
    fn entries(&self, job: Option<&JobId>) -> Result<Vec<Record>> {
        let texts = self.cluster.directory().map_or(Ok(Vec::new()), |directory| directory.entries(job))?;
        let records = texts.iter().filter_map(|text| stored::from_json(FORMAT_VERSION, text.as_bytes()).ok());
        Ok(records
            .filter(|run: &Record| run.folder.scheme() != "file" && run.folder.name() == run.job.as_str())
            .collect())
    }

    fn adopt(&self, record: Record) -> Result<()> {
        let record = Record { history: self.history.clone(), runner: self.name.into(), ..record };
        if record.is_at_home() {
            return Ok(());
        }
        record.make_home()?;
        // It is that of an earlier run.
        drop(fs::remove_file(record.home().join(CONF_FILE)));
        let Record { job: id, profile, folder, started, runner, .. } = record.clone();
        KeptJob { id, profile, runner, folder, host: ELSEWHERE.into(), started }.write(&self.history)?;
        record.note(ACCEPTED, &started)?;
        record.note("", &record)
    }

    /// Removes the entry and the summary of a job of the user's that has ended for good. Says whether its records may go.
    pub fn remove_entry(&self, record: &Record, is_kept: impl Fn() -> bool) -> Result<bool> {
        let Some(directory) = self.cluster.directory().filter(|_| self.is_own(record)) else {
            return Ok(true);
        };
        match self.follow(record).and_then(|followed| Ok((followed.run.is_staged()?, followed))) {
            Ok((true, _)) if self.end_of(record)?.is_none() || is_kept() => return Ok(false),
            Ok((_, followed)) => staging::remove(&followed.run.context, &record.folder)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        KeptJob::forget(&self.history, &record.job);
        directory.remove(&record.job).map(|()| true)
    }
}
