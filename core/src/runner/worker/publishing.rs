//! Brings successes into the log. On storage they first wait for each other, so that their outputs share a file.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::{Shift, State};
use crate::base::ids::TaskKind;
use crate::coordinator::{Attempt, Entry, Success};
use crate::journal::{MAPS, Page, Report, fault_of};
use crate::shuffle::MapOutput;
use crate::{Cancel, Error, Result};

/// With this much for each reducer, a piece is worth its read, and waiting for more would only cost a spill.
const LARGE_PIECE: u64 = 4 << 20;
const LEAST_FILE: u64 = 32 << 20;

/// A success that is not yet in the log.
pub(super) struct Held {
    pub success: Success,
    pub output: Option<MapOutput>,
    pub bytes: u64,
    pub report: Report,
    /// By the journal's clock.
    pub ended: u64,
}

impl Held {
    pub fn attempt(&self) -> Attempt {
        self.success.attempts[0]
    }
}

/// Successes that count together, and their one output.
struct Group {
    members: Vec<Held>,
    output: Option<MapOutput>,
}

impl Group {
    fn success(&self) -> Success {
        let mut all = self.members[0].success.clone();
        self.members[1..].iter().for_each(|member| all.join(&member.success));
        all
    }
}

impl Shift<'_> {
    /// How many of the held successes, which are in the order of their ends, have outlasted the grace period.
    fn settled(&self, state: &mut State) -> usize {
        let now = state.journal.now();
        if !self.worker.halt.is_signalled.load(SeqCst) {
            state.last_unsignalled = now;
        }
        match self.worker.grace_period.as_millis() as u64 {
            0 => state.held.len(),
            grace => state.held.partition_point(|held| held.ended + grace <= state.last_unsignalled),
        }
    }

    pub(super) fn publish_what_is_due(&self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        let settled = self.settled(state);
        let Some(oldest) = state.held[..settled].first() else { return Ok(()) };
        let hold = self.worker.pace.hold(state.journal.coordinator(), oldest.attempt().stage, oldest.ended);
        let large_file = LEAST_FILE.max(self.worker.job.tasks(TaskKind::Reduce) as u64 * LARGE_PIECE);
        let is_due = oldest.ended + hold <= state.journal.now()
            || settled == state.held.len() && state.running.is_empty() && !self.has_more_to_do(state)
            || state.held[..settled].iter().map(|held| held.bytes).sum::<u64>() >= large_file;
        if is_due { self.publish(state, settled) } else { Ok(()) }
    }

    /// Waits for the last successes to settle. Those that a signal overtakes count as killed.
    pub(super) fn publish_the_rest(&self, state: &mut MutexGuard<'_, State>) -> Result<()> {
        while !state.held.is_empty() {
            let is_signalled = self.worker.halt.is_signalled.load(SeqCst);
            match self.settled(state) {
                0 if is_signalled => {
                    let mut page = Page::of(Vec::new());
                    std::mem::take(&mut state.held)
                        .into_iter()
                        .for_each(|held| self.add_kill(&mut page, held.report.event));
                    state.append_ends(&page)?;
                }
                settled if is_signalled || settled == state.held.len() => self.publish(state, settled)?,
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
        Ok(())
    }

    fn publish(&self, state: &mut MutexGuard<'_, State>, count: usize) -> Result<()> {
        let due: Vec<Held> = state.held.drain(..count).collect();
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|held| state.journal.coordinator().accepts(&held.success));
        let mut ends = Page::of(Vec::new());
        unwanted.into_iter().for_each(|held| self.add_kill(&mut ends, held.report.event));
        let is_here = |held: &Held| held.output.as_ref().is_some_and(|output| output.file().is_none());
        let (to_write, ready): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|held| state.journal.is_stored() && is_here(held));
        let mut groups: Vec<_> = ready
            .into_iter()
            .map(|held| Group { output: held.output.clone(), members: vec![held] })
            .collect();
        if !to_write.is_empty() {
            let neighbours = neighbours(to_write, &state.journal.coordinator().plan(MAPS).successors);
            state.publishers += 1;
            let written = MutexGuard::unlocked(state, || self.write_file(&neighbours));
            state.publishers -= 1;
            match written {
                Ok(outputs) => {
                    let group_of = |(members, output)| Group { members, output: Some(output) };
                    groups.extend(neighbours.into_iter().zip(outputs).map(group_of));
                }
                Err(cause) => {
                    neighbours.into_iter().flatten().for_each(|held| self.blame(&mut ends, held, &cause))
                }
            }
        }
        state.append_ends(&ends)?;
        self.enter(state, groups)?;
        self.has_work.notify_one();
        self.review(state);
        Ok(())
    }

    fn write_file(&self, neighbours: &[Vec<Held>]) -> Result<Vec<MapOutput>> {
        let job = self.worker.job;
        let outputs_of =
            |members: &Vec<Held>| members.iter().filter_map(|held| held.output.clone()).collect();
        let members: Vec<Vec<MapOutput>> = neighbours.iter().map(outputs_of).collect();
        // An attempt is written again if a neighbour loses its race meanwhile.
        let name = format!("{}.{:08x}", neighbours[0][0].report.event.attempt, fastrand::u32(..));
        // Finished work is kept even by a worker that is told to stop.
        job.publish(&job.shuffle_folder().join(&name), &members, &Cancel::default())
    }

    fn blame(&self, page: &mut Page, held: Held, cause: &Error) {
        let event = held.report.event;
        if let Err(failure) = self.worker.job.failed(&event.attempt, cause.clone(), String::new()).result {
            let fault = fault_of(&event.attempt, &failure);
            self.add_failure(page, event, failure, fault);
        }
    }

    /// Writes the groups that still count into the log. The others' members are held again, to be judged one by one.
    fn enter(&self, state: &mut State, mut groups: Vec<Group>) -> Result<()> {
        if !groups.is_empty() {
            state.journal.catch_up()?;
        }
        loop {
            let refused =
                groups.extract_if(.., |group| !state.journal.coordinator().accepts(&group.success()));
            let refused: Vec<Held> = refused.flat_map(|group| group.members).collect();
            if !refused.is_empty() {
                state.held.extend(refused);
                state.held.sort_by_key(|held| held.ended);
            }
            if groups.is_empty() {
                return Ok(());
            }
            let mut page = Page::of(groups.iter().map(|group| Entry::Finished(group.success())).collect());
            for group in &groups {
                page.outputs.extend(group.output.clone().map(|output| (group.members[0].attempt(), output)));
                page.reports.extend(group.members.iter().map(|held| held.report.clone()));
            }
            if state.journal.offer(&page)? {
                let ends_maps = !page.outputs.is_empty() && state.journal.coordinator().unfinished(MAPS) == 0;
                return if ends_maps && self.worker.pace.workers > 1 {
                    state.journal.write_summary()
                } else {
                    Ok(())
                };
            }
        }
    }
}

/// Sorts maps into stretches of neighbours in input order. Of two attempts at one task, each stands in its own.
fn neighbours(mut maps: Vec<Held>, successors: &[Option<u32>]) -> Vec<Vec<Held>> {
    maps.sort_by_key(|held| held.output.as_ref().map(MapOutput::place));
    let mut stretches: Vec<Vec<Held>> = Vec::new();
    for held in maps {
        let follows = |before: &Held| {
            successors.get(before.attempt().task as usize) == Some(&Some(held.attempt().task))
        };
        match stretches.last_mut().filter(|stretch| stretch.last().is_some_and(follows)) {
            Some(stretch) => stretch.push(held),
            None => stretches.push(vec![held]),
        }
    }
    stretches
}
