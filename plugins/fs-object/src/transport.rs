//! The HTTP client beneath `object_store`: it bounds every silence, and names every failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use howdah_core::{Error, ErrorKind, Result, async_trait, bail, error};
use howdah_http::{LazyClient, Reach, reqwest};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderValue};
use http::{Method, Uri};
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::{ClientOptions, RetryConfig};

use crate::failure::{self, Advice};
use crate::listing;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// The longest wait for a server that has not been seen to work.
const FIRST_TIMEOUT: Duration = Duration::from_secs(8);
/// A request gets one more timeout for each this many bytes that it sends.
const SENT_PER_TIMEOUT: usize = 2 << 20;
/// The longest listing or error that is read.
const MAX_ANSWER: usize = 64 << 20;

/// Marks a request whose answer the caller reads piece by piece.
#[derive(Clone)]
pub struct Streamed;

#[derive(Clone, Debug)]
pub struct Transport(Arc<Shared>, Store);

/// What is particular to the store.
#[derive(Clone, Debug)]
enum Store {
    S3(Arc<Advice>),
    Google,
    Other,
}

#[derive(Debug)]
struct Shared {
    /// The store's host and port. Any other host is asked for credentials.
    host: String,
    timeout: Duration,
    for_http: LazyClient,
    for_https: LazyClient,
    has_answered: AtomicBool,
}

/// `object_store` tries once, as [`Connection::retry`](crate::connection::Connection::retry) tries again.
pub fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// An endpoint in its normal form, with no final slash. It is not shown, as a wrong one may hold a secret.
pub fn parse_endpoint(text: &str) -> Result<String> {
    let is_plain = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
            && url.as_str().parse::<Uri>().is_ok()
    };
    match reqwest::Url::parse(text).ok().filter(is_plain) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        None => bail!(Config, "the endpoint is not a URL like https://host:9000, with no user or query"),
    }
}

fn host_of(uri: &Uri) -> &str {
    uri.authority().map_or("", |authority| authority.as_str())
}

fn fit_for_google(request: &mut HttpRequest) {
    // Without this, an object that was stored with `Content-Encoding: gzip` comes decoded, whole and of no known length.
    if request.uri().query().is_none() && [Method::GET, Method::HEAD].contains(request.method()) {
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    }
    if request.headers().get(AUTHORIZATION).is_some_and(|value| value == "Bearer ") {
        request.headers_mut().remove(AUTHORIZATION);
    }
}

impl Transport {
    /// A web server `may_turn_to_tls`, by a redirection from `http` to `https`.
    pub fn new(endpoint: &str, timeout: Duration, may_turn_to_tls: bool) -> Result<Self> {
        let host = host_of(&endpoint.parse::<Uri>()?).to_owned();
        let for_https = LazyClient::new(Reach::Secure, CONNECT_TIMEOUT);
        let for_http =
            if may_turn_to_tls { for_https.clone() } else { LazyClient::new(Reach::Plain, CONNECT_TIMEOUT) };
        Ok(Self(
            Arc::new(Shared { host, timeout, for_http, for_https, has_answered: false.into() }),
            Store::Other,
        ))
    }

    pub fn advising(self, advice: Advice) -> Self {
        Self(self.0, Store::S3(Arc::new(advice)))
    }

    pub fn for_google(self) -> Self {
        Self(self.0, Store::Google)
    }

    pub fn has_answered(&self) -> bool {
        self.0.has_answered.load(Relaxed)
    }

    fn client(&self, uri: &Uri) -> Result<&reqwest::Client> {
        if uri.scheme_str() == Some("https") { self.0.for_https.get() } else { self.0.for_http.get() }
    }

    /// Sends one request. Any answer but a success is an error.
    pub async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse> {
        let host = host_of(request.uri()).to_owned();
        if matches!(self.1, Store::Google) && host == self.0.host {
            fit_for_google(&mut request);
        }
        let answer = self.exchange(&host, request).await;
        answer.map_err(|error| match error.kind() {
            _ if host == self.0.host => error,
            ErrorKind::Io => error.context("cannot get credentials"),
            _ => error!(PermissionDenied, "{host} gave no credentials: {error}"),
        })
    }

    async fn exchange(&self, host: &str, request: HttpRequest) -> Result<HttpResponse> {
        let has_parameter = |name| {
            request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair.starts_with(name)))
        };
        let is_listing = has_parameter("list-type=");
        let may_fail_in_body =
            request.method() == Method::POST && (has_parameter("uploadId=") || has_parameter("delete"));
        let is_streamed = request.extensions().get::<Streamed>().is_some();
        let silence = if self.has_answered() { self.0.timeout } else { self.0.timeout.min(FIRST_TIMEOUT) };
        let wait = silence * (1 + request.body().content_length() / SENT_PER_TIMEOUT) as u32;

        let answer = within(wait, self.client(request.uri())?.call(request)).await;
        let answer = answer.map_err(|error| error.context(format_args!("cannot reach {host}")))?;
        let answer =
            answer.map_err(|cause| error!(Io, "cannot reach {host}: {}", failure::root_cause(&cause)))?;
        self.0.has_answered.fetch_or(host == self.0.host, Relaxed);
        if is_streamed && answer.status().is_success() {
            return Ok(answer);
        }
        let (head, body) = answer.into_parts();
        let (mut pieces, mut body) = (body.bytes_stream(), Vec::new());
        while let Some(piece) = within(self.0.timeout, pieces.next()).await? {
            body.extend_from_slice(&piece.map_err(|cause| failure::of_network(&cause))?);
            if body.len() > MAX_ANSWER {
                bail!(Limit, "an answer of {host} is longer than {MAX_ANSWER} bytes");
            }
        }
        let failed_at = memchr::memmem::find(&body, b"<Error>").filter(|_| may_fail_in_body);
        if !head.status.is_success() || failed_at.is_some() {
            let body = &body[failed_at.unwrap_or(0)..];
            let advice = if let Store::S3(advice) = &self.1 { Some(&**advice) } else { None };
            return Err(failure::of_answer(host, head.status, &head.headers, body, advice));
        }
        Ok(HttpResponse::from_parts(
            head,
            if is_listing { listing::name_markers(body)? } else { body }.into(),
        ))
    }
}

pub async fn within<T>(limit: Duration, answer: impl Future<Output = T>) -> Result<T> {
    let silent = |_| Error::new(ErrorKind::Io, format_args!("the server was silent for {limit:?}"));
    tokio::time::timeout(limit, answer).await.map_err(silent)
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.send(request).await.map_err(failure::carry)
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
