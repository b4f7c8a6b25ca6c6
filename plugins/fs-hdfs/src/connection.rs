//! What the two protocols have in common.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use howdah_core::fs::{FileKind, FileStatus, FsPath};
use howdah_core::{Result, async_trait};
use howdah_hadoop_security::tokens::Token;

/// One way to one NameNode. Each call is one try; an error of the kind `Io` means that another may succeed.
#[async_trait]
pub trait Connection: Send + Sync {
    async fn status(&self, path: &FsPath) -> Result<FileStatus>;

    /// A file lists as itself.
    fn list<'a>(&'a self, path: &'a FsPath) -> BoxStream<'a, Result<FileStatus>>;

    async fn open(&self, path: &FsPath) -> Result<Arc<dyn Source>>;

    /// On success the file exists.
    async fn create(&self, path: &FsPath, file: &NewFile) -> Result<Box<dyn Sink>>;

    async fn make_folder(&self, path: &FsPath, mode: u32) -> Result<()>;

    async fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()>;

    async fn delete(&self, path: &FsPath, recursive: bool) -> Result<()>;

    async fn set_mode(&self, path: &FsPath, mode: u32) -> Result<()>;

    /// None if the NameNode issues no tokens.
    async fn new_token(&self, renewer: &str) -> Result<Option<Token>>;

    /// Gives its new end, in milliseconds since 1970.
    async fn renew_token(&self, token: &Token) -> Result<u64>;

    async fn cancel_token(&self, token: &Token) -> Result<()>;
}

/// A file that is open for reading.
pub trait Source: Send + Sync {
    /// Gives less than was asked for if the file has become shorter.
    fn range(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>>;

    /// The length beyond which a longer range saves nothing.
    fn best_range(&self) -> u64;
}

/// A file that is open for writing.
#[async_trait]
pub trait Sink: Send {
    /// Queues `bytes`, and holds on to them until they have left.
    async fn send(&mut self, bytes: Bytes) -> Result<()>;

    async fn finish(&mut self) -> Result<()>;
}

/// What is left open here is the server's to choose.
#[derive(Clone, Copy)]
pub struct NewFile {
    pub overwrite: bool,
    pub mode: u32,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
}

/// What either protocol says about a path.
pub struct Inode {
    pub is_folder: bool,
    pub len: u64,
    pub modified: u64,
    pub block_size: u64,
    pub owner: String,
    pub group: String,
    pub mode: u32,
    pub replication: u16,
}

impl Inode {
    pub fn at(self, path: FsPath) -> FileStatus {
        let kind = if self.is_folder { FileKind::Folder } else { FileKind::File };
        let mut status = FileStatus::new(path, kind, self.len);
        status.modified = self.modified;
        (status.owner, status.group) = (Some(self.owner), Some(self.group));
        // Higher bits tell of ACLs, encryption and erasure coding.
        status.mode = Some(self.mode & 0o1777);
        if !self.is_folder {
            status.block_size = self.block_size.max(1);
            status.replication = Some(self.replication);
            status.version = Some(format!("{}-{}", self.modified, self.len));
        }
        status
    }
}
