//! The committer of a job that writes nothing: a flow's steps commit for themselves.

use howdah_core::commit::{AttemptOutput, CommitMessage, OutputCommitter};
use howdah_core::fs::{ByteWriter, FsPath};
use howdah_core::job::{AttemptId, JobId};
use howdah_core::{Owner, Result, bail};

pub(super) struct NoOutput;

impl OutputCommitter for NoOutput {
    fn check(&self, _: &FsPath) -> Result<()> {
        Ok(())
    }

    fn set_up_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }

    fn hand_over(&self, _: &FsPath, _: &JobId, _: &Owner) -> Result<()> {
        Ok(())
    }

    fn holds(&self, _: &FsPath, _: &CommitMessage) -> Result<bool> {
        Ok(true)
    }

    fn begin_attempt(&self, _: &FsPath, _: &AttemptId) -> Result<Box<dyn AttemptOutput>> {
        Ok(Box::new(Self))
    }

    fn abort_attempt(&self, _: &FsPath, _: &AttemptId) -> Result<()> {
        Ok(())
    }

    fn commit_job(&self, _: &FsPath, _: &JobId, _: &[CommitMessage]) -> Result<()> {
        Ok(())
    }

    fn abort_job(&self, _: &FsPath, _: &JobId) -> Result<()> {
        Ok(())
    }
}

impl AttemptOutput for NoOutput {
    fn create(&self, _: &str) -> Result<Box<dyn ByteWriter>> {
        bail!(Unsupported, "only a flow's steps write files")
    }

    fn side_folder(&self) -> Result<FsPath> {
        bail!(Unsupported, "only a flow's steps write files")
    }

    fn prepare(&self) -> Result<CommitMessage> {
        Ok(CommitMessage::default())
    }
}
