//! Lets the plain `howdah` command on a node stand in for a job's own program, which it fetches from staging.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::MemfdFlags;

use super::token_file::file_of;
use crate::fs::{CreateOptions, FsPath};
use crate::machine::scratch::scratch_folder;
use crate::{Configuration, Context, Error, Result};

static IS_STOCK: AtomicBool = AtomicBool::new(false);

/// Says that this program has no job or plugin but those of every `howdah` of its release.
pub fn mark_as_stock() {
    IS_STOCK.store(true, Relaxed);
}

pub(super) fn is_stock() -> bool {
    IS_STOCK.load(Relaxed)
}

/// Becomes the `staged` program, with `order` on its stdin. It returns only an error.
pub(super) fn become_program(
    context: &Context,
    staged: &FsPath,
    arguments: &[String],
    order: &str,
) -> Result<()> {
    // It is named after this process, and so a later job sweeps it.
    let folder = scratch_folder(&Configuration::defaults())?;
    let (storage, copy) = (context.storage(), folder.path().join("howdah"));
    storage.copy(
        &storage.status(staged)?,
        &FsPath::local(&copy)?,
        &CreateOptions::default().with_mode(0o700),
    )?;
    let cause =
        Command::new(copy).args(arguments).stdin(file_of(order.as_bytes(), MemfdFlags::CLOEXEC)?).exec();
    Err(Error::from(cause)
        .context("cannot run the job's program here; was it built for this system?")
        .permanent())
}
