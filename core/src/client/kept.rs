//! The list of jobs whose work is kept: a small file each, in `kept` under the history's folder.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::job_client::JobClient;
use crate::base::clock::now;
use crate::base::ids::JobId;
use crate::base::messages::warn;
use crate::contracts::committer::committer_for;
use crate::contracts::status::{JobProfile, JobStatus, State};
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::journal::fingerprint::Code;
use crate::journal::ledger::{Ledger, ORIGIN_FILE, Origin, write_origin};
use crate::machine::home::history_folder;
use crate::staging::folder::OWNER_FILE;
use crate::{Configuration, Context, ErrorKind, Result, ResultExt, bail, host, keys, staging, stored};

const VERSION: u32 = 1;
const KEPT: &str = "kept";
/// The host of a job that this machine only knows of.
pub(crate) const ELSEWHERE: &str = "another machine";
const DAY: Duration = Duration::from_secs(24 * 3600);

/// A job whose finished tasks are on storage.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KeptJob {
    /// The job.
    pub id: JobId,
    /// Its name, size and output.
    pub profile: JobProfile,
    /// The runner that has it.
    pub runner: String,
    /// Its staging folder, which holds the work.
    pub folder: FsPath,
    /// The machine that submitted it. Others may share the list, and not see that folder.
    pub host: String,
    /// When it was submitted, in milliseconds since 1970.
    pub started: u64,
}

fn entry_of(conf: &Configuration, job: &JobId) -> Result<PathBuf> {
    Ok(history_folder(conf)?.join(KEPT).join(job.as_str()))
}

impl KeptJob {
    pub(crate) fn add(job: &StagedJob, runner: &Context, name: &str) -> Result<()> {
        let (id, folder, host) = (job.id().clone(), job.folder().clone(), host::host_name());
        let kept = Self { id, profile: job.profile()?, runner: name.into(), folder, host, started: now() };
        kept.write(&history_folder(runner.conf())?)
    }

