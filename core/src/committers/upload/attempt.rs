//! One attempt's files, as pending uploads.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::journal::{Journal, Upload};
use crate::base::ids::AttemptId;
use crate::committers::places::attempt_folder;
use crate::contracts::committer::{AttemptOutput, CommitMessage};
use crate::fs::{ByteWriter, FsPath, ReadOptions, UploadWriter};
use crate::machine::scratch::scratch_folder;
use crate::{Context, Result, ResultExt, bail, block_on, error};

#[derive(Serialize, Deserialize)]
pub(super) struct Prepared {
    pub attempt: AttemptId,
    pub files: Vec<Uploaded>,
}

/// An upload that has all of its bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Uploaded {
    pub upload: Upload,
    /// Its note in the journal.
    pub entry: FsPath,
    pub len: u64,
    pub receipt: String,
}

/// Each file that was begun, with its upload once it is finished.
type Files = Arc<Mutex<BTreeMap<FsPath, Option<Uploaded>>>>;

pub(super) struct UploadingAttempt {
    context: Context,
    journal: Journal,
    attempt: AttemptId,
    output: FsPath,
    files: Files,
    /// On local disk, where a child can write with no keys and no client.
    side: OnceLock<Result<TempDir>>,
}

impl UploadingAttempt {
    pub fn new(context: &Context, output: &FsPath, attempt: &AttemptId) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            journal: Journal::new(context, output)?,
            attempt: attempt.clone(),
            output: output.clone(),
            files: Files::default(),
            side: OnceLock::new(),
        })
    }

    fn upload_side_files(&self) -> Result<()> {
        let storage = self.context.storage();
        let folder = self.side_folder()?;
        for file in storage.list_files(&folder, |_| true)? {
            let mut source =
                BufReader::with_capacity(1 << 16, storage.open(&file.path, &ReadOptions::default())?);
            let mut target = self.create(file.path.relative_to(&folder).unwrap_or_default())?;
            io::copy(&mut source, &mut target)?;
            target.finish()?;
        }
        Ok(())
    }
}

impl AttemptOutput for UploadingAttempt {
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>> {
        let path = self.output.join(name);
        if self.files.lock().insert(path.clone(), None).is_some() {
            bail!(AlreadyExists, "{} wrote two files called {name}", self.attempt);
        }
        let (upload, entry, writer) =
            self.journal.begin(&attempt_folder(&self.output, &self.attempt)?, name)?;
        let file = Uploaded { upload, entry, len: 0, receipt: String::new() };
        Ok(Box::new(Uploading { path, file, writer, files: self.files.clone() }))
    }

    fn side_folder(&self) -> Result<FsPath> {
        let made = self.side.get_or_init(|| scratch_folder(self.context.conf()));
        FsPath::local(made.as_ref().map_err(Clone::clone)?.path())
    }

    fn prepare(&self) -> Result<CommitMessage> {
        if self.side.get().is_some() {
            self.upload_side_files()?;
        }
        let finished = |(path, file): (&FsPath, &Option<Uploaded>)| {
            file.clone().ok_or_else(|| error!(Task, "{path} was begun and never finished").permanent())
        };
        let files = self.files.lock().iter().map(finished).collect::<Result<_>>()?;
        CommitMessage::new(&Prepared { attempt: self.attempt.clone(), files })
    }
}

struct Uploading {
    path: FsPath,
    file: Uploaded,
    writer: Box<dyn UploadWriter>,
    files: Files,
}

impl Write for Uploading {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        block_on(self.writer.write(bytes)).context(|| format!("cannot write {}", self.path))?;
        self.file.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ByteWriter for Uploading {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let receipt = block_on(self.writer.close()).context(|| format!("cannot write {}", self.path))?;
        self.files.lock().insert(self.path, Some(Uploaded { receipt, ..self.file }));
        Ok(())
    }
}
