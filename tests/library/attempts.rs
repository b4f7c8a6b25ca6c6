//! The rules of attempts as a typed job meets them: time-outs, races and retries.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use howdah::job::State;
use howdah::typed::{Emitter, Mapper, Reducer, Values};
use howdah::{Context, Job, Pipeline, Record, Result, error, keys};

use crate::job_of;
use crate::support::Sandbox;

/// Passes each line on. It never comes back from `hang`, nor in a first attempt from `stall`.
struct Lines {
    attempt: u32,
    pause: Duration,
}

impl Mapper for Lines {
    type Key = String;
    type Value = u32;

    fn map(&mut self, line: Record, out: &mut Emitter<String, u32>) -> Result<()> {
        while line.value() == b"hang" || line.value() == b"stall" && self.attempt == 0 {
            std::thread::park();
        }
        std::thread::sleep(self.pause);
        out.emit(line.text()?, self.attempt);
        Ok(())
    }
}

struct Sum {
    must_fail: bool,
}

impl Reducer<String, u32> for Sum {
    type Key = String;
    type Value = u32;
    const STATELESS: bool = true;

    fn reduce(
        &mut self,
        key: &str,
        values: &mut Values<String, u32>,
        out: &mut Emitter<String, u32>,
    ) -> Result<()> {
        if self.must_fail {
            return Err(error!(Task, "told to fail"));
        }
        out.emit(key, values.sum::<u32>());
        Ok(())
    }
}

/// The job, and how many mappers it has started.
fn lines_job(sandbox: &Sandbox, pause: Duration, reducer_failures: u32) -> (Job, Arc<AtomicUsize>) {
    let started = Arc::new(AtomicUsize::new(0));
    let count = started.clone();
    let job = job_of(sandbox, move |_: &Context| {
        let count = count.clone();
        let mapped = Pipeline::map(move |task| {
            count.fetch_add(1, SeqCst);
            task.counter("own", "mappers")?.add(1);
            Ok(Lines { attempt: task.attempt().number(), pause })
        });
        Ok(mapped.reduce(move |task| Ok(Sum { must_fail: task.attempt().number() < reducer_failures })))
    });
    (job, started)
}

fn states(job: &Job, task: &str) -> Vec<State> {
    let mut events = job.client().unwrap().task_events(job.id().unwrap(), 0).unwrap();
    events.retain(|event| event.attempt.task().short() == task);
    events.sort_by_key(|event| event.attempt.number());
    events.iter().map(|event| event.state).collect()
}

#[test]
fn a_task_that_hangs_times_out_and_is_tried_again() -> Result<()> {
    let sandbox = Sandbox::new();
    let (mut job, _) = lines_job(sandbox.write("in", "a\nstall\n"), Duration::ZERO, 0);
    job.set(keys::TASK_TIMEOUT, "1s")?.wait_for_completion(false)?;
    assert_eq!(sandbox.read("out/part-r-00000"), "a\t1\nstall\t1\n");
    assert_eq!(states(&job, "m_000000"), [State::Failed, State::Succeeded]);

    let sandbox = Sandbox::new();
    let (mut job, _) = lines_job(sandbox.write("in", "hang\n"), Duration::ZERO, 0);
    job.set(keys::TASK_TIMEOUT, 200)?.set("mapreduce.map.maxattempts", 2)?;
    let report = job.wait_for_completion(false).unwrap_err().to_string();
    assert!(
        ["timed out", keys::TASK_TIMEOUT, "tried 2 times"].iter().all(|text| report.contains(text)),
        "{report}"
    );
    sandbox.assert_tidy();
    Ok(())
}

#[test]
fn a_task_that_is_slow_over_each_record_does_not_time_out() -> Result<()> {
    let sandbox = Sandbox::new();
    let (mut job, started) = lines_job(sandbox.write("in", "a\n".repeat(150)), Duration::from_millis(30), 0);
    job.set(keys::TASK_TIMEOUT, "2s")?.wait_for_completion(false)?;
    assert_eq!(started.load(SeqCst), 1);
    Ok(())
}

#[test]
fn a_record_that_hangs_the_mapper_can_be_skipped() -> Result<()> {
    let sandbox = Sandbox::new();
    let (mut job, _) = lines_job(sandbox.write("in", "a\nhang\n"), Duration::ZERO, 0);
    job.set(keys::TASK_TIMEOUT, "1s")?.set(keys::SKIP_MAX_RECORDS, 1)?.wait_for_completion(false)?;
    assert_eq!(sandbox.read("out/_skipped/part-m-00000"), "hang\n");
    Ok(())
}

#[test]
fn a_task_that_stalls_is_raced_and_counts_once() -> Result<()> {
    let sandbox = Sandbox::new();
    let (mut job, _) = lines_job(sandbox.write("in/a", "stall\n").write("in/b", "b\n"), Duration::ZERO, 0);
    job.set("mapreduce.map.speculative", true)?
        .set(keys::SPLIT_STRATEGY, "whole-file")?
        .set(keys::THREADS, 2)?;
    job.wait_for_completion(false)?;
    assert_eq!(sandbox.read("out/part-r-00000"), "b\t0\nstall\t1\n");
    assert_eq!(states(&job, "m_000000"), [State::Killed, State::Succeeded]);
    assert_eq!(job.counters()?.get("own", "mappers"), Some(2));
    Ok(())
}

#[test]
fn a_reducer_that_frees_its_input_costs_one_more_run_of_the_maps_at_most() -> Result<()> {
    let sandbox = Sandbox::new();
    let lines: String = (0..20_000).map(|line| format!("{line:01000}\n")).collect();
    let (mut job, started) = lines_job(sandbox.write("in", lines), Duration::ZERO, 3);
    job.set(keys::SPLIT_STRATEGY, "whole-file")?.set(keys::THREADS, 2)?.wait_for_completion(false)?;
    assert_eq!(started.load(SeqCst), 2);
    assert_eq!(job.counters()?.get("own", "mappers"), Some(1));
    assert_eq!(sandbox.read("out/part-r-00000").lines().count(), 20_000);
    Ok(())
}
