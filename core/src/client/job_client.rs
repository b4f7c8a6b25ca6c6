//! The client's side of submission, in Hadoop's order, and its blocking view of a runner.

use std::sync::Arc;

use futures_util::StreamExt;

use super::choice::{chosen_runner, runner_of_job};
use super::ingredients::Ingredients;
use super::output;
use super::program::pipeline_of;
use crate::base::counters::Counters;
use crate::base::ids::JobId;
use crate::base::messages::warn;
use crate::contracts::status::{AttemptLog, ClusterStatus, JobStatus, TaskEvent};
use crate::contracts::submission::FOR_HADOOP;
use crate::contracts::submission::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
use crate::engine::parts::output_format;
use crate::format::{Source, Split, plan_splits};
use crate::fs::FsPath;
use crate::staging::folder::{CLIENT_FOLDER, SEES_NO_DISK, StagingFolder};
use crate::staging::{compatibility, credentials, shipping};
use crate::{
    Cancel, Configuration, Context, Error, ErrorKind, Result, bail, block_on, error, host, keys, staging,
};

const MAX_MAPS: &str = "mapreduce.job.max.map";
/// How many splits a dry run lists.
const SPLITS_SHOWN: usize = 10;

/// Talks to the runner that a configuration names.
#[derive(Clone)]
pub struct JobClient {
    pub(super) context: Context,
    pub(super) runner: Arc<dyn SubmissionProtocol>,
}

impl JobClient {
    /// Connects to the runner of `mapreduce.framework.name` or `mapred.job.tracker`.
    pub fn new(context: &Context) -> Result<Self> {
        Self::named(context, &chosen_runner(context)?)
    }

    /// Connects to the runner that has `job`. An id such as `job_slurm…` names it, unless a tracker was chosen.
    pub fn of_job(context: &Context, job: &JobId) -> Result<Self> {
        match runner_of_job(context, job)? {
            // A site that has no Hadoop cluster to ask may still have the job in its history.
            hadoops if hadoops == FOR_HADOOP => {
                Self::named(context, &hadoops).or_else(|_| Self::new(context))
            }
            runner => Self::named(context, &runner),
        }
    }

    pub(crate) fn named(context: &Context, runner: &str) -> Result<Self> {
        let runner: Arc<dyn SubmissionProtocol> = context.plugin(runner)?;
        let version = block_on(runner.version())?;
        if version != PROTOCOL_VERSION {
            bail!(
                VersionMismatch,
                "the runner speaks version {version} of the protocol, and this client {PROTOCOL_VERSION}"
            );
        }
        Ok(Self { context: context.clone(), runner })
    }

    /// Whether a job goes on once this process has left.
    pub fn is_detached(&self) -> bool {
        self.runner.needs().outlives_client
    }

    /// Whether tasks run in this process.
    #[doc(hidden)]
    pub fn runs_here(&self) -> bool {
        !self.runner.needs().ships_files && !self.is_detached()
    }

    /// Whether a job's task can run other jobs in its place on the cluster.
    #[doc(hidden)]
    pub fn hosts_jobs(&self) -> bool {
        self.runner.needs().hosts_jobs
    }

    /// Whether tasks have only the files that were shipped to them.
    #[doc(hidden)]
    pub fn shares_no_files(&self) -> bool {
        self.runner.needs().ships_files && !self.runner.needs().may_share_files
    }

    /// How many tasks the runner expects to run at once.
    #[doc(hidden)]
    pub fn workers(&self) -> Result<usize> {
        let conf = self.configured()?;
        conf.parse(keys::SPLIT_WORKERS)?.map_or_else(|| crate::resources::threads(&conf), Ok)
    }

    /// The configuration as the runner would fit it.
    #[doc(hidden)]
    pub fn configured(&self) -> Result<Configuration> {
        let mut conf = self.context.conf().clone();
        self.runner.configure(&mut conf).map(|()| conf)
    }

    pub(crate) fn runner(&self) -> &Arc<dyn SubmissionProtocol> {
        &self.runner
    }

    pub(crate) fn with_context(&self, context: Context) -> Self {
        Self { context, runner: self.runner.clone() }
    }

