//! Where each task of a job stands at one moment, and which attempt counts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::attempt::run::TaskOutcome;
use crate::base::counters::*;
use crate::base::ids::{AttemptId, JobId, TaskId, TaskKind};
use crate::contracts::status::{State, TaskEvent};
use crate::coordinator::{Coordinator, Entry, Success};
use crate::journal::{MAPS, Page, Report, attempt_of};
use crate::shuffle::MapOutput;

/// How an attempt ended, and what it left.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub event: TaskEvent,
    pub outcome: Option<TaskOutcome>,
    /// For a reduce: the [`basis_of`] what it read.
    pub basis: u64,
}

/// Sums up a reducer's code and input.
///
/// Two attempts at a map may write different records. Reducers that read different attempts would then lose or
/// repeat some, so only those count that read the same bytes as the winning maps hold.
pub(crate) fn basis_of<'a>(epoch: u32, maps: impl Iterator<Item = &'a MapOutput>) -> u64 {
    let digest = |output: &MapOutput| {
        let (len, checksum) = output.file().map_or((0, 0), |file| (file.len, file.checksum));
        let (file, offset) = output.place();
        crc32fast::hash([file, offset, len, checksum.into()].map(u64::to_le_bytes).as_flattened())
    };
    maps.map(digest).fold(u64::from(epoch) << 48, |sum, digest| sum.wrapping_add(digest.into()))
}

/// A reading of a [`Ledger`](crate::resume::Ledger).
pub struct Survey {
    job: JobId,
    tasks: [usize; 2],
    epoch: u32,
    manifests: BTreeMap<AttemptId, Arc<Manifest>>,
    claims: BTreeSet<AttemptId>,
    lost: BTreeSet<AttemptId>,
    /// The first attempt at each task that succeeded and still counts.
    winners: BTreeMap<TaskId, Arc<Manifest>>,
}

impl Survey {
    pub(crate) fn new(
        job: &JobId,
        tasks: [usize; 2],
        epoch: u32,
        manifests: BTreeMap<AttemptId, Arc<Manifest>>,
        mut claims: BTreeSet<AttemptId>,
        lost: BTreeSet<AttemptId>,
    ) -> Self {
        claims.extend(manifests.keys().cloned());
        let mut survey =
            Self { job: job.clone(), tasks, epoch, manifests, claims, lost, winners: BTreeMap::new() };
        survey.elect(TaskKind::Map, |_| true);
        let basis = basis_of(epoch, survey.map_outputs().iter());
        survey.elect(TaskKind::Reduce, |manifest| manifest.basis == basis);
        survey
    }

    fn elect(&mut self, kind: TaskKind, counts: impl Fn(&Manifest) -> bool) {
        for (attempt, manifest) in self.manifests.iter().filter(|(attempt, _)| attempt.task().kind() == kind)
        {
            if manifest.outcome.is_some() && !self.lost.contains(attempt) && counts(manifest) {
                self.winners.entry(attempt.task().clone()).or_insert_with(|| manifest.clone());
            }
        }
    }

    fn tasks(&self, kind: TaskKind) -> impl Iterator<Item = TaskId> {
        (0..self.tasks[usize::from(kind == TaskKind::Reduce)]).map(move |index| self.job.task(kind, index))
    }

    /// The attempt that counts for a finished task, and what it left.
    pub fn winner(&self, task: &TaskId) -> Option<(&AttemptId, &TaskOutcome)> {
        let manifest = self.winners.get(task)?;
        Some((&manifest.event.attempt, manifest.outcome.as_ref()?))
    }

    /// Those of all finished tasks of a kind, in order.
    pub fn winners(&self, kind: TaskKind) -> impl Iterator<Item = (&AttemptId, &TaskOutcome)> {
        self.tasks(kind).filter_map(|task| self.winner(&task))
    }

    /// What the finished maps left for the reducers.
    pub fn map_outputs(&self) -> Arc<[MapOutput]> {
        self.winners(TaskKind::Map).filter_map(|(_, outcome)| outcome.map_output.clone()).collect()
    }

    fn last_claim(&self, task: &TaskId) -> Option<&AttemptId> {
        self.claims.range(task.attempt(0)..=task.attempt(u32::MAX)).next_back()
    }

