//! Finds finished work that is no longer on storage, and voids it in the log.

use std::collections::BTreeSet;
use std::time::Duration;

use super::ledger::Ledger;
use super::{Journal, MAPS, Page, REDUCES};
use crate::coordinator::{Attempt, Entry};
use crate::fs::Storage;
use crate::{Cancel, Result};

impl Journal {
    /// Starts a run of a stored job: forgives earlier failures, and keeps what is still there.
    pub fn take_up(&mut self, ledger: &Ledger) -> Result<()> {
        let stop = Cancel::default();
        self.fence(Entry::Resumed { epoch: ledger.epoch() })?;
        self.void_missing_maps(ledger.storage(), Duration::ZERO, &stop)?;
        self.void_missing_output(ledger, Duration::ZERO, &stop)
    }

    /// Waits up to `patience` for the finished maps' shuffle files, and voids the maps whose file does not show.
    pub fn void_missing_maps(
        &mut self,
        storage: Storage<'_>,
        patience: Duration,
        stop: &Cancel,
    ) -> Result<Vec<Attempt>> {
        let inputs = self.inputs();
        let files = || inputs.outputs.iter().map(|output| output.file().map(|file| (&file.path, file.len)));
        let missing = stop.await_each(patience, BTreeSet::from_iter(files().flatten()), |&(path, len)| {
            Ok(storage.find(path)?.is_some_and(|found| found.len == len))
        })?;
        let missing = BTreeSet::from_iter(missing);
        let lost = inputs
            .attempts
            .iter()
            .zip(files())
            .filter(|(_, file)| file.is_some_and(|file| missing.contains(&file)));
        self.void(lost.map(|(&attempt, _)| attempt).collect())
    }

    /// The same for the output files of all finished tasks.
    pub fn void_missing_output(&mut self, ledger: &Ledger, patience: Duration, stop: &Cancel) -> Result<()> {
        let winners = self.coordinator().winners(MAPS).chain(self.coordinator().winners(REDUCES));
        let missing = stop.await_each(patience, winners, |&winner| {
            self.summarized(|summary| summary.commit_message(winner))
                .map_or(Ok(false), |message| ledger.holds(&message))
        })?;
        self.void(missing).map(drop)
    }

    fn void(&mut self, lost: Vec<Attempt>) -> Result<Vec<Attempt>> {
        if !lost.is_empty() {
            self.append(&Page::of(lost.iter().copied().map(Entry::OutputLost).collect()))?;
        }
        Ok(lost)
    }
}
