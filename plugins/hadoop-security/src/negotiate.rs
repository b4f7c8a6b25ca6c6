//! SPNEGO: a Kerberos login to a web server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use howdah_core::Result;
use howdah_http::reqwest::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use howdah_http::reqwest::{Client, Request, Response, StatusCode};
use howdah_http::{broken, read_body};

use crate::kerberos;

const LONGEST_REFUSAL: usize = 1 << 20;

/// Sends requests, and a ticket with each once a server has asked for one. Clones learn that together.
#[derive(Clone, Default)]
pub struct Negotiator(Arc<AtomicBool>);

fn asks_for_ticket(answer: &Response) -> bool {
    let mut challenges = answer.headers().get_all(WWW_AUTHENTICATE).iter();
    answer.status() == StatusCode::UNAUTHORIZED
        && challenges.any(|it| it.as_bytes().starts_with(b"Negotiate"))
}

/// Hadoop's login filter refuses with a page, and the service behind it with JSON.
fn refuses_ticket(answer: &Response) -> bool {
    let is_page =
        answer.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    asks_for_ticket(answer) || (answer.status() == StatusCode::FORBIDDEN && is_page)
}

impl Negotiator {
    /// A request whose body is a stream cannot be sent twice, so another must have come before it.
    pub async fn send(&self, client: &Client, mut request: Request) -> Result<Response> {
        if !self.0.load(Relaxed) {
            let spare = request.try_clone();
            let answer = client.execute(request).await.map_err(broken)?;
            let Some(spare) = spare.filter(|_| asks_for_ticket(&answer)) else { return Ok(answer) };
            self.0.store(true, Relaxed);
            request = spare;
        }
        let header = kerberos::authorization(request.url().host_str().unwrap_or_default())?;
        request.headers_mut().insert(AUTHORIZATION, header.parse()?);
        let mut answer = client.execute(request).await.map_err(broken)?;
        if !refuses_ticket(&answer) {
            return Ok(answer);
        }
        let page = read_body(&mut answer, LONGEST_REFUSAL).await?;
        let page = String::from_utf8_lossy(&page);
        let title = page.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
        let said =
            title.map_or_else(|| answer.status().to_string(), |text| text.replace(char::is_control, " "));
        Err(kerberos::refusal(&said))
    }
}
