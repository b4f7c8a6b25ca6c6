//! What a job's log says.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Fault;

/// One try at one task of one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "[u32; 3]", into = "[u32; 3]")]
pub struct Attempt {
    /// The stage's number in the [`Plan`](super::Plan).
    pub stage: u32,
    /// The task's number in the stage.
    pub task: u32,
    /// How many attempts at the task came before.
    pub number: u32,
}

impl From<[u32; 3]> for Attempt {
    fn from([stage, task, number]: [u32; 3]) -> Self {
        Self { stage, task, number }
    }
}

impl From<Attempt> for [u32; 3] {
    fn from(attempt: Attempt) -> Self {
        [attempt.stage, attempt.task, attempt.number]
    }
}

/// Something that happened to attempts. An entry that does not fit what came before it changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Entry {
    /// A worker took these attempts.
    Started {
        /// The worker's name.
        worker: Arc<str>,
        /// What it took.
        attempts: Vec<Attempt>,
    },
    /// A worker gave back attempts that it had not begun. Their numbers are free again.
    Returned(Vec<Attempt>),
    /// Attempts ended well.
    Finished(Success),
    /// An attempt failed.
    Failed(Attempt, Fault),
    /// An attempt was stopped, through no fault of its task.
    Killed(Attempt),
    /// What an attempt left is damaged or gone, and with it all that finished together with it.
    OutputLost(Attempt),
    /// A worker is gone, with the attempts that it held.
    WorkerLost(Arc<str>),
    /// All workers are gone. One that comes back must leave.
    RoundEnded,
    /// The job is taken up again: all workers are gone, and earlier failures are forgiven.
    Resumed {
        /// Rises when the code of the stages that read other stages changes, which voids what they have finished.
        epoch: u32,
    },
}

/// Attempts of one stage whose outputs were merged, and so count together or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Success {
    /// The attempts.
    pub attempts: Vec<Attempt>,
    /// The stage's [`basis`](super::Coordinator::basis) when they began.
    pub basis: u64,
    /// Sums up what they wrote, however they are grouped.
    pub digest: u64,
    /// How many bad records they left out.
    pub skipped: u64,
    /// How long they ran, summed.
    pub millis: u64,
}

impl Success {
    /// One attempt. Two attempts at a task must differ in `digest` unless they wrote the same records.
    pub fn new(attempt: Attempt, basis: u64, digest: u64) -> Self {
        let digest = mix(digest ^ mix(u64::from(attempt.stage) << 32 | u64::from(attempt.task)));
        Self { attempts: vec![attempt], basis, digest, skipped: 0, millis: 0 }
    }

    /// Adds attempts that had the same basis.
    pub fn join(&mut self, other: &Self) {
        self.attempts.extend(&other.attempts);
        self.digest = self.digest.wrapping_add(other.digest);
        self.skipped += other.skipped;
        self.millis += other.millis;
    }
}

/// Spreads a number's bits, so that two changes do not cancel in a sum. Stored logs rest on it.
pub(super) fn mix(number: u64) -> u64 {
    let product = u128::from(number.wrapping_add(0x2545_f491_4f6c_dd1d)) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
