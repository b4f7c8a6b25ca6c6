//! One slot's round: take an attempt, and run it.

use super::{Shift, State};
use crate::attempt::run::TaskRequest;
use crate::base::clock::now;
use crate::contracts::status::RunningAttempt;
use crate::coordinator::{Attempt, Entry};
use crate::engine::catch::catch;
use crate::engine::handle::Monitor;
use crate::journal::{Inputs, Page, REDUCES, attempt_id};
use crate::{Cancel, Result};

/// An attempt that a slot has begun.
pub(super) struct Assignment {
    pub attempt: Attempt,
    pub request: TaskRequest,
    pub basis: u64,
    pub inputs: Inputs,
    pub cancel: Cancel,
    pub started: u64,
}

impl Shift<'_> {
    pub(super) fn run_attempts(&self) -> Result<()> {
        let job = self.worker.job;
        while let Some(assignment) = self.next_assignment()? {
            let cancel = assignment.cancel.clone();
            let _stops_on_halt = self.worker.halt.cancel.on_request(move || cancel.request());
            let core = job.context().supervisor().map(|flow| flow.take_core());
            let monitor = self.monitor(&assignment);
            let report = catch(|| Ok(self.worker.launcher.launch(job, &assignment.request, &monitor)));
            let report =
                report.unwrap_or_else(|panic| job.failed(&assignment.request.attempt, panic, String::new()));
            drop(core);
            self.activity.lock().running.remove(&assignment.attempt);
            self.end(assignment, report)?;
        }
        Ok(())
    }

    /// Waits for an attempt to run. None means that the worker is leaving.
    fn next_assignment(&self) -> Result<Option<Assignment>> {
        let mut state = self.state.lock();
        loop {
            self.review(&mut state);
            if state.is_leaving {
                return Ok(None);
            }
            if let Some(assignment) = self.begin_next(&mut state)? {
                // There may be more, for the next slot that waits.
                self.has_work.notify_one();
                return Ok(Some(assignment));
            }
            if !self.claim(&mut state)? {
                self.has_work.wait(&mut state);
            }
        }
    }

    /// Fills the queue, and says whether there was anything to take.
    fn claim(&self, state: &mut State) -> Result<bool> {
        let pace = &self.worker.pace;
        let free = pace.slots - state.running.len();
        let mut is_fresh = false;
        loop {
            let coordinator = state.journal.coordinator();
            let held = state.held.iter().map(|held| &held.success);
            let attempts = pace.claim(coordinator, held, free, state.journal.now());
            if attempts.is_empty() || coordinator.round() != self.worker.round {
                return Ok(false);
            }
            // Storage is asked only once there seems to be work, and the answer may then be another.
            if state.journal.is_stored() && !std::mem::replace(&mut is_fresh, true) {
                state.journal.catch_up()?;
                continue;
            }
            let started = Entry::Started { worker: self.worker.name.clone(), attempts: attempts.clone() };
            if state.journal.offer(&Page::of(vec![started]))? {
                state.queue.extend(attempts);
                state.claimed = state.journal.now();
                return Ok(true);
            }
        }
    }

    fn begin_next(&self, state: &mut State) -> Result<Option<Assignment>> {
        let coordinator = state.journal.coordinator();
        while state.queue.front().is_some_and(|&attempt| !coordinator.is_live(attempt)) {
            state.queue.pop_front();
        }
        let Some(&attempt) = state.queue.front() else { return Ok(None) };
        let Some(basis) = coordinator.basis(attempt.stage) else {
            return state.return_queue().map(|()| None);
        };
        state.queue.pop_front();

        let job = self.worker.job;
        let mut request = TaskRequest::new(attempt_id(job.id(), attempt));
        request.may_skip = coordinator.may_skip(attempt);
        if self.worker.launcher.is_remote() {
            request.shuffle_folder = Some(job.shuffle_folder());
        } else {
            let own_share = coordinator.plan(attempt.stage).tasks.div_ceil(self.worker.pace.workers.max(1));
            request.sharers = self.worker.pace.slots.min(own_share);
            request.is_merged_later = state.journal.is_stored();
        }
        let inputs = if attempt.stage == REDUCES { state.journal.inputs() } else { Inputs::default() };
        request.maps = inputs.outputs.clone();
        let cancel = Cancel::default();
        state.running.insert(attempt, cancel.clone());
        Ok(Some(Assignment { attempt, request, basis, inputs, cancel, started: now() }))
    }

    fn monitor(&self, assignment: &Assignment) -> Monitor {
        let attempt = assignment.attempt;
        let mut running = RunningAttempt::new(assignment.request.attempt.clone(), assignment.started);
        (running.input, running.more_input) = self.worker.job.input_of(&running.attempt);
        running.worker = self.worker.name.to_string();
        let activity = self.activity.clone();
        let monitor = Monitor::new(assignment.cancel.clone(), move |share, message| {
            let activity = &mut *activity.lock();
            // Code that was left behind may still report.
            let Some((running, _)) = activity.running.get_mut(&attempt) else { return };
            running.progress = share;
            if let Some(message) = message {
                running.message = Some(message.to_owned());
                activity.message = Some((now(), message.to_owned()));
            }
        });
        self.activity.lock().running.insert(attempt, (running, monitor.clone()));
        monitor
    }
}
