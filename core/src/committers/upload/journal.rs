//! The record of an output's pending uploads, from which any process can abort them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{VERSION, files_below, unless_missing};
use crate::fs::{CreateOptions, FileSystem, FsPath, ReadOptions, UploadWriter, Uploads};
use crate::{Context, Result, ResultExt, block_on, error, stored};

const ENTRY_PREFIX: &str = "upload-";
const CALLS_AT_ONCE: usize = 16;

/// A pending upload.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Upload {
    /// The file's name below the output.
    pub name: String,
    id: String,
}

pub(super) struct Journal {
    context: Context,
    file_system: Arc<dyn FileSystem>,
    output: FsPath,
}

/// Starts no call after one has failed, and lets those under way end, so that none lands during the clean-up.
pub(super) fn in_parallel<T>(
    items: impl IntoIterator<Item = T>,
    call: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    let failure = std::cell::OnceCell::new();
    let wanted = items.into_iter().take_while(|_| failure.get().is_none());
    let outcomes = stream::iter(wanted).map(|item| call(item)).buffer_unordered(CALLS_AT_ONCE);
    block_on(outcomes.map_err(|error| failure.set(error)).count());
    failure.into_inner().map_or(Ok(()), Err)
}

impl Journal {
    pub fn new(context: &Context, output: &FsPath) -> Result<Self> {
        let file_system = context.file_system(output.scheme())?;
        Ok(Self { context: context.clone(), file_system, output: output.clone() })
    }

    pub fn uploads(&self) -> Result<&dyn Uploads> {
        let refusal = || error!(Unsupported, "the storage of {} cannot hold a job's output", self.output);
        self.file_system.uploads().ok_or_else(refusal)
    }

    /// Begins an upload, and notes it in `folder` before it takes a byte. Also gives the note's path.
    pub fn begin(&self, folder: &FsPath, name: &str) -> Result<(Upload, FsPath, Box<dyn UploadWriter>)> {
        let uploads = self.uploads()?;
        let path = self.output.join(name);
        let Some(name) = path.relative_to(&self.output).filter(|name| !name.is_empty()) else {
            return Err(error!(Usage, "`{name}` names no file inside the output"));
        };
        let creating = || format!("cannot create {path}");
        let upload = Upload { name: name.into(), id: block_on(uploads.begin(&path)).context(creating)? };
        let entry = folder.join(&format!("{ENTRY_PREFIX}{:016x}", fastrand::u64(..)));
        let json = stored::to_json(VERSION, &upload)?;
        let noted = self.context.storage().write(&entry, &json, &CreateOptions::overwriting());
        noted.inspect_err(|_| drop(block_on(uploads.abort(&path, &upload.id))))?;
        let writer = block_on(uploads.writer(&path, &upload.id)).context(creating)?;
        Ok((upload, entry, writer))
    }

    pub async fn complete(&self, upload: &Upload, receipt: &str) -> Result<()> {
        let path = self.output.join(&upload.name);
        self.uploads()?
            .complete(&path, &upload.id, receipt)
            .await
            .context(|| format!("cannot publish {path}"))
    }

    pub fn holds(&self, upload: &Upload, receipt: &str) -> Result<bool> {
        block_on(self.uploads()?.holds(&self.output.join(&upload.name), &upload.id, receipt))
    }

    /// Aborts the uploads noted below `folder`, but for those of the `completed` entries, and removes it.
    pub fn discard(&self, folder: &FsPath, completed: &BTreeSet<FsPath>) -> Result<()> {
        let files = files_below(self.context.storage(), folder)?;
        let entries = files.iter().map(|file| &file.path);
        let pending =
            entries.filter(|path| path.name().starts_with(ENTRY_PREFIX) && !completed.contains(path));
        in_parallel(pending, async |entry| {
            self.abort(entry).await.context(|| format!("cannot abort the upload noted in {entry}"))
        })?;
        if files.is_empty() { Ok(()) } else { self.context.storage().delete(folder, true) }
    }

    async fn abort(&self, entry: &FsPath) -> Result<()> {
        let opened = self.file_system.open(entry, &ReadOptions::default()).await;
        let Some(mut file) = unless_missing(opened)? else { return Ok(()) };
        let mut json = Vec::new();
        let mut buffer = [0; 1024];
        while let len @ 1.. = file.read(&mut buffer).await? {
            json.extend(&buffer[..len]);
        }
        let upload: Upload = stored::from_json(VERSION, &json)?;
        self.uploads()?.abort(&self.output.join(&upload.name), &upload.id).await
    }
}
