//! The `mem` scheme: buckets that live as long as the process.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use howdah_core::{Result, async_trait, error};
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::memory::InMemory;
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{ListResult, ObjectStore};
use parking_lot::Mutex;

use super::{Dialect, complete_on, remove_from, require_absent};
use crate::bucket::{Bucket, UploadId};
use crate::connection::Connection;
use crate::settings::{Sources, Tuning};
use crate::{failure, listing};

static BUCKETS: Mutex<BTreeMap<String, Arc<InMemory>>> = Mutex::new(BTreeMap::new());

struct Memory(Arc<InMemory>);

pub fn open(sources: &Sources<'_>, name: &str) -> Result<Bucket> {
    let store = BUCKETS.lock().entry(name.to_owned()).or_default().clone();
    let connection = Connection::new(store.clone(), None, Tuning::new(sources.conf, "fs.mem.block.size")?);
    Ok(Bucket { connection, dialect: Box::new(Memory(store)), found_settings: Vec::new() })
}

#[async_trait]
impl Dialect for Memory {
    fn parts(&self) -> &dyn MultipartStore {
        &*self.0
    }

    fn marker_name(&self) -> &'static str {
        listing::MARKER
    }

    async fn page(&self, prefix: Option<&str>, options: PaginatedListOptions) -> Result<PaginatedListResult> {
        let folder = Path::parse(prefix.unwrap_or_default())?;
        let result = match options.delimiter {
            Some(_) => self.0.list_with_delimiter(Some(&folder)).await,
            None => self.0.list(Some(&folder)).try_collect().await.map(|objects| ListResult {
                common_prefixes: Vec::new(),
                objects,
                extensions: Default::default(),
            }),
        };
        Ok(PaginatedListResult { result: result.map_err(failure::of_store)?, page_token: None })
    }

    async fn remove(&self, keys: &[Path]) -> Result<()> {
        remove_from(&*self.0, keys).await
    }

    async fn complete(&self, key: &Path, id: &UploadId, parts: &[String], is_exclusive: bool) -> Result<()> {
        if is_exclusive {
            require_absent(&*self.0, key).await?;
        }
        complete_on(&*self.0, key, id, parts).await.map_err(|_| error!(NotFound, "its upload is gone"))
    }

    async fn abort(&self, key: &Path, id: &UploadId) -> Result<()> {
        // It fails only for an upload that is gone.
        drop(self.0.abort_multipart(key, &id.of_store).await);
        Ok(())
    }
}
