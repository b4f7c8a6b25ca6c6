//! The job whose one task drives a flow. So a flow has an id, a status, logs and counters on every runner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use howdah_core::commit::{AttemptOutput, CommitMessage, OutputCommitter};
use howdah_core::format::{FileRange, Split};
use howdah_core::fs::{ByteWriter, FileKind, FileStatus, FsPath};
use howdah_core::job::{
    AttemptId, AttemptLog, Counters, FlowStep, JobClient, JobId, JobProgram, read_staged_conf,
};
use howdah_core::record::{RecordSink, RecordSource};
use howdah_core::resume::Ingredients;
use howdah_core::task::{Identity, Operator, Stage};
use howdah_core::{
    Configuration, Context, Job, Owner, Pipeline, Plugin, Registry, Result, ResultExt, Task, bail, keys,
    stored,
};
use serde::{Deserialize, Serialize};

use crate::driver::{Driver, Observer, Stand};
use crate::graph::shipped_name;
use crate::node::Origin;
use crate::plan::Order;

/// Internal: the flow's graph, as JSON, for the job that drives it.
pub const ORDER: &str = "howdah.flow.order";
/// The groups of counters in which the job reports. The first counts milliseconds.
pub const RAN: &str = "Steps that ran";
pub const REUSED: &str = "Steps that were reused";
pub const REASONS: &str = "Why steps ran";
const NAME: &str = "howdah.flow";
const VERSION: u32 = 1;
const STEP_FILE: &str = "howdah-step-file-";
/// How much of the end of each attempt's stderr the flow's log takes.
const LOG_BYTES: usize = 16 << 10;

/// An order, and how to get back from the job's configuration to the client's.
#[derive(Serialize, Deserialize)]
struct Mission {
    order: Order,
    /// The client's values of the keys that this job has its own for.
    restored: BTreeMap<String, Option<String>>,
    /// The keys that the client had from its command line, which `job.xml` does not tell.
    overlaid: Vec<String>,
    /// Whether the job runs on the steps' cluster, and not in the client.
    is_hosted: bool,
}

pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_job(NAME, "drives a flow", Host)?;
    registry.add(Plugin::new::<dyn OutputCommitter>(
        NAME,
        "for a flow, whose steps commit for themselves",
        |_| Ok(Arc::new(Host)),
    ))
}

/// Submits the job for `order`: to `client`'s runner if that can host the steps, and else to this process.
pub fn submit(context: &Context, client: &JobClient, order: &Order) -> Result<Job> {
    let (conf, mut order) = (context.conf(), order.clone());
    let is_hosted = client.hosts_jobs();
    let mut job = Job::of_conf(context);
    let steps_files = order.graph.nodes.iter_mut().flat_map(|node| &mut node.files);
    for (number, item) in steps_files.enumerate().filter(|_| is_hosted && client.shares_no_files()) {
        job.add_file(&format!(
            "{}#{STEP_FILE}{number}",
            item.rsplit_once('#').map_or(&**item, |(path, _)| path)
        ))?;
        *item = format!("{STEP_FILE}{number}#{}", shipped_name(item));
    }
    let shown_output = order
        .goals
        .iter()
        .rev()
        .find_map(|&goal| order.graph.nodes[goal].output.as_ref())
        .unwrap_or(&order.cache);
    let name = conf.get_or(keys::JOB_NAME, order.title())?;
    let mut own = vec![
        (keys::PROGRAM, Some(NAME)),
        (keys::JOB_NAME, Some(&*name)),
        (keys::OUTPUT_DIR, Some(shown_output.as_str())),
        (keys::OUTPUT_COMMITTER, Some(NAME)),
        (keys::OUTPUT_FORMAT, Some("null")),
        (keys::REDUCES, Some("0")),
        (keys::RESUME, Some("false")),
        (keys::ROLE, is_hosted.then_some("host")),
        ("mapreduce.map.maxattempts", Some("1")),
    ];
    own.extend(RESET.map(|key| (key, None)));
    if !is_hosted && !client.runs_here() {
        own.extend([(keys::FRAMEWORK, Some("local")), (keys::TRACKER, None)]);
    }
    let explicit = |key: &str| {
        Result::<_>::Ok((
            key.to_owned(),
            conf.get_raw(key)?.filter(|_| conf.is_explicit(key).unwrap_or(true)),
        ))
    };
    let restored = own.iter().map(|(key, _)| explicit(key)).collect::<Result<_>>()?;
    let overlaid = conf.keys()?.into_iter().filter(|key| conf.is_overlaid(key)).collect();
    let split = Split::new(storages_of(context, &order)?);
    let mission = stored::to_json(VERSION, &Mission { order: order.clone(), restored, overlaid, is_hosted })?;
    job.configure(|conf| {
        own.iter().for_each(|&(key, value)| put(conf, key, value));
        // With no dollar sign in it, nothing is taken for a variable of Hadoop's.
        conf.set(ORDER, String::from_utf8(mission)?.replace('$', "\\u0024"));
        Ok(())
    })?;
    job.submit_planned(Some(vec![split]))?;
    Ok(job)
}

