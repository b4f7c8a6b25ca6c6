//! Turns what a store or the network said into an error with a kind and a short message.
//!
//! Only errors of the kind `Io` are tried again. No message holds a query or a whole answer: both can hold secrets.

use std::error::Error as StdError;
use std::fmt::{self, Display};

use howdah_core::{Error, ErrorKind, error};
use http::{HeaderMap, StatusCode};
use object_store::client::{HttpError, HttpErrorKind};

/// Carries an [`Error`] through `object_store`, which hides the status of some failures.
#[derive(Debug)]
struct Carried(Error);

impl Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for Carried {}

pub fn carry(error: Error) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, Carried(error))
}

pub fn for_store(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "", source: carry(error).into() }
}

pub fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub fn of_network(error: &HttpError) -> Error {
    carried(error).unwrap_or_else(|| error!(Io, "the connection broke: {}", root_cause(error)))
}

fn carried(error: &(dyn StdError + 'static)) -> Option<Error> {
    causes(error).find_map(|cause| cause.downcast_ref::<Carried>()).map(|carried| carried.0.clone())
}

pub fn of_store(error: object_store::Error) -> Error {
    use object_store::Error as Store;
    if let Some(network) = causes(&error).find_map(|cause| cause.downcast_ref()) {
        return of_network(network);
    }
    match &error {
        Store::NotFound { .. } => missing(),
        Store::AlreadyExists { .. } => taken(),
        Store::NotSupported { source } => error!(Unsupported, "{source}"),
        Store::InvalidPath { source } => error!(Unsupported, "{source}"),
        _ => error!(Other, "{error}").permanent(),
    }
}

pub fn missing() -> Error {
    error!(NotFound, "no such file or folder")
}

pub fn taken() -> Error {
    error!(AlreadyExists, "it exists")
}

/// The text of the first element called `name`, in the flat XML that all three clouds fail with.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split(['<', '\n', '\r']).next()
}

/// Which settings mend what an S3 bucket may refuse.
#[derive(Debug)]
pub struct Advice {
    pub region: String,
    pub checksum: String,
}

/// An answer that is no success.
pub fn of_answer(
    host: &str,
    status: StatusCode,
    headers: &HeaderMap,
    body: &[u8],
    advice: Option<&Advice>,
) -> Error {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let body = String::from_utf8_lossy(&body[..body.len().min(2000)]);
    let code = element(&body, "Code").or(header("x-ms-error-code")).unwrap_or_default();
    let reasons =
        [Some(code), element(&body, "Message")].into_iter().flatten().filter(|text| !text.is_empty());
    let said = reasons.fold(format!("{host} answered {status}"), |said, reason| format!("{said}: {reason}"));
    let region = header("x-amz-bucket-region").or(element(&body, "Region"));
    let wants_checksum =
        code == "MissingContentMD5" || code == "InvalidRequest" && said.contains("Object Lock");
    if let Some(advice) = advice.filter(|_| wants_checksum) {
        return error!(Config, "the bucket wants a checksum with each write; {} ({said})", advice.checksum);
    }
    let kind = match (status.as_u16(), code, region.zip(advice)) {
        (_, "NoSuchBucket" | "ContainerNotFound", _) => {
            return error!(Config, "the bucket does not exist ({said})");
        }
        (301, _, Some((region, advice))) | (_, "AuthorizationHeaderMalformed", Some((region, advice))) => {
            return error!(Config, "the bucket is in {region}; {} ({said})", advice.region);
        }
        (_, "ExpiredToken", _) => {
            return error!(PermissionDenied, "the temporary keys have expired ({said})");
        }
        (401 | 403, ..) | (_, "AccessDenied" | "InvalidToken", _) => {
            return error!(PermissionDenied, "the keys are wrong, or do not allow this ({said})");
        }
        (_, "NoSuchUpload" | "InvalidBlockList", _) => {
            return error!(NotFound, "its upload is gone ({said})");
        }
        (404 | 410, ..) => return missing(),
        (_, "ConditionalRequestConflict" | "OperationAborted" | "RequestTimeout" | "IncompleteBody", _) => {
            ErrorKind::Io
        }
        (412, ..) | (409, "BlobAlreadyExists", _) => return taken(),
        (409, "DirectoryIsNotEmpty", _) => return error!(AlreadyExists, "the folder is not empty"),
        (507, ..) | (_, "QuotaExceeded" | "XMinioAdminBucketQuotaExceeded", _) => ErrorKind::StorageFull,
        (501, ..) => ErrorKind::Unsupported,
        // S3 may start a long answer with 200 and fail in its body, or fail there for some keys of a batch.
        (200 | 408 | 429 | 500.., ..) => ErrorKind::Io,
        _ => return Error::new(ErrorKind::Other, said).permanent(),
    };
    Error::new(kind, said)
}
