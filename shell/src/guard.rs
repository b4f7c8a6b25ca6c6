//! What a verb may remove or replace.
//!
//! No verb touches what the command itself rests on. Through a link named `hadoop`, a script takes local disk
//! for an HDFS of its own, so there it may destroy only what Howdah wrote.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use howdah_core::commit::{Receipts, SUCCESS};
use howdah_core::fs::{FsPath, Spared};
use howdah_core::job::{JobClient, JobStatus, State};
use howdah_core::{Context, Result, ResultExt, bail, keys};
use parking_lot::Mutex;

use crate::paths::{Entry, Side};

/// A file's time comes from a coarser clock than a job's.
const CLOCK_SLACK_MILLIS: i64 = 2000;

pub struct Guard<'a> {
    context: &'a Context,
    spared: OnceLock<Result<Spared>>,
    receipts: OnceLock<Result<Receipts>>,
    past_jobs: OnceLock<Vec<JobStatus>>,
    /// What gets receipts when the verb ends.
    written: Mutex<BTreeSet<FsPath>>,
}

impl<'a> Guard<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            spared: OnceLock::new(),
            receipts: OnceLock::new(),
            past_jobs: OnceLock::new(),
            written: Mutex::default(),
        }
    }

    fn spared(&self) -> Result<&Spared> {
        let read = || {
            let mut spared = Spared::of_process(self.context)?;
            spared.retain_existing();
            Ok(spared)
        };
        self.spared.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// Whether `inner` is `outer` or lies inside it, under any of their names.
    pub fn is_within(&self, inner: &FsPath, outer: &FsPath) -> Result<bool> {
        self.spared()?.is_within(inner, outer)
    }

    /// Refuses to remove or move away `entry`, with all that it holds.
    pub fn check_removal(&self, entry: &Entry, side: Side) -> Result<()> {
        self.check_spared(&entry.shown, entry.path())?;
        if !self.is_taken_for_hdfs(&entry.shown, entry.path(), side)? {
            return Ok(());
        }
        let mut pending = vec![PathBuf::from(entry.path().with_parent_resolved()?.path())];
        while let Some(next) = pending.pop() {
            self.check_written_by_howdah(&entry.shown, &next)?;
            if next.symlink_metadata()?.is_dir() {
                for child in next.read_dir().context(|| format!("cannot list {}", next.display()))? {
                    pending.push(child?.path());
                }
            }
        }
        Ok(())
    }

    /// Refuses to replace or add to the file that `path` leads to.
    pub fn check_replacement(&self, shown: &str, path: &FsPath, side: Side) -> Result<()> {
        self.check_spared(shown, &path.resolved()?)?;
        self.check_change(shown, path, side)
    }

    /// Refuses a script's change to the content or the mode of a file that is the user's own.
    pub fn check_change(&self, shown: &str, path: &FsPath, side: Side) -> Result<()> {
        let real = path.resolved()?;
        if self.is_taken_for_hdfs(shown, &real, side)? {
            self.check_written_by_howdah(shown, Path::new(real.path()))?;
            self.note_write(shown, &real)?;
        }
        Ok(())
    }

    /// Call it before `path` is made or touched. What is new, or is Howdah's already, gets a receipt.
    pub fn note_write(&self, shown: &str, path: &FsPath) -> Result<()> {
        if !self.is_taken_for_hdfs(shown, path, Side::Default)? {
            return Ok(());
        }
        let real = path.with_parent_resolved()?;
        let on_disk = Path::new(real.path());
        let is_own_file = on_disk.is_file() && self.is_written_by_howdah(on_disk)?;
        self.written.lock().extend(if is_own_file { Some(real) } else { Receipts::first_missing(&real) });
        Ok(())
    }

    pub fn finish(&self) {
        Receipts::add(&*self.written.lock());
    }

    fn check_spared(&self, shown: &str, path: &FsPath) -> Result<()> {
        match self.spared()?.lost_with(path)? {
            Some(lost) => bail!(PermissionDenied, "`{shown}': Is left alone, as {lost} would be lost"),
            None => Ok(()),
        }
    }

    /// A script that writes `file:`, or `-fs file:///`, knows that it is on local disk.
    fn is_taken_for_hdfs(&self, shown: &str, path: &FsPath, side: Side) -> Result<bool> {
        let is_local_by_name = match shown.parse::<FsPath>() {
            Ok(uri) => uri.scheme() == "file",
            Err(_) => {
                let is_chosen = self.context.conf().is_overlaid(keys::DEFAULT_FS);
                side == Side::Local
                    || is_chosen && self.context.storage().working_folder()?.scheme() == "file"
            }
        };
        Ok(!is_local_by_name && Receipts::are_needed(self.context, path)?)
    }

    fn check_written_by_howdah(&self, shown: &str, real: &Path) -> Result<()> {
        if !self.is_written_by_howdah(real)? {
            bail!(
                PermissionDenied,
                "`{shown}': Is left alone, as {} is on local disk and Howdah did not write it. For an HDFS apart \
                 from your files, see `howdah hadoop-home --help`; if you mean local disk, write a file: URI",
                real.display()
            );
        }
        Ok(())
    }

    fn is_written_by_howdah(&self, real: &Path) -> Result<bool> {
        let receipts = self.receipts.get_or_init(Receipts::read).as_ref().map_err(Clone::clone)?;
        Ok(receipts.cover(real) || self.is_output_of_past_job(real))
    }

    /// Jobs that did not come through a link leave no receipts. The history vouches for their output folders
    /// and, if untouched since, for the parts in them.
    fn is_output_of_past_job(&self, real: &Path) -> bool {
        let Ok(found) = real.symlink_metadata() else { return false };
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let (folder, witness) = match real.parent() {
            _ if found.is_dir() => (real, real.join(SUCCESS)),
            Some(parent) if name == SUCCESS || name.starts_with("part-") => (parent, real.to_owned()),
            _ => return false,
        };
        let Ok(witness) = witness.symlink_metadata() else { return false };
        let millis = |seconds: i64, nanos: i64| seconds.saturating_mul(1000) + nanos / 1_000_000;
        let wrote_it = |job: &JobStatus| {
            let output = || job.profile.output.parse::<FsPath>().and_then(|output| output.resolved());
            job.started as i64 - CLOCK_SLACK_MILLIS <= millis(witness.mtime(), witness.mtime_nsec())
                && job.finished.is_some_and(|end| millis(witness.ctime(), witness.ctime_nsec()) <= end as i64)
                && output()
                    .is_ok_and(|output| output.scheme() == "file" && Path::new(output.path()) == folder)
        };
        self.past_jobs.get_or_init(|| self.succeeded_local_jobs()).iter().any(wrote_it)
    }

    /// Without a history there is nothing to vouch for a file, so it is spared.
    fn succeeded_local_jobs(&self) -> Vec<JobStatus> {
        let mut conf = self.context.conf().clone();
        conf.set(keys::TRACKER, "local");
        let jobs = JobClient::new(&self.context.with_conf(conf)).and_then(|client| client.list());
        jobs.unwrap_or_default().into_iter().filter(|job| job.state == State::Succeeded).collect()
    }
}
