//! The keys that a client of a tracker reads, and those of TLS.

/// A file that holds your token for the tracker. Without it, the token comes from `HOWDAH_TOKEN`.
pub const TOKEN_FILE: &str = "howdah.rpc.token.file";
/// For an admin of the tracker: the user to act for.
pub const AS_USER: &str = "howdah.rpc.as-user";
/// How long a client that watches a job waits for a tracker that has gone away; `10m` by default.
pub const PATIENCE: &str = "howdah.rpc.patience";
/// The time limit of a call to the tracker, `30s` by default. A submission gets 5 minutes, plus a second for each 100
/// kB.
pub const TIMEOUT: &str = "howdah.rpc.timeout";
/// A PEM file of the certificates that a client trusts. By default it trusts the system's.
pub const TLS_CA: &str = "howdah.rpc.tls.ca.file";
/// The tracker's chain of certificates, as a PEM file. `--certificate` sets it.
pub const TLS_CERTIFICATE: &str = "howdah.rpc.tls.certificate.file";
/// The tracker's private key, as a PEM file. `--key` sets it.
pub const TLS_KEY: &str = "howdah.rpc.tls.key.file";

pub(crate) const ALL: &[&str] = &[TOKEN_FILE, AS_USER, PATIENCE, TIMEOUT, TLS_CA, TLS_CERTIFICATE, TLS_KEY];
