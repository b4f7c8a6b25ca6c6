//! Storage: the [`FileSystem`] that a plugin implements, and the [`Storage`] that everything else calls.

mod glob;
mod kernel_mounts;
mod mounts;
mod removable;
mod spared;
mod storage;
mod streams;
mod uploads;

use std::path::PathBuf;
use std::time::Duration;

pub use crate::base::path::FsPath;
use async_trait::async_trait;
use futures_util::stream::BoxStream;
#[doc(hidden)]
pub use glob::escape as escape_glob;
pub use glob::name_matches;
pub(crate) use glob::split_list;
pub(crate) use removable::check_removable;
use serde::{Deserialize, Serialize};
pub use spared::Spared;
pub use storage::Storage;
pub use streams::{ByteReader, ByteWriter};
pub use uploads::{UploadWriter, Uploads};

use crate::Result;
use crate::registry::PluginKind;

/// The primitives of one kind of storage. One instance serves every authority of its scheme.
///
/// Callers add the path and the action to errors, and branch on [`ErrorKind`](crate::ErrorKind).
/// A future is polled on the caller's thread inside [`block_on`](crate::block_on), so it may use tokio,
/// and may also make a short blocking call.
///
#[doc = include_str!("../../doc/file_system.md")]
#[async_trait]
pub trait FileSystem: Send + Sync {
    /// What this storage can promise.
    fn capabilities(&self) -> Capabilities;

    /// Describes `path`, following links. A missing path is `NotFound`.
    async fn status(&self, path: &FsPath) -> Result<FileStatus>;

    /// Streams what a folder holds, in any order. A missing folder is `NotFound`.
    ///
    /// [`Depth::AllFiles`] is asked only of storage that declares [`Capabilities::flat_listing`].
    async fn list(&self, folder: &FsPath, depth: Depth) -> Result<BoxStream<'static, Result<FileStatus>>>;

    /// Opens a file for reading. Starting at or past its end reads nothing.
    async fn open(&self, path: &FsPath, options: &ReadOptions) -> Result<Box<dyn FileReader>>;

    /// Starts a file, and any folders above it.
    ///
    /// Without [`CreateOptions::overwrite`], exactly one of several racing callers succeeds; the others
    /// get `AlreadyExists`, here or from [`FileWriter::close`].
    async fn create(&self, path: &FsPath, options: &CreateOptions) -> Result<Box<dyn FileWriter>>;

    /// Makes a folder and those above it. An existing folder is fine, and keeps its mode.
    async fn make_folder(&self, path: &FsPath, mode: Option<u32>) -> Result<()>;

    /// Moves a file or folder in one step, into a folder that exists. An existing `to` is `AlreadyExists`.
    ///
    /// Storage without [`Capabilities::atomic_rename`] answers `Unsupported`.
    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()>;

    /// Removes a file, a link or a folder. A missing path is fine.
    ///
    /// Without `recursive`, a folder that holds anything is `AlreadyExists`.
    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()>;

    /// Changes the permission bits. Storage without [`Capabilities::permissions`] does nothing.
    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()>;

    /// Makes a closed file, or a folder's list of names, survive a loss of power.
    async fn sync(&self, path: &FsPath) -> Result<()>;

    /// Where a file's blocks are. None, the default, means that every host is equally near.
    async fn block_locations(&self, _file: &FileStatus) -> Result<Vec<BlockLocation>> {
        Ok(Vec::new())
    }

    /// A mark of a file's content that stays different once it was rewritten, even to the same length and time.
    ///
    /// With None, the default, a flow reads the whole file to tell whether it has changed.
    async fn stamp(&self, _file: &FileStatus) -> Result<Option<Stamp>> {
        Ok(None)
    }

    /// Secret settings, such as a delegation token, that tasks on other machines need to reach `path`.
    ///
    /// They join the job's credentials, so each key must pass [`is_secret`](crate::conf::is_secret).
    async fn credentials(&self, _path: &FsPath) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// Prolongs what [`credentials`](Self::credentials) has made for this job alone, which it marks with a key that
    /// ends in `.issued.token`. Gives the new end in milliseconds since 1970, or None if there is nothing to renew.
    async fn renew_credentials(&self, _path: &FsPath) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Makes the same void, once the job has ended. Several of the job's processes may call it.
    async fn cancel_credentials(&self, _path: &FsPath) -> Result<()> {
        Ok(())
    }

    /// The name under which the storage at `path` knows the user, if a login such as Kerberos decides that.
    fn user(&self, _path: &FsPath) -> Option<String> {
        None
    }

    /// Its deferred uploads, which the `upload` committer needs. None, the default, means that it has none.
    fn uploads(&self) -> Option<&dyn Uploads> {
        None
    }

