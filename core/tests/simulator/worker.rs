//! A worker as a cluster's are: it reads the log, takes attempts at its pace, and publishes them in groups.

use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use howdah_core::coordinator::{Attempt, Coordinator, Decision, Entry, Fault, Pace, Success};

use crate::truth::{Execution, Truth, hash};

pub struct Worker {
    pub name: Arc<str>,
    pub pace: Pace,
    pub round: u32,
    pub has_left: bool,
    /// It does nothing before this time.
    pub wakes: u64,
    /// The cluster no longer counts it among the living.
    pub is_given_up: bool,
    view: Coordinator,
    pages_read: usize,
    /// How late it sees what others write.
    lag: u64,
    born: u64,
    last_busy: u64,
    has_greeted: bool,
    queue: VecDeque<Attempt>,
    claimed: u64,
    /// Each with the time of its end, and what it reads.
    running: Vec<(Success, u64, Vec<Attempt>)>,
    held: Vec<(Success, u64)>,
    /// Merged and written to storage, and not yet in the log.
    written: Vec<Vec<Success>>,
    /// Entries that are right whatever has happened, and wait for their turn.
    outbox: Vec<Entry>,
}

/// The moment at which a worker acts.
pub struct Step<'a> {
    pub truth: &'a mut Truth,
    pub random: &'a mut Rng,
    pub now: u64,
    /// One in how many attempts meets trouble.
    pub one_in: u32,
}

impl Step<'_> {
    pub fn is_unlucky(&mut self) -> bool {
        self.random.u32(..self.one_in) == 0
    }
}

fn joined(members: &[Success]) -> Success {
    let mut all = members[0].clone();
    members[1..].iter().for_each(|member| all.join(member));
    all
}

impl Worker {
    pub fn new(name: Arc<str>, pace: Pace, round: u32, step: &mut Step<'_>) -> Self {
        Self {
            name,
            pace,
            round,
            has_left: false,
            wakes: step.now + step.random.u64(..1000),
            is_given_up: false,
            view: Coordinator::new(step.truth.plan.clone()),
            pages_read: 0,
            lag: [0, 0, 300, 3000][step.random.usize(..4)],
            born: step.now,
            last_busy: step.now,
            has_greeted: false,
            queue: VecDeque::new(),
            claimed: 0,
            running: Vec::new(),
            held: Vec::new(),
            written: Vec::new(),
            outbox: Vec::new(),
        }
    }

    /// Creates the next page, which fails if there is one that this worker has not seen.
    fn offer(&mut self, entries: Vec<Entry>, step: &mut Step<'_>) -> bool {
        if self.pages_read < step.truth.log.len() {
            step.truth.meet("late page");
            return false;
        }
        entries.iter().for_each(|entry| drop(self.view.handle(entry, step.now)));
        self.pages_read += 1;
        step.truth.append(step.now, entries);
        true
    }

    pub fn act(&mut self, step: &mut Step<'_>) {
        while let Some((_, page)) =
            step.truth.log.get(self.pages_read).filter(|(time, _)| time + self.lag <= step.now)
        {
            page.iter().for_each(|entry| drop(self.view.handle(entry, step.now)));
            self.pages_read += 1;
        }
        if !self.has_greeted && self.view.round() <= self.round {
            self.has_greeted = self.offer(vec![Entry::WorkerLost(self.name.clone())], step);
            return;
        }
        let must_leave = self.view.round() != self.round || self.view.decision() != Decision::GoOn;
        self.end_attempts(step, must_leave);
        self.publish(step, must_leave);
        self.queue.retain(|&attempt| self.view.is_live(attempt));
        let lacks_input = self.queue.front().is_some_and(|attempt| self.view.basis(attempt.stage).is_none());
        if !self.queue.is_empty()
            && (must_leave || lacks_input || self.pace.should_return(step.now - self.claimed))
        {
            step.truth.meet("returned claim");
            self.outbox.push(Entry::Returned(self.queue.drain(..).collect()));
        }
        if !self.outbox.is_empty() {
            if self.offer(self.outbox.clone(), step) {
                self.outbox.clear();
            }
            return;
        }
        while !must_leave && self.running.len() < self.pace.slots && self.begin_next(step) {}
        if !(self.running.is_empty() && self.queue.is_empty()) {
            self.last_busy = step.now;
        } else if self.held.is_empty() && self.written.is_empty() {
            self.has_left = must_leave || !self.pace.should_stay(&self.view, step.now - self.last_busy);
        }
    }

