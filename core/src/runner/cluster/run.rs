//! One run of a job, as a cluster's plugin sees it: its names and settings, and the order for its workers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::FORMAT_VERSION;
use super::records::Record;
use super::steps::{Round, Step};
use crate::base::ids::JobId;
use crate::conf::is_secret;
use crate::contracts::status::JobProfile;
use crate::fs::FsPath;
use crate::journal::Journal;
use crate::journal::ledger::Ledger;
use crate::runner::process::detached_order;
use crate::staging::credentials::is_for_storage;
use crate::staging::shipping::Shipped;
use crate::{Configuration, Context, Result, keys, stored};

/// Longer values are lists of input and the like, which a worker reads from `job.xml`.
const LONGEST_SETTING: usize = 4096;
const SECOND: Duration = Duration::from_secs(1);

/// A job's first submission to a cluster, or one `resume`.
#[derive(Clone)]
pub struct Run {
    /// Holds the job's configuration.
    pub(super) context: Context,
    pub(super) record: Record,
}

impl Run {
    /// The job.
    pub fn job(&self) -> &JobId {
        &self.record.job
    }

    /// The job's configuration.
    pub fn conf(&self) -> &Configuration {
        self.context.conf()
    }

    /// The job's name, size and output.
    pub fn profile(&self) -> &JobProfile {
        &self.record.profile
    }

    /// The job's staging folder.
    pub fn folder(&self) -> &FsPath {
        &self.record.folder
    }

    /// That folder as a shell finds it, if one can.
    ///
    /// The job's program is `job.bin` in it.
    pub fn local_folder(&self) -> Result<Option<PathBuf>> {
        self.context.storage().local_path(self.folder())
    }

    /// A name that no other run has, for all of its processes.
    pub fn name(&self) -> String {
        self.record.name()
    }

    /// What [`Cluster::allocation`](super::Cluster::allocation) said at its start.
    pub fn allocation(&self) -> Option<&str> {
        self.record.allocation.as_deref()
    }

    /// How long a file that another machine has written may take to show.
    pub fn patience(&self) -> Result<Duration> {
        Ok(self.conf().duration(&self.key("storage-wait"), SECOND)?.unwrap_or(60 * SECOND))
    }

    /// Where each worker's own output should go, in a file that is named after it. A failure's report quotes them.
    pub fn log_folder(&self) -> Result<PathBuf> {
        let in_home = || self.record.home().join(format!("run-{}.logs", self.record.number));
        Ok(self.context.storage().local_path(&self.path("logs"))?.unwrap_or_else(in_home))
    }

    /// Where a worker that cannot see that folder may say so.
    pub fn spare_log(&self) -> PathBuf {
        self.record.home().join("unseen.log")
    }

    /// The line for a worker's stdin. It may hold secrets.
    pub fn order(&self) -> Result<String> {
        detached_order(&self.record.runner, self.settings()?)
    }

    /// Whether it does.
    pub fn has_secret_order(&self) -> Result<bool> {
        Ok(self.settings()?.keys().any(|key| is_secret(key)))
    }

    /// What a worker needs before it can read the staging folder, and the secrets that are not kept there.
    fn settings(&self) -> Result<BTreeMap<String, String>> {
        let conf = self.conf();
        let mut settings =
            BTreeMap::from_iter(conf.get_raw(keys::TOKENS)?.map(|file| (keys::TOKENS.into(), file)));
        if !Shipped::libraries(&self.context)?.is_empty() {
            settings.insert(keys::CACHE_FILES.into(), conf.require(keys::CACHE_FILES)?);
        }
        let has_own_keys = conf.flag(keys::WORKLOAD_IDENTITY, false)?;
        for key in if self.local_folder()?.is_none() { conf.keys()? } else { Vec::new() } {
            let raw = conf.get_raw(&key)?.unwrap_or_default();
            let value = match is_secret(&key) {
                true if has_own_keys && is_for_storage(&key) => continue,
                // The variables that it refers to are not where the worker is.
                true => conf.get(&key).ok().flatten().unwrap_or(raw),
                false if raw.len() > LONGEST_SETTING => continue,
                false if self.record.sees_no_disk && [keys::PLUGIN_PATH, keys::LIBJARS].contains(&&*key) => {
                    continue;
                }
                false => raw,
            };
            settings.extend(conf.is_explicit(&key)?.then_some((key, value)));
        }
        Ok(settings)
    }

    /// What another client needs to find the run, for a [`Directory`](super::Directory). It holds no secret.
    pub fn entry(&self) -> Result<String> {
        Ok(String::from_utf8(stored::to_json(FORMAT_VERSION, &self.record)?)?)
    }

    /// A worker's arguments, with spaces between, but for the last: its number among those of its step.
    pub fn arguments(&self, round: &Round, step: Step) -> String {
        format!("{step} {} {}", self.record.number, round.number)
    }

    pub(super) fn key(&self, name: &str) -> String {
        format!("howdah.{}.{name}", self.record.runner)
    }

    /// How many times workers are started for what is left.
    pub fn max_rounds(&self) -> Result<usize> {
        Ok(self.conf().parse::<i64>(&self.key("rounds"))?.filter(|&rounds| rounds > 0).unwrap_or(3) as usize)
    }

    pub(super) fn keeps_work(&self) -> Result<bool> {
        self.conf().flag(keys::RESUME, true)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        Ledger::open(&self.context, self.folder())
    }

    pub(super) fn journal(&self) -> Result<Journal> {
        Journal::open(&self.context, self.folder(), self.patience()?)
    }

    pub(super) fn path(&self, name: &str) -> FsPath {
        run_folder(self.folder(), self.record.number).join(name)
    }
}

pub(super) fn run_folder(staged: &FsPath, run: usize) -> FsPath {
    staged.join(&format!("run-{run}"))
}
