//! The client's side, in blocking calls: starts runs, follows them, and winds up those that nobody else could.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::board::{END, Stop};
use super::ending::{Details, Ending};
use super::records::{ACCEPTED, ENDING, Record, STATUS};
use super::run::{Run, run_folder};
use super::steps::{PerKind, Round};
use super::{Cluster, Liveness, round};
use crate::base::clock::now;
use crate::base::ids::JobId;
use crate::base::messages::warn;
use crate::client::kept::KeptJob;
use crate::contracts::status::{JobStatus, State};
use crate::engine::staged::StagedJob;
use crate::fs::{FsPath, Storage};
use crate::journal::ledger::Ledger;
use crate::journal::{Journal, plan_of};
use crate::machine::home::history_folder;
use crate::staging::folder::{CONF_FILE, PLAN_FILE};
use crate::{Cancel, Context, ErrorKind, Owner, Result, ResultExt, error, keys, staging};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A submitter on another machine that has not finished after this long is taken for dead.
const MILLIS_TO_SUBMIT: u64 = 600_000;

pub(super) struct Client {
    pub context: Context,
    pub name: &'static str,
    pub cluster: Arc<dyn Cluster>,
    pub history: PathBuf,
    pub allocation: Option<String>,
    /// The runs that have not been seen to end, by name.
    followed: Mutex<BTreeMap<String, Arc<Followed>>>,
    /// The jobs for which other machines' runs have been looked for.
    looked_up: Mutex<BTreeSet<JobId>>,
    /// Held while a run starts.
    pub drivers: Mutex<Vec<JoinHandle<()>>>,
}

/// A run with its secrets, its open storage, and its log as far as it was read.
pub(super) struct Followed {
    pub run: Run,
    journal: Mutex<Option<Journal>>,
}

impl Followed {
    fn read<T>(&self, ask: impl FnOnce(&Journal) -> Result<T>) -> Result<T> {
        let mut journal = self.journal.lock();
        // Until its log has a page, a job may be one whose workers write a ledger.
        let has_log = |journal: &Journal| !journal.is_imported() && journal.coordinator().round() > 0;
        let open = match journal.take().filter(has_log) {
            Some(mut open) => open.catch_up().map(|()| open)?,
            None => self.run.journal()?,
        };
        ask(journal.insert(open))
    }
}

