//! What really happened, kept apart from what any coordinator believes, and the checks of one against the other.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use howdah_core::coordinator::{Attempt, Change, Coordinator, Entry, Fault, Plan};

/// How many different names are given to [`Truth::meet`].
pub const KINDS_OF_TROUBLE: usize = 13;

/// An attempt that a worker has begun.
#[derive(Clone, Copy)]
pub struct Execution {
    /// Stands for the records that it writes.
    pub content: u64,
    /// Stands for all that it read.
    pub input: u64,
    pub epoch: u32,
    pub skipped: u64,
    pub has_succeeded: bool,
}

pub struct Truth {
    pub seed: u64,
    pub plan: Plan,
    pub epoch: u32,
    /// Each page with the time of its writing.
    pub log: Vec<(u64, Vec<Entry>)>,
    /// Reads each page as it is written.
    pub auditor: Coordinator,
    pub executions: BTreeMap<Attempt, Execution>,
    pub damaged: BTreeSet<Attempt>,
    pub met: BTreeSet<&'static str>,
    open: BTreeSet<Attempt>,
    ended: BTreeSet<Attempt>,
    /// The attempts whose outputs were merged with each one's, itself included.
    merged_with: BTreeMap<Attempt, Vec<Attempt>>,
    /// Each task's failures since the job was last resumed.
    faults: BTreeMap<(u32, u32), Vec<Fault>>,
    /// The tasks that may get no other attempt.
    spent: BTreeSet<(u32, u32)>,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Truth {
    pub fn new(seed: u64, plan: Plan) -> Self {
        Self {
            seed,
            auditor: Coordinator::new(plan.clone()),
            plan,
            epoch: 0,
            log: Vec::new(),
            executions: BTreeMap::new(),
            damaged: BTreeSet::new(),
            met: BTreeSet::new(),
            open: BTreeSet::new(),
            ended: BTreeSet::new(),
            merged_with: BTreeMap::new(),
            faults: BTreeMap::new(),
            spent: BTreeSet::new(),
        }
    }

    pub fn meet(&mut self, trouble: &'static str) {
        self.met.insert(trouble);
    }

    #[track_caller]
    pub fn require(&self, holds: bool, what: &str) {
        assert!(holds, "seed {}: {what}", self.seed);
    }

    /// The attempts whose output a task of `stage` reads, by `view`.
    pub fn inputs(&self, view: &Coordinator, stage: u32) -> Vec<Attempt> {
        self.plan.stages[stage as usize].inputs.iter().flat_map(|&input| view.winners(input)).collect()
    }

    pub fn content_of(&self, inputs: &[Attempt]) -> u64 {
        hash(inputs.iter().map(|own| (own.stage, own.task, self.executions[own].content)).collect::<Vec<_>>())
    }

    pub fn begin(&mut self, attempt: Attempt, execution: Execution) {
        let is_first = self.executions.insert(attempt, execution).is_none();
        self.require(is_first, "two workers ran one attempt");
    }

    pub fn append(&mut self, now: u64, entries: Vec<Entry>) {
        for entry in &entries {
            let changes = self.auditor.handle(entry, now);
            changes.iter().for_each(|&change| self.audit(entry, change));
            for change in changes {
                let is_raced_on = matches!(change, Change::Won(winner) if self.open_twins(winner) > 0);
                self.require(!is_raced_on, "the loser of a race goes on");
            }
            self.require(
                *entry != Entry::RoundEnded || self.open.is_empty(),
                "an attempt outlives its round",
            );
            if let Entry::Resumed { .. } = entry {
                self.faults.clear();
                self.spent.clear();
            }
        }
        self.log.push((now, entries));
    }

    fn audit(&mut self, entry: &Entry, change: Change) {
        match change {
            Change::Started(attempt) => self.audit_start(attempt),
            Change::Returned(attempt) => _ = self.open.remove(&attempt),
            Change::Won(attempt) | Change::Failed(attempt) | Change::Killed(attempt) => {
                let ends_once = self.open.remove(&attempt) && self.ended.insert(attempt);
                self.require(ends_once, "an attempt ended twice, or never started");
            }
            _ => {}
        }
        match (entry, change) {
            (Entry::Finished(success), Change::Won(attempt)) => {
                self.merged_with.insert(attempt, success.attempts.clone());
                self.spent.remove(&(attempt.stage, attempt.task));
            }
            (Entry::Finished(_), Change::Voided(_)) => self.meet("stale input"),
            (&Entry::Failed(_, fault), Change::Failed(attempt)) => {
                self.faults.entry((attempt.stage, attempt.task)).or_default().push(fault);
                self.spent.extend(self.is_out_of_tries(attempt).then_some((attempt.stage, attempt.task)));
            }
            _ => {}
        }
    }

    fn open_twins(&self, attempt: Attempt) -> usize {
        self.open.range(Attempt { number: 0, ..attempt }..=Attempt { number: u32::MAX, ..attempt }).count()
    }

    fn audit_start(&mut self, attempt: Attempt) {
        let twins = self.open_twins(attempt);
        self.require(
            twins <= self.plan.stages[attempt.stage as usize].is_raced.into(),
            "a task was raced unasked",
        );
        self.require(!self.spent.contains(&(attempt.stage, attempt.task)), "a task got an attempt too many");
        if twins > 0 {
            self.meet("race");
        }
        self.open.insert(attempt);
    }

    /// The manual's rule, said apart from the coordinator's.
    fn is_out_of_tries(&self, attempt: Attempt) -> bool {
        let faults = self.faults.get(&(attempt.stage, attempt.task)).map_or(&[][..], Vec::as_slice);
        let Some((last, earlier)) = faults.split_last() else { return false };
        let is_on_record = |fault: &Fault| matches!(fault, Fault::OnRecord { .. });
        let losses = faults.iter().filter(|&&fault| fault == Fault::InputLost).count();
        match last {
            Fault::InputLost => losses > 4,
            _ if is_on_record(last) && self.plan.max_skipped > 0 && !earlier.iter().any(is_on_record) => {
                false
            }
            Fault::Transient | Fault::OnRecord { is_transient: true } => {
                faults.len() - losses.min(4) >= self.plan.stages[attempt.stage as usize].max_attempts as usize
            }
            _ => true,
        }
    }

    pub fn check_give_up(&self, attempt: Attempt) {
        self.require(
            self.spent.contains(&(attempt.stage, attempt.task)),
            "the job gave up on a task with tries left",
        );
    }

    pub fn check_commit(&self) {
        self.require(self.open.is_empty(), "an attempt never ended");
        let mut skipped = 0;
        for (stage, plan) in (0..).zip(&self.plan.stages) {
            let winners: BTreeSet<Attempt> = self.auditor.winners(stage).collect();
            self.require(
                winners.iter().map(|winner| winner.task).eq(0..plan.tasks as u32),
                "a task does not count once",
            );
            let input = self.content_of(&self.inputs(&self.auditor, stage));
            for winner in &winners {
                let ran = self.executions[winner];
                self.require(ran.has_succeeded, "an attempt counts that did not succeed");
                self.require(ran.input == input, "a task read other records than those that count");
                self.require(
                    plan.inputs.is_empty() || ran.epoch == self.epoch,
                    "a task counts that ran old code",
                );
                let is_whole = self.merged_with[winner].iter().all(|merged| winners.contains(merged));
                self.require(is_whole, "an output counts that holds the records of an attempt that does not");
                skipped += ran.skipped;
            }
        }
        self.require(skipped <= self.plan.max_skipped, "too many records were left out");
    }
}
