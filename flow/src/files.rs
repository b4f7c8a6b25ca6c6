//! Files with their stamps, which tell whether they are still the same.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use howdah_core::for_flows::unless_missing;
use howdah_core::format::list_input;
use howdah_core::fs::{FileStatus, FsPath, ReadOptions};
use howdah_core::{Context, Job, Result, ResultExt, block_on, keys};

use crate::digest;

/// Each may be a call to a server.
const AT_ONCE: usize = 16;

/// The stamp of each file below a folder, by its name there.
pub type Contents = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Stamped {
    pub status: FileStatus,
    pub stamp: String,
    /// How long after its stamp was taken a write might still not show.
    pub settles_in: Duration,
}

impl PartialEq for Stamped {
    fn eq(&self, other: &Self) -> bool {
        (&self.status.path, &self.stamp) == (&other.status.path, &other.stamp)
    }
}

pub fn stamp_all(context: &Context, files: Vec<FileStatus>) -> Result<Vec<Stamped>> {
    let ask = async |file: &FileStatus| {
        context.file_system(file.path.scheme())?.stamp(file).await.context(|| &file.path)
    };
    let stamps: Vec<_> = block_on(stream::iter(&files).map(ask).buffered(AT_ONCE).try_collect())?;
    let stamped = files.into_iter().zip(stamps).map(|(status, stamp)| {
        Ok(match stamp {
            Some(stamp) => Stamped { status, stamp: stamp.text, settles_in: stamp.settles_in },
            None => {
                Stamped { stamp: content_digest(context, &status.path)?, status, settles_in: Duration::ZERO }
            }
        })
    });
    stamped.collect()
}

pub fn content_digest(context: &Context, file: &FsPath) -> Result<String> {
    digest::of_content(context.storage().open(file, &ReadOptions::default())?)
}

/// The files that a job would read for `pattern`, in its order.
pub fn of_input(context: &Context, pattern: &str) -> Result<Vec<Stamped>> {
    let mut job = Job::of_conf(context);
    job.configure(|conf| {
        [keys::INPUT_DIR, keys::INPUT_TAGS].iter().for_each(|key| conf.unset(key));
        Ok(())
    })?;
    let files = list_input(job.add_input(pattern)?.context())?;
    stamp_all(job.context(), files.into_iter().map(|(_, file)| file).collect())
}

/// All files below `folder`, hidden ones too. None if there is no such folder.
pub fn contents(context: &Context, folder: &FsPath) -> Result<Option<Contents>> {
    let listed = context.storage().list_files(folder, |_| true).and_then(|files| stamp_all(context, files));
    let named = |file: Stamped| Some((file.status.path.relative_to(folder)?.to_owned(), file.stamp));
    Ok(unless_missing(listed)?.map(|files| files.into_iter().filter_map(named).collect()))
}
