//! One attempt at a task, as the child of a JVM in a container.

mod blocks;
mod pipes;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use howdah_core::fs::FsPath;
use howdah_core::job::{
    AttemptId, Counters, Failure, RunningAttempt, State, TaskEvent, TaskKind, now, read_staged_conf,
};
use howdah_core::protocol::worker::WorkerProgram;
use howdah_core::task::{Monitor, StagedJob, TaskRequest};
use howdah_core::{Cancel, Configuration, Context, Error, Result, error, host, keys};
use parking_lot::Mutex;

use self::pipes::{Downlink, Uplink};
use crate::records::{Home, Records, Report, SHOW_INTERVAL, Winner};
use crate::verdict::{self, Verdict};
use crate::{cache, containers};

/// Howdah's own `job.xml`, in a container's folder.
pub const CONF_LINK: &str = "howdah-job.xml";
/// Reading is not all of a task, and Hadoop starts no twin for one that claims to be done.
const SHARE_OF_READING: f32 = 0.9;
/// Hadoop's history server has a limit of its own on a job's counters.
const COUNTERS_SHOWN: usize = 60;

pub struct Program;

impl WorkerProgram for Program {
    fn run(&self, base: &Context, staging: &FsPath, _: &[String]) -> Result<()> {
        let (downlink, uplink, settings) = pipes::connect()?;
        let id: AttemptId = settings.get("mapreduce.task.attempt.id").map_or("", String::as_str).parse()?;
        let mut conf = Configuration::defaults();
        conf.add_xml(CONF_LINK, std::fs::read(CONF_LINK)?);
        let has_maps = conf.parse::<usize>(keys::MAPS)? != Some(0);
        let context = base.with_conf(conf);
        let folder = staging.parent().and_then(|area| area.parent());
        let folder = folder.ok_or_else(|| error!(Usage, "{staging} is not a staging folder"))?;
        let records = Home { context, folder }.records(id.task().job());
        let news = Arc::new(Mutex::new(RunningAttempt::new(id.clone(), now())));
        let monitor = keep_in_touch(&uplink, &news);
        let mut attempt = Attempt {
            id,
            records,
            downlink,
            uplink,
            monitor,
            news,
            log: String::new(),
            status: None,
            figures: None,
        };

        let mut event = TaskEvent::new(attempt.id.clone(), State::Succeeded, now());
        let result = attempt.run(staging);
        (event.finished, event.message, event.figures) =
            (now(), attempt.status.take(), attempt.figures.take());
        let Attempt { id, records, uplink, log, .. } = attempt;
        if !log.is_empty() {
            eprint!("{log}");
            records.publish(&format!("logs/{id}"), &log)?;
        }
        let failure = result.as_ref().err().map(|failure| Failure::clone(failure));
        if let Some(failure) = &failure {
            (event.state, event.cause) = (State::Failed, Some(failure.cause.clone()));
        }
        records.publish(&format!("ended/{id}"), &Report { event, failure })?;
        let counters = result.map_err(|failure| failure.cause)?;
        // With no map, a reducer gets no key. Hadoop then starts it with no reporter, and fails on any counter.
        if has_maps {
            show_counters(&uplink, &counters)?;
        }
        uplink.done()
    }
}

/// Reports every second, which also shows when the JVM has gone.
fn keep_in_touch(uplink: &Uplink, news: &Arc<Mutex<RunningAttempt>>) -> Monitor {
    let uplink = uplink.clone();
    let latest = news.clone();
    std::thread::spawn(move || {
        let mut sent_status = None;
        loop {
            let RunningAttempt { progress, message, .. } = latest.lock().clone();
            let is_new = std::mem::replace(&mut sent_status, message.clone()) != message;
            let sent = message.filter(|_| is_new).map_or(Ok(()), |text| uplink.status(&text));
            if sent.and_then(|()| uplink.progress(progress * SHARE_OF_READING)).is_err() {
                // Nobody wants the result, and a commit must not go on beside its successor's.
                std::process::exit(1);
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    });
    let news = news.clone();
    Monitor::new(Cancel::default(), move |share, status| {
        let mut news = news.lock();
        news.progress = share;
        news.message = status.map(String::from).or(news.message.take());
    })
}

/// Runs `work`. If that takes a while, `howdah job -status` lists the attempt meanwhile.
fn shown<T>(
    records: &Records,
    news: &Mutex<RunningAttempt>,
    monitor: &Monitor,
    work: impl FnOnce() -> T,
) -> T {
    let (is_working, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = Duration::from_secs(1);
            while has_ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let mut running = news.lock().clone();
                monitor.show(&mut running);
                drop(records.show(&running.attempt, Some(&running)));
                pause = SHOW_INTERVAL;
            }
            if pause == SHOW_INTERVAL {
                drop(records.show(&news.lock().attempt.clone(), None));
            }
        });
        let _is_working = is_working;
        work()
    })
}

