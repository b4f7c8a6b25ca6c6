//! What differs between the clouds: their settings, and a few of their calls.

mod aws_login;
mod aws_wire;
pub mod azure;
mod azure_settings;
pub mod google;
mod google_login;
pub mod memory;
pub mod s3;
mod s3_settings;
#[cfg(test)]
mod tests;

use futures_util::{StreamExt, stream};
use howdah_core::{ErrorKind, Result, async_trait, bail};
use object_store::ObjectStore;
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;

use crate::bucket::{Bucket, UploadId, marked};
use crate::failure;
use crate::settings::Sources;

/// Opens the bucket that an authority names. It sends no request.
pub type Cloud = fn(&Sources<'_>, &str) -> Result<Bucket>;

/// Each method tries once.
#[async_trait]
pub trait Dialect: Send + Sync {
    fn parts(&self) -> &dyn MultipartStore;

    /// Secret settings for tasks on other machines, beside the bucket's `found_settings`.
    async fn lend(&self) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// The last component of a folder's marker. The usual, empty one gives a key that ends in a slash.
    fn marker_name(&self) -> &'static str {
        ""
    }

    /// Whether even an empty upload must have a part.
    fn needs_a_part(&self) -> bool {
        true
    }

    async fn page(&self, prefix: Option<&str>, options: PaginatedListOptions) -> Result<PaginatedListResult>;

    /// Keys that are missing are fine.
    async fn remove(&self, keys: &[Path]) -> Result<()>;

    async fn begin(&self, key: &Path, mark: &str) -> Result<String> {
        self.parts().create_multipart_opts(key, marked(mark).into()).await.map_err(failure::of_store)
    }

    async fn complete(&self, key: &Path, id: &UploadId, parts: &[String], is_exclusive: bool) -> Result<()>;

    /// Fails with `NotFound` if the store says that an upload is not pending.
    async fn find_upload(&self, _key: &Path, _id: &UploadId, _parts: &[String]) -> Result<()> {
        Ok(())
    }

    async fn abort(&self, key: &Path, id: &UploadId) -> Result<()> {
        self.parts().abort_multipart(key, &id.of_store).await.map_err(failure::of_store)
    }
}

async fn complete_on(store: &dyn MultipartStore, key: &Path, id: &UploadId, parts: &[String]) -> Result<()> {
    let parts = parts.iter().map(|part| PartId { content_id: part.clone() }).collect();
    store.complete_multipart(key, &id.of_store, parts).await.map(drop).map_err(failure::of_store)
}

fn absent_is_fine(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

async fn remove_from(store: &dyn ObjectStore, keys: &[Path]) -> Result<()> {
    let mut removed = store.delete_stream(stream::iter(keys.to_vec()).map(Ok).boxed());
    while let Some(outcome) = removed.next().await {
        absent_is_fine(outcome.map(drop).map_err(failure::of_store))?;
    }
    Ok(())
}

/// For a store whose completion takes no condition. A writer that comes between the two calls is not noticed.
async fn require_absent(store: &dyn ObjectStore, key: &Path) -> Result<()> {
    let found = object_store::ObjectStoreExt::head(store, key).await.map_err(failure::of_store);
    absent_is_fine(found.and_then(|_| Err(failure::taken())))
}

/// A name becomes part of a URL, so it may hold nothing that means something there.
fn check_name(what: &str, name: &str) -> Result<()> {
    if name.contains(['@', ':']) {
        bail!(Usage, "a {what}'s name has no `@` or `:`; keys and endpoints belong in the configuration");
    }
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-$".contains(&byte));
    if !is_plain || name.is_empty() || name.starts_with('.') {
        bail!(Usage, "`{name}` is not the name of a {what}");
    }
    Ok(())
}
