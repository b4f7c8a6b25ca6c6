//! Where each task stands, and the plain questions about that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::entry::mix;
use super::retry::Tries;
use super::{Attempt, Plan, StagePlan, Success};

/// A job's log, folded. See the [module](super) for its use.
#[derive(Clone)]
pub struct Coordinator {
    pub(super) stages: Vec<Stage>,
    pub(super) max_skipped: u64,
    /// The attempts that have started and not ended.
    pub(super) live: BTreeMap<Attempt, Claim>,
    /// Every success that has counted. One that no longer does is None.
    pub(super) successes: Vec<Option<Success>>,
    pub(super) skipped: u64,
    pub(super) epoch: u32,
    pub(super) round: u32,
    pub(super) starts: u64,
    /// The last attempt of a task that gets no other.
    pub(super) fatal: Option<Attempt>,
}

#[derive(Clone)]
pub(super) struct Claim {
    pub worker: Arc<str>,
    pub since: u64,
}

#[derive(Clone)]
pub(super) struct Stage {
    pub plan: StagePlan,
    pub tasks: Vec<Task>,
    /// The tasks that have no winner and no live attempt.
    pub waiting: BTreeSet<u32>,
    pub won: usize,
    /// The sum of the winners' digests.
    pub digest: u64,
    /// How many attempts have ever won, and how long they ran.
    pub timed: u64,
    pub millis: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Task {
    pub next_number: u32,
    /// The winning attempt's number, and the index of its success.
    pub winner: Option<(u32, u32)>,
    pub tries: Tries,
    /// The number of the attempt after which it gets no other. A twin that is still live may yet win.
    pub last_try: Option<u32>,
    pub races: u8,
}

impl Coordinator {
    /// The coordinator of a job whose log is empty.
    pub fn new(plan: Plan) -> Self {
        let stage_of = |plan: StagePlan| Stage {
            tasks: vec![Task::default(); plan.tasks],
            waiting: (0..plan.tasks as u32).collect(),
            plan,
            won: 0,
            digest: 0,
            timed: 0,
            millis: 0,
        };
        Self {
            successes: Vec::with_capacity(plan.stages.iter().map(|stage| stage.tasks).sum()),
            stages: plan.stages.into_iter().map(stage_of).collect(),
            max_skipped: plan.max_skipped,
            live: BTreeMap::new(),
            skipped: 0,
            epoch: 0,
            round: 0,
            starts: 0,
            fatal: None,
        }
    }

    pub(super) fn stage(&self, stage: u32) -> &Stage {
        &self.stages[stage as usize]
    }

    /// None if the plan has no such task, which only a damaged log can name.
    pub(super) fn task(&self, attempt: Attempt) -> Option<&Task> {
        self.stages.get(attempt.stage as usize)?.tasks.get(attempt.task as usize)
    }

    pub(super) fn task_mut(&mut self, attempt: Attempt) -> &mut Task {
        &mut self.stages[attempt.stage as usize].tasks[attempt.task as usize]
    }

    /// The live attempts at the task of `attempt`.
    pub(super) fn twins(&self, attempt: Attempt) -> impl Iterator<Item = Attempt> {
        let all = Attempt { number: 0, ..attempt }..=Attempt { number: u32::MAX, ..attempt };
        self.live.range(all).map(|(&twin, _)| twin)
    }

    /// What was planned for a stage.
    pub fn plan(&self, stage: u32) -> &StagePlan {
        &self.stage(stage).plan
    }

    /// How many of a stage's tasks have no attempt that counts.
    pub fn unfinished(&self, stage: u32) -> usize {
        self.stage(stage).tasks.len() - self.stage(stage).won
    }

    /// How many of those no worker has taken.
    pub fn waiting(&self, stage: u32) -> usize {
        self.stage(stage).waiting.len()
    }

    /// Sums up a stage's code and input. None while a stage that it reads is unfinished.
    ///
    /// Two attempts at a task may write different records. Readers of different attempts would then lose or repeat
    /// some, so only a success counts whose basis is the present one.
    pub fn basis(&self, stage: u32) -> Option<u64> {
        let add = |sum: u64, &input: &u32| {
            let digest = mix(self.stage(input).digest ^ mix(self.epoch.into()));
            (self.unfinished(input) == 0).then(|| sum.wrapping_add(digest))
        };
        self.plan(stage).inputs.iter().try_fold(0, add)
    }

    /// The attempts that count in a stage, in the order of their tasks.
    pub fn winners(&self, stage: u32) -> impl Iterator<Item = Attempt> {
        let winner = move |(task, own): (u32, &Task)| Some(Attempt { stage, task, number: own.winner?.0 });
        (0..).zip(&self.stage(stage).tasks).filter_map(winner)
    }

    /// Whether an attempt has started and not ended. Its worker should stop one that is not.
    pub fn is_live(&self, attempt: Attempt) -> bool {
        self.live.contains_key(&attempt)
    }

    /// The live attempts, each with its worker.
    pub(crate) fn live_attempts(&self) -> impl Iterator<Item = (Attempt, &str)> {
        self.live.iter().map(|(&attempt, claim)| (attempt, &*claim.worker))
    }

    /// How many bad records an attempt may look for and leave out.
    pub fn may_skip(&self, attempt: Attempt) -> u64 {
        if self.task(attempt).is_some_and(|task| task.tries.skips) { self.max_skipped } else { 0 }
    }

    /// How many the whole job may.
    pub fn max_skipped(&self) -> u64 {
        self.max_skipped
    }

    /// How often all workers have been declared gone. A worker of an earlier round must leave.
    pub fn round(&self) -> u32 {
        self.round
    }

    /// How many attempts have ever been taken.
    pub fn starts(&self) -> u64 {
        self.starts
    }

    /// How long a stage's successful attempts ran on average, if there has been one.
    pub(crate) fn mean_millis(&self, stage: u32) -> Option<f64> {
        let Stage { millis, timed, .. } = *self.stage(stage);
        (timed > 0).then(|| millis as f64 / timed as f64)
    }
}
