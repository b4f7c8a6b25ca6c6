//! What the plugins for HDFS and YARN share of Hadoop's security. This crate is no plugin, and may change in any release.
#![doc(hidden)]

pub mod kerberos;
mod negotiate;
pub mod tokens;

use howdah_core::{Configuration, Result};

pub use self::negotiate::Negotiator;

/// Set to `kerberos` on a cluster that uses Kerberos, as its `core-site.xml` does.
pub const AUTHENTICATION: &str = "hadoop.security.authentication";

/// Whether the cluster uses Kerberos.
pub fn is_secure(conf: &Configuration) -> Result<bool> {
    Ok(!conf.get_or(AUTHENTICATION, "simple")?.trim().eq_ignore_ascii_case("simple"))
}

/// Whether one of Hadoop's `….http.policy` keys leaves only HTTPS.
pub fn is_https_only(conf: &Configuration, policy_key: &str) -> Result<bool> {
    Ok(conf.get_or(policy_key, "")?.trim().eq_ignore_ascii_case("HTTPS_ONLY"))
}