    /// The path under which another program on this machine finds `path`, if there is one.
    fn local_path(&self, _path: &FsPath) -> Option<PathBuf> {
        None
    }
}

impl PluginKind for dyn FileSystem {
    const KIND: &'static str = "file system";
}

/// A file being read from front to back.
///
#[doc = include_str!("../../doc/file_system.md")]
#[async_trait]
pub trait FileReader: Send {
    /// Reads some bytes, and 0 only at the end. A file that no longer has the pinned version is `Changed`.
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

/// A file being written. One that is dropped unclosed may be missing or incomplete.
///
#[doc = include_str!("../../doc/file_system.md")]
#[async_trait]
pub trait FileWriter: Send {
    /// Appends all of `bytes`.
    async fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Ends the file. Success means that readers see all of it.
    async fn close(self: Box<Self>) -> Result<()>;
}

/// What a file system can promise. Start from the default, which promises nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Capabilities {
    /// Renaming a file or a folder is one step, and never replaces the target.
    pub atomic_rename: bool,
    /// One listing can return all files below a folder.
    pub flat_listing: bool,
    /// Files have owners and modes.
    pub permissions: bool,
    /// [`FileSystem::block_locations`] names hosts.
    pub block_locations: bool,
}

/// How far a listing reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The files and folders directly inside.
    Children,
    /// Every file at any depth. Of the folders, only those that hold no file need be named.
    AllFiles,
}

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A pipe, a device or a link that leads nowhere.
    Special,
}

/// Facts about one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileStatus {
    /// The path, with the scheme and authority that the caller used.
    pub path: FsPath,
    /// What it names.
    pub kind: FileKind,
    /// A file's length in bytes.
    pub len: u64,
    /// The last change, in milliseconds since 1970.
    pub modified: u64,
    /// The length of split that suits the storage.
    pub block_size: u64,
    /// A mark that changes when the content does, for [`ReadOptions::version`].
    pub version: Option<String>,
    /// The owner's name.
    pub owner: Option<String>,
    /// The group's name.
    pub group: Option<String>,
    /// The permission bits.
    pub mode: Option<u32>,
    /// How many copies the storage keeps.
    pub replication: Option<u16>,
}

impl FileStatus {
    /// A status with Hadoop's local block size, and nothing else known.
    pub fn new(path: FsPath, kind: FileKind, len: u64) -> Self {
        Self {
            path,
            kind,
            len,
            modified: 0,
            block_size: 32 << 20,
            version: None,
            owner: None,
            group: None,
            mode: None,
            replication: None,
        }
    }

    /// Whether it names a folder.
    pub fn is_folder(&self) -> bool {
        self.kind == FileKind::Folder
    }
}

/// See [`FileSystem::stamp`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stamp {
    /// The mark.
    pub text: String,
    /// How much longer a write may leave the mark as it is, on storage whose clock ticks slowly.
    #[serde(default)]
    pub settles_in: Duration,
}

impl Stamp {
    /// A mark that any further write changes.
    pub fn new(text: String) -> Self {
        Self { text, settles_in: Duration::ZERO }
    }
}

/// The hosts that hold one block of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockLocation {
    /// The block's first byte.
    pub start: u64,
    /// Its length.
    pub len: u64,
    /// The hosts with a copy.
    pub hosts: Vec<String>,
    /// The rack of each of them, such as `/hall/rack-7`; empty if the storage names none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub racks: Vec<String>,
}

impl BlockLocation {
    /// Describes a block.
    pub fn new(start: u64, len: u64, hosts: Vec<String>) -> Self {
        Self { start, len, hosts, racks: Vec::new() }
    }

    /// Names the rack of each host.
    #[must_use]
    pub fn with_racks(self, racks: Vec<String>) -> Self {
        Self { racks, ..self }
    }
}

/// How to read a file. The default reads all of whatever is there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The first byte to read.
    pub start: u64,
    /// Where the caller expects to stop. It bounds reading ahead, not reading.
    pub expected_end: Option<u64>,
    /// The [`FileStatus::version`] that every byte must come from.
    pub version: Option<String>,
}

impl ReadOptions {
    /// Reads from `start` on.
    pub fn starting_at(start: u64) -> Self {
        Self { start, ..Self::default() }
    }
}

/// How to create a file. The default refuses to replace one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CreateOptions {
    /// Replace a file that exists.
    pub overwrite: bool,
    /// The exact permission bits, from the first moment. Otherwise the storage's usual ones.
    pub mode: Option<u32>,
    /// How many copies to keep, where the storage has a choice.
    pub replication: Option<u16>,
}

impl CreateOptions {
    /// Replaces a file that exists.
    pub fn overwriting() -> Self {
        Self { overwrite: true, ..Self::default() }
    }

    /// Sets the permission bits.
    #[must_use]
    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode: Some(mode), ..self }
    }
}
