//! Where results are kept. `docs/formats.md` specifies the files.
//!
//! ```text
//! results/NAME/ID/data/…   a step's result, or pieces of map output
//!                 seal     written last: each file's stamp. Without it nothing is reused.
//!                 used     when it was last reused
//! flows/ID/turn-N          the run that has this flow, and the names that it needs
//!          steps/STEP      what the step's last result rested on
//!          forced/STEP     changes with each --force
//!          running/STEP    a job that may outlive its driver
//! ```
//! A result is written once, into a folder of its own, so no two runs ever write the same file.

mod prune;
mod turn;

use std::collections::BTreeMap;

use howdah_core::for_flows::make_private;
use howdah_core::for_flows::unless_missing;
use howdah_core::fs::{CreateOptions, FileStatus, FsPath};
use howdah_core::job::{JobClient, now};
use howdah_core::protocol::home;
use howdah_core::{Context, Result, bail, host, stored};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::prune::{KeptResult, Pruned};
pub use self::turn::Turn;
use crate::digest;
use crate::files::{Contents, contents};

/// Where flows keep their results, in a private folder for each user. By default it is `cache` under `HOWDAH_HOME`;
/// on a cluster, `.howdah-cache-USER` beside the first output, or `.howdah` in the working folder for Python.
pub const DIR: &str = "howdah.cache.dir";
/// How much space kept results may take. After a run, the least recently used are removed until the rest fits; a
/// running or failed flow may pass the limit. By default `10g`.
pub const MAX_SIZE: &str = "howdah.cache.max-size";
const VERSION: u32 = 1;
const SEAL: &str = "seal";
const USED: &str = "used";
/// In the cache under `HOWDAH_HOME`: a file for each other cache that this account has used.
const OTHERS: &str = "others";

/// One user's kept results in one place.
#[derive(Clone)]
pub struct Cache {
    context: Context,
    /// Its folder.
    pub root: FsPath,
}

/// Says that a folder's files were whole and right when they had these stamps.
#[derive(Default, Serialize, Deserialize)]
pub struct Seal {
    pub flow: String,
    pub step: String,
    pub bytes: u64,
    pub files: Contents,
    /// For map output: the file of each piece, by the piece's name.
    pub pieces: BTreeMap<String, String>,
}

/// The folder of one result.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(FsPath);

impl Entry {
    pub fn data(&self) -> FsPath {
        self.0.join("data")
    }
}

fn home_cache() -> Result<FsPath> {
    match home() {
        Some(home) => FsPath::local(home.join("cache")),
        None => bail!(NotFound, "there is no home folder to keep results in; set HOWDAH_HOME or {DIR}"),
    }
}

impl Cache {
    pub(crate) fn at(context: &Context, root: FsPath) -> Self {
        Self { context: context.clone(), root }
    }

    /// Each user has a folder of their own in the one that is named, which may be shared.
    fn named(context: &Context) -> Result<Option<FsPath>> {
        let shared = context.conf().get(DIR)?.map(|folder| context.storage().qualify(&folder)).transpose()?;
        Ok(shared.map(|folder| folder.join(&format!("howdah-cache-{}", host::hadoop_user_name()))))
    }

    /// Tasks that run elsewhere must reach it, so then it lies beside `output`, as they reach that anyway.
    pub(crate) fn choose(context: &Context, client: &JobClient, output: Option<&FsPath>) -> Result<Self> {
        let root = match Self::named(context)? {
            Some(named) => named,
            None if client.runs_here() => home_cache()?,
            None => {
                let beside = output.and_then(FsPath::parent).map_or_else(|| client.shared_folder(), Ok)?;
                beside.join(&format!(".howdah-cache-{}", host::hadoop_user_name()))
            }
        };
        Ok(Self::at(context, root))
    }

    /// Lets [`all`](Self::all) find it.
    pub(crate) fn announce(&self) -> Result<()> {
        let Some(home) = home_cache().ok().filter(|home| *home != self.root) else { return Ok(()) };
        let home = Self::at(&self.context, home);
        home.open()?;
        home.write(&home.root.join(OTHERS).join(&digest::of(&self.root)?), &self.root)
    }

