//! Random jobs, inputs, splits, budgets and faults against a trivial model.
//!
//! A job either succeeds with exactly the model's parts and counters, or meets a fault and publishes nothing wrong.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use howdah::protocol::{LaunchingRunner, SubmissionProtocol, TaskLauncher};
use howdah::task::{Monitor, StagedJob, TaskReport, TaskRequest};
use howdah::testing::{Call, Faults};
use howdah::typed::{Emitter, Mapper, Reducer, Values};
use howdah::{Cancel, Context, Job, Pipeline, Plugin, Record, Registry, Result, error, keys};

use crate::context_in;
use crate::support::{Sandbox, files_below};

struct Fields;

impl Mapper for Fields {
    type Key = String;
    type Value = String;

    fn map(&mut self, line: Record, out: &mut Emitter<String, String>) -> Result<()> {
        let (key, value) = line.text()?.split_once(' ').unwrap();
        out.emit(key, value);
        Ok(())
    }
}

/// Joining values end to end shows any that is lost, repeated or out of order.
struct Concatenate<const STATELESS: bool>;

impl<const STATELESS: bool> Reducer<String, String> for Concatenate<STATELESS> {
    type Key = String;
    type Value = String;
    const STATELESS: bool = STATELESS;

    fn reduce(
        &mut self,
        key: &str,
        values: &mut Values<String, String>,
        out: &mut Emitter<String, String>,
    ) -> Result<()> {
        out.emit(key, values.collect::<String>());
        Ok(())
    }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn random_pipeline(random: &mut Rng) -> Pipeline {
    let mut mapped = Pipeline::map(|_| Ok(Fields)).partition_with(|key, reduces| key.len() % reduces);
    if random.bool() {
        mapped = mapped.combine(|earlier, later| earlier + &later);
    }
    if random.usize(..4) == 0 {
        mapped = mapped.sort_by(|key| (key.to_owned(), 0_u8));
    }
    match random.bool() {
        true => mapped.reduce(|_| Ok(Concatenate::<true>)),
        false => mapped.reduce(|_| Ok(Concatenate::<false>)),
    }
}

/// Writes some input files, and gives their records in input order.
fn random_input(random: &mut Rng, sandbox: &Sandbox) -> Vec<(String, String)> {
    let (stem, distinct) = ("k".repeat(pick(random, &[0, 7, 120])), pick(random, &[1, 20, 100_000]));
    let mut records = Vec::new();
    for file in 0..random.usize(1..5) {
        let mut text = String::new();
        for _ in 0..pick(random, &[0, 1, 40, 700]) {
            let padding = "-".repeat(if random.usize(..200) == 0 { 5000 } else { 0 });
            let (key, value) =
                (format!("{stem}{}", random.u32(..distinct)), format!("{padding}{};", records.len()));
            text += &format!("{key} {value}{}", pick(random, &["\n", "\n", "\r\n", "\r"]));
            records.push((key, value));
        }
        sandbox.write(&format!("in/{file}"), if random.bool() { text.trim_end() } else { &text });
    }
    records
}

fn model(records: &[(String, String)], reduces: usize) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut groups = BTreeMap::<&str, String>::new();
    records.iter().for_each(|(key, value)| groups.entry(key).or_default().push_str(value));
    let part = |index| {
        let own = groups.iter().filter(|(key, _)| key.len() % reduces == index);
        (
            format!("part-r-{index:05}").into(),
            own.flat_map(|(key, all)| format!("{key}\t{all}\n").into_bytes()).collect(),
        )
    };
    (0..reduces).map(part).chain([("_SUCCESS".into(), Vec::new())]).collect()
}

pub fn break_storage(random: &mut Rng, faults: &Faults) {
    use Call::*;
    for _ in 0..random.usize(..3) {
        let call = pick(random, &[Any, Any, Status, Open, Read, Read, Create, Write, Close, Rename, Delete]);
        match random.usize(..8) {
            0 => faults.fill_after(random.usize(..40_000)),
            1 => faults.fail_from(Any, "", random.usize(1..150)),
            2 | 3 => faults.shorten_reads(pick(random, &[13, 500])),
            _ => faults.fail_nth(call, pick(random, &["", "/in/", "attempt_", "result"]), random.usize(1..6)),
        }
    }
}

/// Runs attempts in this process, and now and then kills one, loses its report or damages its map output.
#[derive(Clone)]
pub struct Unreliable {
    random: Arc<Mutex<Rng>>,
    one_in: usize,
    shuffle_folder: Option<PathBuf>,
    pub mishaps: Arc<AtomicUsize>,
}

impl Unreliable {
    pub fn new(random: &mut Rng, sandbox: &Sandbox) -> Self {
        Self {
            random: Arc::new(Mutex::new(random.fork())),
            one_in: pick(random, &[4, 20, usize::MAX]),
            shuffle_folder: random.bool().then(|| sandbox.beside("shuffle")),
            mishaps: Arc::default(),
        }
    }

    /// The runner `local`, on this launcher.
    pub fn plugin(&self) -> Plugin {
        let launcher = self.clone();
        Plugin::new::<dyn SubmissionProtocol>("local", "", move |context| {
            Ok(Arc::new(LaunchingRunner::new(context, launcher.clone())?))
        })
    }

