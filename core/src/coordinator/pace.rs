//! How much a worker takes and publishes at once, where every worker reads what each of them writes to the log.

use super::{Attempt, Coordinator, Success};

/// In a stage of no more tasks than this, each is taken and published by itself.
const FEW_TASKS: usize = 64;
/// A worker writes to the log about this often, times the number of workers: fifty pages a second from all.
const MILLIS_FOR_EACH_WORKER: u64 = 20;
const LEAST_INTERVAL_MILLIS: u64 = 500;
/// Near a stage's end a worker takes only this fraction of its even share of what waits, so that all end together.
const SHARES: usize = 4;
/// Finished work waits this long at most to be merged with more, which bounds what a worker's death can cost.
const HOLD_MILLIS: (u64, u64) = (2_000, 600_000);
const WAIT_FOR_MEAN_MILLIS: u64 = 15_000;
const LAST_HOLD_MILLIS: u64 = 60_000;

/// One worker's habits. Like the [`Coordinator`], it has no I/O and no clock.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pace {
    /// The one stage that it works on, or None for all.
    pub stage: Option<u32>,
    /// How many attempts it runs at once.
    pub slots: usize,
    /// How many workers share the log. Zero means that the log is in memory, so writing to it costs nothing.
    pub workers: usize,
}

impl Pace {
    /// The pace of a worker on every stage.
    pub fn new(slots: usize, workers: usize) -> Self {
        Self { stage: None, slots, workers }
    }

    /// The time from one of its claims to the next that it aims for, in milliseconds.
    pub fn interval(&self) -> u64 {
        (self.workers as u64 * MILLIS_FOR_EACH_WORKER).max(LEAST_INTERVAL_MILLIS)
    }

    fn batches(&self, coordinator: &Coordinator, stage: u32) -> bool {
        self.workers > 0 && coordinator.plan(stage).tasks > FEW_TASKS
    }

    /// What a worker with `free` slots should take now: an interval's worth of waiting tasks, or else a race.
    ///
    /// `held` are its successes that are not yet in the log. Early in a stage they alone tell how long a task takes.
    pub fn claim<'a>(
        &self,
        coordinator: &Coordinator,
        held: impl Iterator<Item = &'a Success>,
        free: usize,
        now: u64,
    ) -> Vec<Attempt> {
        let Some(stage) = coordinator.ready_stages(self.stage).find(|&stage| coordinator.waiting(stage) > 0)
        else {
            let holds = coordinator.ready_stages(self.stage).map(|stage| self.hold(coordinator, stage, 0));
            let lag =
                if self.workers > 1 { self.interval() + holds.fold(self.interval(), u64::max) } else { 0 };
            return coordinator.attempt_to_race(self.stage, now, lag).into_iter().collect();
        };
        if !self.batches(coordinator, stage) {
            return coordinator.next_attempts(Some(stage), 1);
        }
        let waiting = coordinator.waiting(stage);
        let slot_millis = (self.interval() * self.slots as u64) as f64;
        // Until a task's time is known, it takes one for each slot.
        let mean = coordinator.mean_millis(stage).or_else(|| mean_of(held, stage));
        let intervals_worth = mean.map_or(self.slots as f64, |mean| slot_millis / mean.max(0.5));
        let ahead =
            (intervals_worth as usize).min((waiting / (SHARES * self.workers)).next_multiple_of(self.slots));
        coordinator.next_attempts(
            Some(stage),
            ahead.max(free.min(coordinator.unfinished(stage).div_ceil(self.workers))),
        )
    }

    /// Whether attempts that it took `waited` ago and has not begun should go back, for other workers to take.
    pub fn should_return(&self, waited: u64) -> bool {
        self.workers > 1 && waited > 2 * self.interval()
    }

    /// How long a success in `stage` may wait for others, at a worker that had been at work for `age` by then.
    ///
    /// The wait doubles, so a worker publishes a few times in a stage however many tasks it runs.
    pub fn hold(&self, coordinator: &Coordinator, stage: u32, age: u64) -> u64 {
        match coordinator.waiting(stage) {
            _ if !self.batches(coordinator, stage) => 0,
            // What still runs here ends within about one task's time.
            0 => (coordinator.mean_millis(stage).unwrap_or(0.0) as u64)
                .min(LAST_HOLD_MILLIS)
                .max(self.interval()),
            _ => age.clamp(HOLD_MILLIS.0.max(self.interval()), HOLD_MILLIS.1.max(self.interval())),
        }
    }

    /// Whether a worker that has had nothing to do for `idle` may still get something.
    pub fn should_stay(&self, coordinator: &Coordinator, idle: u64) -> bool {
        let may_come_back = |stage| self.batches(coordinator, stage) && idle <= 3 * self.interval();
        coordinator
            .ready_stages(self.stage)
            .any(|stage| coordinator.waiting(stage) > 0 || may_come_back(stage))
            || coordinator.raceable(self.stage).any(|(attempt, _)| {
                // With no success to go by, nothing is slow, and the other workers may all be dead.
                coordinator.mean_millis(attempt.stage).is_some() || idle <= WAIT_FOR_MEAN_MILLIS
            })
    }
}

fn mean_of<'a>(successes: impl Iterator<Item = &'a Success>, stage: u32) -> Option<f64> {
    let own = successes.filter(|success| success.attempts.iter().all(|attempt| attempt.stage == stage));
    let (count, millis) =
        own.fold((0, 0), |(count, sum), own| (count + own.attempts.len(), sum + own.millis));
    (count > 0).then(|| millis as f64 / count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coordinator::{Plan, StagePlan};

    #[test]
    fn a_worker_takes_many_short_tasks_at_once_before_the_log_shows_any_success() {
        let (coordinator, pace) =
            (Coordinator::new(Plan::new(vec![StagePlan::new(10_000, &[])])), Pace::new(1, 4));
        let first = pace.claim(&coordinator, [].iter(), 1, 0);
        assert_eq!(first.len(), 1);
        let held = Success { millis: 2, ..Success::new(first[0], 0, 0) };
        assert_eq!(pace.claim(&coordinator, [held].iter(), 1, 0).len(), 250);
    }
}
