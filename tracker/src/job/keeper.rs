//! The tracker's thread for one running job: sees that it has a supervisor, and saves what that reports.

use std::fs::File;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use howdah_core::job::{AttemptId, Failure, State, now, warn};
use howdah_core::{Result, error};

use super::folder::JobFolder;
use super::messages::{Duty, Entry, Handover, JournalReader};
use super::persist;
use super::process::{Life, Supervisor, crash_report};
use crate::store::jobs::StoredJob;
use crate::store::private_file;
use crate::store::reports::News;
use crate::tracker::Tracker;

/// How often the journal is read. A supervisor's end is heard of at once.
const INTERVAL: Duration = Duration::from_millis(100);
const ENTRIES_PER_SAVE: usize = 500;
const MAX_LOG_BYTES: usize = 32 << 20;

pub struct Keeper {
    tracker: Arc<Tracker>,
    job: StoredJob,
    folder: JobFolder,
    handover: Option<Handover>,
    ending: Option<Ending>,
    log_bytes: usize,
}

struct Ending {
    state: State,
    at: u64,
    failure: Option<Failure>,
}

impl Keeper {
    pub fn start(tracker: &Arc<Tracker>, job: StoredJob) {
        let (id, folder) = (job.status.id.clone(), tracker.folder_of(&job.status.id));
        tracker.announce(&id);
        let keeper =
            Self { tracker: tracker.clone(), job, folder, handover: None, ending: None, log_bytes: 0 };
        if let Err(error) =
            std::thread::Builder::new().name("howdah-keeper".into()).spawn(move || keeper.run())
        {
            warn(format_args!("{id} will wait for a restart: cannot start a thread: {error}"));
        }
    }

    fn run(mut self) {
        let mut ending = self.see_through().unwrap_or_else(|cause| {
            let state = if self.folder.killer().is_some() { State::Killed } else { State::Failed };
            Ending { state, at: now(), failure: (state == State::Failed).then(|| cause.into()) }
        });
        if let Some(attempt) = ending.failure.as_mut().and_then(|failure| failure.attempt.as_mut()) {
            *attempt = self.own(attempt);
        }
        let status = &mut self.job.status;
        status.running.clear();
        (status.state, status.finished, status.failure) =
            (ending.state, Some(ending.at.max(status.started)), ending.failure);
        if let Some(killer) = self.folder.killer().filter(|_| status.state == State::Killed) {
            status.message = Some(format!("killed by {killer}"));
        }
        let (tracker, job) = (&self.tracker, &self.job);
        persist(|| tracker.store.end(job.number, &job.status, &tracker.settings));
        tracker.announce(&job.status.id);
        self.folder.remove();
        tracker.dispatch();
    }

    /// A supervisor that was lost along with a tracker is replaced. One that dies under this tracker's eyes was
    /// likely killed by its job, so its successor only follows a runner that still has the job, or tidies up.
    fn see_through(&mut self) -> Result<Ending> {
        let mut supervisor = Supervisor::adopt(&self.folder, self.job.pid)?;
        let (mut journal, mut crash) = (JournalReader::new(File::open(self.folder.journal())?), None);
        loop {
            let exit = self.follow(&supervisor, &mut journal)?;
            if let Some(ending) = self.ending.take() {
                return Ok(ending);
            }
            if self.folder.has_succeeded() {
                let status = &mut self.job.status;
                status.map_progress = 1.0;
                status.reduce_progress = f32::from(status.profile.reduces > 0);
                return Ok(Ending { state: State::Succeeded, at: now(), failure: None });
            }
            if let Some(first) = crash {
                return Err(first);
            }
            crash = exit.map(|exit| crash_report(&self.folder, exit));
            let duty = Duty::Run { earlier: self.handover.clone(), otherwise: crash.clone() };
            let name = &self.job.status.profile.user;
            let user = self
                .tracker
                .users
                .find(name)?
                .ok_or_else(|| error!(NotFound, "no user is called `{name}`"))?;
            let file = private_file(&self.folder.journal())?;
            supervisor = Supervisor::start(&self.tracker, &self.folder, &user, &duty, file)?;
            if let Some(pid) = supervisor.pid() {
                persist(|| self.tracker.store.note_process(self.job.number, pid));
            }
        }
    }

    /// Returns when the job has ended or its supervisor is gone.
    fn follow(&mut self, supervisor: &Supervisor, journal: &mut JournalReader) -> Result<Option<ExitStatus>> {
        let mut asked_to_stop = None;
        loop {
            let life = supervisor.wait(INTERVAL)?;
            asked_to_stop = asked_to_stop.or_else(|| self.folder.killer().map(|_| Instant::now()));
            if matches!(life, Life::Alive)
                && asked_to_stop.is_some_and(|at| at.elapsed() > self.tracker.settings.kill_grace)
            {
                supervisor.kill();
            }
            while self.save_some(journal)? {}
            match life {
                Life::Gone(exit) => return Ok(exit),
                Life::Alive if self.ending.is_some() => return Ok(None),
                Life::Alive => {}
            }
        }
    }

    /// Whether there was anything to save.
    fn save_some(&mut self, journal: &mut JournalReader) -> Result<bool> {
        let (mut news, mut count) = (News::default(), 0);
        while let Some(entry) = (count < ENTRIES_PER_SAVE).then(|| journal.next()).transpose()?.flatten() {
            self.absorb(entry, &mut news);
            count += 1;
        }
        if count > 0 {
            persist(|| self.tracker.store.save(self.job.number, &self.job.status, &news));
            self.tracker.announce(&self.job.status.id);
        }
        Ok(count > 0)
    }

    /// The journal is the job's own word, so it has no say in whose job it is.
    fn absorb(&mut self, entry: Entry, news: &mut News) {
        match entry {
            Entry::Checked(_) => {}
            Entry::Handover(handover) => self.handover = Some(handover),
            Entry::StartOver => (*news, self.log_bytes) = (News { starts_over: true, ..News::default() }, 0),
            Entry::Progress { maps, reduces, message } => {
                let share = |share: f32| if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
                let status = &mut self.job.status;
                (status.map_progress, status.reduce_progress, status.message) =
                    (share(maps), share(reduces), message);
            }
            Entry::Running(mut running) => {
                running.iter_mut().for_each(|own| own.attempt = self.own(&own.attempt));
                self.job.status.running = running;
            }
            Entry::Event(mut event) => {
                event.attempt = self.own(&event.attempt);
                news.events.push(event);
            }
            Entry::Counters(counters) => news.counters = Some(counters),
            Entry::Log(mut log) => {
                self.log_bytes += log.text.len();
                if self.log_bytes > MAX_LOG_BYTES {
                    log.text = "[left out: the job's logs are too long]\n".into();
                }
                log.attempt = self.own(&log.attempt);
                news.logs.push(log);
            }
            Entry::Ended { state, at, failure } => {
                self.ending =
                    Some(Ending { state: if state.is_final() { state } else { State::Failed }, at, failure });
            }
        }
    }

    /// The runner may know the job under another id.
    fn own(&self, attempt: &AttemptId) -> AttemptId {
        self.job.status.id.task(attempt.task().kind(), attempt.task().index()).attempt(attempt.number())
    }
}
