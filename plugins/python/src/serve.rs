//! Runs one action of a Python program, which is at the other end of a socket.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use howdah_core::format::{FileRange, InputFormat, SplitReader};
use howdah_core::fs::FsPath;
use howdah_core::job::{JobClient, JobStatus, Verbosity, warn};
use howdah_core::record::{Batch, RecordSource};
use howdah_core::table::Schema;
use howdah_core::task::scratch_folder;
use howdah_core::{Cancel, Context, Error, Result, ResultExt, bail, keys};
use howdah_flow::{CARGO, Flow, Input, Keeping, Report};
use serde::Deserialize;
use serde_json::json;

use crate::exchange::{COUNTERS, IS_CLIENT};
use crate::frames::{self, HEADER};
use crate::settings::{Interpreter, RUN, Run, STEP, Step, tag_of, text_of};
use crate::worker::Worker;
use crate::{NAME, items};

const CACHE_DIR: &str = "howdah.cache.dir";

#[derive(Deserialize)]
struct Plan {
    interpreter: Interpreter,
    /// The flow's name.
    name: String,
    runner: Option<String>,
    conf: BTreeMap<String, String>,
    /// The last is the one that is asked for.
    steps: Vec<PlannedStep>,
    /// Where the last step writes. Without it, its records go back to Python.
    output: Option<String>,
    overwrite: bool,
    only_explains: bool,
    wants_progress: bool,
    /// The names of the files that follow the plan.
    cargo: Vec<String>,
}

#[derive(Deserialize)]
struct PlannedStep {
    name: String,
    #[serde(flatten)]
    step: Step,
    /// Each path or `@STEP`, and its format.
    inputs: Vec<(String, Option<String>)>,
    conf: BTreeMap<String, String>,
    cargo: Vec<String>,
    depends: Vec<String>,
    is_kept: bool,
}

/// Reads a plan from stdin, runs it, and answers there. It stops when the other end closes.
pub fn serve(context: &Context) -> Result<()> {
    let mut link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    if link.peer_addr().is_err() {
        bail!(Usage, "this command is started by `import howdah`");
    }
    IS_CLIENT.store(true, Relaxed);
    let mut exception = None;
    let served = act(context, &mut link, &mut exception);
    Worker::dismiss_all();
    let mut answer = Vec::new();
    match served {
        Ok(report) => {
            let counted = report.steps.iter().flat_map(|step| step.counters.iter());
            let counters: Vec<_> =
                counted.filter(|own| own.0 == COUNTERS).map(|(_, name, total)| (name, total)).collect();
            frames::push_json(
                &mut answer,
                frames::DONE,
                &json!({ "steps": report.steps, "counters": counters }),
            )?
        }
        Err(error) => frames::push(&mut answer, frames::FAILED, |out| {
            writeln!(out, "{}", json!({ "kind": error.kind(), "text": error.to_string() }))?;
            out.extend(exception.unwrap_or_default());
            Ok(())
        })?,
    }
    // Python may have left.
    _ = link.write_all(&answer);
    Ok(())
}

fn receive(link: &mut UnixStream, wanted: u8, body: &mut impl Write) -> Result<()> {
    let mut header = [0; HEADER];
    link.read_exact(&mut header)?;
    let (kind, length) = frames::header(&header);
    if kind != wanted || io::copy(&mut link.take(length as u64), body)? < length as u64 {
        bail!(Corrupt, "the plan from Python is not whole");
    }
    Ok(())
}

fn act(context: &Context, link: &mut UnixStream, exception: &mut Option<Vec<u8>>) -> Result<Report> {
    let mut json = Vec::new();
    receive(link, frames::ORDER, &mut json)?;
    let plan: Plan = serde_json::from_slice(&json)?;
    let (ours, theirs) = (env!("CARGO_PKG_VERSION"), &plan.interpreter.versions.howdah);
    if ours != theirs {
        bail!(
            Config,
            "the module is Howdah {theirs}, and the command beside it is {ours}; install Howdah again"
        );
    }
    let mut conf = context.conf().clone();
    plan.conf.iter().for_each(|(key, value)| conf.set_from(key, value, "-D"));
    plan.runner.iter().for_each(|name| howdah_mr::choose_runner(&mut conf, name));
    let context = context.with_conf(conf).with_libraries()?;

    let scratch = scratch_folder(context.conf())?;
    for name in plan.cargo.iter().filter(|name| name.starts_with(CARGO)) {
        receive(link, frames::CARGO, &mut std::fs::File::create(scratch.path().join(name))?)?;
    }
    let mut watched = link.try_clone()?;
    std::thread::Builder::new().name("howdah-python".into()).spawn(move || {
        _ = io::copy(&mut watched, &mut io::sink());
        Cancel::interrupt().request();
    })?;

    let run = plan.run(&context, scratch.path())?;
    let flow = plan.flow(&context, &run, scratch.path())?;
    if plan.only_explains {
        return flow.explain();
    }
    let mut ran = std::thread::scope(|scope| {
        flow.run_showing(Verbosity::Display, |client, id| {
            if client.hosts_jobs() {
                eprintln!("Running flow: {id}");
            }
            let (client, id, link) = (client.clone(), id.clone(), &*link);
            if plan.wants_progress {
                scope.spawn(move || client.watch(&id, |status| _ = send_progress(status, link)));
            }
        })
    });
    Worker::dismiss_all();
    match (&ran, plan.steps.last().filter(|_| plan.output.is_none())) {
        (Ok(_), Some(last)) => ran = send_records(&context, &run.folder.join(&last.name), link).and(ran),
        (Ok(_), None) => {}
        (Err(error), _) => *exception = exception_behind(&context, &run, error),
    }
    if let Err(error) = context.storage().delete(&run.folder, true) {
        warn(format_args!("{} is left: {error}", run.folder));
    }
    ran
}

