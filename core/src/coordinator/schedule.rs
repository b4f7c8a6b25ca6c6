//! What should happen next.

use std::collections::BTreeSet;

use super::{Attempt, Coordinator};

/// An attempt is slow once it has run this many times as long as its stage's mean, and a second more.
const SLOW_FACTOR: f64 = 2.0;
const SLOW_MARGIN_MILLIS: u64 = 1000;
/// A task that is slow every time is not worth more.
const MAX_RACES: u8 = 2;

/// Whether a job goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Tasks are unfinished.
    GoOn,
    /// Each task has exactly one attempt that counts.
    Commit,
    /// This attempt failed, and its task gets no other.
    GiveUp(Attempt),
    /// The finished tasks left out more records than the job may.
    TooManySkipped,
}

impl Coordinator {
    /// Whether the job goes on.
    pub fn decision(&self) -> Decision {
        match self.fatal {
            Some(attempt) => Decision::GiveUp(attempt),
            None if self.skipped > self.max_skipped => Decision::TooManySkipped,
            None if self.stages.iter().all(|stage| stage.won == stage.tasks.len()) => Decision::Commit,
            None => Decision::GoOn,
        }
    }

    /// The unfinished stages whose input is whole, of all stages or `only` one.
    pub(crate) fn ready_stages(&self, only: Option<u32>) -> impl Iterator<Item = u32> {
        let stages = if self.decision() == Decision::GoOn { self.stages.len() as u32 } else { 0 };
        (0..stages).filter(move |&stage| {
            only.is_none_or(|only| only == stage) && self.unfinished(stage) > 0 && self.basis(stage).is_some()
        })
    }

    /// Up to `most` attempts at waiting tasks of one ready stage.
    ///
    /// The first waiting task leads. Its successors follow while they wait too, so that their outputs can be merged.
    pub fn next_attempts(&self, only: Option<u32>, most: usize) -> Vec<Attempt> {
        let Some(stage) = self.ready_stages(only).find(|&stage| self.waiting(stage) > 0) else {
            return Vec::new();
        };
        let own = self.stage(stage);
        let mut taken = BTreeSet::new();
        let mut attempts = Vec::new();
        for &first in &own.waiting {
            let mut next = Some(first);
            while let Some(task) = next.filter(|task| own.waiting.contains(task) && taken.insert(*task)) {
                if attempts.len() == most {
                    return attempts;
                }
                attempts.push(Attempt { stage, task, number: own.tasks[task as usize].next_number });
                next = own.plan.successors.get(task as usize).copied().flatten();
            }
        }
        attempts
    }

    /// A second attempt at the task that is slowest, if one is slow.
    ///
    /// `lag` is how long a success may take to reach the log.
    pub fn attempt_to_race(&self, only: Option<u32>, now: u64, lag: u64) -> Option<Attempt> {
        let is_slow = |&(attempt, since): &(Attempt, u64)| {
            let usual = self.mean_millis(attempt.stage).map(|mean| (mean * SLOW_FACTOR) as u64);
            usual.is_some_and(|usual| now.saturating_sub(since) > usual + SLOW_MARGIN_MILLIS + lag)
        };
        let (slow, _) = self.raceable(only).filter(is_slow).min_by_key(|&(_, since)| since)?;
        Some(Attempt { number: self.task(slow)?.next_number, ..slow })
    }

    /// The attempts that will be raced if they turn out slow, with the time of their start.
    pub(super) fn raceable(&self, only: Option<u32>) -> impl Iterator<Item = (Attempt, u64)> {
        let stages = self.ready_stages(only).filter(|&stage| self.plan(stage).is_raced);
        let attempts = stages.flat_map(|stage| {
            self.live.range(Attempt::from([stage, 0, 0])..=Attempt::from([stage, u32::MAX, u32::MAX]))
        });
        attempts.map(|(&attempt, claim)| (attempt, claim.since)).filter(|&(attempt, _)| {
            self.task(attempt).is_some_and(|task| task.races < MAX_RACES && task.last_try.is_none())
                && self.twins(attempt).count() == 1
        })
    }
}
