//! Azure Blob Storage. An upload is a set of uncommitted blocks, which a block list makes into the blob.
//!
//! Blocks cannot be aborted. Azure drops them when their blob is written or removed, or after a week.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, TryStreamExt, stream};
use howdah_core::{Result, async_trait, error};
use howdah_http::reqwest::Url;
use http::header::{CONTENT_LENGTH, IF_NONE_MATCH};
use http::request::Builder;
use object_store::azure::{AzureAuthorizer, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::HttpResponse;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;

use super::azure_settings::AzureSettings;
use super::{Dialect, absent_is_fine};
use crate::bucket::{Bucket, MARK, UploadId};
use crate::connection::Connection;
use crate::settings::{Sources, Tuning};
use crate::transport::{Transport, no_retries};
use crate::{failure, listing};

const REMOVALS_AT_ONCE: usize = 16;

struct Azure {
    store: MicrosoftAzure,
    transport: Transport,
    account: String,
    container: Url,
}

pub fn open(sources: &Sources<'_>, authority: &str) -> Result<Bucket> {
    let AzureSettings { container, account, endpoint, options, found_settings } =
        AzureSettings::read(sources, authority)?;
    let tuning = Tuning::new(sources.conf, "fs.azure.block.size")?;
    let transport = Transport::new(&endpoint, tuning.timeout, false)?;
    let mut builder = MicrosoftAzureBuilder::new()
        .with_account(&account)
        .with_container_name(&container)
        .with_endpoint(endpoint.clone())
        .with_retry(no_retries())
        .with_http_connector(transport.clone());
    for (option, value) in options {
        builder = builder.with_config(option.parse().map_err(failure::of_store)?, value);
    }
    let store = builder
        .build()
        .map_err(|cause| error!(Config, "the credentials for {account} are unfit: {cause}"))?;
    let container = Url::parse(&format!("{endpoint}/{container}"))?;
    Ok(Bucket {
        connection: Connection::new(Arc::new(store.clone()), Some(transport.clone()), tuning),
        dialect: Box::new(Azure { store, transport, account, container }),
        found_settings,
    })
}

impl Azure {
    fn url_of(&self, key: &Path) -> Url {
        let mut url = self.container.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(key.parts());
        }
        url
    }

    async fn send(&self, request: Builder, body: String) -> Result<HttpResponse> {
        let credential = self.store.credentials().get_credential().await.map_err(failure::of_store)?;
        let mut request = request.header(CONTENT_LENGTH, body.len()).body(body.into())?;
        AzureAuthorizer::new(&credential, &self.account)
            .try_authorize(&mut request)
            .map_err(failure::of_store)?;
        self.transport.send(request).await
    }
}

#[async_trait]
impl Dialect for Azure {
    fn parts(&self) -> &dyn MultipartStore {
        &self.store
    }

    fn marker_name(&self) -> &'static str {
        listing::MARKER
    }

    fn needs_a_part(&self) -> bool {
        false
    }

    async fn page(&self, prefix: Option<&str>, options: PaginatedListOptions) -> Result<PaginatedListResult> {
        self.store.list_paginated(prefix, options).await.map_err(failure::of_store)
    }

    /// One by one, as not every kind of account and token takes a batch.
    async fn remove(&self, keys: &[Path]) -> Result<()> {
        let requests: Vec<_> =
            keys.iter().map(|key| http::Request::delete(self.url_of(key).as_str())).collect();
        let remove = |request| async { absent_is_fine(self.send(request, String::new()).await.map(drop)) };
        stream::iter(requests).map(Ok).try_for_each_concurrent(REMOVALS_AT_ONCE, remove).await
    }

    async fn begin(&self, _: &Path, _: &str) -> Result<String> {
        Ok(String::new())
    }

    async fn find_upload(&self, key: &Path, _: &UploadId, parts: &[String]) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let url = format!("{}?comp=blocklist&blocklisttype=uncommitted", self.url_of(key));
        let answer = self.send(http::Request::get(url), String::new()).await?;
        let list = answer.into_body().bytes().await.map_err(|cause| failure::of_network(&cause))?;
        let list = String::from_utf8_lossy(&list);
        let names: HashSet<&str> = list.split("<Name>").filter_map(|rest| rest.split('<').next()).collect();
        let is_whole = parts.iter().all(|part| names.contains(&*BASE64_STANDARD.encode(part)));
        if is_whole { Ok(()) } else { Err(failure::missing()) }
    }

    /// The list that `object_store` sends can carry neither a mark nor a condition, and cannot be sent twice.
    async fn complete(&self, key: &Path, id: &UploadId, parts: &[String], is_exclusive: bool) -> Result<()> {
        let blocks: String =
            parts.iter().map(|part| format!("<Latest>{}</Latest>", BASE64_STANDARD.encode(part))).collect();
        let mut request = http::Request::put(format!("{}?comp=blocklist", self.url_of(key)))
            .header(format!("x-ms-meta-{MARK}"), &id.mark);
        if is_exclusive {
            request = request.header(IF_NONE_MATCH, "*");
        }
        self.send(
            request,
            format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>"#),
        )
        .await
        .map(drop)
    }
}
