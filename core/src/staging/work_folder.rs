//! Brings a job's shipped files and archives into a folder on this machine.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::shipping::Shipped;
use crate::fs::{CreateOptions, FsPath};
use crate::machine::scratch::scratch_folder;
use crate::registry::PluginKind;
use crate::{Context, Result, ResultExt};

/// Unpacks one kind of archive. It is registered under its suffixes, such as `.tar.gz`.
///
#[doc = include_str!("../../doc/unpacker.md")]
pub trait Unpacker: Send + Sync {
    /// Unpacks all of `archive` into the empty `folder`, and writes nothing outside it.
    fn unpack(&self, archive: &Path, folder: &Path) -> Result<()>;
}

impl PluginKind for dyn Unpacker {
    const KIND: &'static str = "archive";
}

/// The working folder of a job's tasks.
pub(crate) struct WorkFolder {
    path: PathBuf,
    _removed_on_drop: Option<TempDir>,
}

impl WorkFolder {
    /// None if the job ships nothing.
    pub fn temporary(context: &Context) -> Result<Option<Self>> {
        if Shipped::of_job(context)?.is_empty() {
            return Ok(None);
        }
        let scratch = scratch_folder(context.conf())?;
        Ok(Self::kept(context, scratch.path())?
            .map(|filled| Self { _removed_on_drop: Some(scratch), ..filled }))
    }

    /// As [`temporary`](Self::temporary), but inside `parent`, where it stays.
    pub fn kept(context: &Context, parent: &Path) -> Result<Option<Self>> {
        let (path, shipped) = (parent.join("work"), Shipped::of_job(context)?);
        if shipped.is_empty() {
            return Ok(None);
        }
        fs::create_dir(&path)?;
        for item in shipped {
            fetch(context, &item, parent, &path.join(&item.name))
                .context(|| format!("cannot ship {}", item.path))?;
        }
        // As in Hadoop's local mode, a task also sees the folder that the job was started in.
        let started_in = context.conf().get_raw(super::folder::CLIENT_FOLDER)?.unwrap_or_default();
        for entry in fs::read_dir(started_in).into_iter().flatten().flatten() {
            // A shipped file of the same name wins.
            drop(symlink(entry.path(), path.join(entry.file_name())));
        }
        Ok(Some(Self { path, _removed_on_drop: None }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn fetch(context: &Context, item: &Shipped, scratch: &Path, target: &Path) -> Result<()> {
    let (storage, name) = (context.storage(), item.path.name().to_lowercase());
    let source = storage.status(&item.path)?;
    let mut suffixes = name.match_indices('.').map(|(dot, _)| &name[dot..]);
    let Some(kind) =
        suffixes.find(|suffix| item.is_archive && context.registry().find::<dyn Unpacker>(suffix).is_some())
    else {
        return storage.copy(&source, &FsPath::local(target)?, &CreateOptions::default().with_mode(0o500));
    };
    let download = tempfile::NamedTempFile::new_in(scratch)?;
    let archive = match storage.local_path(&item.path)? {
        Some(here) => here,
        None => {
            storage.copy(&source, &FsPath::local(download.path())?, &CreateOptions::overwriting())?;
            download.path().to_owned()
        }
    };
    fs::create_dir_all(target)?;
    context.plugin::<dyn Unpacker>(kind)?.unpack(&archive, target)
}
