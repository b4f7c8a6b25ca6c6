//! The committer for storage with an atomic rename.
//!
//! ```text
//! .OUT.howdah/JOB/owner        the process that runs the job
//!                /ATTEMPT/…    each attempt's files
//!                /result/…     the winners' files and _SUCCESS, then renamed to OUT
//!                /replaced/…   the old OUT, for a moment, under -overwrite
//! ```
//! The output folder appears whole or not at all, and the rename settles any race. If OUT is a link, all this
//! happens to its target.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::places::{area_of, attempt_folder, check_free, folder_of};
use super::receipts::Receipts;
use crate::base::clock::now;
use crate::base::ids::{AttemptId, JobId};
use crate::base::messages::warn;
use crate::client::output::check_overwrite;
use crate::contracts::committer::{AttemptOutput, CommitMessage, OutputCommitter, SUCCESS};
use crate::fs::{ByteWriter, CreateOptions, FileKind, FileStatus, FsPath, Storage};
use crate::{Context, ErrorKind, Owner, Result, bail, keys};

const OWNER: &str = "owner";
const RESULT: &str = "result";
const REPLACED: &str = "replaced";
/// A job names its owner at once, so a folder that has none for this long is left over.
const OWNERLESS_GRACE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct RenameCommitter {
    context: Context,
    overwrite: bool,
    sync: bool,
}

/// An attempt's message. It is null for one that wrote no file, as most maps do.
#[derive(Serialize, Deserialize)]
struct Prepared {
    attempt: AttemptId,
    files: Vec<Written>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    name: String,
    len: u64,
    /// With the length, it tells the file from another attempt's, wherever it has been moved.
    version: Option<String>,
}

impl Written {
    fn is(&self, found: &FileStatus) -> bool {
        self.version.is_some() && (self.len, &self.version) == (found.len, &found.version)
    }
}

impl RenameCommitter {
    pub fn new(context: &Context) -> Result<Self> {
        let flag = |key| context.conf().flag(key, false);
        Ok(Self {
            context: context.clone(),
            overwrite: flag(keys::OUTPUT_OVERWRITE)?,
            sync: flag(keys::OUTPUT_SYNC)?,
        })
    }

