//! Google Cloud Storage, through its XML API.

use std::sync::Arc;

use howdah_core::{Result, ResultExt, async_trait, bail, error};
use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder};
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::multipart::MultipartStore;
use object_store::path::Path;

use super::google_login::Login;
use super::{Dialect, check_name, complete_on, remove_from, require_absent};
use crate::bucket::{Bucket, UploadId};
use crate::connection::Connection;
use crate::failure;
use crate::settings::{METADATA_SERVICE, Sources, Tuning, header_safe};
use crate::transport::{Transport, no_retries, parse_endpoint};

/// The URL of Google Cloud Storage; `https://storage.googleapis.com` by default.
const ROOT_URL: &str = "fs.gs.storage.root.url";
/// The JSON key file of a Google service account.
const KEY_FILE: &str = "fs.gs.auth.service.account.json.keyfile";
const ANONYMOUS: &str = "skip_signature";
const LOGIN_FILE: &str = "application_credentials";

struct Google(GoogleCloudStorage);

/// A setting of `object_store`. None makes it ask the metadata service, so the user must have allowed that.
pub(super) fn credentials(sources: &Sources<'_>) -> Result<Option<(&'static str, String)>> {
    let kind = sources.key("fs.gs.auth.type")?.unwrap_or_default();
    if kind == "UNAUTHENTICATED" {
        return Ok(Some((ANONYMOUS, "true".into())));
    }
    if let Some(file) =
        sources.key(KEY_FILE)?.or(sources.key("google.cloud.auth.service.account.json.keyfile")?)
    {
        return Ok(Some(("service_account_path", file)));
    }
    if let Some(token) = sources.variable(&["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        return Ok(Some(("bearer_token", header_safe("GOOGLE_OAUTH_ACCESS_TOKEN", token)?)));
    }
    let login = sources.in_home(".config/gcloud/application_default_credentials.json");
    let login = login.filter(|file| file.is_file()).map(|file| file.display().to_string());
    if let Some(file) = sources.variable(&["GOOGLE_APPLICATION_CREDENTIALS"]).or(login) {
        return Ok(Some((LOGIN_FILE, file)));
    }
    if kind == "COMPUTE_ENGINE" || sources.allows_metadata_service()? {
        return Ok(None);
    }
    bail!(
        Config,
        "there are no credentials for Google Cloud Storage: set {KEY_FILE} or GOOGLE_APPLICATION_CREDENTIALS; \
         or set {METADATA_SERVICE}=true to use this machine's service account"
    )
}

pub fn open(sources: &Sources<'_>, name: &str) -> Result<Bucket> {
    check_name("bucket", name)?;
    if sources.key("fs.gs.encryption.key")?.is_some() {
        bail!(Unsupported, "fs.gs.encryption.key is set, and Howdah cannot use a customer's own key");
    }
    let url = sources.key(ROOT_URL)?.unwrap_or("https://storage.googleapis.com".into());
    let (url, tuning) =
        (parse_endpoint(&url).context(|| ROOT_URL)?, Tuning::new(sources.conf, "fs.gs.block.size")?);
    let transport = Transport::new(&url, tuning.timeout, false)?.for_google();
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(name)
        .with_base_url(&url)
        .with_retry(no_retries())
        .with_http_connector(transport.clone());
    if let Some((option, value)) = credentials(sources)? {
        if option == ANONYMOUS {
            // A write asks for credentials all the same, which would be those of the metadata service.
            let none = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
            builder = builder.with_credentials(Arc::new(none));
        } else if option == LOGIN_FILE
            && let Some(login) = Login::of_file(&value)?
        {
            builder = builder.with_credentials(login);
        }
        builder = builder.with_config(option.parse().map_err(failure::of_store)?, value);
    }
    let store = builder.build().map_err(|cause| error!(Config, "{cause}"))?;
    Ok(Bucket {
        connection: Connection::new(Arc::new(store.clone()), Some(transport), tuning),
        dialect: Box::new(Google(store)),
        found_settings: Vec::new(),
    })
}

#[async_trait]
impl Dialect for Google {
    fn parts(&self) -> &dyn MultipartStore {
        &self.0
    }

    async fn page(&self, prefix: Option<&str>, options: PaginatedListOptions) -> Result<PaginatedListResult> {
        self.0.list_paginated(prefix, options).await.map_err(failure::of_store)
    }

    async fn remove(&self, keys: &[Path]) -> Result<()> {
        remove_from(&self.0, keys).await
    }

    async fn complete(&self, key: &Path, id: &UploadId, parts: &[String], is_exclusive: bool) -> Result<()> {
        if is_exclusive {
            require_absent(&self.0, key).await?;
        }
        complete_on(&self.0, key, id, parts).await
    }
}