    /// The first attempt at `task` that nobody has claimed.
    pub fn next_attempt(&self, task: &TaskId) -> AttemptId {
        task.attempt(self.last_claim(task).map_or(0, |last| last.number().saturating_add(1)))
    }

    /// The next attempt at each unfinished task of a kind. No reduce is finished while a map is not.
    pub fn unfinished(&self, kind: TaskKind) -> Vec<AttemptId> {
        self.tasks(kind)
            .filter(|task| self.winner(task).is_none())
            .map(|task| self.next_attempt(&task))
            .collect()
    }

    /// Whether only the commit is left.
    pub fn is_complete(&self) -> bool {
        self.winners.len() == self.tasks.iter().sum::<usize>()
    }

    /// Whether an attempt was stopped, or what it left is lost. Waiting for its task is then of no use.
    pub fn is_given_up(&self, attempt: &AttemptId) -> bool {
        self.lost.contains(attempt)
            || self.manifests.get(attempt).is_some_and(|own| own.event.state == State::Killed)
    }

    /// The ends of the attempts, in order of time.
    pub fn events(&self) -> Vec<TaskEvent> {
        let mut events: Vec<TaskEvent> =
            self.manifests.values().map(|manifest| manifest.event.clone()).collect();
        events.sort_by_key(|event| event.finished);
        events
    }

    /// The counters of the finished tasks, and the count and time of all attempts.
    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        for outcome in self.winners.values().filter_map(|manifest| manifest.outcome.as_ref()) {
            counters.merge(&outcome.counters);
        }
        for attempt in &self.claims {
            let [launched, failed, millis] = of_attempts(attempt.task().kind());
            counters.count(launched, 1);
            if let Some(Manifest { event, .. }) = self.manifests.get(attempt).map(Arc::as_ref) {
                counters.count(millis, event.finished.saturating_sub(event.started));
                if event.state == State::Failed {
                    counters.count(failed, 1);
                }
            }
        }
        counters
    }

    /// All of it as the first page of a log, for a `coordinator` that has read nothing.
    pub(crate) fn as_page(&self, mut coordinator: Coordinator) -> Page {
        let started =
            Entry::Started { worker: "".into(), attempts: self.claims.iter().map(attempt_of).collect() };
        let mut page = Page::of(vec![Entry::Resumed { epoch: self.epoch }, started]);
        page.entries.iter().for_each(|entry| drop(coordinator.handle(entry, 0)));
        let mut manifests: Vec<_> = self.manifests.values().collect();
        // A reducer's success is judged by the maps that count, so those come first.
        manifests.sort_by_key(|manifest| {
            (attempt_of(&manifest.event.attempt).stage != MAPS, manifest.event.finished)
        });
        for Manifest { event, outcome, .. } in manifests.into_iter().map(Arc::as_ref) {
            let attempt = attempt_of(&event.attempt);
            let has_won =
                self.winner(event.attempt.task()).is_some_and(|(winner, _)| *winner == event.attempt);
            let entry = match outcome.as_ref().zip(coordinator.basis(attempt.stage)).filter(|_| has_won) {
                Some((outcome, basis)) => {
                    let mut success = Success::new(
                        attempt,
                        basis,
                        outcome.map_output.as_ref().map_or(0, MapOutput::digest),
                    );
                    success.skipped = outcome.counters.total(MAP_SKIPPED_RECORDS);
                    success.millis = event.finished.saturating_sub(event.started);
                    page.outputs.extend(outcome.map_output.clone().map(|output| (attempt, output)));
                    Entry::Finished(success)
                }
                None => Entry::Killed(attempt),
            };
            coordinator.handle(&entry, 0);
            page.entries.push(entry);
            let success = outcome.as_ref().map(|own| (own.counters.clone(), own.commit.clone()));
            page.reports.push(Report { event: event.clone(), success, failure: None });
        }
        page
    }

    /// How many records the finished maps left out.
    pub fn skipped_records(&self) -> u64 {
        self.winners(TaskKind::Map).map(|(_, outcome)| outcome.counters.total(MAP_SKIPPED_RECORDS)).sum()
    }
}
