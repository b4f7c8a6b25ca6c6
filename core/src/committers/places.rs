//! Where the committers keep a job's unfinished work, and which outputs they may write.

use crate::base::ids::{AttemptId, JobId};
use crate::fs::{FsPath, Storage};
use crate::{Result, bail};

/// Beside the folder that is to be replaced, so that one rename reaches it even if `output` is a link to another disk.
pub(super) fn area_of(output: &FsPath) -> Result<FsPath> {
    let output = output.link_target()?;
    let Some(parent) = output.parent() else {
        bail!(Usage, "the output {output} is the root of its storage")
    };
    Ok(parent.join(&match output.name() {
        long if long.len() > 200 => format!(".{:08x}.howdah", crc32fast::hash(long.as_bytes())),
        name => format!(".{name}.howdah"),
    }))
}

pub(super) fn folder_of(output: &FsPath, job: &JobId) -> Result<FsPath> {
    Ok(area_of(output)?.join(job.as_str()))
}

pub(super) fn attempt_folder(output: &FsPath, attempt: &AttemptId) -> Result<FsPath> {
    Ok(folder_of(output, attempt.task().job())?.join(&attempt.to_string()))
}

pub(super) fn check_free(storage: Storage<'_>, output: &FsPath, overwrite: bool) -> Result<()> {
    match storage.find(output)? {
        Some(old) if !old.is_folder() => {
            bail!(AlreadyExists, "the output {output} already exists, as a file")
        }
        Some(_) if !overwrite => {
            bail!(AlreadyExists, "the output {output} already exists; remove it, or add --overwrite")
        }
        _ => Ok(()),
    }
}