    /// Stages and submits the job that the context describes. Gives its id and its final configuration.
    ///
    /// A job that is relayed brings its id, and may bring its splits.
    pub(crate) fn submit_as(
        &self,
        id: Option<JobId>,
        planned: Option<Vec<Split>>,
    ) -> Result<(JobId, Context)> {
        let needs = self.runner.needs();
        let mut conf = self.context.conf().clone();
        conf.warnings()?.iter().chain(&self.context.registry().check_keys(&conf)?).for_each(warn);
        self.runner.configure(&mut conf)?;
        let is_unchanged = conf.is_clone_of(self.context.conf());
        let planning = if is_unchanged { self.context.clone() } else { self.context.with_conf(conf.clone()) };
        let is_java = needs.runs_java && conf.get_raw(keys::PROGRAM)?.is_none();
        let reduces = if is_java { None } else { Some(check_definition(&self.context)?) };
        if let Some(reduces) = reduces {
            compatibility::choose_api(&mut conf)?;
            if conf.parse(keys::REDUCES)? != Some(reduces) {
                conf.set(keys::REDUCES, reduces);
            }
        }

        if needs.sees_no_disk {
            self.check_paths()?;
            let Ingredients { map_commands, reduce_commands, .. } = Ingredients::of(&self.context)?;
            shipping::add_named(
                &self.context,
                &mut conf,
                map_commands.iter().chain(&reduce_commands).flatten(),
            )?;
            conf.set(SEES_NO_DISK, true);
        }

        let output = output::check(&self.context).or_else(|error| {
            // A job that died with no client watching keeps its output until its runner is asked about it.
            let may_be_dead = error.kind() == ErrorKind::AlreadyExists && needs.outlives_client;
            if may_be_dead && self.list().is_ok() { output::check(&self.context) } else { Err(error) }
        })?;

        let area = block_on(self.runner.staging_area())?;
        self.check_writable("staging area", &area)?;
        let id = id.map_or_else(|| block_on(self.runner.new_job_id()), Ok)?;
        let folder = StagingFolder::create(&self.context, &area, &id, needs)?;
        record_submitter(&self.context, &mut conf, &id, folder.path())?;
        if !needs.ships_files || needs.may_share_files {
            conf.set(CLIENT_FOLDER, FsPath::local(".")?.path());
        }
        let shipper =
            if needs.sees_no_disk { self.context.with_conf(conf.clone()) } else { self.context.clone() };
        shipping::ship(&shipper, &mut conf, folder.path(), needs, &[])?;

        let splits = match (planned, reduces) {
            (Some(splits), _) => splits,
            (None, Some(reduces)) => plan(&planning, reduces)?,
            (None, None) => plan_for_java(&planning)?,
        };
        check_splits(&conf, &splits)?;
        conf.set(keys::MAPS, splits.len());
        conf.set(keys::INPUT_BYTES, splits.iter().map(Split::bytes).sum::<u64>());

        let queue = conf.get_or(keys::QUEUE, "default")?;
        conf.set(
            &format!("mapred.queue.{queue}.acl-administer-jobs"),
            block_on(self.runner.queue_admins(&queue))?,
        );
        credentials::collect(&planning, &mut conf, &splits, [&output, folder.path()], needs.ships_files)?;
        let context = self.context.with_conf(conf);
        self.hand_in(&context, &id, folder, splits, &output).inspect_err(|error| {
            // If only its answer was lost, the runner has the job.
            if error.kind() != ErrorKind::Io {
                credentials::cancel(&context);
            }
        })?;
        Ok((id, context))
    }

    fn hand_in(
        &self,
        context: &Context,
        id: &JobId,
        folder: StagingFolder,
        splits: Vec<Split>,
        output: &FsPath,
    ) -> Result<()> {
        staging::write_job(context, folder.path(), &splits, self.runner.needs().ships_files)?;
        Cancel::interrupt().check()?;
        if context.conf().flag(keys::DRY_RUN, false)? {
            let description = match block_on(self.runner.describe(id, folder.path(), context)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    describe_plan(context, &splits, output)
                }
                description => description,
            };
            return Err(Error::new(ErrorKind::DryRun, description?));
        }
        // A runner in this process reads a copy of its own.
        drop(splits);
        block_on(self.runner.submit(id, folder.path(), context))?;
        folder.hand_over();
        Ok(())
    }

    /// Gathers a staged job's files and credentials afresh. Without `writes`, its folder is left as it is.
    pub(crate) fn restage(&self, folder: &FsPath, splits: &[Split], writes: bool) -> Result<Context> {
        let (needs, mut conf) = (self.runner.needs(), self.context.conf().clone());
        let copies = shipping::orphaned_copies(&self.context)?;
        if needs.sees_no_disk {
            self.runner.configure(&mut conf)?;
        }
        staging::point_at_originals(&mut conf)?;
        let context = self.context.with_conf(conf.clone());
        check_definition(&context)?;
        if writes {
            shipping::unship(&context, folder, &copies)?;
        }
        shipping::ship(&context, &mut conf, folder, if writes { needs } else { Needs::default() }, &copies)?;
        let output = context.storage().qualify(&conf.require(keys::OUTPUT_DIR)?)?;
        credentials::collect(&context, &mut conf, splits, [&output, folder], needs.ships_files)?;
        let context = context.with_conf(conf);
        if writes {
            staging::write_conf(&context, folder, needs.ships_files)?;
        }
        Ok(context)
    }

    /// Calls `each` with every change of a job's status, and returns the final one.
    pub fn watch(&self, job: &JobId, mut each: impl FnMut(&JobStatus)) -> Result<JobStatus> {
        let mut changes = block_on(self.runner.watch(job))?;
        while let Some(status) = block_on(changes.next()).transpose()? {
            each(&status);
            if status.state.is_final() {
                return Ok(status);
            }
        }
        Err(error!(Io, "the runner stopped reporting on {job}"))
    }

    /// A job's state, progress and profile.
    pub fn status(&self, job: &JobId) -> Result<JobStatus> {
        block_on(self.runner.status(job))
    }

    /// The counters of a job's ended tasks.
    pub fn counters(&self, job: &JobId) -> Result<Counters> {
        block_on(self.runner.counters(job))
    }

    /// The ends of a job's attempts, from number `from` on.
    pub fn task_events(&self, job: &JobId, from: usize) -> Result<Vec<TaskEvent>> {
        block_on(self.runner.task_events(job, from))
    }

    /// What a job's attempts wrote to stderr.
    pub fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        block_on(self.runner.logs(job))
    }

    /// The folder from which a job's tasks can be replayed.
    pub fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        block_on(self.runner.replay_folder(job))
    }

    /// Asks the runner to stop a job.
    pub fn kill(&self, job: &JobId) -> Result<()> {
        block_on(self.runner.kill(job))
    }

    /// The jobs that the runner knows, oldest first.
    pub fn list(&self) -> Result<Vec<JobStatus>> {
        block_on(self.runner.list())
    }

    /// How busy the runner is.
    pub fn cluster_status(&self) -> Result<ClusterStatus> {
        block_on(self.runner.cluster_status())
    }
}

