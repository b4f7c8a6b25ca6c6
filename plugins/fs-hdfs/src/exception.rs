//! The Java exceptions that servers answer with, as errors.

use howdah_core::{Error, ErrorKind, error};
use howdah_hadoop_security::{AUTHENTICATION, kerberos};

pub fn to_error(class: &str, message: &str) -> Error {
    // The rest is a stack trace.
    let message = message.lines().next().unwrap_or_default().trim();
    let name = class.rsplit(['.', '$']).next().unwrap_or(class);
    if message.starts_with("GSS initiate failed") {
        return kerberos::refusal(message);
    }
    if message.starts_with("SIMPLE authentication is not enabled") {
        return error!(
            PermissionDenied,
            "the cluster uses Kerberos; set HADOOP_CONF_DIR, or {AUTHENTICATION}=kerberos"
        );
    }
    if name == "InvalidToken" {
        return error!(PermissionDenied, "the delegation token has lapsed or was cancelled ({message})");
    }
    let kind = match name {
        "FileNotFoundException" | "ParentNotDirectoryException" => ErrorKind::NotFound,
        "AccessControlException" if message.contains("is not a directory") => ErrorKind::NotFound,
        "FileAlreadyExistsException"
        | "AlreadyBeingCreatedException"
        | "PathIsNotEmptyDirectoryException" => ErrorKind::AlreadyExists,
        // HttpFS hides the class of `AlreadyBeingCreatedException`.
        "RemoteException" if message.starts_with("Failed to CREATE_FILE") => ErrorKind::AlreadyExists,
        "AccessControlException" | "AuthorizationException" | "SaslException" | "SecurityException" => {
            ErrorKind::PermissionDenied
        }
        "InvalidPathException" | "IllegalArgumentException" => ErrorKind::Usage,
        "PathComponentTooLongException" | "MaxDirectoryItemsExceededException" => ErrorKind::Limit,
        quota if quota.contains("Quota") => ErrorKind::StorageFull,
        "SafeModeException" if message.contains("manually") => ErrorKind::Other,
        "SafeModeException"
        | "StandbyException"
        | "RetriableException"
        | "ObserverRetryOnActiveException"
        | "EOFException" => ErrorKind::Io,
        _ if class.starts_with("java.net.") => ErrorKind::Io,
        _ => ErrorKind::Other,
    };
    Error::new(kind, if message.is_empty() { name } else { message })
}