    pub(crate) fn write(&self, history: &Path) -> Result<()> {
        let (path, json) = (history.join(KEPT).join(self.id.as_str()), stored::to_json(VERSION, self)?);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""));
        made.and_then(|()| fs::write(&path, json)).context(|| format!("cannot write {}", path.display()))
    }

    /// Takes a job whose staging folder is gone off the list in `history`, a [`history_folder`].
    pub fn forget(history: &Path, job: &JobId) {
        // It may be off already.
        drop(fs::remove_file(history.join(KEPT).join(job.as_str())));
    }

    /// The entry of one job. With none, the error is `NotFound`.
    pub fn find(conf: &Configuration, job: &JobId) -> Result<Self> {
        let path = entry_of(conf, job)?;
        match fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => bail!(
                NotFound,
                "no work is kept of {job}: it succeeded, was cleaned, or ran without -D {}=true",
                keys::RESUME
            ),
            json => json
                .map_err(Into::into)
                .and_then(|json| stored::from_json(VERSION, &json))
                .context(|| path.display()),
        }
    }

    /// As [`find`](Self::find), but also for a job that another machine submitted, if its runner can find it.
    #[doc(hidden)]
    pub fn seek(context: &Context, job: &JobId) -> Result<Self> {
        Self::find(context.conf(), job).or_else(|missing| match JobClient::of_job(context, job) {
            Ok(client) if client.runner().needs().sees_no_disk => {
                client.status(job).and_then(|_| Self::find(context.conf(), job))
            }
            _ => Err(missing),
        })
    }

    /// Every entry of the user's, oldest first. Jobs that are running are among them.
    pub fn list(conf: &Configuration) -> Result<Vec<Self>> {
        let entries = fs::read_dir(history_folder(conf)?.join(KEPT)).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut all: Vec<Self> = ids.filter_map(|id| Self::find(conf, &id).ok()).collect();
        all.retain(|kept| kept.host != ELSEWHERE || kept.profile.user == host::hadoop_user_name());
        all.sort_by_key(|kept| kept.started);
        Ok(all)
    }

    pub(crate) fn client(&self, context: &Context) -> Result<JobClient> {
        JobClient::named(context, &self.runner)
    }

    /// What its runner says of it, unless the runner has forgotten it.
    pub fn status(&self, context: &Context) -> Result<Option<JobStatus>> {
        match self.client(context)?.status(&self.id) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            status => status.map(Some),
        }
    }

    /// Whether it has stopped, and `age` has passed since.
    pub fn has_rested(&self, context: &Context, age: Duration) -> Result<bool> {
        let is_past = |time: u64| u128::from(now().saturating_sub(time)) >= age.as_millis();
        let has_rested =
            |status: JobStatus| status.state.is_final() && is_past(status.finished.unwrap_or(status.started));
        Ok(is_past(self.started) && self.status(context)?.is_none_or(has_rested))
    }

    /// Refuses a job that has not stopped.
    pub(crate) fn check_stopped(&self, context: &Context) -> Result<Option<State>> {
        let state = self.status(context)?.map(|status| status.state);
        if state.is_some_and(|state| !state.is_final()) {
            bail!(Usage, "{0} is still running; to stop it, run: howdah job -kill {0}", self.id);
        }
        Ok(state)
    }

    /// The job's configuration, with the secrets of `base`.
    pub(crate) fn conf(&self, base: &Context) -> Result<Configuration> {
        staging::read_conf(base, &self.folder)
            .context(|| format!("cannot reach the work that {} kept", self.host))
    }

    /// Removes the work of a job that has stopped, and its unpublished output.
    pub fn clean(&self, base: &Context) -> Result<()> {
        let state = self.check_stopped(base)?;
        match self.conf(base) {
            Ok(conf) => {
                let (context, output) = (base.with_conf(conf), self.profile.output.parse()?);
                committer_for(&context, &output)?.abort_job(&output, &self.id)?;
            }
            Err(error) => {
                let may_be_elsewhere = self.host != host::host_name() && state != Some(State::Succeeded);
                if error.kind() != ErrorKind::NotFound || may_be_elsewhere {
                    return Err(error);
                }
            }
        }
        staging::remove(base, &self.folder)?;
        Self::forget(&history_folder(base.conf())?, &self.id);
        Ok(())
    }

    /// Cleans what this machine kept longer ago than `howdah.resume.max-age`. No job fails for its sake.
    pub(crate) fn clean_expired(context: &Context) {
        let clean = || {
            let age = context.conf().duration(keys::RESUME_MAX_AGE, DAY)?.unwrap_or(7 * DAY);
            for kept in Self::list(context.conf())?.iter().filter(|kept| kept.host == host::host_name()) {
                let cleaned = kept
                    .has_rested(context, age)
                    .and_then(|is_old| if is_old { kept.clean(context) } else { Ok(()) });
                cleaned.unwrap_or_else(|error| {
                    warn(format_args!("the old work of {} was not removed: {error}", kept.id))
                });
            }
            Result::<_>::Ok(())
        };
        clean().unwrap_or_else(warn);
    }
}

impl Ledger {
    /// Starts the ledger of a job that the runner `name` has just been given, or opens that of a resumed one.
    ///
    /// `runner` is the runner's own context. Kept work that is past its age is removed here.
    pub fn begin(job: &StagedJob, runner: &Context, name: &str) -> Result<Self> {
        let (context, folder) = (job.context(), job.folder());
        if context.storage().find(&folder.join(ORIGIN_FILE))?.is_none() {
            KeptJob::clean_expired(runner);
            let (code, secrets) = (Code::of(context)?, context.conf().secrets()?.into_keys().collect());
            KeptJob::add(job, runner, name)?;
            write_origin(context, folder, &Origin { code, secrets, epoch: 0 })?;
            // Or a later job would sweep the folder once this process is dead.
            context.storage().delete(&folder.join(OWNER_FILE), false)?;
        }
        Self::open(context, folder)
    }
}
