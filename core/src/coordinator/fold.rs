//! What each entry of the log does to the state.

use std::sync::Arc;

use super::retry::Tries;
use super::state::Claim;
use super::{Attempt, Coordinator, Entry, Fault, Success};

/// What an entry did to one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It is live.
    Started(Attempt),
    /// It never began, after all.
    Returned(Attempt),
    /// It ended, and counts.
    Won(Attempt),
    /// It ended in a failure.
    Failed(Attempt),
    /// It ended without counting: it was stopped, lost its race, or read what no longer counts.
    Killed(Attempt),
    /// It had won, and no longer counts.
    Voided(Attempt),
}

impl Coordinator {
    /// Takes the log's next entry, and says what it changed. Every attempt that starts ends exactly once.
    ///
    /// `now` is in milliseconds on any clock of the caller's own. It serves only to tell which attempts are slow.
    pub fn handle(&mut self, entry: &Entry, now: u64) -> Vec<Change> {
        let mut fold = Fold { state: self, changes: Vec::new() };
        match entry {
            Entry::Started { worker, attempts } => {
                attempts.iter().for_each(|&attempt| fold.start(attempt, worker, now))
            }
            Entry::Returned(attempts) => attempts.iter().for_each(|&attempt| fold.take_back(attempt)),
            Entry::Finished(success) => fold.finish(success),
            Entry::Failed(attempt, fault) => fold.fail(*attempt, *fault),
            Entry::Killed(attempt) => fold.end(*attempt, Change::Killed),
            Entry::OutputLost(attempt) => fold.lose(*attempt),
            Entry::WorkerLost(worker) => fold.kill_all(|claim| claim.worker == *worker),
            Entry::RoundEnded => fold.end_round(),
            Entry::Resumed { epoch } => fold.resume(*epoch),
        }
        fold.changes
    }

    /// Whether `success` would count as the log's next entry.
    pub fn accepts(&self, success: &Success) -> bool {
        // An attempt whose start is missing from a damaged log has not ended either.
        let is_open = |&attempt: &Attempt| {
            self.task(attempt).is_some_and(|task| {
                task.winner.is_none() && (self.is_live(attempt) || attempt.number >= task.next_number)
            })
        };
        let Some(first) = success.attempts.first() else { return false };
        success.attempts.iter().all(|attempt| attempt.stage == first.stage && is_open(attempt))
            && self.basis(first.stage).is_none_or(|basis| basis == success.basis)
    }
}

struct Fold<'a> {
    state: &'a mut Coordinator,
    changes: Vec<Change>,
}

