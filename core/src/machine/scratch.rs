//! Folders on this machine that last as long as the process that made them.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Configuration, Owner, Result, ResultExt, keys};

fn scratch_root(conf: &Configuration) -> Result<PathBuf> {
    let first = conf.list(keys::LOCAL_DIR)?.into_iter().next();
    Ok(std::path::absolute(first.map_or_else(std::env::temp_dir, PathBuf::from).join("howdah-work"))?)
}

/// A private folder that is removed on drop or, if this process is killed, by a later job.
pub fn scratch_folder(conf: &Configuration) -> Result<TempDir> {
    let root = scratch_root(conf)?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&root).and_then(|()| {
        let private = fs::Permissions::from_mode(0o700);
        tempfile::Builder::new()
            .prefix(&format!("{}.", Owner::current()))
            .permissions(private)
            .tempdir_in(&root)
    });
    made.context(|| format!("cannot make a folder in {} ({})", root.display(), keys::LOCAL_DIR))
}

/// Removes the scratch folders of processes that are dead.
pub fn sweep_work_folders(conf: &Configuration) -> Result<()> {
    for entry in fs::read_dir(scratch_root(conf)?).into_iter().flatten().flatten() {
        let owner = entry.file_name().to_str().and_then(|name| name.split('.').next()?.parse::<Owner>().ok());
        if owner.is_some_and(|owner| owner.is_dead()) {
            // Another job may be sweeping too.
            drop(fs::remove_dir_all(entry.path()));
        }
    }
    Ok(())
}
