//! Takes attempts from a job's log, runs them, and writes how they ended.
//!
//! Every runner that schedules for itself is made of these: a local job has one, and a cluster has many. A thread
//! for each slot runs attempts. The calling thread keeps time: it publishes what is due, and decides when to leave.

mod ending;
mod publishing;
mod slot;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use self::publishing::Held;
use super::TaskLauncher;
use super::heartbeat::Heartbeat;
use crate::attempt::watchdog::STACK_SIZE;
use crate::base::ids::{AttemptId, TaskKind};
use crate::contracts::status::{Failure, RunningAttempt};
use crate::coordinator::{Attempt, Coordinator, Decision, Entry, Pace, Plan};
use crate::engine::catch::catch;
use crate::engine::handle::Monitor;
use crate::engine::staged::StagedJob;
use crate::journal::{Journal, MAPS, Page, REDUCES, plan_of};
use crate::{Cancel, Error, Result, error, keys};

/// The clock is looked at this many times in each of the pace's intervals.
const TICKS: u64 = 10;

/// The process around a worker.
pub(super) trait Host: Sync {
    /// Keeps what an attempt wrote to stderr.
    fn keep_log(&self, attempt: &AttemptId, text: &str, has_failed: bool) -> Result<()>;

    /// Hears what the worker is doing, before it starts, several times in each interval, and at its end.
    fn hear(&self, heartbeat: Heartbeat, coordinator: &Coordinator, is_last: bool);
}

/// Stops a worker.
#[derive(Clone, Default)]
pub(super) struct Halt {
    pub cancel: Cancel,
    /// Set inside a signal's handler, so before a child that got the same signal can be seen to end.
    pub is_signalled: Arc<AtomicBool>,
}

impl Halt {
    pub fn is_requested(&self) -> bool {
        self.is_signalled.load(SeqCst) || self.cancel.is_requested()
    }
}

/// What a worker is given.
pub(super) struct Worker<'a> {
    pub job: &'a StagedJob,
    pub launcher: &'a dyn TaskLauncher,
    pub host: &'a dyn Host,
    pub name: Arc<str>,
    pub pace: Pace,
    /// The coordinator's round in which it may work.
    pub round: u32,
    /// How long the worker must outlive an attempt, unsignalled, before that attempt's own word on its end counts.
    ///
    /// A cluster signals a worker's processes one by one. A task's child may so be told to stop before the worker
    /// is, and may answer by ending early with status 0.
    pub grace_period: Duration,
    pub halt: &'a Halt,
}

/// A worker at work.
struct Shift<'a> {
    worker: Worker<'a>,
    state: Mutex<State>,
    /// Wakes the slots that have nothing to do.
    has_work: Condvar,
    /// Wakes the thread that keeps time.
    has_news: Condvar,
    activity: Arc<Mutex<Activity>>,
}

struct State {
    journal: Journal,
    /// Attempts that were taken and not begun, and when they were taken.
    queue: VecDeque<Attempt>,
    claimed: u64,
    running: BTreeMap<Attempt, Cancel>,
    held: Vec<Held>,
    /// How many threads are writing successes out.
    publishers: usize,
    last_busy: u64,
    /// The latest time at which no signal had come.
    last_unsignalled: u64,
    is_leaving: bool,
    error: Option<Error>,
    /// The worker's own failure that ends the job.
    fatal: Option<Failure>,
}

/// What attempts report as they run. It has a lock of its own, as the other is held while storage answers.
#[derive(Default)]
struct Activity {
    running: BTreeMap<Attempt, (RunningAttempt, Monitor)>,
    message: Option<(u64, String)>,
}

/// The plan of `job`, for a worker. One that `merges` outputs needs to know which maps are neighbours.
pub(super) fn plan_for(job: &StagedJob, merges: bool) -> Result<Plan> {
    let mut plan = plan_of(job.context().conf(), job.tasks(TaskKind::Map), job.tasks(TaskKind::Reduce))?;
    if merges {
        plan.stages[MAPS as usize].successors = job.input_order().successors.clone();
    }
    Ok(plan)
}

impl Worker<'_> {
    /// Works until there is nothing left for it, or it is halted. Also gives its own failure, if that ends the job.
    pub fn run(self, journal: Journal) -> Result<(Journal, Option<Failure>)> {
        let state = State {
            last_busy: journal.now(),
            journal,
            queue: VecDeque::new(),
            claimed: 0,
            running: BTreeMap::new(),
            held: Vec::new(),
            publishers: 0,
            last_unsignalled: 0,
            is_leaving: false,
            error: None,
            fatal: None,
        };
        let shift = Shift {
            worker: self,
            state: Mutex::new(state),
            has_work: Condvar::new(),
            has_news: Condvar::new(),
            activity: Arc::default(),
        };
        shift.work();
        shift.guard(|| shift.clock_out());
        let State { journal, error, fatal, .. } = shift.state.into_inner();
        error.map_or(Ok((journal, fatal)), Err)
    }
}

