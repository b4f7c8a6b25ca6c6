//! The list of the local files that Howdah wrote for a Hadoop script, which are all that such a script may remove.
//!
//! It is `HOWDAH_HOME/written.jsonl`, with one versioned document on each line.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::base::messages::warn;
use crate::fs::FsPath;
use crate::{Context, Result, ResultExt, error, stored};

const FILE: &str = "written.jsonl";
const VERSION: u32 = 1;
/// Each time that the list grows past another such length, it sheds the files that are gone.
const PRUNE_EVERY: u64 = 4 << 20;

/// One file or folder as Howdah left it. An edit, or another file of the same name, does not match.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Receipt {
    path: PathBuf,
    inode: u64,
    created: Option<SystemTime>,
    /// A file's length and time.
    content: Option<(u64, i64, i64)>,
}

impl Receipt {
    fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        Some(Self {
            path: path.to_str()?.into(),
            inode: found.ino(),
            created: found.created().ok().filter(|&time| time >= SystemTime::UNIX_EPOCH),
            content: (!found.is_dir()).then(|| (found.len(), found.mtime(), found.mtime_nsec())),
        })
    }
}

/// What Howdah wrote on local disk while it stood in for `hadoop`.
#[doc(hidden)]
pub struct Receipts(HashSet<Receipt>);

impl Receipts {
    /// The key that is true in a command that came through a link named `hadoop`, or the like.
    pub const THROUGH_LINK: &str = "howdah.staged.through-link";

    /// Whether a script takes `path` for HDFS while it lies among the user's own files.
    pub fn are_needed(context: &Context, path: &FsPath) -> Result<bool> {
        Ok(path.scheme() == "file"
            && context.conf().flag(Self::THROUGH_LINK, false)?
            && !context.storage().is_in_mounted_folder(&path.with_parent_resolved()?)?)
    }

    /// The highest of the folders above `path`, or `path` itself, that writing it would make.
    pub fn first_missing(path: &FsPath) -> Option<FsPath> {
        let upwards = std::iter::successors(Some(path.clone()), FsPath::parent);
        upwards.take_while(|above| Path::new(above.path()).symlink_metadata().is_err()).last()
    }

    /// Reads the list.
    pub fn read() -> Result<Self> {
        let mut file = open()?;
        file.lock_shared()?;
        Ok(Self(parse(&mut file)?))
    }

    /// Whether the file, link or folder at `real` is as Howdah left it. What a folder holds does not count.
    pub fn cover(&self, real: &Path) -> bool {
        Receipt::of(real).is_some_and(|receipt| self.0.contains(&receipt))
    }

    /// Adds `paths`, with all below them. They are written already, so trouble here is only a warning.
    pub fn add<'a>(paths: impl IntoIterator<Item = &'a FsPath>) {
        if let Err(error) = append(paths) {
            warn(format_args!("`hadoop fs -rm` will not know that Howdah wrote these files: {error}"));
        }
    }
}

fn open() -> Result<File> {
    let home =
        crate::machine::home::home().ok_or_else(|| error!(Config, "there is no home; set HOWDAH_HOME"))?;
    let path = home.join(FILE);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&home);
    made.and_then(|()| File::options().read(true).append(true).create(true).mode(0o600).open(&path))
        .context(|| format!("cannot open {}", path.display()))
}

/// A line that a full disk cut short only leaves its file without a receipt.
fn parse(file: &mut File) -> Result<HashSet<Receipt>> {
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    Ok(text.split(|&byte| byte == b'\n').filter_map(|line| stored::from_json(VERSION, line).ok()).collect())
}

fn lines(receipts: impl IntoIterator<Item = Receipt>) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for receipt in receipts {
        text.extend(stored::to_json(VERSION, &receipt)?);
        text.push(b'\n');
    }
    Ok(text)
}

fn append<'a>(paths: impl IntoIterator<Item = &'a FsPath>) -> Result<()> {
    let real = |path: &FsPath| Ok(PathBuf::from(path.with_parent_resolved()?.path()));
    let mut pending = paths.into_iter().map(real).collect::<Result<Vec<_>>>()?;
    let mut receipts = Vec::new();
    while let Some(next) = pending.pop() {
        let Some(receipt) = Receipt::of(&next) else { continue };
        if receipt.content.is_none() {
            pending.extend(fs::read_dir(&next)?.flatten().map(|entry| entry.path()));
        }
        receipts.push(receipt);
    }
    if receipts.is_empty() {
        return Ok(());
    }
    let mut text = lines(receipts)?;
    let mut file = open()?;
    file.lock()?;
    let len = file.metadata()?.len();
    if len / PRUNE_EVERY < (len + text.len() as u64) / PRUNE_EVERY {
        let holds = |receipt: &Receipt| Receipt::of(&receipt.path).as_ref() == Some(receipt);
        text.extend(lines(parse(&mut file)?.into_iter().filter(holds))?);
        file.set_len(0)?;
    }
    Ok(file.write_all(&text)?)
}
