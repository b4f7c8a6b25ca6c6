//! What becomes of an attempt that has ended.

use super::publishing::Held;
use super::slot::Assignment;
use super::{Shift, State};
use crate::attempt::run::{TaskOutcome, TaskReport};
use crate::base::counters::MAP_SKIPPED_RECORDS;
use crate::contracts::status::{Failure, State as Outcome, TaskEvent};
use crate::coordinator::{Attempt, Decision, Entry, Fault, Success};
use crate::journal::{Page, Report, attempt_of, fault_of};
use crate::{ErrorKind, Result};

impl Shift<'_> {
    pub(super) fn end(&self, assignment: Assignment, report: TaskReport) -> Result<()> {
        let id = &assignment.request.attempt;
        let mut event = TaskEvent::new(id.clone(), Outcome::Succeeded, assignment.started);
        (event.message, event.figures) = (report.status, report.figures);
        if !report.log.is_empty() {
            self.worker.host.keep_log(id, &report.log, report.result.is_err())?;
        }
        let mut state = match report.result {
            Ok(outcome) => self.succeed(&assignment, event, outcome),
            Err(failure) => self.fail(&assignment, event, failure)?,
        };
        state.running.remove(&assignment.attempt);
        self.publish_what_is_due(&mut state)?;
        if state.running.is_empty() && state.journal.is_stored() && !self.has_more_to_do(&state) {
            self.has_news.notify_one();
        }
        Ok(())
    }

    pub(super) fn has_more_to_do(&self, state: &State) -> bool {
        let coordinator = state.journal.coordinator();
        !state.queue.is_empty()
            || coordinator.ready_stages(self.worker.pace.stage).any(|stage| coordinator.waiting(stage) > 0)
    }

    fn succeed(
        &self,
        assignment: &Assignment,
        event: TaskEvent,
        outcome: TaskOutcome,
    ) -> parking_lot::MutexGuard<'_, State> {
        let TaskOutcome { counters, map_output, commit } = outcome;
        // Comparing bytes lets finished reducers outlive a map that runs again, which is worth a pass only on storage.
        let is_compared = self.worker.pace.workers > 0 || self.worker.launcher.is_remote();
        let digest = map_output.as_ref().filter(|_| is_compared).map(|output| output.digest());
        let mut success = Success::new(
            assignment.attempt,
            assignment.basis,
            digest.unwrap_or(assignment.attempt.number.into()),
        );
        success.skipped = counters.total(MAP_SKIPPED_RECORDS);
        success.millis = event.finished.saturating_sub(event.started);
        let bytes = map_output.as_ref().map_or(0, |output| output.len());
        let report = Report { event, success: Some((counters, commit)), failure: None };
        let mut state = self.state.lock();
        let ended = state.journal.now();
        state.held.push(Held { success, output: map_output, bytes, report, ended });
        state
    }

    fn fail(
        &self,
        assignment: &Assignment,
        event: TaskEvent,
        failure: Failure,
    ) -> Result<parking_lot::MutexGuard<'_, State>> {
        // Only a request to stop ends this wait early.
        drop(assignment.cancel.poll(self.worker.grace_period, || Ok(self.worker.halt.is_requested())));
        let mut page = Page::of(Vec::new());
        if assignment.cancel.is_requested() || self.worker.halt.is_requested() {
            self.add_kill(&mut page, event);
        } else {
            let lost = self.lost_inputs(assignment, &failure);
            let is_spent = assignment.inputs.outputs.iter().any(|output| output.is_spent());
            let fault = if lost.is_empty() || is_spent {
                fault_of(&event.attempt, &failure)
            } else {
                Fault::InputLost
            };
            page.entries.extend(lost.into_iter().map(Entry::OutputLost));
            self.add_failure(&mut page, event, failure, fault);
        }
        let mut state = self.state.lock();
        state.append_ends(&page)?;
        Ok(state)
    }

    /// The maps whose output a reducer that failed could not read, or has used up.
    fn lost_inputs(&self, assignment: &Assignment, failure: &Failure) -> Vec<Attempt> {
        let may_be_damage = matches!(failure.cause.kind(), ErrorKind::Corrupt | ErrorKind::NotFound);
        let partition = assignment.attempt.task as usize;
        let inputs = assignment.inputs.attempts.iter().zip(assignment.inputs.outputs.iter());
        let lost = inputs.filter(|(_, output)| match output.is_spent() {
            true => failure.cause.is_retryable(),
            // Storage that does not answer says nothing against the map.
            false => may_be_damage && !self.worker.job.is_sound(output, partition).unwrap_or(true),
        });
        lost.map(|(&attempt, _)| attempt).collect()
    }

    pub(super) fn add_kill(&self, page: &mut Page, event: TaskEvent) {
        self.discard(&event);
        page.entries.push(Entry::Killed(attempt_of(&event.attempt)));
        page.reports.push(Report {
            event: TaskEvent { state: Outcome::Killed, ..event },
            success: None,
            failure: None,
        });
    }

    pub(super) fn add_failure(&self, page: &mut Page, event: TaskEvent, failure: Failure, fault: Fault) {
        self.discard(&event);
        page.entries.push(Entry::Failed(attempt_of(&event.attempt), fault));
        let event = TaskEvent { state: Outcome::Failed, cause: Some(failure.cause.clone()), ..event };
        page.reports.push(Report { event, success: None, failure: Some(failure.into()) });
    }

    fn discard(&self, event: &TaskEvent) {
        // The job's commit or abort removes whatever this leaves.
        drop(self.worker.job.abort_attempt(&event.attempt));
    }
}

impl State {
    /// Appends a page of kills and failures, unless the log has ended all those attempts already.
    pub(super) fn append_ends(&mut self, page: &Page) -> Result<()> {
        let is_live = |report: &Report| self.journal.coordinator().is_live(attempt_of(&report.event.attempt));
        if !page.reports.iter().any(is_live) {
            return Ok(());
        }
        self.journal.append(page)?;
        let decision = self.journal.coordinator().decision();
        let fatal =
            page.reports.iter().find(|own| decision == Decision::GiveUp(attempt_of(&own.event.attempt)));
        self.fatal = self.fatal.take().or(fatal.and_then(|report| report.failure.as_deref().cloned()));
        Ok(())
    }
}
