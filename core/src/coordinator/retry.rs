//! Whether a task that failed is tried again.

use serde::{Deserialize, Serialize};

/// How often a task may blame its input before that counts against it.
const MAX_EXCUSES: u8 = 4;

/// What a failure says about the next attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// It could succeed with nothing changed.
    Transient,
    /// It would fail the same way.
    Permanent,
    /// The job's code failed on its input, so it might succeed without some records.
    OnRecord {
        /// Whether it might also succeed with them.
        is_transient: bool,
    },
    /// What an earlier stage left for it was damaged, and is being made again.
    InputLost,
}

/// The failures of one task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tries {
    pub failures: u32,
    pub excuses: u8,
    /// Whether its attempts look for bad records, and leave them out.
    pub skips: bool,
}

impl Tries {
    /// Counts a failure, and says whether the task gets another attempt.
    ///
    /// A job that may skip records gets one attempt that looks for them, even with no tries left.
    pub fn allow_another(&mut self, fault: Fault, max_attempts: u32, may_skip: bool) -> bool {
        if fault == Fault::InputLost && self.excuses < MAX_EXCUSES {
            self.excuses += 1;
            return true;
        }
        self.failures = self.failures.saturating_add(1);
        if matches!(fault, Fault::OnRecord { .. }) && may_skip && !self.skips {
            self.skips = true;
            return true;
        }
        matches!(fault, Fault::Transient | Fault::OnRecord { is_transient: true })
            && self.failures < max_attempts
    }
}

impl Fault {
    /// Whether a task gets another attempt, for a runner whose cluster counts the tries.
    ///
    /// `skips` says whether the attempt that failed looked for bad records, and is set if the next must.
    pub(crate) fn allows_another(self, has_tries_left: bool, may_skip: bool, skips: &mut bool) -> bool {
        let mut tries = Tries { skips: *skips, ..Tries::default() };
        let is_allowed = tries.allow_another(self, 1 + u32::from(has_tries_left), may_skip);
        *skips = tries.skips;
        is_allowed
    }
}
