//! What a job leaves beside its staging folder, which Hadoop removes. Tasks and clients talk through it.
//!
//! ```text
//! USER/.howdah/programs/SHA-256/howdah
//!             /open/JOB                   until a client has seen the job's end and cleaned up
//!             /jobs/JOB/job.xml, job.plan the job as Howdah sees it
//!                      /start, end        what the client submitted, and how it ended
//!                      /begun/ATTEMPT     a mark
//!                      /running/ATTEMPT   how far it is
//!                      /ended/ATTEMPT     its report
//!                      /won/TASK          the first attempt to finish
//!                      /logs/ATTEMPT
//!                      /lease/N, verdict  see `verdict`
//! ```

use std::time::Duration;

use howdah_core::commit::CommitMessage;
use howdah_core::for_flows::unless_missing;
use howdah_core::fs::{CreateOptions, FileStatus, FsPath};
use howdah_core::job::{
    AttemptId, Counters, Failure, JobId, JobProfile, JobStatus, RunningAttempt, TaskEvent, TaskId, now,
};
use howdah_core::protocol::Summary;
use howdah_core::{Context, Error, ErrorKind, Owner, Result, ResultExt, keys, stored};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The folder on HDFS for staged jobs and their counters, events and logs; `/tmp/hadoop-yarn/staging` by default.
pub const STAGING_ROOT: &str = "yarn.app.mapreduce.am.staging-dir";
const VERSION: u32 = 1;
const READERS: usize = 16;
/// How often an attempt says how far it is.
pub const SHOW_INTERVAL: Duration = Duration::from_secs(5);
/// Each costs a read whenever the status is asked for.
const MOST_SHOWN: usize = 100;
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub profile: JobProfile,
    pub is_java: bool,
    pub client: Owner,
    /// The addresses of the cluster's ResourceManagers, since two clusters may share one HDFS.
    pub managers: Vec<String>,
    pub time: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub event: TaskEvent,
    pub failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
pub struct Winner {
    pub attempt: AttemptId,
    pub counters: Counters,
    pub commit: CommitMessage,
}

#[derive(Serialize, Deserialize)]
pub struct End {
    pub status: JobStatus,
    pub counters: Counters,
    pub events: Vec<TaskEvent>,
}

/// One user's folder on the cluster.
#[derive(Clone)]
pub struct Home {
    pub context: Context,
    pub folder: FsPath,
}

impl Home {
    pub fn staging_area(&self) -> FsPath {
        self.folder.join(".staging")
    }

    pub fn programs(&self) -> FsPath {
        self.folder.join(".howdah/programs")
    }

    pub fn open_mark(&self, job: &JobId) -> FsPath {
        self.folder.join(".howdah/open").join(job.as_str())
    }

    pub fn make(&self) -> Result<()> {
        self.context.storage().make_folder(&self.folder.join(".howdah"), Some(0o700))
    }

    fn list(&self, name: &str) -> Result<Vec<FileStatus>> {
        Ok(unless_missing(self.context.storage().list(&self.folder.join(".howdah").join(name)))?
            .unwrap_or_default())
    }

    pub fn open_jobs(&self) -> Result<Vec<JobId>> {
        Ok(self.list("open")?.iter().filter_map(|mark| mark.path.name().parse().ok()).collect())
    }

    pub fn records(&self, job: &JobId) -> Records {
        Records { context: self.context.clone(), folder: self.folder.join(".howdah/jobs").join(job.as_str()) }
    }

    /// Removes the oldest records of ended jobs, and programs that are no longer used.
    pub fn prune(&self) -> Result<()> {
        let (conf, storage, open) = (self.context.conf(), self.context.storage(), self.open_jobs()?);
        let max_age = conf.duration(keys::HISTORY_MAX_AGE, DAY)?.unwrap_or(30 * DAY);
        let is_older =
            |found: &FileStatus, age| Duration::from_millis(now().saturating_sub(found.modified)) > age;
        let mut ended = self.list("jobs")?;
        ended.retain(|found| open.iter().all(|job| job.as_str() != found.path.name()));
        ended.sort_by_key(|found| std::cmp::Reverse(found.modified));
        let most = conf.parse(keys::HISTORY_MAX_JOBS)?.unwrap_or(1000);
        for (rank, found) in ended.iter().enumerate() {
            // The client of a job that has just ended is still to read it.
            if (rank >= most || is_older(found, max_age)) && is_older(found, DAY / 24) {
                storage.delete(&found.path, true)?;
            }
        }
        let programs = self.list("programs")?;
        let mut unused = programs.iter().filter(|found| is_older(found, max_age.max(30 * DAY)));
        unused.try_for_each(|found| storage.delete(&found.path, true))
    }
}

/// One job's folder.
#[derive(Clone)]
pub struct Records {
    pub context: Context,
    pub folder: FsPath,
}

