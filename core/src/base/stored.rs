//! JSON documents that outlive a release, each with its format's version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Result, bail, error};

#[derive(Serialize, Deserialize)]
struct Document<T> {
    version: u32,
    content: T,
}

/// Writes `content` under `version`.
pub fn to_json<T: Serialize>(version: u32, content: &T) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Document { version, content })?)
}

/// The same without holding all of it in memory.
pub(crate) fn write_json<T: Serialize>(version: u32, content: &T, target: impl std::io::Write) -> Result<()> {
    Ok(serde_json::to_writer(target, &Document { version, content }).map_err(std::io::Error::from)?)
}

/// Reads what [`to_json`] wrote under `newest` or an earlier version.
pub fn from_json<T: DeserializeOwned>(newest: u32, json: &[u8]) -> Result<T> {
    let document = serde_json::from_slice::<Document<T>>(json);
    let version = match &document {
        Ok(document) => document.version,
        Err(_) => {
            serde_json::from_slice::<Document<serde::de::IgnoredAny>>(json).map_or(0, |other| other.version)
        }
    };
    if version > newest {
        bail!(
            Unsupported,
            "it has version {version} of its format, and this Howdah reads up to {newest}; upgrade"
        );
    }
    document.map(|document| document.content).map_err(|cause| error!(Corrupt, "it is damaged: {cause}"))
}