    fn damage(&self, request: &TaskRequest, random: &mut Rng) {
        let Some(folder) = self.shuffle_folder.as_ref().filter(|folder| folder.exists()) else { return };
        let Ok(mut bytes) = std::fs::read(folder.join(format!("{}.run", request.attempt))) else { return };
        let at = random.usize(..bytes.len().max(1));
        match bytes.get_mut(at).filter(|_| random.bool()) {
            Some(byte) => *byte ^= 1 << random.u8(..8),
            None => bytes.truncate(at),
        }
        std::fs::write(folder.join(format!("{}.run", request.attempt)), bytes).unwrap();
    }
}

impl TaskLauncher for Unreliable {
    fn is_remote(&self) -> bool {
        false
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        let (mut random, mut request) = (self.random.lock().unwrap().fork(), request.clone());
        request.shuffle_folder =
            self.shuffle_folder.as_ref().map(|folder| howdah::fs::FsPath::local(folder).unwrap());
        if random.usize(..self.one_in) > 0 {
            return job.run_task(&request, monitor);
        }
        self.mishaps.fetch_add(1, SeqCst);
        if random.usize(..4) == 0 {
            let report = job.run_task(&request, monitor);
            self.damage(&request, &mut random);
            return report;
        }
        // A share above 1 lets the attempt finish, so that only its report is lost.
        let (cancel, share) = (Cancel::default(), random.f32() * 1.5);
        let killer = cancel.clone();
        job.run_task(
            &request,
            &Monitor::new(cancel, move |done, _| {
                if done >= share {
                    killer.request()
                }
            }),
        );
        job.failed(&request.attempt, error!(Io, "the attempt was lost"), String::new())
    }
}

fn random_job(random: &mut Rng, sandbox: &Sandbox, faults: &Faults, launcher: Unreliable) -> Result<Job> {
    let (mut registry, pipeline) = (Registry::new(), random_pipeline(random));
    howdah_format_text::register(&mut registry)?;
    registry.add(faults.around("file", Registry::linked()?))?;
    registry.add_job("random", "", move |_: &Context| Ok(pipeline.clone()))?;
    registry.add(launcher.plugin())?;
    let mut job = Job::new(&context_in(sandbox, registry), "random");
    for (key, choices) in [
        (keys::SPLIT_STRATEGY, &["mapred", "mapreduce", "combine", "whole-file", "balanced"][..]),
        (keys::SPLIT_MAX_SIZE, &["3001", "17k", "1g"]),
        (keys::THREADS, &["1", "2", "5"]),
        (keys::MEMORY, &["1m", "100m"]),
        (keys::SORT_BUFFER, &["1k", "9k", "1m"]),
        (keys::REDUCES, &["1", "1", "2", "5"]),
    ] {
        job.set(key, pick(random, choices))?;
    }
    job.add_input("in")?.set_output("out")?;
    Ok(job)
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    NoFault,
    Recovered,
    FailedCleanly,
}

fn play(seed: u64) -> Result<Outcome> {
    let (mut random, sandbox, faults) = (Rng::with_seed(seed), Sandbox::new(), Faults::default());
    let records = random_input(&mut random, &sandbox);
    let launcher = Unreliable::new(&mut random, &sandbox);
    let mut job = random_job(&mut random, &sandbox, &faults, launcher.clone())?;
    let expected = model(&records, job.context().conf().require(keys::REDUCES)?.parse()?);
    break_storage(&mut random, &faults);
    let result = job.wait_for_completion(false);
    let faults_met = faults.heal() + launcher.mishaps.load(SeqCst);
    if let Err(error) = result {
        assert!(faults_met > 0, "seed {seed}: {error}");
        assert!(!sandbox.path("out").exists(), "seed {seed}: {error}");
        return Ok(Outcome::FailedCleanly);
    }
    assert!(files_below(&sandbox.path("out")) == expected, "seed {seed}");
    assert_eq!(
        job.counters()?.get("Map-Reduce Framework", "MAP_INPUT_RECORDS"),
        Some(records.len() as i64),
        "seed {seed}"
    );
    Ok(if faults_met > 0 { Outcome::Recovered } else { Outcome::NoFault })
}

pub fn play_all(seeds: Range<u64>, play: fn(u64) -> Result<Outcome>) {
    let mut outcomes = BTreeMap::<Outcome, u64>::new();
    for seed in seeds.clone() {
        *outcomes.entry(play(seed).unwrap_or_else(|error| panic!("seed {seed}: {error}"))).or_default() += 1;
    }
    println!("{outcomes:?}");
    let is_common = |&count: &u64| count > (seeds.end - seeds.start) / 20;
    assert_eq!(outcomes.values().filter(|count| is_common(count)).count(), 3, "{outcomes:?}");
}

#[test]
fn no_record_is_lost_or_repeated() {
    play_all(0..150, play);
}

#[test]
#[ignore = "takes minutes"]
fn long_no_record_is_lost_or_repeated() {
    play_all(150..5000, play);
}
