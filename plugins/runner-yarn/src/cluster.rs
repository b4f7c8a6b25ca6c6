//! A client's blocking view of a cluster's jobs, put together from what Hadoop says and what tasks recorded.

use std::collections::HashMap;

use howdah_core::for_flows::unless_missing;
use howdah_core::fs::FsPath;
use howdah_core::job::{
    AttemptLog, ClusterStatus, Counters, JobId, JobProfile, JobStatus, State, TaskEvent, warn,
};
use howdah_core::{Context, Error, ErrorKind, Result, bail, error};
use parking_lot::Mutex;

use crate::ending::tally;
use crate::job_service::JobService;
use crate::manager::{Application, Manager, Size, application_id};
use crate::records::{End, Home, Records, STAGING_ROOT, Start};
use crate::rest::number;

/// The share of an application's progress that stands for its set-up.
const SET_UP_PERCENT: f32 = 5.0;

pub struct Cluster {
    pub context: Context,
    pub manager: Manager,
    user: String,
    /// As the manager last said.
    pub largest_container: Mutex<Option<Size>>,
    /// Each running job's progress as the manager gave it, and its master's shares at that time.
    progress: Mutex<HashMap<JobId, (f32, [f32; 2])>>,
}

fn unknown(job: &JobId) -> Error {
    error!(NotFound, "the cluster knows no job {job}")
}

fn staging_root(context: &Context) -> Result<FsPath> {
    context.storage().qualify(context.conf().get_or(STAGING_ROOT, "/tmp/hadoop-yarn/staging")?.trim())
}

impl Cluster {
    pub fn new(context: &Context) -> Result<Self> {
        let (largest_container, progress) = Default::default();
        let user = context.storage().user(&staging_root(context)?);
        Ok(Self {
            context: context.clone(),
            manager: Manager::new(context.conf(), &user)?,
            user,
            largest_container,
            progress,
        })
    }

    pub fn home(&self) -> Result<Home> {
        let root = staging_root(&self.context)?;
        if !matches!(root.scheme(), "hdfs" | "webhdfs" | "swebhdfs") {
            bail!(
                Config,
                "YARN stages jobs on HDFS, and {root} is not there: check fs.defaultFS and {STAGING_ROOT}"
            );
        }
        Ok(Home { context: self.context.clone(), folder: root.join(&self.user) })
    }

