//! Works out where a job's time went, from what its attempts measured.

use std::collections::BTreeMap;

use super::advice::{Evidence, advice};
use crate::Result;
use crate::base::clock::now;
use crate::base::counters::{Counters, MAP_OUTPUT_RECORDS};
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::client::job_client::JobClient;
use crate::contracts::figures::{Figures, FlowStep, Link, PHASES, Phase, Profile, Spent};
use crate::contracts::status::{JobStatus, State, TaskEvent};
use crate::format::FileRange;

const LINKS_SHOWN: usize = 8;
const KEYS_SHOWN: usize = 5;
/// The sketch cannot tell a smaller share from chance.
const LEAST_KEY_SHARE: f64 = 0.02;

/// An attempt that has ended, or one that is running, up to now.
pub(super) struct Ran<'a> {
    pub attempt: &'a AttemptId,
    pub state: State,
    pub started: u64,
    pub finished: u64,
    pub figures: Option<&'a Figures>,
    pub input: Option<&'a FileRange>,
}

impl Ran<'_> {
    pub fn millis(&self) -> u64 {
        self.finished.saturating_sub(self.started)
    }

    pub fn kind(&self) -> TaskKind {
        self.attempt.task().kind()
    }

    pub fn spent(&self, phase: Phase) -> f64 {
        self.figures.map_or(0.0, |figures| figures.millis[phase as usize].into())
    }

    /// Its time by phase, and then what it has not told of.
    fn by_phase(&self) -> [f64; PHASES.len() + 1] {
        let (mut all, whole) = ([0.0; PHASES.len() + 1], self.millis() as f64);
        let Some(figures) = self.figures else {
            all[PHASES.len()] = whole;
            return all;
        };
        let measured: f64 = figures.millis.iter().map(|&own| f64::from(own)).sum();
        // Its own clock is the finer one, and may have more.
        let scale = if measured > whole { whole / measured } else { 1.0 };
        all.iter_mut().zip(figures.millis).for_each(|(own, millis)| *own = f64::from(millis) * scale);
        all[Phase::Start as usize] += (whole - measured).max(0.0);
        all
    }
}

impl Profile {
    /// The profile of a job as its runner knows it now.
    pub fn fetch(client: &JobClient, job: &JobId) -> Result<Self> {
        Ok(Self::of(&client.status(job)?, &client.task_events(job, 0)?, &client.counters(job)?))
    }

    /// The profile of a job of which this much is known.
    pub fn of(status: &JobStatus, events: &[TaskEvent], counters: &Counters) -> Self {
        let ended = events.iter().map(|event| {
            let (figures, TaskEvent { attempt, state, started, finished, .. }) =
                (event.figures.as_deref(), event);
            let input = figures.and_then(|own| own.input().first());
            Ran { attempt, state: *state, started: *started, finished: *finished, figures, input }
        });
        let end = status.finished.unwrap_or_else(|| match status.state.is_final() {
            true => events.iter().map(|event| event.finished).fold(status.started, u64::max),
            false => now(),
        });
        // The status may be older than the events.
        let running = status
            .running
            .iter()
            .filter(|own| events.iter().rev().take(1000).all(|event| event.attempt != own.attempt));
        let running = running.map(|own| Ran {
            attempt: &own.attempt,
            state: State::Running,
            started: own.started,
            finished: end,
            figures: None,
            input: own.input.first(),
        });
        let mut all: Vec<_> = ended.chain(running).collect();
        all.sort_by_key(|own| own.finished);

        let (chain, millis) = (chain_of(&all), end.saturating_sub(status.started));
        let keys = keys_of(&all, counters.total(MAP_OUTPUT_RECORDS));
        let live_steps = status.running.iter().filter_map(|own| own.steps.as_ref());
        let steps = all
            .iter()
            .filter_map(|own| own.figures?.details.as_ref()?.steps.as_ref())
            .chain(live_steps)
            .next_back();
        let steps = steps.map_or(Vec::new(), |steps| steps.to_vec());
        let evidence = Evidence { status, counters, all: &all, millis: millis as f64, keys: &keys };
        Self {
            job: status.id.clone(),
            state: status.state,
            millis,
            times: times_of(status, &all, &chain, end),
            chain_length: chain.len(),
            chain: longest_links(chain),
            reducer_skew: evidence.reducer_skew(),
            advice: if steps.is_empty() { advice(&evidence) } else { Vec::new() },
            keys,
            step_chain: step_chain(&steps),
            steps,
        }
    }
}