/// Keys that are meant for the steps, or that submission fills in.
const RESET: [&str; 15] = [
    keys::INPUT_FORMAT,
    keys::LAZY_OUTPUT_FORMAT,
    keys::MAPS,
    keys::OLD_INPUT_FORMAT,
    keys::OLD_OUTPUT_FORMAT,
    keys::OLD_PARTITIONER,
    keys::OUTPUT_OVERWRITE,
    keys::PARTITIONER,
    keys::REPORT_JSON,
    keys::SKIP_MAX_RECORDS,
    keys::SPLIT_WORKERS,
    ORDER,
    "mapred.mapper.new-api",
    "mapred.reducer.new-api",
    "mapreduce.map.speculative",
];

fn put(conf: &mut Configuration, key: &str, value: Option<&str>) {
    match value {
        Some(value) => conf.set(key, value),
        // Their defaults would pass for a choice on the command line.
        None if [keys::REDUCES, keys::TRACKER].contains(&key) => conf.unset(key),
        None => conf.reset(key),
    }
}

/// An empty range on each storage that the flow uses, so that submission fetches the credentials for it.
fn storages_of(context: &Context, order: &Order) -> Result<Vec<FileRange>> {
    let nodes = &order.graph.nodes;
    let mut paths: Vec<FsPath> =
        nodes.iter().filter_map(|node| node.output.clone()).chain([order.cache.clone()]).collect();
    for feed in nodes.iter().flat_map(|node| &node.feeds) {
        if let Origin::Files(pattern) = &feed.origin {
            paths.push(context.storage().qualify_pattern(pattern)?);
        }
    }
    let far = paths.iter().filter(|path| !["file", "http", "https"].contains(&path.scheme()));
    let roots: BTreeSet<_> = far.map(|path| FsPath::new(path.scheme(), path.authority(), "/")).collect();
    Ok(roots
        .into_iter()
        .map(|root| FileRange::of(&FileStatus::new(root, FileKind::Folder, 0), 0, 0))
        .collect())
}

/// The order, and the context that its steps start from.
fn unpack(task: &Task) -> Result<(Order, Context)> {
    let json = task.conf().get_raw(ORDER)?.unwrap_or_default();
    let Mission { mut order, restored, overlaid, is_hosted } =
        stored::from_json(VERSION, json.as_bytes()).context(|| ORDER)?;
    // The task's own has been fitted to its machine.
    let mut conf = read_staged_conf(task.context(), &task.conf().require(keys::JOB_DIR)?.parse()?)?;
    for (key, value) in &restored {
        match value.as_ref().and_then(|value| value.trim().parse::<u32>().ok()) {
            // `howdah mr` takes its number of parts from a command line, and never from a site's file.
            Some(count) if key == keys::REDUCES && !overlaid.contains(key) => {
                let file =
                    format!(r#"<configuration><property name="{key}" value="{count}"/></configuration>"#);
                conf.add_xml("the client's files", file.into());
            }
            _ => put(&mut conf, key, value.as_deref()),
        }
    }
    // A tracker has put its own runner in the place of the client's.
    for key in
        overlaid.iter().filter(|key| !is_hosted || ![keys::FRAMEWORK, keys::TRACKER].contains(&key.as_str()))
    {
        conf.get_raw(key)?.into_iter().for_each(|value| conf.set_from(key, value, "-D"));
    }
    let shipped = conf.list(keys::CACHE_FILES)?;
    let (of_steps, of_all): (Vec<_>, Vec<_>) =
        shipped.iter().map(String::as_str).partition(|item| shipped_name(item).starts_with(STEP_FILE));
    put(&mut conf, keys::CACHE_FILES, Some(&*of_all.join(",")).filter(|list| !list.is_empty()));
    for item in order.graph.nodes.iter_mut().flat_map(|node| &mut node.files) {
        let Some((stand_in, name)) = item.split_once('#') else { continue };
        if let Some(copy) = of_steps.iter().find_map(|copy| copy.strip_suffix(stand_in)?.strip_suffix('#')) {
            *item = format!("{copy}#{name}");
        }
    }
    // What these name is among the shipped files, or loaded.
    [keys::FILES, keys::ARCHIVES, keys::LIBJARS, keys::PLUGIN_PATH].iter().for_each(|key| conf.unset(key));
    conf.set(keys::FLOW_ID, task.attempt().task().job());
    if is_hosted {
        conf.set(keys::ROLE, "guest");
    }
    // The steps' workers run the copy that was staged for this job.
    if let Some(program) = conf.parse::<String>(keys::PROGRAM_BINARY)?.filter(|_| is_hosted) {
        let path = task.context().storage().local_path(&program.parse()?)?;
        path.iter().for_each(|path| conf.set(keys::WORKER_BINARY, path.display()));
    }
    Ok((order, task.context().with_conf(conf)))
}

struct Host;

impl JobProgram for Host {
    fn pipeline(&self, _: &Context) -> Result<Pipeline> {
        Ok(Pipeline::of_stages(Arc::new(Self), Arc::new(Identity)))
    }

    fn run(&self, _: Job, _: &[String]) -> Result<()> {
        bail!(Usage, "this job is started by `howdah flow`")
    }

    fn usage(&self) -> Option<&str> {
        None
    }

    /// So no time limit holds for the task. Each step's tasks have their own.
    fn ingredients(&self, _: &Context) -> Result<Ingredients> {
        let mut ingredients = Ingredients::default();
        ingredients.is_external = true;
        Ok(ingredients)
    }
}

impl Stage for Host {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Driving(task)))
    }
}

