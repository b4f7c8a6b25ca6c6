//! The committer of a job on this machine whose parts are printed while it runs.
//!
//! An attempt writes into a folder of its own, which it renames to its task's number when it is done. The first to
//! do so counts: a later attempt of the task has read the same records.

use std::fs;
use std::io::ErrorKind;

use howdah_core::commit::{AttemptOutput, CommitMessage, OutputCommitter};
use howdah_core::fs::{ByteWriter, CreateOptions, FsPath};
use howdah_core::job::{AttemptId, JobId};
use howdah_core::{Context, Result};

pub struct Spool(pub Context);

/// Where the files of a task are, once they are whole.
pub fn folder_of_task(output: &FsPath, index: usize) -> FsPath {
    output.join(&index.to_string())
}

impl OutputCommitter for Spool {
    fn check(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }

    fn set_up_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }

    fn begin_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        let (own, done) = (output.join(&attempt.to_string()), folder_of_task(output, attempt.task().index()));
        Ok(Box::new(Spooled { context: self.0.clone(), own, done }))
    }

    fn abort_attempt(&self, output: &FsPath, attempt: &AttemptId) -> Result<()> {
        self.0.storage().delete(&output.join(&attempt.to_string()), true)
    }

    fn commit_job(&self, _: &FsPath, _: &JobId, _: &[CommitMessage]) -> Result<()> {
        Ok(())
    }

    fn abort_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }
}

struct Spooled {
    context: Context,
    own: FsPath,
    done: FsPath,
}

impl AttemptOutput for Spooled {
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>> {
        self.context.storage().create(&self.own.join(name), &CreateOptions::default())
    }

    fn side_folder(&self) -> Result<FsPath> {
        self.context.storage().make_folder(&self.own, None).map(|()| self.own.clone())
    }

    fn prepare(&self) -> Result<CommitMessage> {
        // The mark outlasts the printed part, and a folder that is not empty cannot be replaced.
        self.create("_whole")?.finish()?;
        match fs::rename(self.own.path(), self.done.path()) {
            Err(error) if error.kind() != ErrorKind::DirectoryNotEmpty => Err(error.into()),
            _ => Ok(CommitMessage::default()),
        }
    }
}
