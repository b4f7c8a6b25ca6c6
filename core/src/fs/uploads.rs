//! Uploads that stay invisible until any process completes them: a commit for storage that cannot rename.

use async_trait::async_trait;

use super::FsPath;
use crate::Result;

/// Deferred uploads. Several may be pending for one path, and none disturbs a file that is there.
///
#[doc = include_str!("../../doc/uploads.md")]
#[async_trait]
pub trait Uploads: Send + Sync {
    /// Opens an upload that will become `path`, and gives its id.
    async fn begin(&self, path: &FsPath) -> Result<String>;

    /// Takes the upload's bytes. It is called once for each upload.
    async fn writer(&self, path: &FsPath, id: &str) -> Result<Box<dyn UploadWriter>>;

    /// Makes the file appear whole, replacing any other. Doing so twice is fine; an aborted upload is `NotFound`.
    async fn complete(&self, path: &FsPath, id: &str, receipt: &str) -> Result<()>;

    /// Whether [`complete`](Self::complete) would still find the bytes, which a store may drop after some days.
    ///
    /// True if the store cannot tell.
    async fn holds(&self, _path: &FsPath, _id: &str, _receipt: &str) -> Result<bool> {
        Ok(true)
    }

    /// Discards a pending upload. One that is complete or gone is left as it is.
    async fn abort(&self, path: &FsPath, id: &str) -> Result<()>;
}

/// The bytes of a pending upload.
///
#[doc = include_str!("../../doc/uploads.md")]
#[async_trait]
pub trait UploadWriter: Send {
    /// Appends all of `bytes`.
    async fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Sends the rest, and gives the receipt that [`Uploads::complete`] needs.
    async fn close(self: Box<Self>) -> Result<String>;
}
