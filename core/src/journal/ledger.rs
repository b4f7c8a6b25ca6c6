//! A kept job's hold on its output, and the first release's record of its attempts, in its staging folder.
//!
//! The stock runners write a log instead. They read this record once, when they take up a job that has one.
//!
//! ```text
//! job.origin          what the job was made from
//! claims/m_000003_0   made with create-if-absent, so that no two processes run one attempt
//! reports/m_000003_0  the attempt's manifest, written after all that it promises
//! logs/m_000003_0     its stderr, if there was any
//! lost/m_000003_0     what it promised is damaged or gone
//! shuffle/ATTEMPT.run a map's output
//! ```
//! Nothing here needs a rename or a lock, and only the holder of a claim writes that attempt's files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::fingerprint::Code;
use super::survey::{Manifest, Survey, basis_of};
use crate::attempt::run::{TaskOutcome, TaskReport, TaskRequest};
use crate::base::ids::{AttemptId, JobId, TaskKind};
use crate::contracts::committer::{CommitMessage, OutputCommitter, committer_for};
use crate::contracts::status::{AttemptLog, State, TaskEvent};
use crate::fs::{CreateOptions, FsPath, Storage};
use crate::shuffle::Shuffle;
use crate::staging::folder::CREDENTIALS_FILE;
use crate::{Cancel, Context, ErrorKind, Owner, Result, ResultExt, keys, stored};

const VERSION: u32 = 1;
pub(crate) const ORIGIN_FILE: &str = "job.origin";
const CLAIMS: &str = "claims";
const REPORTS: &str = "reports";
const LOGS: &str = "logs";
const LOST: &str = "lost";

/// What a job was made from, beyond its configuration and its splits.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    pub code: Code,
    /// The names of the secrets that it was given.
    pub secrets: Vec<String>,
    /// Rises when the reducer changes, which voids what reducers have finished.
    pub epoch: u32,
}

/// The attempts of one job, as all of its processes see them.
pub struct Ledger {
    context: Context,
    folder: FsPath,
    job: JobId,
    output: FsPath,
    committer: Arc<dyn OutputCommitter>,
    tasks: [usize; 2],
    pub(crate) origin: Origin,
    /// A manifest never changes, so each is read once.
    manifests: Mutex<BTreeMap<AttemptId, Arc<Manifest>>>,
}

impl Ledger {
    /// Opens the ledger in `folder`. `context` holds the job's configuration; the job's code is not needed.
    pub fn open(context: &Context, folder: &FsPath) -> Result<Self> {
        let (conf, path) = (context.conf(), folder.join(ORIGIN_FILE));
        let output = context.storage().qualify(&conf.require(keys::OUTPUT_DIR)?)?;
        Ok(Self {
            origin: stored::from_json(VERSION, &context.storage().read(&path)?).context(|| &path)?,
            job: conf.require(keys::JOB_ID)?.parse()?,
            tasks: [conf.parse(keys::MAPS)?.unwrap_or(0), conf.parse(keys::REDUCES)?.unwrap_or(0)],
            committer: committer_for(context, &output)?,
            output,
            context: context.clone(),
            folder: folder.clone(),
            manifests: Mutex::default(),
        })
    }

    /// Whether a runner has entered attempts in the ledger in `folder`, in place of a log.
    pub(crate) fn has_attempts(context: &Context, folder: &FsPath) -> Result<bool> {
        Ok(context.storage().find(&folder.join(CLAIMS))?.is_some())
    }

    pub(crate) fn epoch(&self) -> u32 {
        self.origin.epoch
    }

    /// Whether the commit would still find an attempt's files.
    pub(crate) fn holds(&self, winner: &CommitMessage) -> Result<bool> {
        self.committer.holds(&self.output, winner)
    }

    pub(crate) fn keep_log(&self, attempt: &AttemptId, text: &str) -> Result<()> {
        self.storage().write(&self.path(LOGS, attempt), text.as_bytes(), &CreateOptions::overwriting())
    }

