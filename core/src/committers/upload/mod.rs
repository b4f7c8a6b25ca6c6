//! The committer for storage that cannot rename, and has deferred uploads.
//!
//! ```text
//! .OUT.howdah/claim              the one job that may write OUT
//!            /JOB/ATTEMPT/ENTRY  the journal: an entry for each upload that the attempt began
//!            /publishing         the files that a commit in progress replaces and adds
//! ```
//! Tasks upload straight to their files' final names, where nothing shows until the commit completes the uploads.
//! Whoever holds the claim clears all else in that folder, so one way serves for an abort and after a crash.

mod attempt;
mod claim;
mod journal;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::attempt::{Prepared, Uploaded, UploadingAttempt};
use self::claim::Claim;
use self::journal::{Journal, in_parallel};
use crate::base::error::unless_missing;
use crate::base::ids::{AttemptId, JobId};
use crate::committers::mark::Mark;
use crate::committers::places::{area_of, attempt_folder, check_free, folder_of};
use crate::contracts::committer::{AttemptOutput, CommitMessage, OutputCommitter, SUCCESS};
use crate::fs::{CreateOptions, FileStatus, FsPath, Storage};
use crate::{Context, ErrorKind, Owner, Result, ResultExt, bail, keys, stored};

const PUBLISHING: &str = "publishing";
const VERSION: u32 = 1;

/// Files below the output, by name and length.
type Names = BTreeSet<(String, u64)>;

/// A commit in progress.
#[derive(Serialize, Deserialize)]
struct Publishing {
    job: JobId,
    touched: Names,
}

pub(super) struct UploadCommitter {
    context: Context,
    overwrite: bool,
}

fn files_below(storage: Storage<'_>, folder: &FsPath) -> Result<Vec<FileStatus>> {
    Ok(unless_missing(storage.list_files(folder, |_| true))?.unwrap_or_default())
}

