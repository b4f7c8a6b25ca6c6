//! The user's ticket, through the system's GSSAPI library, which is loaded at its first use.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hadoop_native::HadoopError;
use hadoop_native::security::gssapi::SpnegoSession;
use hadoop_native::security::user::User;
use hadoop_native::security::{ClientAuth, KerberosCredentials};
use howdah_core::{Error, Result, error};

const CLOCK: &str = "this machine's clock is too far from that of the KDC or the server; set it right";

/// Words in the messages of MIT's library and of Java's, and what they mean for the user.
const CAUSES: [(&str, &str); 7] = [
    ("libgssapi_krb", "there is no Kerberos library; install libgssapi-krb5-2 or krb5-libs"),
    ("Clock skew", CLOCK),
    ("not yet valid", CLOCK),
    ("expired", "the Kerberos ticket has expired; run `kinit`"),
    (
        "No Kerberos credentials",
        "there is no Kerberos ticket; run `kinit`, or name a keytab in KRB5_CLIENT_KTNAME",
    ),
    (
        "not found in Kerberos database",
        "the KDC knows no such principal; check its name, and that of its host",
    ),
    ("Cannot contact any KDC", "no KDC answers; check krb5.conf"),
];

/// The first component of the ticket's principal, if there is a ticket.
pub fn user() -> Option<String> {
    User::get_user_info(None, true).real_user
}

/// The error for what a Kerberos library has `said`.
pub fn refusal(said: &str) -> Error {
    let otherwise = "the Kerberos login failed; check the server's principal, and this machine's clock";
    let cause = CAUSES.iter().find(|(words, _)| said.contains(words)).map_or(otherwise, |(_, cause)| cause);
    error!(PermissionDenied, "{cause} ({said})")
}

/// The same for a message of GSSAPI's, whose first part is much the same for every failure.
pub fn refusal_by_library(said: &str) -> Error {
    refusal(said.split_once(": ").map_or(said, |(_, rest)| rest))
}

fn to_error(cause: HadoopError) -> Error {
    match cause {
        HadoopError::GSSAPIError(.., said) => refusal_by_library(&said),
        other => refusal(&other.to_string()),
    }
}

/// With a credential of its own, as SPNEGO would not tell why it has none.
fn session(host: &str) -> Result<SpnegoSession> {
    SpnegoSession::with_auth("HTTP", host, Some(ClientAuth::new(KerberosCredentials::default())))
        .map_err(to_error)
}

/// Fails with the reason if there is no ticket to log in with. No server is asked.
pub fn require_ticket() -> Result<()> {
    session("localhost").map(drop)
}

/// The `Authorization` header for one request to `host`.
pub(crate) fn authorization(host: &str) -> Result<String> {
    Ok(format!("Negotiate {}", BASE64_STANDARD.encode(session(host)?.step(None).map_err(to_error)?)))
}
