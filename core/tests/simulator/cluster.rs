//! A random job on a cluster that starts workers in rounds, and mistreats them for a while.

use std::collections::BTreeSet;

use fastrand::Rng;
use howdah_core::coordinator::{Decision, Entry, Pace, Plan, StagePlan};

use crate::truth::Truth;
use crate::worker::{Step, Worker};

/// Trouble stops at this time, and the job must then end before the next.
const CALM_MILLIS: u64 = 40_000;
const DEADLINE_MILLIS: u64 = 1_500_000;

fn random_plan(random: &mut Rng) -> Plan {
    let stage = |index: u32| {
        let tasks = if random.u32(..20) == 0 { random.usize(65..90) } else { random.usize(..7) };
        let inputs: Vec<u32> = (0..index).filter(|_| random.u32(..4) > 0).collect();
        let mut stage = StagePlan::new(tasks, &inputs);
        stage.max_attempts = random.u32(1..5);
        stage.is_raced = random.bool();
        stage.successors = (1..tasks as u32).map(Some).collect();
        stage
    };
    let mut plan = Plan::new((0..4).map(stage).collect());
    plan.stages.truncate(random.usize(1..=4));
    plan.max_skipped = random.u64(..3);
    plan
}

/// Plays one schedule to its commit, and gives the kinds of trouble that it met.
pub fn play(seed: u64) -> BTreeSet<&'static str> {
    let mut random = Rng::with_seed(seed);
    let mut truth = Truth::new(seed, random_plan(&mut random));
    let one_in = [5, 15, 60][random.usize(..3)];
    let mut step = Step { truth: &mut truth, random: &mut random, now: 0, one_in };
    let mut workers = Vec::new();
    loop {
        // One set of workers for each stage in turn, as on a cluster, or one for all, as on one machine.
        let stages = step.truth.plan.stages.len() as u32;
        let sets: Vec<_> = if step.random.bool() { (0..stages).map(Some).collect() } else { vec![None] };
        let round = step.truth.auditor.round();
        for stage in sets {
            let count = step.random.usize(1..4);
            for index in 0..count {
                let mut pace = Pace::new(step.random.usize(1..4), count);
                pace.stage = stage;
                workers.push(Worker::new(format!("{stage:?}-{index}").into(), pace, round, &mut step));
            }
            while workers.iter().any(|worker| !worker.is_given_up) {
                tick(&mut workers, &mut step);
            }
        }
        if judge(&mut step) {
            return truth.met;
        }
    }
}

fn tick(workers: &mut Vec<Worker>, step: &mut Step<'_>) {
    step.now += step.random.u64(1..400);
    step.truth.require(step.now < DEADLINE_MILLIS, "the job does not end");
    if step.now > CALM_MILLIS {
        step.one_in = u32::MAX;
    }
    step.random.shuffle(workers);
    let mut requeued = Vec::new();
    for worker in workers.iter_mut() {
        if worker.wakes > step.now {
            continue;
        }
        if worker.is_given_up {
            step.truth.meet("return from the dead");
        }
        worker.act(step);
        if !worker.is_given_up && step.is_unlucky() && step.random.u32(..4) == 0 {
            match step.random.u32(..3) {
                0 => worker.has_left = true,
                _ => worker.wakes = step.now + step.random.u64(..10_000),
            }
            step.truth.meet(if worker.has_left { "death" } else { "stall" });
            worker.is_given_up = worker.has_left || step.random.bool();
            if worker.is_given_up && step.random.bool() {
                requeued.push(Worker::new(worker.name.clone(), worker.pace, worker.round, step));
            }
        }
    }
    workers.retain(|worker| !worker.has_left);
    workers.extend(requeued);
}

/// The commit step, and a user who resumes a job that has failed. Says whether the job was committed.
fn judge(step: &mut Step<'_>) -> bool {
    step.truth.append(step.now, vec![Entry::RoundEnded]);
    match step.truth.auditor.decision() {
        Decision::Commit => {
            step.truth.check_commit();
            return true;
        }
        Decision::GoOn => return false,
        Decision::GiveUp(attempt) => step.truth.check_give_up(attempt),
        _ => {
            // The user mends the input, which here means that the tasks that skipped records run again.
            let skippers = step.truth.executions.iter().filter(|(_, ran)| ran.skipped > 0);
            let entries = skippers.map(|(&attempt, _)| Entry::OutputLost(attempt)).collect();
            step.truth.append(step.now, entries);
            step.truth.meet("too many skipped");
        }
    }
    step.truth.meet("resume");
    step.truth.epoch += step.random.u32(..2);
    step.truth.append(step.now, vec![Entry::Resumed { epoch: step.truth.epoch }]);
    false
}
