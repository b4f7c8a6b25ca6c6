//! The kinds of Google credential file that `object_store` does not read: federated and impersonated accounts.

use std::collections::BTreeMap;
use std::sync::Arc;

use google_cloud_auth::credentials::{AccessTokenCredentials, external_account, impersonated};
use howdah_core::{Error, ErrorKind, Result, ResultExt, async_trait, error};
use object_store::CredentialProvider;
use object_store::gcp::GcpCredential;
use parking_lot::Mutex;
use serde_json::Value;

use crate::failure;
use crate::settings::header_safe;

/// By the content of their files. Each keeps its token fresh for as long as the process lives.
static LOGINS: Mutex<BTreeMap<Vec<u8>, Arc<Login>>> = Mutex::new(BTreeMap::new());

#[derive(Debug)]
pub struct Login(AccessTokenCredentials);

impl Login {
    /// None for a file of another kind.
    pub fn of_file(path: &str) -> Result<Option<Arc<Self>>> {
        let (content, mut logins) = (std::fs::read(path).context(|| path)?, LOGINS.lock());
        if let Some(known) = logins.get(&content) {
            return Ok(Some(known.clone()));
        }
        let json: Value =
            serde_json::from_slice(&content).map_err(|cause| error!(Config, "{path}: {cause}"))?;
        howdah_http::prepare_tls();
        let built = match json["type"].as_str() {
            Some("external_account") => external_account::Builder::new(json).build_access_token_credentials(),
            Some("impersonated_service_account") => {
                impersonated::Builder::new(json).build_access_token_credentials()
            }
            _ => return Ok(None),
        };
        let login = Self(built.map_err(|cause| error!(Config, "{path}: {cause}"))?);
        Ok(Some(logins.entry(content).or_insert(Arc::new(login)).clone()))
    }

    async fn token(&self) -> Result<String> {
        let token = self.0.access_token().await.map_err(|cause| {
            let kind = if cause.is_transient() { ErrorKind::Io } else { ErrorKind::PermissionDenied };
            Error::new(kind, format_args!("Google gives no access token: {}", Error::from(cause)))
        });
        header_safe("Google's access token", token?.token)
    }
}

#[async_trait]
impl CredentialProvider for Login {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        Ok(Arc::new(GcpCredential { bearer: self.token().await.map_err(failure::for_store)? }))
    }
}
