//! Maps and reduces as the coordinator's stages.

use crate::attempt::run::TaskRequest;
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::contracts::status::Failure;
use crate::coordinator::{Attempt, Fault, Plan, StagePlan};
use crate::{Configuration, ErrorKind, Result, keys};

pub(crate) const MAPS: u32 = 0;
pub(crate) const REDUCES: u32 = 1;

pub(crate) fn stage_of(kind: TaskKind) -> u32 {
    if kind == TaskKind::Map { MAPS } else { REDUCES }
}

pub(crate) fn attempt_id(job: &JobId, attempt: Attempt) -> AttemptId {
    let kind = if attempt.stage == MAPS { TaskKind::Map } else { TaskKind::Reduce };
    job.task(kind, attempt.task as usize).attempt(attempt.number)
}

pub(crate) fn attempt_of(id: &AttemptId) -> Attempt {
    Attempt { stage: stage_of(id.task().kind()), task: id.task().index() as u32, number: id.number() }
}

/// The plan of a job with so many maps and reduces.
pub(crate) fn plan_of(conf: &Configuration, maps: usize, reduces: usize) -> Result<Plan> {
    let stage = |name: &str, tasks, inputs: &[u32]| {
        // Hadoop's site files say 0 or -1 for "not set".
        let attempts = conf.parse::<i64>(&format!("mapreduce.{name}.maxattempts"))?.unwrap_or(1);
        Result::<_>::Ok(StagePlan {
            max_attempts: attempts.clamp(1, u32::MAX.into()) as u32,
            is_raced: conf.flag(&format!("mapreduce.{name}.speculative"), false)?,
            ..StagePlan::new(tasks, inputs)
        })
    };
    let stages = vec![stage("map", maps, &[])?, stage("reduce", reduces, &[MAPS])?];
    Ok(Plan { stages, max_skipped: conf.parse(keys::SKIP_MAX_RECORDS)?.unwrap_or(0) })
}

pub(crate) fn fault_of(attempt: &AttemptId, failure: &Failure) -> Fault {
    let is_transient = failure.cause.is_retryable();
    match (attempt.task().kind(), failure.cause.kind()) {
        (TaskKind::Map, ErrorKind::Task) => Fault::OnRecord { is_transient },
        _ if is_transient => Fault::Transient,
        _ => Fault::Permanent,
    }
}

impl TaskRequest {
    /// Turns into the request for the task's next attempt, if `failure` allows one.
    ///
    /// A job that may skip `max_skipped` records gets one attempt that looks for them, even with no tries left.
    pub fn retry(&mut self, failure: &Failure, has_tries_left: bool, max_skipped: u64) -> bool {
        let mut skips = max_skipped > 0 && self.may_skip >= max_skipped;
        if !fault_of(&self.attempt, failure).allows_another(has_tries_left, max_skipped > 0, &mut skips) {
            return false;
        }
        if skips {
            self.may_skip = self.may_skip.max(max_skipped);
        }
        self.attempt = self.attempt.task().attempt(self.attempt.number() + 1);
        true
    }
}
