//! The folder of a job that has not ended.
//!
//! ```text
//! order     the supervisor's stdin: the job, with its secrets
//! journal   its stdout, which is locked for as long as it lives
//! stderr    what the job's own code prints
//! kill      appears when the job is to stop
//! program   the shipped program, if any
//! files/    what was uploaded
//! work/     the supervisor's own, with `pending`, which it renames to `succeeded`
//! ```
//! Only the last two belong to the job's account.

use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use howdah_core::job::warn;
use howdah_core::{Result, stored};
use serde::{Deserialize, Serialize};

use super::messages::{Order, VERSION};
use crate::store::{make_passage, private_file};

const PENDING: &str = "pending";
const SUCCEEDED: &str = "succeeded";

#[derive(Clone, Serialize, Deserialize)]
pub struct JobFolder(PathBuf);

impl JobFolder {
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn order(&self) -> PathBuf {
        self.0.join("order")
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr")
    }

    pub fn program(&self) -> PathBuf {
        self.0.join("program")
    }

    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    pub fn create(&self) -> Result<()> {
        make_passage(&self.0)?;
        Ok([self.files(), self.work()]
            .iter()
            .try_for_each(|path| DirBuilder::new().mode(0o700).create(path))?)
    }

    pub fn write_order(&self, order: &Order) -> Result<()> {
        Ok(private_file(&self.order())?.write_all(&stored::to_json(VERSION, order)?)?)
    }

    pub fn request_kill(&self, user: &str) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(user.as_bytes())?;
        draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
        Ok(draft.persist(self.0.join("kill")).map(drop)?)
    }

    /// Who has asked for the job to stop.
    pub fn killer(&self) -> Option<String> {
        fs::read_to_string(self.0.join("kill")).ok()
    }

    /// Makes the mark that [`note_success`](Self::note_success) renames, as a full disk has no room for a new one.
    pub fn prepare_success(&self) -> Result<()> {
        Ok(fs::write(self.work().join(PENDING), "")?)
    }

    pub fn note_success(&self) -> Result<()> {
        Ok(fs::rename(self.work().join(PENDING), self.work().join(SUCCEEDED))?)
    }

    /// Whether the output was committed, whatever the journal had room to say.
    pub fn has_succeeded(&self) -> bool {
        self.work().join(SUCCEEDED).exists()
    }

    pub fn remove(&self) {
        if let Err(error) = fs::remove_dir_all(&self.0)
            && error.kind() != std::io::ErrorKind::NotFound
        {
            warn(format_args!("cannot remove {}: {error}", self.0.display()));
        }
    }
}