/// Makes each plugin that the job names, so that a wrong name fails here. Gives the number of reducers.
pub(crate) fn check_definition(context: &Context) -> Result<usize> {
    let pipeline = pipeline_of(context)?;
    output_format(context)?;
    let sources = Source::all(context)?;
    let has_input = |tag: &str| sources.iter().any(|source| source.tag.as_deref() == Some(tag));
    if let Some((tag, _)) = pipeline.tagged_mappers.iter().find(|(tag, _)| !has_input(tag)) {
        bail!(Config, "the job has a mapper for the input `{tag}`, and no such input");
    }
    crate::resources::memory(context.conf())?;
    Ok(pipeline.ordering(context)?.partitions)
}

/// What a dry run shows on a runner that hands no script to a cluster.
fn describe_plan(context: &Context, splits: &[Split], output: &FsPath) -> Result<String> {
    let conf = context.conf();
    let mut lines = vec![
        format!("Job: {}", conf.require(keys::JOB_NAME)?.escape_debug()),
        format!("Runner: {}", chosen_runner(context)?),
        format!("Input: {} bytes", conf.require(keys::INPUT_BYTES)?),
        format!("Map tasks: {}", splits.len()),
    ];
    for split in splits.iter().take(SPLITS_SHOWN) {
        lines.extend(split.ranges.split_first().map(|(first, others)| match others.len() {
            0 => format!("  {first}"),
            more => format!("  {first}, and {more} more"),
        }));
    }
    if splits.len() > SPLITS_SHOWN {
        lines.push(format!("  and {} more; `howdah splits plan` lists them", splits.len() - SPLITS_SHOWN));
    }
    lines.push(format!("Reduce tasks: {}", conf.require(keys::REDUCES)?));
    let remark = if context.storage().find(output)?.is_some() { ", which exists" } else { "" };
    lines.push(format!("Output: {output}{remark}"));
    Ok(lines.join("\n"))
}

fn record_submitter(context: &Context, conf: &mut Configuration, id: &JobId, folder: &FsPath) -> Result<()> {
    conf.set(keys::JOB_ID, id);
    conf.set(keys::JOB_DIR, folder);
    conf.set(keys::USER, context.storage().user(folder));
    conf.set("mapreduce.job.submithostname", host::host_name());
    conf.set(keys::WORKING_DIR, context.storage().working_folder()?);
    if conf.get_raw(keys::JOB_NAME)?.is_none() {
        conf.set(keys::JOB_NAME, conf.require(keys::PROGRAM)?);
    }
    Ok(())
}

pub(crate) fn plan(context: &Context, reduces: usize) -> Result<Vec<Split>> {
    let usual = usual_strategy(context, reduces)?;
    context.supervisor().map_or_else(|| plan_splits(context, usual), |flow| flow.plan(context, usual))
}

pub(crate) fn usual_strategy(context: &Context, reduces: usize) -> Result<&'static str> {
    let mut conf = context.conf().clone();
    compatibility::choose_api(&mut conf)?;
    Ok(match conf.flag(compatibility::NEW_API_MAPPER, true)? {
        false => "mapred",
        true if reduces > 0 => "balanced",
        true => "mapreduce",
    })
}

fn plan_for_java(context: &Context) -> Result<Vec<Split>> {
    let is_new = context.conf().flag(compatibility::NEW_API_MAPPER, false)?;
    plan_splits(context, if is_new { "mapreduce" } else { "mapred" })
}

pub(crate) fn check_splits(conf: &Configuration, splits: &[Split]) -> Result<()> {
    if let Some(most) = conf.parse::<i64>(MAX_MAPS)?.filter(|&most| (0..splits.len() as i64).contains(&most))
    {
        bail!(Limit, "the input makes {} map tasks, and {MAX_MAPS} is {most}", splits.len());
    }
    Ok(())
}