    fn storage(&self) -> Storage<'_> {
        self.context.storage()
    }

    fn reclaim(&self, output: &FsPath, other: &FileStatus) -> Result<()> {
        let Ok(job) = other.path.name().parse::<JobId>() else { return Ok(()) };
        let named = self.storage().read(&other.path.join(OWNER)).unwrap_or_default();
        match String::from_utf8_lossy(&named).parse::<Owner>() {
            Ok(owner) if !owner.is_dead() => bail!(
                AlreadyExists,
                "the output {output} is being written by {job} ({}). If that job is gone, run: howdah fs -rm -r {}",
                owner.describe(),
                shlex::try_quote(other.path.as_str())?,
            ),
            Err(_) if now().saturating_sub(other.modified) < OWNERLESS_GRACE.as_millis() as u64 => Ok(()),
            _ => {
                self.restore(output, &job)?;
                self.tidy(output, &job);
                Ok(())
            }
        }
    }

    /// Puts back an old output that a commit had moved aside when it stopped.
    fn restore(&self, output: &FsPath, job: &JobId) -> Result<()> {
        let storage = self.storage();
        let output = &output.link_target()?;
        let folder = folder_of(output, job)?;
        let exists = |path: &FsPath| storage.find(path).map(|found| found.is_some());
        if exists(&folder.join(REPLACED))? && exists(&folder.join(RESULT))? && !exists(output)? {
            storage.rename(&folder.join(REPLACED), output)?;
        }
        Ok(())
    }

    /// What an ended job leaves is in no other job's way, so a failure to remove it fails none. The next tries again.
    fn tidy(&self, output: &FsPath, job: &JobId) {
        if let Err(error) = self.remove_folder(output, job) {
            warn(format_args!("what {job} left beside its output stays: {error}"));
        }
    }

    fn lies_in(&self, folder: &FsPath, file: &Written) -> Result<bool> {
        Ok(self.storage().find(&folder.join(&file.name))?.is_some_and(|found| file.is(&found)))
    }

    /// Whether an earlier commit of these winners got as far as its last rename.
    fn is_published(&self, output: &FsPath, winners: &[Prepared]) -> Result<bool> {
        let files: Vec<&Written> = winners.iter().flat_map(|winner| &winner.files).collect();
        for file in &files {
            if !self.lies_in(output, file)? {
                return Ok(false);
            }
        }
        Ok(!files.is_empty())
    }

    /// Leaves in `result` only what a commit that was cut short moved there from these winners.
    fn weed(&self, result: &FsPath, winners: &[Prepared]) -> Result<()> {
        let files = winners.iter().flat_map(|winner| &winner.files);
        let wanted: BTreeMap<&str, &Written> = files.map(|file| (file.name.as_str(), file)).collect();
        for found in self.storage().list_files(result, |_| true)? {
            let namesake = found.path.relative_to(result).and_then(|name| wanted.get(name));
            if !namesake.is_some_and(|file| file.is(&found)) {
                self.storage().delete(&found.path, false)?;
            }
        }
        Ok(())
    }

    /// Moves the winners' files into `result`, after checking that each is as its attempt left it.
    fn gather(&self, output: &FsPath, result: &FsPath, winners: &[Prepared]) -> Result<BTreeSet<FsPath>> {
        let mut folders = BTreeSet::from([result.clone()]);
        let mut writers = BTreeMap::new();
        let is_repeat = self.storage().find(result)?.is_some();
        if is_repeat {
            self.weed(result, winners)?;
        }
        self.storage().make_folder(result, None)?;
        for Prepared { attempt, files } in winners {
            let own = attempt_folder(output, attempt)?;
            for Written { name, len, .. } in files {
                if let Some(other) = writers.insert(name, attempt) {
                    bail!(AlreadyExists, "{other} and {attempt} both wrote a file called {name}");
                }
                let from = own.join(name);
                let to = result.join(name);
                if is_repeat && self.storage().find(&to)?.is_some() {
                    // Another attempt's file may only look the same.
                    if self.storage().find(&from)?.is_none() {
                        continue;
                    }
                    self.storage().delete(&to, false)?;
                }
                if self.storage().status(&from)?.len != *len {
                    bail!(Changed, "{from} changed after its task ended");
                }
                for folder in std::iter::successors(to.parent(), FsPath::parent) {
                    if !folders.insert(folder.clone()) {
                        break;
                    }
                    self.storage().make_folder(&folder, None)?;
                }
                self.storage().rename(&from, &to)?;
            }
        }
        Ok(folders)
    }

    fn remove_folder(&self, output: &FsPath, job: &JobId) -> Result<()> {
        let folder = folder_of(output, job)?;
        // The owner goes last, so that a clean-up that is cut short can be taken up at once.
        for child in self.storage().list(&folder).unwrap_or_default() {
            if child.path.name() != OWNER {
                self.storage().delete(&child.path, true)?;
            }
        }
        self.storage().delete(&folder, true)?;
        match self.storage().delete(&area_of(output)?, false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            removed => removed,
        }
    }
}

impl OutputCommitter for RenameCommitter {
    fn check(&self, output: &FsPath) -> Result<()> {
        match self.storage().list(&area_of(output)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Ok(others) if others.is_empty() => drop(self.storage().delete(&area_of(output)?, false)),
            others => others?.iter().try_for_each(|other| self.reclaim(output, other))?,
        }
        check_free(self.storage(), output, self.overwrite)
    }

