//! Temporary keys for S3: from a profile's role, SSO login or program, or from a web identity.
//!
//! They are fetched again before they expire. A job lends its tasks the present ones, with the name of their source.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use aws_config::Region;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::error::ErrorMetadata;
use howdah_core::job::now;
use howdah_core::{Error, ErrorKind, Result, async_trait, error};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::{Deserialize, Serialize};

use super::aws_wire;
use crate::failure;
use crate::settings::header_safe;

/// How long before their end keys are replaced, unless that is more than half of their life.
const MARGIN: Duration = Duration::from_secs(300);
/// Keys that name no end may still be replaced in their file.
const UNKNOWN_LIFE: Duration = Duration::from_secs(600);

/// A source, and the id of the keys that were lent from it.
type Name = (Source, Option<String>);

/// One for each source, as a process opens a bucket many times and a login may ask the user.
static LOGINS: parking_lot::Mutex<BTreeMap<Name, Arc<Login>>> = parking_lot::Mutex::new(BTreeMap::new());

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    Profile(String),
    WebIdentity,
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Profile(name) => write!(f, "the AWS profile `{name}`"),
            Self::WebIdentity => f.write_str("AWS_WEB_IDENTITY_TOKEN_FILE"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub source: Source,
    id: String,
    secret: String,
    token: Option<String>,
    /// In milliseconds since 1970, as is the next.
    pub end: Option<u64>,
    replace_at: u64,
}

impl Keys {
    pub fn are_temporary(&self) -> bool {
        self.end.is_some() || self.token.is_some()
    }
}

pub fn clock(millis: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(millis as i64).unwrap_or_default();
    time.strftime("%F %T UTC").to_string()
}

fn when_to_replace(end: Option<u64>) -> u64 {
    let left = end.map_or(UNKNOWN_LIFE, |end| Duration::from_millis(end.saturating_sub(now())));
    now() + (left - MARGIN.min(left / 2)).as_millis() as u64
}

pub struct Login {
    source: Source,
    region: String,
    keys: tokio::sync::Mutex<Option<Keys>>,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.source, f)
    }
}

fn to_error(cause: &CredentialsError) -> Error {
    let may_pass = failure::causes(cause).any(|it| it.is::<ConnectorError>());
    let said = failure::causes(cause).skip(1).map(|it| match it.downcast_ref::<ErrorMetadata>() {
        Some(refusal) => refusal.message().unwrap_or_default().to_owned(),
        None => it.to_string(),
    });
    let kind = if may_pass { ErrorKind::Io } else { ErrorKind::PermissionDenied };
    let said = said.collect::<Vec<_>>().join(": ");
    let advice = if said.contains("SSO token") { "; run `aws sso login`" } else { "" };
    Error::new(kind, format_args!("{}{advice}", said.trim()))
}

impl Login {
    /// `lent` are the keys that a job was submitted with.
    pub fn shared(source: Source, lent: Option<Keys>, region: &str) -> Arc<Self> {
        let name = (source.clone(), lent.as_ref().map(|keys| keys.id.clone()));
        // With no end to go by, a task would soon swap the submitter's keys for those of its own machine.
        let lent =
            lent.map(|keys| if keys.end.is_none() { Keys { replace_at: u64::MAX, ..keys } } else { keys });
        let new = || Arc::new(Self { source, region: region.into(), keys: lent.into() });
        LOGINS.lock().entry(name).or_insert_with(new).clone()
    }

    async fn fetch(&self) -> Result<Keys> {
        let setup = ProviderConfig::without_region()
            .with_region(Some(Region::new(self.region.clone())))
            .with_http_client(aws_wire::client());
        let found = match &self.source {
            Source::Profile(name) => {
                let provider = ProfileFileCredentialsProvider::builder().configure(&setup).profile_name(name);
                provider.build().provide_credentials().await
            }
            Source::WebIdentity => {
                WebIdentityTokenCredentialsProvider::builder()
                    .configure(&setup)
                    .build()
                    .provide_credentials()
                    .await
            }
        };
        let found = found.map_err(|cause| to_error(&cause))?;
        let end =
            found.expiry().map(|end| end.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64);
        if let Some(end) = end.filter(|&end| end <= now()) {
            return Err(error!(PermissionDenied, "they expired at {}", clock(end)));
        }
        Ok(Keys {
            source: self.source.clone(),
            id: header_safe("the access key", found.access_key_id().into())?,
            secret: found.secret_access_key().into(),
            token: found.session_token().map(|it| header_safe("the session token", it.into())).transpose()?,
            end,
            replace_at: when_to_replace(end),
        })
    }

    /// Keys that are valid now. While no new ones can be had, the old ones serve to their end.
    pub async fn keys(&self) -> Result<Keys> {
        let mut held = self.keys.lock().await;
        if let Some(keys) = held.as_ref().filter(|keys| now() < keys.replace_at) {
            return Ok(keys.clone());
        }
        let keys = match (self.fetch().await, held.clone()) {
            (Ok(keys), _) => keys,
            (Err(_), Some(old)) if old.end.is_none_or(|end| now() < end) => {
                Keys { replace_at: when_to_replace(old.end), ..old }
            }
            (Err(error), old) => {
                let end = old.and_then(|old| old.end);
                let past =
                    end.map_or(String::new(), |end| format!("the keys expired at {}, and ", clock(end)));
                return Err(error.context(format_args!("{past}{} gives no keys", self.source)));
            }
        };
        Ok(held.insert(keys).clone())
    }
}

#[async_trait]
impl CredentialProvider for Login {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = self.keys().await.map_err(failure::for_store)?;
        Ok(Arc::new(AwsCredential { key_id: keys.id, secret_key: keys.secret, token: keys.token }))
    }
}