    fn begin_next(&mut self, step: &mut Step<'_>) -> bool {
        if self.queue.is_empty() {
            let held = self.held.iter().map(|(success, _)| success);
            let attempts = self.pace.claim(&self.view, held, self.pace.slots - self.running.len(), step.now);
            let started = Entry::Started { worker: self.name.clone(), attempts: attempts.clone() };
            if attempts.is_empty() || !self.offer(vec![started], step) {
                return false;
            }
            self.queue = attempts.into();
            self.claimed = step.now;
        }
        let attempt = self.queue.pop_front().unwrap();
        let inputs = step.truth.inputs(&self.view, attempt.stage);
        let input = step.truth.content_of(&inputs);
        // Half of all jobs write other records each time.
        let whim = if step.truth.seed.is_multiple_of(2) { attempt.number } else { 0 };
        let epoch = if step.truth.plan.stages[attempt.stage as usize].inputs.is_empty() {
            0
        } else {
            step.truth.epoch
        };
        let content = hash((input, epoch, whim));
        let skipped = step.random.u64(..=self.view.may_skip(attempt));
        step.truth.begin(attempt, Execution { content, input, epoch, skipped, has_succeeded: false });
        let mut success = Success::new(attempt, self.view.basis(attempt.stage).unwrap(), content);
        success.skipped = skipped;
        success.millis = if step.is_unlucky() { 15_000 } else { step.random.u64(..120) };
        self.running.push((success.clone(), step.now + success.millis, inputs));
        true
    }

    fn end_attempts(&mut self, step: &mut Step<'_>, must_leave: bool) {
        for (success, end, inputs) in std::mem::take(&mut self.running) {
            let attempt = success.attempts[0];
            // Damage hits the pieces of some readers only.
            let is_unreadable = |input: &&Attempt| {
                step.truth.damaged.contains(input) && hash((input, attempt.task)).is_multiple_of(3)
            };
            let lost: Vec<_> = inputs.iter().filter(is_unreadable).copied().collect();
            if must_leave || !self.view.is_live(attempt) {
                self.outbox.push(Entry::Killed(attempt));
            } else if end > step.now {
                self.running.push((success, end, inputs));
            } else if !lost.is_empty() {
                step.truth.meet("lost output");
                self.outbox.extend(lost.into_iter().map(Entry::OutputLost));
                self.outbox.push(Entry::Failed(attempt, Fault::InputLost));
            } else if step.is_unlucky() {
                let on_record = Fault::OnRecord { is_transient: step.random.bool() };
                let fault = [Fault::Transient, Fault::Transient, on_record, on_record, Fault::Permanent];
                step.truth.meet("failure");
                self.outbox.push(Entry::Failed(attempt, fault[step.random.usize(..fault.len())]));
            } else {
                step.truth.executions.get_mut(&attempt).unwrap().has_succeeded = true;
                let is_damaged = step.is_unlucky() && step.random.bool();
                step.truth.damaged.extend(is_damaged.then_some(attempt));
                self.held.push((success, step.now));
            }
        }
    }

    /// Writes the outputs in one step, and enters them in a later one.
    fn publish(&mut self, step: &mut Step<'_>, must_leave: bool) {
        if !self.written.is_empty() {
            // Some workers leave it to the coordinator to refuse a group, as any may.
            let is_careful = step.random.bool();
            for refused in
                self.written.extract_if(.., |group| is_careful && !self.view.accepts(&joined(group)))
            {
                step.truth.meet("refused success");
                self.held.extend(refused.into_iter().map(|success| (success, step.now)));
            }
            let entries = self.written.iter().map(|group| Entry::Finished(joined(group))).collect();
            if self.offer(entries, step) {
                self.written.clear();
            }
            return;
        }
        let Some((oldest, ended)) = self.held.first() else { return };
        let hold = self.pace.hold(&self.view, oldest.attempts[0].stage, ended - self.born);
        if !must_leave && ended + hold > step.now && !self.running.is_empty() {
            return;
        }
        for (success, _) in std::mem::take(&mut self.held) {
            let attempt = success.attempts[0];
            let follows = |group: &&mut Vec<Success>| {
                let last = group.last().unwrap();
                (last.attempts[0].stage, last.attempts[0].task + 1, last.basis)
                    == (attempt.stage, attempt.task, success.basis)
            };
            match self.written.last_mut().filter(follows) {
                _ if !self.view.accepts(&success) => self.outbox.push(Entry::Killed(attempt)),
                Some(group) => {
                    step.truth.meet("merged outputs");
                    group.push(success);
                }
                None => self.written.push(vec![success]),
            }
        }
    }
}