impl Plan {
    fn run(&self, context: &Context, scratch: &Path) -> Result<Run> {
        let (client, conf, storage) = (JobClient::new(context)?, context.conf(), context.storage());
        let place = self.output.as_deref().map(|output| storage.qualify(output)).transpose()?;
        place.iter().try_for_each(|output| client.check_writable("output", output))?;
        let parent = match (place.and_then(|output| output.parent()), conf.get(CACHE_DIR)?) {
            _ if client.runs_here() => FsPath::local(scratch)?,
            (Some(beside), _) => beside,
            (None, Some(cache)) => storage.qualify(&cache)?,
            (None, None) => client.shared_folder()?,
        };
        let lists = [keys::FILES, keys::ARCHIVES, keys::CACHE_FILES, keys::CACHE_ARCHIVES];
        let ships = lists.iter().any(|key| conf.get_raw(key).is_ok_and(|list| list.is_some()));
        Ok(Run {
            interpreter: self.interpreter.clone(),
            folder: parent.join(&format!(".howdah-python-{:016x}", fastrand::u64(..))),
            home: std::env::current_dir().ok().filter(|_| !ships),
            shares_files: !client.shares_no_files(),
            has_timeout: conf.is_overlaid(keys::TASK_TIMEOUT),
        })
    }

    fn flow(&self, context: &Context, run: &Run, scratch: &Path) -> Result<Flow> {
        let mut conf = context.conf().clone();
        conf.set(RUN, text_of(run)?);
        // A flow would keep results beside its output, where an action with another output would not find them.
        let client = JobClient::new(context)?;
        if conf.get_raw(CACHE_DIR)?.is_none() && !client.runs_here() {
            conf.set(
                CACHE_DIR,
                client.shared_folder().unwrap_or_else(|_| run.folder.join("..")).join(".howdah"),
            );
        }
        let mut flow = Flow::new(&context.with_conf(conf), &self.name);
        for (index, planned) in self.steps.iter().enumerate() {
            let keeping =
                if planned.is_kept { Keeping::KeptByFile } else { Keeping::PassingIn(run.folder.clone()) };
            let mut step = howdah_flow::Step::job(&planned.name, NAME)
                .keeping(keeping)
                .set(STEP, text_of(&planned.step)?);
            for (number, (path, format)) in planned.inputs.iter().enumerate() {
                let input =
                    format.iter().fold(Input::new(path), |input, format| input.option("from", format));
                step = step.input(tag_of(number).iter().fold(input, |input, tag| input.tag(tag)));
            }
            // A mistyped schema would otherwise show only when all other steps have run.
            if let Some(schema) = planned.conf.get(keys::OUTPUT_SCHEMA) {
                schema.parse::<Schema>().context(|| "schema")?;
            }
            step = planned.conf.iter().fold(step, |step, (key, value)| step.set(key, value));
            step = planned.depends.iter().fold(step, |step, path| step.depends(path));
            step = planned
                .cargo
                .iter()
                .fold(step, |step, name| step.file(&format!("{}#{name}", scratch.join(name).display())));
            if index + 1 == self.steps.len() {
                flow.target(&planned.name);
                step = self
                    .output
                    .iter()
                    .fold(step, |step, folder| step.output(folder).option("overwrite", self.overwrite));
            }
            flow.add(step);
        }
        Ok(flow)
    }
}

fn send_progress(status: &JobStatus, mut link: &UnixStream) -> Result<()> {
    let mut frame = Vec::new();
    let steps = status.running.iter().filter_map(|own| own.steps.as_ref());
    steps.into_iter().try_for_each(|steps| frames::push_json(&mut frame, frames::PROGRESS, steps))?;
    Ok(link.write_all(&frame)?)
}

fn send_records(context: &Context, folder: &FsPath, link: &mut UnixStream) -> Result<()> {
    let mut parts = context.storage().list(folder)?;
    parts.retain(|part| part.path.name().starts_with("part-"));
    parts.sort_by_cached_key(|part| (part.path.name().len(), part.path.clone()));
    let ranges = parts.iter().map(|part| FileRange::of(part, 0, part.len)).collect();
    let mut reader = SplitReader::new(context, context.plugin::<dyn InputFormat>(items::FORMAT)?, ranges);
    let (mut batch, mut frame) = (Batch::default(), Vec::new());
    while reader.refill(&mut batch)? {
        frame.clear();
        frames::push_records(&mut frame, &batch)?;
        link.write_all(&frame)?;
    }
    Ok(())
}

/// What the task that `error` names has left: a line of JSON, and its exception.
fn exception_behind(context: &Context, run: &Run, error: &Error) -> Option<Vec<u8>> {
    let (text, left) = (error.to_string(), context.storage().list(&run.failures()).ok()?);
    context.storage().read(&left.iter().find(|file| text.contains(file.path.name()))?.path).ok()
}