    fn set_up_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        self.hand_over(output, job, Owner::current())
    }

    fn hand_over(&self, output: &FsPath, job: &JobId, owner: &Owner) -> Result<()> {
        let path = folder_of(output, job)?.join(OWNER);
        let needs_receipts = Receipts::are_needed(&self.context, output)?;
        let new_parent =
            output.parent().filter(|_| needs_receipts).as_ref().and_then(Receipts::first_missing);
        self.storage().write(&path, owner.to_string().as_bytes(), &CreateOptions::overwriting())?;
        Receipts::add(&new_parent);
        Ok(())
    }

    fn holds(&self, output: &FsPath, winner: &CommitMessage) -> Result<bool> {
        let Some(Prepared { attempt, files }) = winner.read()? else { return Ok(true) };
        let own = attempt_folder(output, &attempt)?;
        let result = folder_of(output, attempt.task().job())?.join(RESULT);
        for file in &files {
            let is_waiting =
                self.storage().find(&own.join(&file.name))?.is_some_and(|found| found.len == file.len);
            if !(is_waiting || self.lies_in(&result, file)? || self.lies_in(output, file)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn begin_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        let folder = attempt_folder(output, attempt)?;
        Ok(Box::new(AttemptFolder { committer: self.clone(), attempt: attempt.clone(), folder }))
    }

    fn abort_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<()> {
        self.storage().delete(&attempt_folder(output, attempt)?, true)
    }

    fn commit_job(&self, output: &FsPath, job: &JobId, winners: &[CommitMessage]) -> Result<()> {
        let storage = self.storage();
        let output = &output.link_target()?;
        let folder = folder_of(output, job)?;
        let result = folder.join(RESULT);
        let winners = winners
            .iter()
            .filter_map(|winner| winner.read().transpose())
            .collect::<Result<Vec<Prepared>>>()?;
        let mut to_sync = match self.gather(output, &result, &winners) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_published(output, &winners)? => {
                return self.remove_folder(output, job);
            }
            gathered => gathered?,
        };
        if self.context.conf().flag(keys::MARK_SUCCESS, true)? {
            let names = winners.iter().flat_map(|winner| &winner.files).map(|file| &file.name);
            storage.write(
                &result.join(SUCCESS),
                &Mark::bytes(self.context.conf(), names)?,
                &CreateOptions::overwriting(),
            )?;
            to_sync.insert(result.join(SUCCESS));
        }
        // If this process stalled and another took the commit over, the mark alone has brought `result` back.
        if let Some(first) = winners.iter().flat_map(|winner| &winner.files).next() {
            storage.status(&result.join(&first.name))?;
        }
        if self.sync {
            to_sync.iter().try_for_each(|path| storage.sync(path))?;
        }
        let replaces = self.overwrite && storage.find(output)?.is_some();
        if replaces {
            // Links, mounts and files may have moved while the job ran.
            if output.scheme() == "file" {
                check_free(storage, output, true)?;
                check_overwrite(&self.context, output)?;
            }
            Mark::check_again(&self.context, output)?;
            storage.rename(output, &folder.join(REPLACED))?;
        }
        storage.rename(&result, output).map_err(|error| match error.kind() {
            // What was moved aside is then the other process's result.
            ErrorKind::NotFound if replaces => {
                storage.rename(&folder.join(REPLACED), output).err().unwrap_or(error)
            }
            ErrorKind::AlreadyExists => {
                crate::error!(AlreadyExists, "the output {output} appeared while the job ran")
            }
            _ => error,
        })?;
        if let Some(parent) = output.parent().filter(|_| self.sync) {
            storage.sync(&parent)?;
        }
        if Receipts::are_needed(&self.context, output)? {
            Receipts::add([output]);
        }
        self.tidy(output, job);
        Ok(())
    }

    fn abort_job(&self, output: &FsPath, job: &JobId) -> Result<()> {
        self.restore(output, job)?;
        self.remove_folder(output, job)
    }
}

struct AttemptFolder {
    committer: RenameCommitter,
    attempt: AttemptId,
    folder: FsPath,
}

impl AttemptOutput for AttemptFolder {
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>> {
        self.committer.storage().create(&self.folder.join(name), &CreateOptions::default())
    }

    fn side_folder(&self) -> Result<FsPath> {
        self.committer.storage().make_folder(&self.folder, None)?;
        Ok(self.folder.clone())
    }

    fn prepare(&self) -> Result<CommitMessage> {
        let storage = self.committer.storage();
        let written = match storage.find(&self.folder)? {
            Some(_) => storage.list_files(&self.folder, |_| true)?,
            None => Vec::new(),
        };
        let mut files = Vec::new();
        for file in written {
            if self.committer.sync && file.kind == FileKind::File {
                storage.sync(&file.path)?;
            }
            let FileStatus { path, len, version, .. } = file;
            files.extend(path.relative_to(&self.folder).map(|name| Written {
                name: name.into(),
                len,
                version,
            }));
        }
        if files.is_empty() {
            return Ok(CommitMessage::default());
        }
        CommitMessage::new(&Prepared { attempt: self.attempt.clone(), files })
    }
}
