//! Runs the user's job in this process, on a runner that times each task.

use std::sync::Arc;
use std::time::Instant;

use howdah_core::format::{InputFile, Split, SplitStrategy};
use howdah_core::fs::FsPath;
use howdah_core::job::{JobId, JobProgram, TaskKind};
use howdah_core::protocol::{LaunchingRunner, SubmissionProtocol, TaskLauncher};
use howdah_core::task::{Monitor, StagedJob, TaskReport, TaskRequest, scratch_folder};
use howdah_core::{Context, Job, Plugin, Result, ResultExt, bail, error, keys};
use parking_lot::Mutex;

use super::Bench;
use super::candidate::Candidate;
use super::cluster::Cluster;
use super::scan::{self, Digest};
use super::timeline::{Span, Timeline};

/// Of the runner, the strategy and the job that the harness adds.
pub const NAME: &str = "splits-bench";
/// The one job that takes its paths as options.
const STREAMING: &str = "streaming";
const BYTES_READ: (&str, &str) =
    ("org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter", "BYTES_READ");

pub struct Harness {
    context: Context,
    program: String,
    arguments: Vec<String>,
    output: FsPath,
    cluster: Option<Cluster>,
    _scratch: tempfile::TempDir,
}

pub struct Run {
    pub timeline: Timeline,
    pub bytes_read: u64,
    pub digest: Digest,
}

impl Harness {
    pub fn new(bench: &Bench) -> Result<Self> {
        let Bench { context, inputs, program, arguments, cluster, .. } = bench;
        let scratch = scratch_folder(context.conf())?;
        let output = FsPath::local(scratch.path())?.join("output");
        let paths = inputs.iter().cloned().chain([output.to_string()]);
        let mut arguments = arguments.clone();
        if program == STREAMING {
            if arguments.iter().any(|word| ["-input", "--input", "-output", "--output"].contains(&&**word)) {
                bail!(Usage, "the job to be timed takes no -input or -output; the input comes before it");
            }
            let options = inputs.iter().map(|_| "-input").chain(["-output"]);
            arguments.extend(options.zip(paths).flat_map(|(option, path)| [option.into(), path]));
        } else {
            arguments.extend(paths);
        }
        let mut conf = context.conf().clone();
        conf.unset(keys::TRACKER);
        let own = [
            (keys::FRAMEWORK, NAME),
            (keys::QUIET, "true"),
            (keys::HISTORY_MAX_JOBS, "0"),
            (keys::RESUME, "false"),
        ];
        own.into_iter().for_each(|(key, value)| conf.set(key, value));
        cluster.iter().for_each(|cluster| conf.set(keys::SPLIT_WORKERS, cluster.workers()));
        let context = context.with_conf(conf);
        Ok(Self {
            context,
            program: program.clone(),
            arguments,
            output,
            cluster: *cluster,
            _scratch: scratch,
        })
    }

    /// Starts the job only to see what it would plan with: its context, and its strategy.
    pub fn probe(&self) -> Result<(Context, String)> {
        let seen = Arc::new(Mutex::new(None));
        let slot = seen.clone();
        let keep = move |context: &Context, _: &[InputFile]| {
            *slot.lock() = Some(context.clone());
            Err(error!(Other, "the job was only to be planned"))
        };
        let stopped = self.launch(&self.context, Some(Box::new(keep)), Stopwatch::new(false));
        let Some(context) = seen.lock().take() else {
            return stopped.and(Err(error!(
                Usage,
                "`{}` does not plan splits by {}",
                self.program,
                keys::SPLIT_STRATEGY
            )));
        };
        let mut job = Job::of_conf(&context);
        job.set(keys::SPLIT_STRATEGY, self.context.conf().get_or(keys::SPLIT_STRATEGY, "")?)?;
        Ok((job.context().clone(), job.split_strategy()?))
    }

    /// With `one_at_a_time`, no task has to share the machine.
    pub fn run(&self, candidate: &Candidate, one_at_a_time: bool) -> Result<Run> {
        let context = candidate.applied_to(&self.context);
        let stopwatch = Stopwatch::new(one_at_a_time);
        let planner = self.cluster.map(|cluster| {
            let name = candidate.strategy.clone();
            Box::new(move |context: &Context, files: &[InputFile]| {
                context.plugin::<dyn SplitStrategy>(&name)?.tasks(context, &cluster.store(files.to_vec())?)
            }) as Planner
        });
        self.launch(&context, planner, stopwatch.clone()).context(|| format!("under {candidate}"))?;
        let wall = stopwatch.now();
        let Notes { timeline, bytes_read, .. } = std::mem::take(&mut *stopwatch.notes.lock());
        let digest = Digest::of_output(&context, &self.output)?;
        context.storage().delete(&self.output, true)?;
        Ok(Run { timeline: Timeline { wall, ..timeline }, bytes_read, digest })
    }

    fn launch(&self, context: &Context, planner: Option<Planner>, stopwatch: Stopwatch) -> Result<()> {
        let mut conf = context.conf().clone();
        let mut registry = context.registry().clone();
        registry.add_job(NAME, "reads every record", scan::pipeline)?;
        registry.add(Plugin::new::<dyn SubmissionProtocol>(NAME, "times each task", move |context| {
            Ok(Arc::new(LaunchingRunner::new(context, stopwatch.clone())?))
        }))?;
        if let Some(planner) = planner {
            let strategy: Arc<dyn SplitStrategy> = Arc::new(StandIn(planner));
            registry.add(Plugin::new(NAME, "stands in for another", move |_| Ok(strategy.clone())))?;
            conf.set(keys::SPLIT_STRATEGY, NAME);
        }
        // The report says whose output differs.
        conf.set(keys::SPLIT_CHECK, false);
        let context = Context::new(conf, registry);
        context
            .plugin::<dyn JobProgram>(&self.program)?
            .run(Job::new(&context, &self.program), &self.arguments)
    }
}

type Planner = Box<dyn Fn(&Context, &[InputFile]) -> Result<Vec<Split>> + Send + Sync>;

struct StandIn(Planner);

impl SplitStrategy for StandIn {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        self.0(context, files)
    }

    fn keeps_order(&self) -> bool {
        true
    }
}

#[derive(Clone)]
struct Stopwatch {
    started: Instant,
    one_at_a_time: bool,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    /// The job that reads the input. A command may run others after it.
    first: Option<JobId>,
    timeline: Timeline,
    bytes_read: u64,
}

impl Stopwatch {
    fn new(one_at_a_time: bool) -> Self {
        Self { started: Instant::now(), one_at_a_time, notes: Arc::default() }
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}

impl TaskLauncher for Stopwatch {
    fn is_remote(&self) -> bool {
        false
    }

    fn slots(&self, job: &StagedJob) -> usize {
        if self.one_at_a_time { 1 } else { job.threads() }
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        let start = self.now();
        let report = job.run_task(request, monitor);
        let span = Span { start, end: self.now() };
        let task = request.attempt.task();
        let notes = &mut *self.notes.lock();
        if let Ok(outcome) = &report.result
            && notes.first.get_or_insert_with(|| job.id().clone()) == job.id()
        {
            let Timeline { slots, maps, reduces, .. } = &mut notes.timeline;
            let spans = if task.kind() == TaskKind::Map { maps } else { reduces };
            spans.resize(job.tasks(task.kind()), span);
            spans[task.index()] = span;
            *slots = self.slots(job);
            notes.bytes_read += outcome.counters.get(BYTES_READ.0, BYTES_READ.1).unwrap_or(0).unsigned_abs();
        }
        report
    }
}