impl Shift<'_> {
    fn work(&self) {
        let state = self.state.lock();
        self.report(&state, false);
        let most_at_once = |stage| {
            let plan = state.journal.coordinator().plan(stage);
            plan.tasks * (1 + usize::from(plan.is_raced))
        };
        let slots = self.worker.pace.slots.min(most_at_once(MAPS).max(most_at_once(REDUCES)));
        drop(state);
        std::thread::scope(|scope| {
            self.guard(|| {
                for _ in 0..slots {
                    let thread =
                        std::thread::Builder::new().name("howdah-slot".into()).stack_size(STACK_SIZE);
                    thread.spawn_scoped(scope, || self.guard(|| self.run_attempts())).map_err(|cause| {
                        error!(Limit, "cannot start a thread: {cause}; lower {}", keys::THREADS)
                    })?;
                }
                self.keep_time()
            });
        });
    }

    /// Runs one thread's work. If that fails, the whole worker stops.
    fn guard(&self, work: impl FnOnce() -> Result<()>) {
        if let Err(error) = catch(work) {
            let mut state = self.state.lock();
            state.error.get_or_insert(error);
            self.review(&mut state);
        }
    }

    /// Stops the attempts that the log no longer wants, and all of them if the worker must leave.
    fn review(&self, state: &mut State) {
        let coordinator = state.journal.coordinator();
        state.is_leaving |= self.worker.halt.is_requested()
            || state.error.is_some()
            || coordinator.decision() != Decision::GoOn
            || coordinator.round() != self.worker.round;
        let unwanted =
            state.running.iter().filter(|(attempt, _)| state.is_leaving || !coordinator.is_live(**attempt));
        unwanted.for_each(|(_, cancel)| cancel.request());
        if state.is_leaving {
            self.has_work.notify_all();
            self.has_news.notify_all();
        }
    }

    fn keep_time(&self) -> Result<()> {
        let pace = &self.worker.pace;
        let mut state = self.state.lock();
        let mut last_read = state.journal.now();
        loop {
            self.review(&mut state);
            if state.is_leaving {
                return Ok(());
            }
            self.has_news.wait_for(&mut state, Duration::from_millis(pace.interval() / TICKS));
            let now = state.journal.now();
            let is_idle = state.running.is_empty() && state.queue.is_empty();
            if is_idle || now - last_read >= pace.interval() {
                last_read = now;
                state.journal.catch_up()?;
            }
            if pace.should_return(now.saturating_sub(state.claimed)) {
                state.return_queue()?;
            }
            self.publish_what_is_due(&mut state)?;
            self.report(&state, false);
            if !(state.running.is_empty() && state.queue.is_empty()) {
                state.last_busy = now;
            } else if state.held.is_empty() && state.publishers == 0 {
                state.is_leaving |=
                    !pace.should_stay(state.journal.coordinator(), now.saturating_sub(state.last_busy));
            }
            // Time alone can make an attempt worth racing.
            self.has_work.notify_one();
        }
    }

    /// With every slot at rest: gives back what was not begun, and publishes what has finished.
    fn clock_out(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.return_queue()?;
        self.publish_the_rest(&mut state)?;
        self.report(&state, true);
        Ok(())
    }

    fn report(&self, state: &MutexGuard<'_, State>, is_last: bool) {
        let held_in = |stage| state.held.iter().filter(|held| held.attempt().stage == stage).count();
        let activity = self.activity.lock();
        let shown = |(running, monitor): &(RunningAttempt, Monitor)| {
            let mut running = running.clone();
            monitor.show(&mut running);
            running
        };
        let heartbeat = Heartbeat {
            running: activity.running.values().map(shown).collect(),
            held: [MAPS, REDUCES].map(held_in),
            message: activity.message.clone(),
        };
        drop(activity);
        self.worker.host.hear(heartbeat, state.journal.coordinator(), is_last);
    }
}

impl State {
    fn return_queue(&mut self) -> Result<()> {
        let mut unbegun = Vec::from(std::mem::take(&mut self.queue));
        unbegun.retain(|&attempt| self.journal.coordinator().is_live(attempt));
        if unbegun.is_empty() {
            Ok(())
        } else {
            self.journal.append(&Page::of(vec![Entry::Returned(unbegun)]))
        }
    }
}
