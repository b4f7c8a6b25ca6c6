//! What a job's attempts add up to: its events, its counters, and what its commit needs.

use std::collections::{BTreeMap, HashMap};

use super::{Page, attempt_id, attempt_of};
use crate::base::counters::{Counters, MAP_SKIPPED_RECORDS, of_attempts};
use crate::base::ids::JobId;
use crate::contracts::committer::CommitMessage;
use crate::contracts::status::{Failure, State, TaskEvent};
use crate::coordinator::{Attempt, Change};
use crate::record::wire::{read_vlong, write_vlong};
use crate::{Error, Result, error, keys};

/// The ended attempts of one job. A runner whose cluster schedules them fills one too, so that all count alike.
pub struct Summary {
    job: JobId,
    events: Vec<TaskEvent>,
    /// The count and time of all attempts.
    of_attempts: Counters,
    totals: Totals,
    /// By stage and task.
    winners: [Vec<Option<Winner>>; 2],
    /// The latest failure of each task that has no winner, by stage and task.
    failures: BTreeMap<(u32, u32), Failure>,
    /// When each live attempt was taken.
    live: BTreeMap<Attempt, u64>,
}

/// A job may have a million, so each is small.
struct Winner {
    number: u32,
    /// Each counter's number in the [`Totals`], and its amount.
    counters: Box<[u8]>,
    commit: CommitMessage,
}

/// The winners' counters, summed.
#[derive(Default)]
struct Totals {
    numbers: BTreeMap<String, BTreeMap<String, usize>>,
    /// Each counter's total, and how many winners have it.
    sums: Vec<(i64, i64)>,
}

impl Totals {
    fn add(&mut self, counters: &Counters) -> Box<[u8]> {
        let mut packed = Vec::new();
        for (group, name, amount) in counters.iter() {
            let known = self.numbers.get(group).and_then(|names| names.get(name)).copied();
            let number = known.unwrap_or_else(|| {
                self.numbers.entry(group.into()).or_default().insert(name.into(), self.sums.len());
                self.sums.push((0, 0));
                self.sums.len() - 1
            });
            self.change(number, amount, 1);
            write_vlong(&mut packed, number as i64);
            write_vlong(&mut packed, amount);
        }
        packed.as_slice().into()
    }

    fn subtract(&mut self, mut packed: &[u8]) {
        while let (Ok(number), Ok(amount)) = (read_vlong(&mut packed), read_vlong(&mut packed)) {
            self.change(number as usize, amount.wrapping_neg(), -1);
        }
    }

    fn change(&mut self, number: usize, amount: i64, winners: i64) {
        let (total, holders) = &mut self.sums[number];
        *total = total.wrapping_add(amount);
        *holders += winners;
    }
}

impl Summary {
    /// The summary of a job in which nothing has happened.
    pub fn new(job: JobId) -> Self {
        Self {
            job,
            events: Vec::new(),
            of_attempts: Counters::default(),
            totals: Totals::default(),
            winners: Default::default(),
            failures: BTreeMap::new(),
            live: BTreeMap::new(),
        }
    }

    pub(super) fn reserve(&mut self, tasks: [usize; 2]) {
        self.events.reserve(tasks.iter().sum());
        self.winners.iter_mut().zip(tasks).for_each(|(winners, count)| winners.reserve(count));
    }

    /// Adds the end of an attempt.
    pub fn add_event(&mut self, event: TaskEvent) {
        let [launched, failed, millis] = of_attempts(event.attempt.task().kind());
        self.of_attempts.count(launched, 1);
        self.of_attempts.count(millis, event.finished.saturating_sub(event.started));
        if event.state == State::Failed {
            self.of_attempts.count(failed, 1);
        }
        self.events.push(event);
    }