    /// The cache that `howdah.cache.dir` names, or else all that this account has used.
    pub fn all(context: &Context) -> Result<Vec<Self>> {
        if let Some(named) = Self::named(context)? {
            return Ok(vec![Self::at(context, named)]);
        }
        let home = Self::at(context, home_cache()?);
        let others = home
            .list(&home.root.join(OTHERS))?
            .into_iter()
            .filter_map(|note| home.read(&note.path).transpose());
        let others = others.collect::<Result<Vec<FsPath>>>()?;
        Ok([home].into_iter().chain(others.into_iter().map(|root| Self::at(context, root))).collect())
    }

    pub(crate) fn open(&self) -> Result<()> {
        make_private(&self.context, &self.root, "cache")
    }

    /// None for a file that is missing, damaged or of a later release. What it stood for is then made again.
    pub(crate) fn read<T: DeserializeOwned>(&self, path: &FsPath) -> Result<Option<T>> {
        Ok(unless_missing(self.context.storage().read(path))?
            .and_then(|json| stored::from_json(VERSION, &json).ok()))
    }

    pub(crate) fn write(&self, path: &FsPath, content: &impl Serialize) -> Result<()> {
        self.context.storage().write(path, &stored::to_json(VERSION, content)?, &CreateOptions::overwriting())
    }

    pub(crate) fn list(&self, folder: &FsPath) -> Result<Vec<FileStatus>> {
        Ok(unless_missing(self.context.storage().list(folder))?.unwrap_or_default())
    }

    pub(crate) fn flow_folder(&self, flow: &str) -> FsPath {
        self.root.join("flows").join(flow)
    }

    fn results(&self) -> FsPath {
        self.root.join("results")
    }

    pub(crate) fn new_entry(&self, name: &str) -> Entry {
        Entry(self.results().join(name).join(&format!("{:x}-{:08x}", now(), fastrand::u32(..))))
    }

    /// The entries of this name that have a seal, the newest first. Their files may have changed since.
    pub(crate) fn sealed(&self, name: &str) -> Result<Vec<(Entry, Seal)>> {
        let mut folders = self.list(&self.results().join(name))?;
        folders.sort_by(|a, b| b.path.cmp(&a.path));
        let read = |folder: FileStatus| {
            Ok(self.read(&folder.path.join(SEAL))?.map(|seal| (Entry(folder.path), seal)))
        };
        folders
            .into_iter()
            .filter(FileStatus::is_folder)
            .filter_map(|folder| read(folder).transpose())
            .collect()
    }

    /// A step's result, if one of this name is as it was sealed.
    pub(crate) fn find(&self, name: &str) -> Result<Option<(Entry, Contents)>> {
        for (entry, seal) in self.sealed(name)? {
            if contents(&self.context, &entry.data())?.as_ref() == Some(&seal.files) {
                return Ok(Some((entry, seal.files)));
            }
        }
        Ok(None)
    }

    pub(crate) fn seal(&self, entry: &Entry, seal: &Seal) -> Result<()> {
        self.write(&entry.0.join(SEAL), seal)
    }

    pub(crate) fn note_use(&self, entry: &Entry) -> Result<()> {
        self.write(&entry.0.join(USED), &now())
    }

    /// Without its seal no run finds it, and the next pruning takes it.
    pub(crate) fn unseal(&self, entry: &Entry) -> Result<()> {
        self.context.storage().delete(&entry.0.join(SEAL), false)
    }

    pub(crate) fn remove(&self, entry: &Entry) -> Result<()> {
        self.unseal(entry)?;
        self.context.storage().delete(&entry.0, true)
    }

    pub(crate) fn bytes_in(&self, entry: &Entry) -> Result<u64> {
        let files = unless_missing(self.context.storage().list_files(&entry.0, |_| true))?;
        Ok(files.iter().flatten().map(|file| file.len).sum())
    }
}
