//! Requests to WebHDFS, and its errors.

use std::time::Duration;

use howdah_core::{Result, ResultExt, bail, error};
use howdah_hadoop_security::Negotiator;
use howdah_http::reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use howdah_http::reqwest::{Body, Method, Response, StatusCode, Url};
use howdah_http::{LazyClient, broken, read_body};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::exception;

const LONGEST_JSON: usize = 256 << 20;

#[derive(Clone)]
pub struct Http {
    client: LazyClient,
    negotiator: Negotiator,
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(rename = "RemoteException")]
    remote: RemoteException,
}

#[derive(Deserialize)]
struct RemoteException {
    exception: String,
    #[serde(rename = "javaClassName")]
    class: Option<String>,
    message: Option<String>,
}

impl Http {
    pub fn new(has_tls: bool, connect_timeout: Duration) -> Self {
        Self { client: LazyClient::for_cluster(has_tls, connect_timeout), negotiator: Negotiator::default() }
    }

    /// Gives an answer that is a success or a redirection. Errors never show the URL, which may hold a token.
    pub async fn send(&self, method: Method, url: &Url, body: Option<Body>) -> Result<Response> {
        let client = self.client.get()?;
        let mut request = client.request(method.clone(), url.clone());
        if method == Method::PUT {
            request = request.header(CONTENT_TYPE, "application/octet-stream");
            request = match body {
                Some(body) => request.body(body),
                None => request.header(CONTENT_LENGTH, 0),
            };
        }
        let (server, request) = (url.authority(), request.build().map_err(broken)?);
        let answer = match url.query_pairs().any(|(name, _)| name == "delegation") {
            true => client.execute(request).await.map_err(broken),
            false => self.negotiator.send(client, request).await,
        };
        let answer = answer.context(|| server)?;
        let status = answer.status();
        if status.is_success() || status == StatusCode::TEMPORARY_REDIRECT {
            return Ok(answer);
        }
        Err(match (json::<Refusal>(answer).await, status.as_u16()) {
            (Ok(Refusal { remote }), _) => {
                let message = remote.message.unwrap_or_default();
                let shown = message.split("delegation=").next().unwrap_or_default();
                exception::to_error(&remote.class.unwrap_or(remote.exception), shown)
            }
            (_, 401) => error!(PermissionDenied, "{server} wants Kerberos or a delegation token ({status})"),
            (Err(cause), _) if cause.kind() == howdah_core::ErrorKind::Io => cause,
            // A NameNode that is starting up has no such page yet.
            (_, 404 | 408 | 429 | 500..) => error!(Io, "{server} answers {status}"),
            _ => error!(Other, "{server} answers {status}"),
        })
    }
}

pub async fn json<T: DeserializeOwned>(answer: Response) -> Result<T> {
    json_if_any(answer).await?.ok_or_else(|| error!(Corrupt, "the answer is not WebHDFS's: it is empty"))
}

pub async fn json_if_any<T: DeserializeOwned>(mut answer: Response) -> Result<Option<T>> {
    let body = read_body(&mut answer, LONGEST_JSON).await?;
    let parsed = (!body.is_empty()).then(|| serde_json::from_slice(&body)).transpose();
    parsed.map_err(|cause| error!(Corrupt, "the answer is not WebHDFS's: {cause}"))
}

/// The DataNode to which a NameNode sends a client, if it does.
pub fn redirection(answer: &Response) -> Result<Option<Url>> {
    if answer.status() != StatusCode::TEMPORARY_REDIRECT {
        return Ok(None);
    }
    match answer.headers().get(LOCATION).and_then(|location| Url::parse(location.to_str().ok()?).ok()) {
        Some(url) if url.scheme() == answer.url().scheme() => Ok(Some(url)),
        _ => bail!(Unsupported, "the NameNode redirects to an address that is not {}", answer.url().scheme()),
    }
}
