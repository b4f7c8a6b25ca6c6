//! Whether the system would let this process remove a local folder, asked without removing anything.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, StatxAttributes, StatxFlags, accessat, statx};

use super::FsPath;
use crate::{Result, ResultExt, bail};

const STICKY: u32 = 0o1000;

/// Fails on the first thing in `folder` that could not be removed. Other storage is taken on trust.
pub(crate) fn check_removable(folder: &FsPath) -> Result<()> {
    let Some(top) = folder.on_disk().filter(|top| top.is_dir()) else { return Ok(()) };
    // Moving a folder aside rewrites its `..`, so this one must be writable even if it is empty.
    check_writable(top)?;
    if let Some(parent) = top.parent() {
        check_writable(parent)?;
        check_entry(&parent.metadata()?, top)?;
    }
    let mut pending = vec![top.to_owned()];
    while let Some(next) = pending.pop() {
        let entries = next.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = entries.context(|| format!("cannot list {}", next.display()))?;
        if !entries.is_empty() {
            check_writable(&next)?;
        }
        let metadata = next.metadata()?;
        for entry in entries {
            check_entry(&metadata, &entry.path())?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}

fn check_writable(folder: &Path) -> Result<()> {
    accessat(CWD, folder, Access::WRITE_OK | Access::EXEC_OK, AtFlags::empty())
        .map_err(std::io::Error::from)
        .context(|| format!("cannot write in {}", folder.display()))
}

fn check_entry(parent: &std::fs::Metadata, entry: &Path) -> Result<()> {
    let user = rustix::process::geteuid();
    let is_shared = parent.mode() & STICKY != 0 && !user.is_root() && parent.uid() != user.as_raw();
    if is_shared && entry.symlink_metadata()?.uid() != user.as_raw() {
        bail!(PermissionDenied, "{} belongs to another user", entry.display());
    }
    // Old kernels have no such call.
    let found = statx(CWD, entry, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    if found
        .is_ok_and(|it| it.stx_attributes.intersects(StatxAttributes::IMMUTABLE | StatxAttributes::APPEND))
    {
        bail!(PermissionDenied, "{} is locked with chattr", entry.display());
    }
    Ok(())
}