    /// Adds what the one attempt that counts for a task has left.
    pub fn add_winner(
        &mut self,
        attempt: &crate::base::ids::AttemptId,
        counters: &Counters,
        commit: CommitMessage,
    ) {
        let Attempt { stage, task, number } = attempt_of(attempt);
        let winners = &mut self.winners[stage as usize];
        winners.resize_with(winners.len().max(task as usize + 1), || None);
        winners[task as usize] = Some(Winner { number, counters: self.totals.add(counters), commit });
    }

    /// The ends of the attempts. Each keeps its place.
    pub fn events(&self) -> &[TaskEvent] {
        &self.events
    }

    /// The counters of the attempts that count, and the number and time of all.
    pub fn counters(&self) -> Counters {
        let mut all = self.of_attempts.clone();
        for (group, names) in &self.totals.numbers {
            let sums = names.iter().map(|(name, &number)| (name, self.totals.sums[number]));
            sums.filter(|(_, (_, holders))| *holders > 0)
                .for_each(|(name, (total, _))| all.add(group, name, total));
        }
        for &attempt in self.live.keys() {
            all.count(of_attempts(attempt_id(&self.job, attempt).task().kind())[0], 1);
        }
        all
    }

    /// The winners' messages for the job's commit, unless they left out more than `max_skipped` records, or none
    /// of them found a field that the job names.
    pub fn commit_messages(&self, max_skipped: u64) -> Result<Vec<CommitMessage>> {
        let counters = self.counters();
        if counters.total(MAP_SKIPPED_RECORDS) > max_skipped {
            return Err(Self::too_many_skipped(max_skipped));
        }
        crate::tables::fields::check(&counters)?;
        Ok(self.winners.iter().flatten().flatten().map(|winner| winner.commit.clone()).collect())
    }

    pub(super) fn too_many_skipped(most: u64) -> Error {
        error!(Limit, "more records fail than {} ({most}) allows", keys::SKIP_MAX_RECORDS)
    }

    pub(super) fn commit_message(&self, attempt: Attempt) -> Option<CommitMessage> {
        let winner = self.winners.get(attempt.stage as usize)?.get(attempt.task as usize)?.as_ref()?;
        (winner.number == attempt.number).then(|| winner.commit.clone())
    }

    pub(super) fn failure_of(&self, attempt: Attempt) -> Option<Failure> {
        self.failures.get(&(attempt.stage, attempt.task)).cloned()
    }

    /// Takes a page of the log, with what the coordinator made of it.
    pub(super) fn take(&mut self, page: &Page, changes: &[Change]) {
        let reports: HashMap<_, _> =
            page.reports.iter().map(|own| (attempt_of(&own.event.attempt), own)).collect();
        for &change in changes {
            let (attempt, state) = match change {
                Change::Won(attempt) => (attempt, State::Succeeded),
                Change::Failed(attempt) => (attempt, State::Failed),
                Change::Killed(attempt) => (attempt, State::Killed),
                Change::Started(attempt) => {
                    self.live.insert(attempt, page.time);
                    continue;
                }
                Change::Returned(attempt) => {
                    self.live.remove(&attempt);
                    continue;
                }
                Change::Voided(attempt) => {
                    let winner = self.winners[attempt.stage as usize]
                        .get_mut(attempt.task as usize)
                        .and_then(Option::take);
                    winner.iter().for_each(|winner| self.totals.subtract(&winner.counters));
                    continue;
                }
            };
            let id = attempt_id(&self.job, attempt);
            let started = self.live.remove(&attempt).unwrap_or(page.time);
            let Some(report) = reports.get(&attempt) else {
                self.add_event(TaskEvent {
                    finished: page.time.max(started),
                    ..TaskEvent::new(id, state, started)
                });
                continue;
            };
            if let Some((counters, commit)) = report.success.as_ref().filter(|_| state == State::Succeeded) {
                self.add_winner(&id, counters, commit.clone());
                self.failures.remove(&(attempt.stage, attempt.task));
            }
            self.failures
                .extend(report.failure.clone().map(|failure| ((attempt.stage, attempt.task), *failure)));
            self.add_event(TaskEvent { attempt: id, ..report.event.clone() });
        }
    }
}