/// Back from the last attempt to end: each had to wait for the last one that ended before it began.
fn chain_of<'a>(mut by_end: &'a [Ran<'a>]) -> Vec<&'a Ran<'a>> {
    let mut chain = Vec::new();
    while let Some(last) = by_end.last() {
        // Of those that end together, the longest is the one to name.
        let tied = by_end.partition_point(|own| own.finished < last.finished);
        let link = by_end[tied..].iter().max_by_key(|own| own.millis()).unwrap_or(last);
        chain.push(link);
        by_end = &by_end[..by_end[..tied].partition_point(|own| own.finished <= link.started)];
    }
    chain.reverse();
    chain
}

fn longest_links(mut chain: Vec<&Ran<'_>>) -> Vec<Link> {
    chain.sort_by_key(|own| std::cmp::Reverse(own.millis()));
    chain.truncate(LINKS_SHOWN);
    chain.sort_by_key(|own| own.started);
    let link = |own: &&Ran<'_>| Link {
        attempt: own.attempt.clone(),
        state: own.state,
        millis: own.millis(),
        input: own.input.map(ToString::to_string),
    };
    chain.iter().map(link).collect()
}

fn times_of(status: &JobStatus, all: &[Ran<'_>], chain: &[&Ran<'_>], end: u64) -> Vec<Spent> {
    // A short map among very many has no figures, and is taken to be like those that have.
    let is_map = |own: &Ran<'_>| own.kind() == TaskKind::Map && own.state == State::Succeeded;
    let mut of_maps = [0.0; PHASES.len() + 1];
    for own in all.iter().filter(|own| is_map(own) && own.figures.is_some()) {
        of_maps.iter_mut().zip(own.by_phase()).for_each(|(sum, millis)| *sum += millis);
    }
    let measured: f64 = of_maps.iter().sum();
    let by_phase = |own: &Ran<'_>| match own.figures {
        None if is_map(own) && measured > 0.0 => of_maps.map(|sum| sum / measured * own.millis() as f64),
        _ => own.by_phase(),
    };
    let sum = |attempts: &mut dyn Iterator<Item = &Ran<'_>>| {
        attempts
            .map(by_phase)
            .fold([0.0; PHASES.len() + 1], |sum, own| std::array::from_fn(|at| sum[at] + own[at]))
    };
    let (mut wall, tasks) = (sum(&mut chain.iter().copied()), sum(&mut all.iter()));
    let queue = all.iter().map(|own| own.started).min().unwrap_or(end).saturating_sub(status.started) as f64;
    if status.state.is_final() {
        wall[Phase::Commit as usize] +=
            end.saturating_sub(all.last().map_or(end, |last| last.finished)) as f64;
    }
    let between = (end.saturating_sub(status.started) as f64 - queue - wall.iter().sum::<f64>()).max(0.0);
    let unmeasured = if status.state.is_final() { "not measured" } else { "still running" };
    let phases = PHASES.into_iter().chain([unmeasured]).zip(wall.into_iter().zip(tasks));
    let rows = [("queue", (queue, 0.0))].into_iter().chain(phases).chain([("between tasks", (between, 0.0))]);
    let rounded = |millis: f64| (millis * 100.0).round() / 100.0;
    rows.map(|(on, (wall, tasks))| Spent {
        on: on.into(),
        wall_millis: rounded(wall),
        task_millis: rounded(tasks),
    })
    .filter(|own| own.wall_millis + own.task_millis > 0.0)
    .collect()
}

fn keys_of(all: &[Ran<'_>], records: u64) -> Vec<(String, f64)> {
    // A map that ran twice counts once.
    let winners = all.iter().filter(|own| own.state == State::Succeeded);
    let by_task: BTreeMap<_, _> =
        winners.filter_map(|own| Some((own.attempt.task(), &own.figures?.details.as_ref()?.keys))).collect();
    let mut totals = BTreeMap::<&str, u64>::new();
    by_task.into_values().flatten().for_each(|(key, count)| *totals.entry(key).or_default() += count);
    let shares = totals
        .into_iter()
        .map(|(key, count)| (key.to_owned(), (count as f64 / records.max(1) as f64).min(1.0)));
    let mut keys: Vec<_> = shares.filter(|&(_, share)| share >= LEAST_KEY_SHARE).collect();
    keys.sort_by(|a, b| b.1.total_cmp(&a.1));
    keys.truncate(KEYS_SHOWN);
    keys
}

fn step_chain(steps: &[FlowStep]) -> Vec<String> {
    let last_of = |is_candidate: &dyn Fn(&FlowStep) -> bool| {
        steps
            .iter()
            .filter(|own| own.started.is_some() && is_candidate(own))
            .max_by_key(|own| own.finished.unwrap_or(u64::MAX))
    };
    let back =
        std::iter::successors(last_of(&|_| true), |step| last_of(&|own| step.reads.contains(&own.name)));
    let mut chain: Vec<_> = back.take(steps.len()).map(|step| step.name.clone()).collect();
    chain.reverse();
    chain
}
