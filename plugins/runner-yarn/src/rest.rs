//! Calls to Hadoop's web services, and the loose ways in which they write JSON.

use std::time::Duration;

use howdah_core::{Configuration, Result, bail, block_on, error};
use howdah_hadoop_security::{Negotiator, kerberos};
use howdah_http::{LazyClient, broken, read_body};
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method, StatusCode, Uri};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const LONGEST_ANSWER: usize = 256 << 20;
const CONNECTING: Duration = Duration::from_secs(10);
const ANSWERING: Duration = Duration::from_secs(60);

pub enum Answer {
    Json(Value),
    /// The server does not serve the call itself, and may name the `host:port` that does.
    Elsewhere(Option<String>),
}

pub struct Rest {
    for_http: LazyClient,
    for_https: LazyClient,
    negotiator: Negotiator,
    /// The caller's name, fit for a query.
    pub user: String,
    /// A server that guards against forged requests wants this header, with any value.
    guard_header: String,
}

impl Rest {
    pub fn new(conf: &Configuration, user: &str) -> Result<Self> {
        Ok(Self {
            for_http: LazyClient::for_cluster(false, CONNECTING),
            for_https: LazyClient::for_cluster(true, CONNECTING),
            negotiator: Negotiator::default(),
            user: utf8_percent_encode(user, NON_ALPHANUMERIC).to_string(),
            guard_header: conf
                .get_or("yarn.resourcemanager.webapp.rest-csrf.custom-header", "X-XSRF-Header")?,
        })
    }

    /// An error that another try may mend is of the kind `Io`.
    pub fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Answer> {
        let joint = if url.contains('?') { '&' } else { '?' };
        let client = if url.starts_with("https:") { &self.for_https } else { &self.for_http }.get()?;
        let request = client
            .request(method, format!("{url}{joint}user.name={}", self.user))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/json")
            .header(self.guard_header.trim(), "howdah")
            .body(body.map(Value::to_string).unwrap_or_default())
            .build()
            .map_err(|cause| error!(Config, "cannot call {url}: {}", broken(cause)))?;
        let exchange = async {
            let mut answer = self.negotiator.send(client, request).await?;
            let body = read_body(&mut answer, LONGEST_ANSWER).await?;
            interpret(answer.status(), answer.headers(), &body)
        };
        block_on(async { tokio::time::timeout(ANSWERING, exchange).await })
            .map_err(|_| error!(Io, "no answer in {ANSWERING:?}"))?
    }

    /// For an application master or the history server, which redirect when they do not have the job.
    pub fn get(&self, url: &str) -> Result<Value> {
        match self.call(Method::GET, url, None)? {
            Answer::Json(value) => Ok(value),
            Answer::Elsewhere(_) => bail!(Io, "{url} is not served at present"),
        }
    }
}

fn interpret(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Result<Answer> {
    // A standby that knows of no active manager asks to be called again.
    if status.is_redirection() || headers.contains_key("refresh") {
        let target = headers.get(LOCATION).and_then(|location| Uri::try_from(location.as_bytes()).ok());
        return Ok(Answer::Elsewhere(target.and_then(|uri| Some(uri.authority()?.to_string()))));
    }
    let json = serde_json::from_slice::<Value>(body);
    if status.is_success() {
        return match json {
            Ok(value) => Ok(Answer::Json(value)),
            Err(_) if body.is_empty() => Ok(Answer::Json(Value::Null)),
            Err(cause) => bail!(Corrupt, "the answer is not that of a Hadoop web service: {cause}"),
        };
    }
    let message = match &json {
        Ok(value) => text(&unwrapped(value, "RemoteException")["message"]),
        Err(_) => String::from_utf8_lossy(body).chars().take(300).collect(),
    };
    let message = format!("{} ({status})", without_stack(&message));
    Err(match status.as_u16() {
        403 if message.contains("GSSException") => kerberos::refusal(&message),
        401 | 403 => error!(PermissionDenied, "{message}"),
        404 => error!(NotFound, "{message}"),
        408 | 429 | 502..=504 => error!(Io, "{message}"),
        _ => error!(Config, "{message}"),
    })
}

/// Some releases wrap an object in one with a single `name`, and some do not.
pub fn unwrapped<'a>(value: &'a Value, name: &str) -> &'a Value {
    value.get(name).unwrap_or(value)
}

/// A list of one may come as that item, and an empty one as nothing.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(all) => all,
        Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}

pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A number may come as a string.
pub fn number<T: std::str::FromStr + Default>(value: &Value) -> T {
    text(value).parse().unwrap_or_default()
}

/// Hadoop's diagnostics without the frames of their stack traces, and safe for a terminal.
pub fn without_stack(diagnostics: &str) -> String {
    let is_frame = |line: &str| line.is_empty() || line.starts_with("at ") || line.starts_with("... ");
    let lines = diagnostics.lines().map(str::trim).filter(|line| !is_frame(line)).take(20);
    lines.map(|line| line.replace(char::is_control, " ")).collect::<Vec<_>>().join("\n  ")
}

#[cfg(test)]
mod tests {
    use howdah_core::ErrorKind;

    use super::*;

    fn answer(status: u16, header: (&str, &str), body: &'static str) -> Result<Answer> {
        let head = http::Response::builder().status(status).header(header.0, header.1).body(()).unwrap();
        interpret(head.status(), head.headers(), body.as_bytes())
    }

    #[test]
    fn answers_that_the_test_cluster_never_gives_are_understood() {
        assert!(matches!(answer(200, ("Refresh", "3"), "This is standby RM."), Ok(Answer::Elsewhere(None))));
        assert_eq!(answer(200, ("Server", "other"), "<html>").err().unwrap().kind(), ErrorKind::Corrupt);
    }
}
