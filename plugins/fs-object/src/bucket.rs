//! Writing to one bucket, so that a call can be repeated when its answer is lost.
//!
//! Each write stores a random mark with its object. A repeat that finds its own mark knows that it has succeeded.

use std::sync::Arc;

use howdah_core::{ErrorKind, Result, error};
use object_store::path::Path;
use object_store::{Attribute, Attributes, PutMode, PutOptions, PutPayload};

use crate::clouds::Dialect;
use crate::connection::Connection;
use crate::failure;

pub const MARK: &str = "howdahwrite";

pub struct Bucket {
    pub connection: Arc<Connection>,
    pub dialect: Box<dyn Dialect>,
    /// Keys and addresses that were found outside the configuration, as the settings that would give them.
    pub found_settings: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct UploadId {
    pub mark: String,
    pub of_store: String,
}

impl UploadId {
    pub fn to_text(&self) -> String {
        format!("1:{}:{}", self.mark, self.of_store)
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let parts = text.strip_prefix("1:").and_then(|rest| rest.split_once(':'));
        let (mark, of_store) = parts.ok_or_else(|| error!(Corrupt, "`{text}` does not name an upload"))?;
        Ok(Self { mark: mark.into(), of_store: of_store.into() })
    }
}

fn new_mark() -> String {
    // Keyed by the system's randomness: `fastrand` seeds itself from the clock, which two machines can share.
    format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))
}

pub fn marked(mark: &str) -> Attributes {
    Attributes::from_iter([(Attribute::Metadata(MARK.into()), mark.to_owned())])
}

impl Bucket {
    /// Turns a refusal into success, if the object that is there carries `mark`.
    async fn settle(&self, key: &Path, mark: &str, outcome: Result<()>) -> Result<()> {
        let error = match outcome {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => error,
            outcome => return outcome,
        };
        let found = match self.connection.head(key).await {
            Err(absent) if absent.kind() == ErrorKind::NotFound => return Err(error),
            found => found?.attributes,
        };
        let is_ours =
            found.get(&Attribute::Metadata(MARK.into())).is_some_and(|found| found.as_ref() == mark);
        if is_ours { Ok(()) } else { Err(error) }
    }

    pub async fn put(&self, key: &Path, payload: PutPayload, is_exclusive: bool) -> Result<()> {
        let (mark, mode) = (new_mark(), if is_exclusive { PutMode::Create } else { PutMode::Overwrite });
        let options = PutOptions { mode, attributes: marked(&mark), ..PutOptions::default() };
        let put = || async {
            let put = self.connection.objects.put_opts(key, payload.clone(), options.clone());
            put.await.map(drop).map_err(failure::of_store)
        };
        self.settle(key, &mark, self.connection.retry(put).await).await
    }

    pub async fn begin(&self, key: &Path) -> Result<UploadId> {
        let mark = new_mark();
        let of_store = self.connection.retry(|| self.dialect.begin(key, &mark)).await?;
        Ok(UploadId { mark, of_store })
    }

    pub async fn put_part(
        &self,
        key: &Path,
        id: &UploadId,
        index: usize,
        part: PutPayload,
    ) -> Result<String> {
        let put = || async {
            let put = self.dialect.parts().put_part(key, &id.of_store, index, part.clone());
            put.await.map_err(failure::of_store)
        };
        Ok(self.connection.retry(put).await?.content_id)
    }

    pub async fn complete(
        &self,
        key: &Path,
        id: &UploadId,
        parts: &[String],
        is_exclusive: bool,
    ) -> Result<()> {
        let completed = self.connection.retry(|| self.dialect.complete(key, id, parts, is_exclusive)).await;
        self.settle(key, &id.mark, completed).await
    }

    /// Whether an upload is pending, or has been completed. Keys that may not ask leave it to the commit to find out.
    pub async fn holds(&self, key: &Path, id: &UploadId, parts: &[String]) -> Result<bool> {
        let found = self.connection.retry(|| self.dialect.find_upload(key, id, parts)).await;
        match self.settle(key, &id.mark, found).await {
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            Err(error) => Ok(error.kind() != ErrorKind::NotFound),
            Ok(()) => Ok(true),
        }
    }

    pub async fn abort(&self, key: &Path, id: &UploadId) -> Result<()> {
        match self.connection.retry(|| self.dialect.abort(key, id)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            aborted => aborted,
        }
    }
}
