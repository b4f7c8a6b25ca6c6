//! What a worker is doing at one moment. It is only for show, so it stays out of the log.

use serde::{Deserialize, Serialize};

use crate::base::clock::now;
use crate::contracts::status::{JobStatus, RunningAttempt};
use crate::coordinator::Coordinator;
use crate::journal::{MAPS, REDUCES, attempt_of};

/// A status lists the oldest running attempts, up to this many.
const MOST_LISTED: usize = 1000;
/// So many of them keep the ends of their logs.
const MOST_LOGS: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Heartbeat {
    pub running: Vec<RunningAttempt>,
    /// For each stage, the successes that have yet to reach the log.
    pub held: [usize; 2],
    /// The latest status that a task set, and when.
    pub message: Option<(u64, String)>,
}

/// Fills in a job's progress from its log and its workers' heartbeats, which may be older.
pub(super) fn show(status: &mut JobStatus, coordinator: &Coordinator, heartbeats: &[Heartbeat]) {
    let running = heartbeats.iter().flat_map(|heartbeat| &heartbeat.running);
    let mut running: Vec<_> =
        running.filter(|own| coordinator.is_live(attempt_of(&own.attempt))).cloned().collect();
    let share = |stage: u32| {
        let tasks = coordinator.plan(stage).tasks;
        let held: usize = heartbeats.iter().map(|heartbeat| heartbeat.held[stage as usize]).sum();
        let shares =
            running.iter().filter(|own| attempt_of(&own.attempt).stage == stage).map(|own| own.progress);
        let taken = coordinator.unfinished(stage) - coordinator.waiting(stage);
        let done = (tasks - coordinator.unfinished(stage)) as f32
            + (held as f32 + shares.sum::<f32>()).min(taken as f32);
        if tasks == 0 { f32::from(stage == MAPS) } else { done / tasks as f32 }
    };
    status.map_progress = share(MAPS);
    status.reduce_progress = share(REDUCES);
    let latest = heartbeats.iter().filter_map(|heartbeat| heartbeat.message.as_ref()).max();
    status.message = latest.map(|(_, text)| text.clone()).or(status.message.take());
    running.sort_by_key(|own| own.started);
    running.truncate(MOST_LISTED);
    running.iter_mut().for_each(|own| own.age = now().saturating_sub(own.started));
    running.iter_mut().skip(MOST_LOGS).for_each(|own| own.log = String::new());
    status.running = running;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::ids::JobId;
    use crate::contracts::status::JobProfile;
    use crate::coordinator::{Entry, Plan, StagePlan};

    #[test]
    fn a_status_keeps_the_oldest_attempts_and_fewer_logs() {
        let job: JobId = "job_local1_0001".parse().unwrap();
        let mut coordinator =
            Coordinator::new(Plan::new(vec![StagePlan::new(1001, &[]), StagePlan::new(0, &[MAPS])]));
        let attempts = coordinator.next_attempts(None, 1001);
        coordinator.handle(&Entry::Started { worker: "only".into(), attempts: attempts.clone() }, 0);
        let running = attempts.iter().zip((0..1001).rev()).map(|(&attempt, started)| RunningAttempt {
            log: "text".into(),
            ..RunningAttempt::new(crate::journal::attempt_id(&job, attempt), started)
        });
        let heartbeat = Heartbeat { running: running.collect(), ..Heartbeat::default() };
        let mut status = JobStatus::new(job, JobProfile::default());
        show(&mut status, &coordinator, &[heartbeat]);
        assert!(status.running.iter().map(|own| own.started).eq(0..1000));
        assert_eq!(status.running.iter().filter(|own| !own.log.is_empty()).count(), 32);
    }
}