    pub fn service(&self, app: &Application) -> Result<JobService<'_>> {
        JobService::of(&self.manager.rest, self.context.conf(), app)
    }

    /// The records of a job that this user submitted with Howdah's own code.
    fn own_records(&self, job: &JobId) -> Result<Option<Records>> {
        let records = self.home()?.records(job);
        Ok(records.read::<Start>("start")?.is_some_and(|start| !start.is_java).then_some(records))
    }

    fn application(&self, job: &JobId) -> Result<Application> {
        self.manager.find(job)?.ok_or_else(|| unknown(job))
    }

    pub fn status(&self, job: &JobId) -> Result<JobStatus> {
        // In this order, since a client writes `start` before the manager hears of the job.
        let (app, records) = (self.manager.find(job)?, self.home()?.records(job));
        let start = records.read::<Start>("start")?;
        match (app, start) {
            (Some(app), start) if !app.state.is_final() => {
                let mut status = outline(&app, start.map(|start| start.profile));
                [status.map_progress, status.reduce_progress] = self.progress_of(&app);
                status.running = if app.state == State::Running { records.running()? } else { Vec::new() };
                Ok(status)
            }
            (app, Some(start)) => match records.read::<End>("end")? {
                Some(end) => Ok(end.status),
                None => self.settle(job, app.as_ref(), &start),
            },
            (Some(app), None) => Ok(outline(&app, None)),
            (None, None) => Err(unknown(job)),
        }
    }

    fn progress_of(&self, app: &Application) -> [f32; 2] {
        let (percent, shares) = self.progress.lock().get(&app.job).copied().unwrap_or_default();
        if app.state != State::Running || app.percent <= SET_UP_PERCENT || app.percent == percent {
            return shares;
        }
        // A master that is busy, restarting or out of reach leaves the last figures standing.
        let shares = self.service(app).and_then(|service| service.progress()).unwrap_or(shares);
        self.progress.lock().insert(app.job.clone(), (app.percent, shares));
        shares
    }

    pub fn forget_progress(&self, job: &JobId) {
        self.progress.lock().remove(job);
    }

    fn results(records: &Records) -> Result<(Counters, Vec<TaskEvent>)> {
        // The end is looked for last, as it replaces the tasks' own records.
        let so_far = tally(records, &records.reports()?, false)?;
        Ok(records.read::<End>("end")?.map_or(so_far, |end| (end.counters, end.events)))
    }

    pub fn counters(&self, job: &JobId) -> Result<Counters> {
        if let Some(records) = self.own_records(job)? {
            return Ok(Self::results(&records)?.0);
        }
        let app = self.application(job)?;
        if app.state == State::Prep {
            return Ok(Counters::default());
        }
        // The job's outcome stands without them.
        Ok(self.service(&app).and_then(|service| service.counters()).unwrap_or_else(|error| {
            warn(format_args!(
                "no counters, as Hadoop's master or history server does not give them: {error}"
            ));
            Counters::default()
        }))
    }

    pub fn events(&self, job: &JobId) -> Result<Vec<TaskEvent>> {
        match self.own_records(job)? {
            Some(records) => Ok(Self::results(&records)?.1),
            None => match self.application(job)? {
                app if app.state == State::Prep => Ok(Vec::new()),
                app => self.service(&app)?.events(),
            },
        }
    }

    fn records_for(&self, wanted: &str, job: &JobId) -> Result<Records> {
        let Some(records) = self.own_records(job)? else {
            let id = application_id(&self.application(job)?.job);
            bail!(
                Unsupported,
                "{job} is not one of your Howdah jobs, so it has no {wanted}; try `yarn logs -applicationId {id}`"
            );
        };
        Ok(records)
    }

    pub fn logs(&self, job: &JobId) -> Result<Vec<AttemptLog>> {
        let records = self.records_for("logs here", job)?;
        let read = |name: &String| {
            let text = records.read(&format!("logs/{name}"))?.unwrap_or_default();
            Ok(AttemptLog { attempt: name.parse()?, text })
        };
        let mut logs = records.names_in("logs")?.iter().map(read).collect::<Result<Vec<_>>>()?;
        logs.sort_by_key(|log| log.attempt.clone());
        Ok(logs)
    }

    pub fn replay_folder(&self, job: &JobId) -> Result<FsPath> {
        Ok(self.records_for("tasks to replay", job)?.folder)
    }

    pub fn kill(&self, job: &JobId) -> Result<()> {
        match self.manager.find(job)? {
            Some(app) if !app.state.is_final() => self.manager.kill(job),
            _ => self.status(job).map(drop),
        }
    }

    /// Also cleans up after jobs that ended with no client watching.
    pub fn list(&self) -> Result<Vec<JobStatus>> {
        let mut all: HashMap<_, _> =
            self.manager.list()?.iter().map(|app| (app.job.clone(), outline(app, None))).collect();
        for job in self.home()?.open_jobs()? {
            match unless_missing(self.status(&job)) {
                Ok(status) => all.extend(status.map(|status| (job, status))),
                Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                Err(error) => warn(error),
            }
        }
        let mut all: Vec<_> = all.into_values().collect();
        all.sort_by_key(|status| (status.started, status.id.clone()));
        Ok(all)
    }

    pub fn load(&self) -> Result<ClusterStatus> {
        let (metrics, mut status) = (self.manager.metrics()?, ClusterStatus::default());
        let count = |name: &str| number::<usize>(&metrics[name]);
        (status.nodes, status.slots) = (count("activeNodes"), count("totalVirtualCores"));
        status.active_jobs = count("appsPending") + count("appsRunning");
        Ok(status)
    }
}

/// A job's status by the manager's word alone.
pub fn outline(app: &Application, profile: Option<JobProfile>) -> JobStatus {
    let has_reduces = profile.as_ref().is_none_or(|profile| profile.reduces > 0);
    let mut status = JobStatus::new(app.job.clone(), profile.unwrap_or_default());
    let profile = &mut status.profile;
    (profile.name, profile.user, profile.queue) = (app.name.clone(), app.user.clone(), app.queue.clone());
    profile.url.clone_from(&app.url);
    (status.state, status.started) = (app.state, app.started);
    status.finished = app.state.is_final().then_some(app.finished.max(app.started));
    match app.state {
        State::Succeeded => (status.map_progress, status.reduce_progress) = (1.0, f32::from(has_reduces)),
        State::Failed => status.failure = Some(error!(Task, "{}", app.diagnostics).into()),
        State::Prep => status.message = app.diagnostics.lines().next().map(Into::into),
        _ => {}
    }
    status
}