    pub(crate) fn storage(&self) -> Storage<'_> {
        self.context.storage()
    }

    fn path(&self, kind: &str, attempt: &AttemptId) -> FsPath {
        self.folder.join(&format!("{kind}/{}_{}", attempt.task().short(), attempt.number()))
    }

    fn list(&self, kind: &str) -> Result<BTreeSet<AttemptId>> {
        let files = match self.storage().list(&self.folder.join(kind)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            files => files?,
        };
        let stem = self.job.as_str().replacen("job", "attempt", 1);
        Ok(files.iter().filter_map(|file| format!("{stem}_{}", file.path.name()).parse().ok()).collect())
    }

    /// The folder for [`TaskRequest::shuffle_folder`].
    pub fn shuffle_folder(&self) -> FsPath {
        self.folder.join("shuffle")
    }

    /// Takes `attempt` for `holder`. Of all callers, on all machines, one gets true.
    pub fn claim(&self, attempt: &AttemptId, holder: &str) -> Result<bool> {
        match self.storage().write(&self.path(CLAIMS, attempt), holder.as_bytes(), &CreateOptions::default())
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true),
        }
    }

    /// Who claimed `attempt`, if this machine can see that anyone has.
    pub fn holder(&self, attempt: &AttemptId) -> Result<Option<String>> {
        match self.storage().read(&self.path(CLAIMS, attempt)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            name => Ok(Some(String::from_utf8_lossy(&name?).into_owned())),
        }
    }

    /// Writes the manifest of a claimed attempt, and when it `ran`. After `stop`, a failure counts as a kill.
    pub fn record(
        &self,
        request: &TaskRequest,
        ran: std::ops::Range<u64>,
        report: &TaskReport,
        stop: &Cancel,
    ) -> Result<()> {
        let (attempt, options) = (&request.attempt, CreateOptions::overwriting());
        let mut event = TaskEvent::new(attempt.clone(), State::Succeeded, ran.start);
        event.finished = ran.end;
        event.message.clone_from(&report.status);
        match &report.result {
            Ok(_) => {}
            Err(_) if stop.is_requested() => event.state = State::Killed,
            Err(failure) => (event.state, event.cause) = (State::Failed, Some(failure.cause.clone())),
        }
        if !report.log.is_empty() {
            self.keep_log(attempt, &report.log)?;
        }
        let (outcome, basis) = (report.result.clone().ok(), basis_of(self.origin.epoch, request.maps.iter()));
        let json = stored::to_json(VERSION, &Manifest { event, outcome, basis })?;
        self.storage().write(&self.path(REPORTS, attempt), &json, &options)
    }

    /// Reads where each task stands. On storage that shows new files late, a task may be further than it seems.
    pub fn survey(&self) -> Result<Survey> {
        let mut manifests = self.manifests.lock();
        for attempt in self.list(REPORTS)? {
            if manifests.contains_key(&attempt) {
                continue;
            }
            let path = self.path(REPORTS, &attempt);
            match self
                .storage()
                .read(&path)
                .and_then(|json| stored::from_json(VERSION, &json).context(|| &path))
            {
                Ok(manifest) => drop(manifests.insert(attempt, Arc::new(manifest))),
                // It is being written, or its writer died.
                Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        let (claims, lost) = (self.list(CLAIMS)?, self.list(LOST)?);
        Ok(Survey::new(&self.job, self.tasks, self.origin.epoch, manifests.clone(), claims, lost))
    }

    /// What the ended attempts wrote to stderr. Each is read when it is asked for.
    pub fn logs(&self) -> Result<impl Iterator<Item = Result<AttemptLog>>> {
        Ok(self.list(LOGS)?.into_iter().map(|attempt| self.log(attempt)))
    }

    fn log(&self, attempt: AttemptId) -> Result<AttemptLog> {
        let text = String::from_utf8_lossy(&self.storage().read(&self.path(LOGS, &attempt))?).into_owned();
        Ok(AttemptLog { attempt, text })
    }

    /// Waits up to `patience` for the shuffle files of the finished maps, and voids the maps whose file does not
    /// show. Gives those attempts.
    pub fn void_missing_maps(
        &self,
        survey: &Survey,
        patience: Duration,
        stop: &Cancel,
    ) -> Result<Vec<AttemptId>> {
        self.void_unless(survey.winners(TaskKind::Map), patience, stop, |outcome| {
            let Some(file) = outcome.map_output.as_ref().and_then(|output| output.file()) else {
                return Ok(true);
            };
            Ok(self.storage().find(&file.path)?.is_some_and(|found| found.len == file.len))
        })
    }

    /// The same for the output files of all finished tasks.
    pub fn void_missing_output(
        &self,
        survey: &Survey,
        patience: Duration,
        stop: &Cancel,
    ) -> Result<Vec<AttemptId>> {
        let winners = survey.winners(TaskKind::Map).chain(survey.winners(TaskKind::Reduce));
        self.void_unless(winners, patience, stop, |outcome| self.holds(&outcome.commit))
    }

    /// If a reduce may have failed on its input, voids the maps whose output for it is damaged. Gives those attempts.
    pub fn void_damaged_maps(
        &self,
        survey: &Survey,
        request: &TaskRequest,
        report: &TaskReport,
        stop: &Cancel,
    ) -> Result<Vec<AttemptId>> {
        let cause = report.result.as_ref().err().map(|failure| failure.cause.kind());
        if request.maps.is_empty() || !matches!(cause, Some(ErrorKind::Corrupt | ErrorKind::NotFound)) {
            return Ok(Vec::new());
        }
        let partition = request.attempt.task().index();
        let shuffle = Shuffle::new(self.context.conf())?;
        self.void_unless(survey.winners(TaskKind::Map), Duration::ZERO, stop, |outcome| {
            outcome
                .map_output
                .as_ref()
                .map_or(Ok(true), |own| own.is_sound(&shuffle, self.storage(), partition))
        })
    }

    fn void_unless<'a>(
        &self,
        winners: impl Iterator<Item = (&'a AttemptId, &'a TaskOutcome)>,
        patience: Duration,
        stop: &Cancel,
        is_there: impl Fn(&TaskOutcome) -> Result<bool>,
    ) -> Result<Vec<AttemptId>> {
        let missing = stop.await_each(patience, winners, |(_, outcome)| is_there(outcome))?;
        for (attempt, _) in &missing {
            self.storage().write(&self.path(LOST, attempt), b"", &CreateOptions::overwriting())?;
        }
        Ok(missing.into_iter().map(|(attempt, _)| attempt.clone()).collect())
    }

    /// Passes the job's claim on its output to `owner`.
    pub fn hand_over(&self, owner: &Owner) -> Result<()> {
        self.committer.hand_over(&self.output, &self.job, owner)
    }

    /// Keeps a job that has stopped: removes its credentials, and lets another job take its output.
    pub fn suspend(&self) -> Result<()> {
        self.storage().delete(&self.folder.join(CREDENTIALS_FILE), false)?;
        self.hand_over(&Owner::NOBODY)
    }

    /// Discards the unpublished output of a job that will not be resumed.
    pub fn abort(&self) -> Result<()> {
        self.committer.abort_job(&self.output, &self.job)
    }
}

pub(crate) fn write_origin(context: &Context, folder: &FsPath, origin: &Origin) -> Result<()> {
    let json = stored::to_json(VERSION, origin)?;
    context.storage().write(&folder.join(ORIGIN_FILE), &json, &CreateOptions::overwriting())
}
