//! Amazon S3, and the stores that speak its protocol.

use std::sync::Arc;
use std::time::Duration;

use howdah_core::job::warn;
use howdah_core::{Result, async_trait};
use http::Method;
use http::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};
use object_store::ClientOptions;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::signer::{SignedUrlOptions, Signer};

use super::aws_login::clock;
use super::s3_settings::{Expiry, S3Settings, key_of_lent};
use super::{Dialect, complete_on, remove_from};
use crate::bucket::{Bucket, UploadId};
use crate::connection::Connection;
use crate::failure;
use crate::settings::{Sources, Tuning};
use crate::transport::{Transport, no_retries};

/// As much as S3 allows two clocks to differ.
const SIGNED_FOR: Duration = Duration::from_secs(15 * 60);

struct S3 {
    name: String,
    expiry: Expiry,
    store: AmazonS3,
    /// The same bucket, with every request made on the condition that its key is free.
    exclusive: AmazonS3,
    transport: Transport,
}

pub fn open(sources: &Sources<'_>, name: &str) -> Result<Bucket> {
    let settings = S3Settings::read(sources, name)?;
    let tuning = Tuning::new(sources.conf, &settings.block_size_key)?;
    let transport = Transport::new(&settings.url, tuning.timeout, false)?.advising(settings.advice);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(name)
        .with_region(settings.region)
        // TLS guards the bytes already, and hashing them again would slow every upload.
        .with_unsigned_payload(settings.url.starts_with("https:"))
        // In this style the builder takes the endpoint as the bucket's whole URL.
        .with_virtual_hosted_style_request(true)
        .with_endpoint(settings.url)
        .with_retry(no_retries())
        .with_http_connector(transport.clone());
    for (option, value) in settings.options {
        builder = builder.with_config(option.parse().map_err(failure::of_store)?, value);
    }
    if let Expiry::Replaced { login, .. } = &settings.expiry {
        builder = builder.with_credentials(login.clone());
    }
    let store = builder.clone().build().map_err(failure::of_store)?;
    let condition = HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]);
    let exclusive = builder
        .with_credentials(store.credentials().clone())
        .with_client_options(ClientOptions::new().with_default_headers(condition));
    let exclusive = exclusive.build().map_err(failure::of_store)?;
    Ok(Bucket {
        connection: Connection::new(Arc::new(store.clone()), Some(transport.clone()), tuning),
        dialect: Box::new(S3 { name: name.into(), expiry: settings.expiry, store, exclusive, transport }),
        found_settings: settings.found_settings,
    })
}

#[async_trait]
impl Dialect for S3 {
    fn parts(&self) -> &dyn MultipartStore {
        &self.store
    }

    async fn lend(&self) -> Result<Vec<(String, String)>> {
        let failing = "its tasks fail after that";
        let notice = |end: Option<String>, after: &str| {
            let when = end.map_or("at a time that is not known".into(), |end| format!("at {end}"));
            warn(format_args!("the job's keys for the bucket {} expire {when}; {after}", self.name));
        };
        match &self.expiry {
            Expiry::None => {}
            Expiry::Frozen(end) => notice(end.clone(), failing),
            Expiry::Replaced { login, is_lent } => {
                let keys = login.keys().await?;
                if keys.are_temporary() && !is_lent {
                    let after = format!("after that, its tasks need {} on their own machines", keys.source);
                    notice(keys.end.map(clock), if keys.end.is_some() { &after } else { failing });
                }
                return Ok(vec![(key_of_lent(&self.name), serde_json::to_string(&keys)?)]);
            }
        }
        Ok(Vec::new())
    }

    async fn page(&self, prefix: Option<&str>, options: PaginatedListOptions) -> Result<PaginatedListResult> {
        self.store.list_paginated(prefix, options).await.map_err(failure::of_store)
    }

    async fn remove(&self, keys: &[Path]) -> Result<()> {
        remove_from(&self.store, keys).await
    }

    /// `object_store` has no call that lists an upload's parts.
    async fn find_upload(&self, key: &Path, id: &UploadId, _: &[String]) -> Result<()> {
        let query = SignedUrlOptions::new().with_query([("max-parts", "1"), ("uploadId", &*id.of_store)]);
        let url = self.store.signed_url_opts(Method::GET, key, SIGNED_FOR, &query).await;
        let request = http::Request::get(url.map_err(failure::of_store)?.as_str());
        self.transport.send(request.body(String::new().into())?).await.map(drop)
    }

    async fn complete(&self, key: &Path, id: &UploadId, parts: &[String], is_exclusive: bool) -> Result<()> {
        complete_on(if is_exclusive { &self.exclusive } else { &self.store }, key, id, parts).await
    }
}