impl UploadCommitter {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { context: context.clone(), overwrite: context.conf().flag(keys::OUTPUT_OVERWRITE, false)? })
    }

    fn storage(&self) -> Storage<'_> {
        self.context.storage()
    }

    fn names_in(&self, output: &FsPath) -> Result<Names> {
        let named = |file: &FileStatus| Some((file.path.relative_to(output)?.to_owned(), file.len));
        Ok(files_below(self.storage(), output)?.iter().filter_map(named).collect())
    }

    fn remove<'a>(&self, output: &FsPath, files: impl Iterator<Item = &'a (String, u64)>) -> Result<()> {
        let file_system = self.context.file_system(output.scheme())?;
        in_parallel(files.map(|(name, _)| output.join(name)), async |path| {
            file_system.delete(&path, false).await.context(|| format!("cannot remove {path}"))
        })
    }

    fn publishing(&self, output: &FsPath) -> Result<Option<Publishing>> {
        let record = area_of(output)?.join(PUBLISHING);
        let json = unless_missing(self.storage().read(&record))?;
        json.map(|json| stored::from_json(VERSION, &json).context(|| &record)).transpose()
    }

    fn is_marked(&self, output: &FsPath) -> Result<bool> {
        Ok(self.storage().find(&output.join(SUCCESS))?.is_some())
    }

    /// Clears all that any job left, under the claim. The `completed` entries of the journal need no abort.
    fn clear(&self, output: &FsPath, completed: &BTreeSet<FsPath>) -> Result<()> {
        let journal = Journal::new(&self.context, output)?;
        let area = area_of(output)?;
        for child in unless_missing(self.storage().list(&area))?.unwrap_or_default() {
            if child.is_folder() {
                journal.discard(&child.path, completed)?;
            }
        }
        let Some(Publishing { touched, .. }) = self.publishing(output)? else { return Ok(()) };
        if !self.is_marked(output)? {
            // The commit stopped short, so it is taken back. Files that it did not name are someone else's.
            self.remove(output, self.names_in(output)?.intersection(&touched))?;
        }
        self.storage().delete(&area.join(PUBLISHING), false)
    }

    /// The winners' files, after checking that each is still pending.
    fn gather(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<Vec<Uploaded>> {
        let journalled = files_below(self.storage(), &folder_of(output, job)?)?;
        let pending: BTreeSet<FsPath> = journalled.into_iter().map(|entry| entry.path).collect();
        let mut writers = BTreeMap::new();
        let mut gathered = Vec::new();
        for winner in winners {
            let Prepared { attempt, files } = winner.read()?;
            // Only the commit may say that the result is whole.
            for file in files.into_iter().filter(|file| file.upload.name != SUCCESS) {
                let name = &file.upload.name;
                if let Some(other) = writers.insert(name.clone(), attempt.clone()) {
                    bail!(AlreadyExists, "{other} and {attempt} both wrote a file called {name}");
                }
                if !pending.contains(&file.entry) {
                    bail!(NotFound, "the upload of {name} by {attempt} was discarded");
                }
                gathered.push(file);
            }
        }
        Ok(gathered)
    }

    /// Whether an earlier commit of these very uploads got as far as to tidy up after itself.
    fn is_published(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<bool> {
        let prepared = winners.iter().map(CommitMessage::read).collect::<Result<Vec<Prepared>>>()?;
        let files = || prepared.iter().flat_map(|own| &own.files).filter(|file| file.upload.name != SUCCESS);
        let (wanted, mut found): (Names, _) =
            (files().map(|file| (file.upload.name.clone(), file.len)).collect(), self.names_in(output)?);
        let is_marked = found.iter().any(|(name, _)| name == SUCCESS);
        found.retain(|(name, _)| name != SUCCESS);
        if wanted.is_empty()
            || found != wanted
            || is_marked != self.context.conf().flag(keys::MARK_SUCCESS, true)?
            || !files_below(self.storage(), &folder_of(output, job)?)?.is_empty()
        {
            return Ok(false);
        }
        // With no entry in the journal, an upload is either complete or aborted.
        let journal = Journal::new(&self.context, output)?;
        files().try_fold(true, |all, file| Ok(all && journal.holds(&file.upload, &file.receipt)?))
    }

    fn publish(&self, output: &FsPath, job: &JobId, files: &[Uploaded], is_repeat: bool) -> Result<()> {
        let storage = self.storage();
        let success = output.join(SUCCESS);
        let record = area_of(output)?.join(PUBLISHING);
        let old = self.names_in(output)?;
        if !old.is_empty() && !self.overwrite && !is_repeat {
            bail!(AlreadyExists, "the output {output} appeared while the job ran");
        }
        if !old.is_empty() && !is_repeat {
            Mark::check_again(&self.context, output)?;
        }
        if old.iter().any(|(name, _)| name == SUCCESS) {
            storage.delete(&success, false)?;
        }
        let new = files.iter().map(|file| (file.upload.name.clone(), file.len));
        let plan = Publishing { job: job.clone(), touched: new.chain(old.iter().cloned()).collect() };
        storage.write(&record, &stored::to_json(VERSION, &plan)?, &CreateOptions::overwriting())?;

        // Old files go last, and only those that stay unreplaced: some storage drops pending uploads with a file.
        let journal = Journal::new(&self.context, output)?;
        in_parallel(files, async |file| journal.complete(&file.upload, &file.receipt).await)?;
        let kept: BTreeSet<&str> = files.iter().map(|file| &*file.upload.name).collect();
        self.remove(output, old.iter().filter(|(name, _)| name != SUCCESS && !kept.contains(&**name)))?;
        if !old.is_empty() {
            self.remove_empty_folders(output)?;
        }

        if !self.context.conf().flag(keys::MARK_SUCCESS, true)? {
            if files.is_empty() {
                storage.make_folder(output, None)?;
            }
            return storage.delete(&record, false);
        }
        let mark = Mark::bytes(self.context.conf(), files.iter().map(|file| &file.upload.name))?;
        // A write that seems to fail may have arrived, and a failed job must show no mark.
        storage.write(&success, &mark, &CreateOptions::overwriting()).inspect_err(|_| {
            drop(storage.delete(&success, false));
        })
    }

    fn remove_empty_folders(&self, folder: &FsPath) -> Result<()> {
        for child in unless_missing(self.storage().list(folder))?.unwrap_or_default() {
            if child.is_folder() && files_below(self.storage(), &child.path)?.is_empty() {
                self.storage().delete(&child.path, true)?;
            } else if child.is_folder() {
                self.remove_empty_folders(&child.path)?;
            }
        }
        Ok(())
    }
}

impl OutputCommitter for UploadCommitter {
    fn check(&self, output: &FsPath) -> Result<()> {
        Journal::new(&self.context, output)?.uploads()?;
        if self.storage().find(&area_of(output)?)?.is_some() {
            let claim = Claim::new(self.storage(), output, &JobId::local())?;
            claim.take()?;
            self.clear(output, &BTreeSet::new()).and(claim.release())?;
        }
        check_free(self.storage(), output, self.overwrite)
    }

    fn set_up_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        Claim::new(self.storage(), output, job)?.take()?;
        // Another job may have come and gone since the check.
        match self.publishing(output)? {
            Some(resumed) if resumed.job == *job => return Ok(()),
            Some(_) => self.clear(output, &BTreeSet::new())?,
            None => {}
        }
        check_free(self.storage(), output, self.overwrite)
    }

    fn hand_over(&self, output: &FsPath, job: &JobId, owner: &Owner) -> Result<()> {
        Claim::new(self.storage(), output, job)?.hand_over(owner)
    }

    fn holds(&self, output: &FsPath, winner: &CommitMessage) -> Result<bool> {
        let journal = Journal::new(&self.context, output)?;
        for file in winner.read::<Prepared>()?.files {
            if self.storage().find(&file.entry)?.is_none() || !journal.holds(&file.upload, &file.receipt)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn begin_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        Ok(Box::new(UploadingAttempt::new(&self.context, output, attempt)?))
    }

    fn abort_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<()> {
        Journal::new(&self.context, output)?.discard(&attempt_folder(output, attempt)?, &BTreeSet::new())
    }

    fn commit_job(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<()> {
        let claim = Claim::new(self.storage(), output, job)?;
        if !claim.is_held()? {
            if self.is_published(output, job, winners)? {
                return Ok(());
            }
            bail!(AlreadyExists, "the job's claim on the output {output} was removed while it ran");
        }
        let is_repeat = self.publishing(output)?.is_some_and(|earlier| earlier.job == *job);
        let mut completed = BTreeSet::new();
        if !(is_repeat && self.is_marked(output)?) {
            let files = match self.gather(output, job, winners) {
                Err(error)
                    if error.kind() == ErrorKind::NotFound && self.is_published(output, job, winners)? =>
                {
                    return claim.release();
                }
                gathered => gathered?,
            };
            self.publish(output, job, &files, is_repeat)?;
            completed.extend(files.into_iter().map(|file| file.entry));
        }
        // The result is out, so a failure to tidy is no failure of the job; the next run tries again.
        drop(self.clear(output, &completed).and_then(|()| claim.release()));
        Ok(())
    }

    fn abort_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        let claim = Claim::new(self.storage(), output, job)?;
        match claim.is_held()? {
            true => self.clear(output, &BTreeSet::new()).and_then(|()| claim.release()),
            false => Journal::new(&self.context, output)?.discard(&folder_of(output, job)?, &BTreeSet::new()),
        }
    }
}
