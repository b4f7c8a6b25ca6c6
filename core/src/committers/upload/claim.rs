//! The right of one job to write an output, settled by creating a file if it is absent.

use serde::{Deserialize, Serialize};

use super::{VERSION, unless_missing};
use crate::base::ids::JobId;
use crate::committers::places::{area_of, folder_of};
use crate::fs::{CreateOptions, FsPath, Storage};
use crate::{ErrorKind, Owner, Result, ResultExt, bail, error, stored};

/// How often the claim may change hands under a job that waits for its turn.
const MAX_ROUNDS: usize = 20;

#[derive(PartialEq, Serialize, Deserialize)]
struct Holder {
    job: JobId,
    owner: Owner,
}

pub(super) struct Claim<'a> {
    storage: Storage<'a>,
    output: &'a FsPath,
    path: FsPath,
    us: Holder,
}

impl<'a> Claim<'a> {
    pub fn new(storage: Storage<'a>, output: &'a FsPath, job: &JobId) -> Result<Self> {
        let us = Holder { job: job.clone(), owner: Owner::current().clone() };
        Ok(Self { storage, output, path: area_of(output)?.join("claim"), us })
    }

    pub fn is_held(&self) -> Result<bool> {
        Ok(self.holder(&self.path)?.is_some_and(|holder| holder.job == self.us.job))
    }

    pub fn release(&self) -> Result<()> {
        self.storage.delete(&self.path, false)
    }

    /// Takes the claim if it is free, or its holder is dead, or this job has it under another process.
    pub fn take(&self) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            if self.sign(&self.path, &CreateOptions::default())? {
                return Ok(());
            }
            match self.holder(&self.path)? {
                None => {}
                Some(holder) if holder.owner.is_dead() => self.evict(&holder)?,
                Some(holder) if holder.job == self.us.job => {
                    return self.sign(&self.path, &CreateOptions::overwriting()).map(drop);
                }
                Some(holder) => return Err(self.refusal(&holder)),
            }
        }
        bail!(AlreadyExists, "cannot claim the output {}: {} is in the way", self.output, self.path)
    }

    pub fn hand_over(mut self, owner: &Owner) -> Result<()> {
        self.take()?;
        self.us.owner = owner.clone();
        self.sign(&self.path, &CreateOptions::overwriting()).map(drop)
    }

    /// Removes a dead holder's claim. Only its one living heir may, or a slow job could remove a newer claim.
    fn evict(&self, dead: &Holder) -> Result<()> {
        let folder = folder_of(self.output, &dead.job)?;
        for seat in (0..).map(|rank| folder.join(&format!("heir-{}-{rank}", dead.owner))) {
            if self.sign(&seat, &CreateOptions::default())? {
                if self.holder(&self.path)?.as_ref() == Some(dead) {
                    self.release()?;
                }
                return self.storage.delete(&seat, false);
            }
            match self.holder(&seat)? {
                Some(heir) if heir.owner.is_dead() => {}
                Some(heir) => return Err(self.refusal(&heir)),
                None => break,
            }
        }
        Ok(())
    }

    /// Writes this job's name to `path`. False means that the file exists.
    fn sign(&self, path: &FsPath, options: &CreateOptions) -> Result<bool> {
        match self.storage.write(path, &stored::to_json(VERSION, &self.us)?, options) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            written => written.map(|()| true),
        }
    }

    fn holder(&self, path: &FsPath) -> Result<Option<Holder>> {
        let json = unless_missing(self.storage.read(path))?;
        json.map(|json| stored::from_json(VERSION, &json).context(|| path)).transpose()
    }

    fn refusal(&self, holder: &Holder) -> crate::Error {
        error!(
            AlreadyExists,
            "the output {} is being written by {} ({}). If that job is gone, run: howdah fs -rm {}",
            self.output,
            holder.job,
            holder.owner.describe(),
            shlex::try_quote(self.path.as_str()).unwrap_or_default(),
        )
    }
}