impl Records {
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.folder.join(name);
        let json = unless_missing(self.context.storage().read(&path))?;
        json.map(|json| stored::from_json(VERSION, &json).context(|| &path)).transpose()
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(self.context.storage().find(&self.folder.join(name))?.is_some())
    }

    /// Makes a document appear whole, unless one of that name is there. Gives whether it was the first.
    pub fn publish(&self, name: &str, content: &impl Serialize) -> Result<bool> {
        let (storage, path) = (self.context.storage(), self.folder.join(name));
        let draft = self.folder.join(&format!("{name}.{:x}.draft", fastrand::u64(..)));
        storage.write(&draft, &stored::to_json(VERSION, content)?, &CreateOptions::default())?;
        match storage.rename(&draft, &path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                storage.delete(&draft, false).map(|()| false)
            }
            renamed => renamed.map(|()| true),
        }
    }

    pub fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let mut all =
            unless_missing(self.context.storage().list(&self.folder.join(folder)))?.unwrap_or_default();
        all.retain(|found| !found.path.name().ends_with(".draft"));
        // Only ever appending, so that a reader can carry on from a number.
        all.sort_by_key(|found| found.modified);
        Ok(all.iter().map(|found| found.path.name().to_owned()).collect())
    }

    fn read_all<T: DeserializeOwned + Send>(&self, folder: &str) -> Result<Vec<T>> {
        let names = self.names_in(folder)?;
        let read = |names: &[String]| -> Result<Vec<T>> {
            names.iter().filter_map(|name| self.read(&format!("{folder}/{name}")).transpose()).collect()
        };
        std::thread::scope(|scope| {
            let shares = names.chunks(names.len().div_ceil(READERS).max(1));
            let readers: Vec<_> = shares.map(|share| scope.spawn(move || read(share))).collect();
            let mut all = Vec::new();
            for reader in readers {
                all.extend(reader.join().map_err(|panic| Error::from_panic(&*panic))??);
            }
            Ok(all)
        })
    }

    pub fn winner(&self, task: &TaskId) -> Result<Option<Winner>> {
        self.read(&format!("won/{}", task.short()))
    }

    /// What the tasks' winners add up to.
    pub fn summary(&self) -> Result<Summary> {
        let mut summary = Summary::new(self.folder.name().parse()?);
        for Winner { attempt, counters, commit } in self.read_all("won")? {
            summary.add_winner(&attempt, &counters, commit);
        }
        Ok(summary)
    }

    /// Says how far an attempt is, or with None that it has ended. It is only for show.
    pub fn show(&self, attempt: &AttemptId, running: Option<&RunningAttempt>) -> Result<()> {
        let path = self.folder.join(&format!("running/{attempt}"));
        match running {
            Some(running) => self.context.storage().write(
                &path,
                &stored::to_json(VERSION, running)?,
                &CreateOptions::overwriting(),
            ),
            None => self.context.storage().delete(&path, false),
        }
    }

    /// The attempts that have shown themselves lately, oldest first. A container that was killed no longer does.
    pub fn running(&self) -> Result<Vec<RunningAttempt>> {
        let mut files =
            unless_missing(self.context.storage().list(&self.folder.join("running")))?.unwrap_or_default();
        files.retain(|file| Duration::from_millis(now().saturating_sub(file.modified)) < 3 * SHOW_INTERVAL);
        // One that is being rewritten is left out this time.
        let read = |file: &FileStatus| {
            self.read::<RunningAttempt>(&format!("running/{}", file.path.name())).ok().flatten()
        };
        let mut running: Vec<_> = files.iter().take(MOST_SHOWN).filter_map(read).collect();
        running.sort_by_key(|own| own.started);
        running.iter_mut().for_each(|own| own.age = now().saturating_sub(own.started));
        Ok(running)
    }

    pub fn reports(&self) -> Result<Vec<Report>> {
        self.read_all("ended")
    }
}

#[cfg(test)]
mod tests {
    use howdah_core::job::State;

    use super::*;
    use crate::verdict::Verdict;

    fn open<T: DeserializeOwned>(json: &str) -> T {
        stored::from_json(VERSION, json.as_bytes()).unwrap()
    }

    #[test]
    fn records_of_version_1_can_be_read() {
        assert_eq!(open::<Start>(include_str!("version-1/start")).profile.reduces, 1);
        assert_eq!(open::<Report>(include_str!("version-1/ended")).event.state, State::Succeeded);
        assert_eq!(open::<Winner>(include_str!("version-1/won")).attempt.task().short(), "m_000000");
        assert_eq!(open::<Verdict>(include_str!("version-1/verdict")), Verdict::Committed);
        assert_eq!(open::<End>(include_str!("version-1/end")).events.len(), 2);
    }
}