struct Driving<'a>(&'a Task);

impl Operator for Driving<'_> {
    fn process(&mut self, _: &mut dyn RecordSource, _: &mut dyn RecordSink) -> Result<()> {
        let (order, context) = unpack(self.0)?;
        let mut driver = Driver::new(&context, &order, self.0.cancel(), self)?;
        driver.drive(self.0.cancel())?;
        self.count(&order, &driver.stands);
        driver.finish();
        Ok(())
    }
}

impl Driving<'_> {
    fn count(&self, order: &Order, stands: &[Stand]) {
        // The work is done, so a counter that is one too many is left out. The most telling come first.
        let add = |group: &str, name: &str, total| {
            self.0.counter(group, name).iter().for_each(|own| own.add(total))
        };
        let steps = order.graph.nodes.iter().map(|node| &node.name).zip(stands);
        for (step, stand) in steps.clone() {
            match stand {
                Stand::Ran { reason, millis, .. } => {
                    add(RAN, step, *millis as i64);
                    add(REASONS, &format!("{step}: {reason:.200}"), 1);
                }
                Stand::Reused(_) => add(REUSED, step, 1),
                _ => {}
            }
        }
        for (step, stand) in steps {
            let Stand::Ran { counters, .. } = stand else { continue };
            for (group, name, total) in counters.titled() {
                match group {
                    Counters::WARNINGS => add(group, &format!("step {step}: {name}"), total),
                    _ => add(&format!("{step}: {group}"), &name, total),
                }
            }
        }
    }
}

impl Observer for Driving<'_> {
    fn shows_jobs(&self) -> bool {
        true
    }

    fn event(&self, step: &str, text: &str) {
        self.0.log(format!("{step}: {text}\n").as_bytes());
    }

    fn logs(&self, step: &str, logs: &[AttemptLog]) {
        for AttemptLog { attempt, text } in logs {
            let start =
                (text.len().saturating_sub(LOG_BYTES)..).find(|&at| text.is_char_boundary(at)).unwrap_or(0);
            text[start..]
                .lines()
                .for_each(|line| self.event(step, &format!("{} | {line}", attempt.task().short())));
        }
    }

    fn progress(&self, steps: &[FlowStep]) {
        // A status is cut short, so the steps that matter most come first.
        let states = ["failed", "stopped", "running", "waiting", "done", "reused"];
        let ranked = states.iter().flat_map(|state| steps.iter().filter(move |step| step.state == *state));
        let words: Vec<_> = ranked
            .map(|FlowStep { name, state, progress: (maps, reduces), .. }| match &**state {
                "running" => {
                    format!("{name}: map {}% reduce {}%", (maps * 100.0) as u32, (reduces * 100.0) as u32)
                }
                _ => format!("{name}: {state}"),
            })
            .collect();
        let done = steps.iter().filter(|step| ["done", "reused"].contains(&&*step.state)).count();
        self.0.set_steps(steps.into());
        self.0.set_progress(done as u64, words.len() as u64);
        self.0.set_status(&words.join("; "));
    }

    fn waiting(&self) {
        self.0.set_status("waiting for another run of this flow to end");
    }
}

impl OutputCommitter for Host {
    fn check(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }

    fn set_up_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }

    fn hand_over(&self, _: &FsPath, _: &JobId, _: &Owner) -> Result<()> {
        Ok(())
    }

    fn holds(&self, _: &FsPath, _: &CommitMessage) -> Result<bool> {
        Ok(true)
    }

    fn begin_attempt(&self, _: &FsPath, _: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        Ok(Box::new(Self))
    }

    fn abort_attempt(&self, _: &FsPath, _: &AttemptId) -> Result<()> {
        Ok(())
    }

    fn commit_job(&self, _: &FsPath, _: &JobId, _: &[CommitMessage]) -> Result<()> {
        Ok(())
    }

    fn abort_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }
}

impl AttemptOutput for Host {
    fn create(&self, _: &str) -> Result<Box<dyn ByteWriter>> {
        bail!(Unsupported, "only a flow's steps write files")
    }

    fn side_folder(&self) -> Result<FsPath> {
        bail!(Unsupported, "only a flow's steps write files")
    }

    fn prepare(&self) -> Result<CommitMessage> {
        Ok(CommitMessage::default())
    }
}