/// For Hadoop's pages. Its own counters count blocks, so the engine's go in a group of their own.
fn show_counters(uplink: &Uplink, counters: &Counters) -> Result<()> {
    for (id, (group, name, total)) in (0..).zip(counters.iter().take(COUNTERS_SHOWN)) {
        uplink.count(
            id,
            if group.starts_with("org.apache.hadoop.") { "Howdah" } else { group },
            name,
            total,
        )?;
    }
    Ok(())
}

struct Attempt {
    id: AttemptId,
    records: Records,
    downlink: Downlink,
    uplink: Uplink,
    monitor: Monitor,
    news: Arc<Mutex<RunningAttempt>>,
    log: String,
    status: Option<String>,
    figures: Option<Box<howdah_core::job::Figures>>,
}

impl Attempt {
    fn load(&self, staging: &FsPath) -> Result<StagedJob> {
        let base = &self.records.context;
        base.storage().make_folder(&self.records.folder.join(&format!("begun/{}", self.id)), None)?;
        let mut conf = base.conf().clone();
        read_staged_conf(base, staging)?.secrets()?.iter().for_each(|(key, secret)| conf.set(key, secret));
        // The node removes this folder with the container.
        conf.set(keys::LOCAL_DIR, std::path::absolute("howdah-local")?.display());
        containers::fit_engine(&mut conf, self.id.task().kind())?;
        cache::point_at_copies(&mut conf)?;
        StagedJob::load_with(base, &self.records.folder, conf)
    }

    fn run(&mut self, staging: &FsPath) -> Result<Counters, Box<Failure>> {
        let job = self.load(staging).map_err(Failure::from)?;
        let mut news = self.news.lock();
        news.worker = host::host_name();
        (news.input, news.more_input) = job.input_of(&self.id);
        drop(news);
        let result =
            shown(&self.records.clone(), &self.news.clone(), &self.monitor.clone(), || self.work(&job));
        let result = result.and_then(|counters| self.commit_if_last(&job).map(|()| counters));
        result.map_err(|cause| {
            let failure = job.failed(&self.id, cause.clone(), self.log.clone()).result.err();
            Box::new(failure.unwrap_or_else(|| cause.into()))
        })
    }

    /// Whether this task writes a part, and so may be the last.
    fn is_final(&self, job: &StagedJob) -> bool {
        self.id.task().kind() == TaskKind::Reduce || job.tasks(TaskKind::Reduce) == 0
    }

    /// Sees to it that the task has a winner, and gives that attempt's counters.
    fn work(&mut self, job: &StagedJob) -> Result<Counters> {
        let (task, mut request) = (self.id.task().clone(), TaskRequest::new(self.id.clone()));
        if task.kind() == TaskKind::Reduce {
            request.maps = blocks::receive(job, task.index(), &mut self.downlink)?.into();
        }
        // An earlier attempt may have been lost between its work and the job's commit.
        if let Some(winner) = self.records.winner(&task)?.filter(|_| self.is_final(job)) {
            return Ok(winner.counters);
        }
        let mut report = job.run_task(&request, &self.monitor);
        let may_skip = job.context().conf().parse(keys::SKIP_MAX_RECORDS)?.unwrap_or(0);
        if report.result.as_ref().is_err_and(|failure| request.retry(failure, false, may_skip)) {
            // Hadoop numbers the attempts, so the search for bad records is part of this one.
            request.attempt = self.id.clone();
            job.abort_attempt(&self.id)?;
            report = job.run_task(&request, &self.monitor);
        }
        (self.log, self.status, self.figures) = (report.log, report.status, report.figures);
        let outcome = report.result.map_err(|failure| failure.cause).and_then(|outcome| {
            outcome
                .map_output
                .iter()
                .try_for_each(|output| blocks::send(job, task.index(), output, &self.uplink))?;
            Ok::<_, Error>(outcome)
        });
        // The job's commit or abort removes whatever an abort leaves.
        let outcome = outcome.inspect_err(|_| drop(job.abort_attempt(&self.id)))?;
        let winner = Winner { attempt: self.id.clone(), counters: outcome.counters, commit: outcome.commit };
        if !self.records.publish(&format!("won/{}", task.short()), &winner)? {
            drop(job.abort_attempt(&self.id));
        }
        Ok(winner.counters)
    }

    fn commit_if_last(&self, job: &StagedJob) -> Result<()> {
        let (kind, profile) = (self.id.task().kind(), job.profile()?);
        // Tasks run roughly in order, so this spares most of them the listing.
        let highest = job.id().task(kind, job.tasks(kind) - 1);
        if !self.is_final(job)
            || !self.records.has(&format!("won/{}", highest.short()))?
            || self.records.names_in("won")?.len() < profile.maps + profile.reduces
        {
            return Ok(());
        }
        match verdict::decide(&self.records, |_| {
            verdict::commit(job.context(), &self.records, job.id(), &profile)
        })? {
            Verdict::Committed => Ok(()),
            Verdict::Aborted => Err(error!(Killed, "the job was stopped before its commit")),
        }
    }
}