impl Fold<'_> {
    fn start(&mut self, attempt: Attempt, worker: &Arc<str>, now: u64) {
        if self.state.task(attempt).is_none_or(|task| attempt.number < task.next_number) {
            return;
        }
        let is_race = self.state.twins(attempt).next().is_some();
        let task = self.state.task_mut(attempt);
        task.next_number = attempt.number.saturating_add(1);
        task.races = task.races.saturating_add(is_race.into());
        self.state.stages[attempt.stage as usize].waiting.remove(&attempt.task);
        self.state.live.insert(attempt, Claim { worker: worker.clone(), since: now });
        self.state.starts += 1;
        self.changes.push(Change::Started(attempt));
    }

    fn take_back(&mut self, attempt: Attempt) {
        if self.state.is_live(attempt) && self.state.task_mut(attempt).next_number - 1 == attempt.number {
            self.state.task_mut(attempt).next_number -= 1;
        }
        self.end(attempt, Change::Returned);
    }

    fn fail(&mut self, attempt: Attempt, fault: Fault) {
        if self.state.is_live(attempt) {
            let max_attempts = self.state.plan(attempt.stage).max_attempts;
            let may_skip = self.state.max_skipped > 0;
            let task = self.state.task_mut(attempt);
            if !task.tries.allow_another(fault, max_attempts, may_skip) {
                task.last_try = Some(attempt.number);
            }
        }
        self.end(attempt, Change::Failed);
    }

    /// Ends a live attempt that did not win.
    fn end(&mut self, attempt: Attempt, how: fn(Attempt) -> Change) {
        if self.state.live.remove(&attempt).is_some() {
            self.changes.push(how(attempt));
            self.requeue(attempt);
        }
    }

    /// If the task of `attempt` has neither a winner nor a live attempt, it waits for another or fails the job.
    fn requeue(&mut self, attempt: Attempt) {
        let task = *self.state.task_mut(attempt);
        if task.winner.is_none() && self.state.twins(attempt).next().is_none() {
            self.state.stages[attempt.stage as usize].waiting.insert(attempt.task);
            self.state.fatal = self.state.fatal.or(task.last_try.map(|number| Attempt { number, ..attempt }));
        }
    }

    fn kill_all(&mut self, is_gone: impl Fn(&Claim) -> bool) {
        let gone: Vec<_> =
            self.state.live.iter().filter(|(_, claim)| is_gone(claim)).map(|(&own, _)| own).collect();
        gone.into_iter().for_each(|attempt| self.end(attempt, Change::Killed));
    }

    fn end_round(&mut self) {
        self.kill_all(|_| true);
        self.state.round += 1;
    }

    fn resume(&mut self, epoch: u32) {
        self.end_round();
        self.state.fatal = None;
        self.state.epoch = epoch;
        for task in self.state.stages.iter_mut().flat_map(|stage| &mut stage.tasks) {
            task.tries = Tries::default();
            task.last_try = None;
            task.races = 0;
        }
        self.void_stale();
    }

    fn finish(&mut self, success: &Success) {
        if !self.state.accepts(success) {
            return success.attempts.iter().for_each(|&attempt| self.end(attempt, Change::Killed));
        }
        let index = self.state.successes.len() as u32;
        for &attempt in &success.attempts {
            let task = self.state.task_mut(attempt);
            task.next_number = task.next_number.max(attempt.number.saturating_add(1));
            task.last_try = None;
            let was_open = task.winner.replace((attempt.number, index)).is_none();
            let stage = &mut self.state.stages[attempt.stage as usize];
            stage.waiting.remove(&attempt.task);
            stage.won += usize::from(was_open);
            self.state.live.remove(&attempt);
            self.changes.push(Change::Won(attempt));
            let losers: Vec<_> = self.state.twins(attempt).collect();
            losers.into_iter().for_each(|loser| self.end(loser, Change::Killed));
        }
        let stage = &mut self.state.stages[success.attempts[0].stage as usize];
        stage.digest = stage.digest.wrapping_add(success.digest);
        stage.timed += success.attempts.len() as u64;
        stage.millis = stage.millis.saturating_add(success.millis);
        let is_complete = stage.won == stage.tasks.len();
        self.state.skipped = self.state.skipped.wrapping_add(success.skipped);
        self.state.successes.push(Some(success.clone()));
        if is_complete {
            self.void_stale();
        }
    }

    fn lose(&mut self, attempt: Attempt) {
        let winner = self.state.task(attempt).and_then(|task| task.winner);
        if let Some((_, index)) = winner.filter(|&(number, _)| number == attempt.number) {
            self.void(index as usize);
        }
    }

    /// Voids each success that read other input than now counts.
    fn void_stale(&mut self) {
        let bases: Vec<_> =
            (0..self.state.stages.len() as u32).map(|stage| self.state.basis(stage)).collect();
        for index in 0..self.state.successes.len() {
            let is_stale =
                |own: &Success| bases[own.attempts[0].stage as usize].is_some_and(|now| now != own.basis);
            if self.state.successes[index].as_ref().is_some_and(is_stale) {
                self.void(index);
            }
        }
    }

    fn void(&mut self, index: usize) {
        let Some(success) = self.state.successes[index].take() else { return };
        self.state.skipped = self.state.skipped.wrapping_sub(success.skipped);
        let stage = &mut self.state.stages[success.attempts[0].stage as usize];
        stage.digest = stage.digest.wrapping_sub(success.digest);
        for attempt in success.attempts {
            let had_won = self.state.task_mut(attempt).winner.take().is_some();
            self.state.stages[attempt.stage as usize].won -= usize::from(had_won);
            self.changes.push(Change::Voided(attempt));
            self.requeue(attempt);
        }
    }
}