impl Client {
    pub fn new(context: &Context, name: &'static str, cluster: Arc<dyn Cluster>) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            name,
            history: history_folder(context.conf())?,
            allocation: cluster.allocation(context.conf())?,
            cluster,
            followed: Mutex::default(),
            looked_up: Mutex::default(),
            drivers: Mutex::default(),
        })
    }

    /// Beside the output, as every node must reach that anyway.
    pub fn staging_area(&self) -> Result<FsPath> {
        let conf = self.context.conf();
        let storage = self.context.storage();
        if conf.is_explicit(keys::STAGING_ROOT)? {
            let root = storage.qualify(&conf.require(keys::STAGING_ROOT)?)?;
            return Ok(staging::area_below(&self.context, &root));
        }
        let beside = match conf.get(keys::OUTPUT_DIR)? {
            Some(output) => storage.qualify(&output)?.join(".."),
            None => FsPath::local(&self.history)?,
        };
        Ok(beside.join(&format!(".howdah-staging-{}", storage.user(&beside))))
    }

    pub fn find(&self, job: &JobId) -> Result<Record> {
        if self.cluster.directory().is_some() && self.looked_up.lock().insert(job.clone()) {
            self.look_up(job)?;
        }
        Record::find(&self.history, self.name, job)
    }

    /// Copies what a client needs of the staged job to the records.
    fn copy_home(&self, record: &Record, storage: Storage<'_>) -> Result<()> {
        let copy = |name: &&str| record.keep_file(name, &storage.read(&record.folder.join(name))?);
        [PLAN_FILE, CONF_FILE].iter().try_for_each(copy)
    }

    /// The folder of a job's records, with its `job.xml` and `job.plan`.
    pub fn home_of(&self, record: &Record) -> Result<FsPath> {
        if record.sees_no_disk && !record.home().join(CONF_FILE).exists() {
            self.copy_home(record, self.context.storage())
                .context(|| format!("cannot reach {}", record.job))?;
        }
        FsPath::local(record.home())
    }

    fn plan_run(&self, job: &StagedJob, number: usize) -> Result<Run> {
        let record = Record {
            job: job.id().clone(),
            number,
            profile: job.profile()?,
            folder: job.folder().clone(),
            started: now(),
            submitter: Owner::current().clone(),
            allocation: self.allocation.clone(),
            history: self.history.clone(),
            sees_no_disk: self.cluster.directory().is_some(),
            runner: self.name.into(),
        };
        let run = Run { context: job.context().clone(), record };
        // A wrong value is found at submission, before a worker would.
        self.cluster.check(run.conf()).and(plan_of(run.conf(), 0, 0))?;
        run.patience().and(run.max_rounds()).and(run.keeps_work()).map(|_| run)
    }

    pub fn describe(&self, folder: &FsPath, context: &Context) -> Result<String> {
        let run = self.plan_run(&StagedJob::load(context, folder)?, 1)?;
        let tasks = PerKind { maps: run.profile().maps, reduces: run.profile().reduces };
        self.cluster.describe(&run, &Round { number: 1, tasks, ..Round::default() })
    }

    /// Starts a job's first run or, with `is_resumed`, its next.
    pub fn start(&self, id: &JobId, folder: &FsPath, context: &Context, is_resumed: bool) -> Result<()> {
        let mut drivers = self.drivers.lock();
        self.looked_up.lock().insert(id.clone());
        let last = self.find(id).map_or(0, |record| record.number);
        if last > 0 && !is_resumed {
            return Ok(());
        }
        let job = StagedJob::load(context, folder)?;
        self.prune()?;
        let run = self.plan_run(&job, last + 1)?;
        let ledger = Ledger::begin(&job, &self.context, self.name)?;
        let launched = self.launch(&run, &ledger).inspect_err(|_| {
            run.record.retract();
            if !is_resumed {
                ledger.abort().unwrap_or_else(warn);
                KeptJob::forget(&self.history, id);
            }
        });
        drivers.retain(|driver| !driver.is_finished());
        drivers.extend(launched?);
        self.followed.lock().insert(run.name(), Arc::new(Followed { run, journal: Mutex::default() }));
        Ok(())
    }

    fn launch(&self, run: &Run, ledger: &Ledger) -> Result<Option<JoinHandle<()>>> {
        let record = &run.record;
        let storage = run.context.storage();
        // A worker of an earlier run stops when it finds its files gone.
        (1..=record.number).try_for_each(|number| storage.delete(&run_folder(run.folder(), number), true))?;
        record.make_home()?;
        drop(fs::remove_file(run.spare_log()));
        self.copy_home(record, storage)?;
        record.note("", record)?;
        fs::create_dir_all(run.log_folder()?)?;
        ledger.hand_over(if run.allocation().is_some() { Owner::current() } else { &Owner::CLUSTER })?;
        let mut journal = run.journal()?;
        journal.take_up(ledger)?;
        let first = Round::new(1, journal.coordinator());
        if run.allocation().is_none() {
            self.cluster.start(run, &first)?;
            // The job is under way, so this must not fail it. Without the note it is only found dead later.
            record.note(ACCEPTED, &now()).unwrap_or_else(warn);
            return Ok(None);
        }
        record.note(ACCEPTED, &now())?;
        let run = run.clone();
        let cluster = self.cluster.clone();
        let drive = move || {
            let reason =
                round::drive(&*cluster, &run, first).unwrap_or_else(|error| Some(Stop::failed(error)));
            Ending::gather(&run, reason).archive(&run).unwrap_or_else(warn);
        };
        Ok(Some(std::thread::Builder::new().name("howdah-job".into()).spawn(drive)?))
    }

    /// Holds the records of ended jobs to the history's age and count. Those that can be resumed stay.
    fn prune(&self) -> Result<()> {
        // Submission meets the same trouble, and reports it.
        drop(self.adopt_own_jobs());
        let conf = self.context.conf();
        let most: usize = conf.parse(keys::HISTORY_MAX_JOBS)?.unwrap_or(200);
        let max_age = conf.duration(keys::HISTORY_MAX_AGE, DAY)?.unwrap_or(30 * DAY);
        let oldest = now().saturating_sub(max_age.as_millis() as u64);
        for (newer, record) in Record::all(&self.history, self.name).iter().rev().enumerate() {
            let has_ended = || record.fact::<JobStatus>(STATUS).is_ok_and(|status| status.is_some());
            let is_kept = || KeptJob::find(conf, &record.job).is_ok();
            let may_go = || match record.sees_no_disk {
                true => self.remove_entry(record, is_kept).is_ok_and(|is_gone| is_gone),
                false => has_ended() && !is_kept(),
            };
            if (newer >= most || record.started < oldest) && may_go() {
                drop(fs::remove_dir_all(record.home()));
            }
        }
        Ok(())
    }

    pub fn follow(&self, record: &Record) -> Result<Arc<Followed>> {
        if let Some(open) = self.followed.lock().get(&record.name()) {
            return Ok(open.clone());
        }
        let conf = staging::read_conf(&self.context, &self.home_of(record)?)?;
        let run = Run { context: self.context.with_conf(conf), record: record.clone() };
        let followed = Arc::new(Followed { run, journal: Mutex::default() });
        self.followed.lock().insert(record.name(), followed.clone());
        Ok(followed)
    }

    /// The final status, if the run has ended. It finishes any tidying that was left.
    pub fn end_of(&self, record: &Record) -> Result<Option<JobStatus>> {
        let mut status = record.fact(STATUS)?;
        if status.is_none() {
            let run = &self.follow(record)?.run;
            // In this order, as the summary reaches the records before it leaves the staging folder.
            let ending = match run.read::<Ending>(END)? {
                None => record.fact(ENDING)?,
                ending => ending,
            };
            status = ending.map(|ending| archive(run, ending)).transpose()?;
        }
        if status.is_some() {
            self.followed.lock().remove(&record.name());
        }
        Ok(status)
    }

    pub fn status(&self, job: &JobId) -> Result<JobStatus> {
        let record = self.find(job)?;
        if let Some(status) = self.end_of(&record)? {
            return Ok(status);
        }
        let followed = self.follow(&record)?;
        let run = &followed.run;
        let mut status = record.first_status();
        if let Err(error) = followed.read(|journal| run.show(&mut status, journal.coordinator())) {
            // The staging folder may have been removed while it was read.
            return self.end_of(&record)?.ok_or(error);
        }
        let is_driven_here = record.allocation.is_some() && record.submitter == *Owner::current();
        if is_driven_here && self.drivers.lock().iter().any(|driver| !driver.is_finished()) {
            return Ok(status);
        }
        let is_submitter_gone =
            || record.submitter.is_dead() || now().saturating_sub(record.started) > MILLIS_TO_SUBMIT;
        let Some(accepted) =
            record.fact::<u64>(ACCEPTED)?.or_else(|| is_submitter_gone().then_some(record.started))
        else {
            return Ok(status);
        };
        if record.allocation.is_some() && (is_driven_here || record.submitter.is_dead()) {
            return self.wind_up(run, false);
        }
        match self.cluster.look(run, accepted, run.is_stopping()?) {
            Liveness::Alive(waits) if status.state == State::Prep => status.message = waits,
            Liveness::Alive(waits) => status.message = status.message.or(waits),
            Liveness::Hopeless(reason) => self.stop(run, Stop::failed(error!(Limit, "{reason}")))?,
            Liveness::Gone { .. } if record.sees_no_disk && run.is_replaced()? => {
                return if self.adopt_later_run(run)? { self.status(job) } else { Ok(status) };
            }
            Liveness::Gone { has_completed } => return self.wind_up(run, has_completed),
        }
        Ok(status)
    }

    /// Ends a run that has no process left to do so.
    fn wind_up(&self, run: &Run, has_completed: bool) -> Result<JobStatus> {
        let patience = if has_completed { run.patience()? } else { Duration::ZERO };
        let mut end = None;
        Cancel::default()
            .poll(patience, || self.end_of(&run.record).map(|found| end = found).map(|()| end.is_some()))?;
        if let Some(status) = end {
            return Ok(status);
        }
        let what =
            if run.allocation().is_some() { "client or its allocation" } else { self.cluster.processes() };
        let cause =
            round::with_mishaps(&*self.cluster, run, format!("its {what} ended before the commit did"));
        let cause = round::with_logs(run, cause);
        let ending = Ending::gather(run, Some(Stop::failed(cause)));
        archive(run, if run.record.sees_no_disk && run.is_staged()? { ending.post(run)? } else { ending })
    }

    /// A running job's answer comes from its log, and an ended one's from its summary.
    pub fn ask<T>(
        &self,
        job: &JobId,
        running: impl Fn(&Run, &Journal) -> Result<T>,
        ended: impl Fn(Details) -> T,
    ) -> Result<T> {
        let record = self.find(job)?;
        let summary = || match self.end_of(&record)? {
            Some(_) => {
                Ok(Some(record.fact::<Ending>(ENDING)?.map(|ending| ending.details).unwrap_or_default()))
            }
            None => Result::<_>::Ok(None),
        };
        if let Some(details) = summary()? {
            return Ok(ended(details));
        }
        let followed = self.follow(&record)?;
        let answer = followed.read(|journal| running(&followed.run, journal));
        // The log may have been removed while it was read.
        summary()?.map_or(answer, |details| Ok(ended(details)))
    }

    pub fn kill(&self, job: &JobId) -> Result<()> {
        let record = self.find(job)?;
        if self.end_of(&record)?.is_some() {
            Ok(())
        } else {
            self.stop(&self.follow(&record)?.run, Stop::Killed)
        }
    }

    fn stop(&self, run: &Run, reason: Stop) -> Result<()> {
        // The cluster is told even if the storage is away.
        let asked = run.request_stop(reason);
        if run.allocation().is_none() {
            self.cluster.stop(run)?;
        }
        // If the job ended just now, the request has brought its folder back.
        if let Some(ending) = run.record.fact::<Ending>(ENDING)? {
            return archive(run, ending).map(drop);
        }
        asked.map(drop)
    }

    pub fn list(&self) -> Vec<JobStatus> {
        self.adopt_own_jobs().unwrap_or_else(warn);
        let mut records = Record::all(&self.history, self.name);
        records.retain(|record| self.is_own(record));
        self.looked_up.lock().extend(records.iter().map(|record| record.job.clone()));
        let status = |record: &Record| match self.status(&record.job) {
            Err(error) if record.sees_no_disk && error.kind() == ErrorKind::NotFound => None,
            // One whose storage cannot be reached is still a job.
            status => Some(status.unwrap_or_else(|_| record.first_status())),
        };
        records.iter().filter_map(status).collect()
    }
}

fn archive(run: &Run, ending: Ending) -> Result<JobStatus> {
    match ending.archive(run) {
        // What could not be removed yet is tried again at the next question.
        Err(error) if run.record.fact::<Ending>(ENDING)?.is_none() => Err(error),
        _ => Ok(ending.status),
    }
}
