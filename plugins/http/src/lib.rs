//! The HTTP client that Howdah's plugins share. This crate is no plugin, and registers nothing.
#![doc(hidden)]

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use howdah_core::{Error, Result, bail, error};
pub use reqwest;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};

/// Which servers a client calls.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// A cluster's daemons, over plain HTTP. No proxy stands between, and a redirection is the caller's to read.
    Cluster,
    /// Any server over plain HTTP, through the environment's proxy.
    Plain,
    /// The same, and over TLS. The system's root certificates are slow to load.
    Secure,
}

/// A client that costs nothing until its first request. Clones share their connections.
#[derive(Clone, Debug)]
pub struct LazyClient {
    reach: Reach,
    has_tls: bool,
    connect_timeout: Duration,
    client: Arc<OnceLock<Result<Client>>>,
}

impl LazyClient {
    /// Any other time limit is the caller's to set.
    pub fn new(reach: Reach, connect_timeout: Duration) -> Self {
        Self { reach, has_tls: matches!(reach, Reach::Secure), connect_timeout, client: Arc::default() }
    }

    /// For a cluster's daemons, which may speak TLS.
    pub fn for_cluster(has_tls: bool, connect_timeout: Duration) -> Self {
        Self { has_tls, ..Self::new(Reach::Cluster, connect_timeout) }
    }

    /// The client, which gives a body's bytes as the server stores them.
    pub fn get(&self) -> Result<&Client> {
        self.client.get_or_init(|| self.build()).as_ref().map_err(Clone::clone)
    }

    fn build(&self) -> Result<Client> {
        prepare_tls();
        let builder = Client::builder()
            .user_agent(concat!("howdah/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(self.connect_timeout)
            .http1_only()
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        let builder = if self.has_tls { builder } else { builder.tls_certs_only([]) };
        let builder = match self.reach {
            Reach::Cluster => builder.no_proxy().redirect(Policy::none()),
            Reach::Plain | Reach::Secure => builder,
        };
        builder.build().map_err(|cause| error!(Config, "cannot set up TLS: {}", Error::from(cause)))
    }
}

/// Must come before a crate makes a `reqwest` client of its own, which would panic without it.
pub fn prepare_tls() {
    // It fails only if the program has chosen a provider already.
    #[allow(deprecated, reason = "the other provider is a far larger C library")]
    drop(rustls::crypto::ring::default_provider().install_default());
}

/// A failure on the wire, which another try may mend. It never shows the URL, which may hold a token.
pub fn broken(cause: reqwest::Error) -> Error {
    match Error::from(cause.without_url()).to_string() {
        said if said.contains("UnknownIssuer") => {
            error!(
                Config,
                "its certificate is not trusted; name the authority's PEM file in SSL_CERT_FILE ({said})"
            )
        }
        said => error!(Io, "{said}"),
    }
}

/// An answer's whole body, unless that is longer than `limit`.
pub async fn read_body(answer: &mut Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(piece) = answer.chunk().await.map_err(broken)? {
        if body.len() + piece.len() > limit {
            bail!(Limit, "the answer is longer than {limit} bytes");
        }
        body.extend_from_slice(&piece);
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use howdah_core::{ErrorKind, block_on};

    use super::*;

    /// Asks a server that gives `answer` once.
    fn ask(answer: &'static str) -> Result<Response> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}/?delegation=sesame", listener.local_addr()?);
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(answer.as_bytes()).unwrap();
        });
        let client = LazyClient::new(Reach::Cluster, Duration::from_secs(60));
        block_on(async { client.get()?.get(url).send().await.map_err(broken) })
    }

    #[test]
    fn a_clusters_redirection_is_not_followed() {
        let answer = ask("HTTP/1.1 307 Temporary Redirect\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n");
        assert_eq!(answer.unwrap().status(), 307);
    }

    #[test]
    fn a_broken_call_may_heal_and_hides_its_url() {
        let error = ask("").unwrap_err();
        assert!(error.kind() == ErrorKind::Io && !error.to_string().contains("sesame"), "{error:?}");
    }

    #[test]
    fn a_body_is_whole_and_bounded() {
        let read = |answer, limit| {
            let mut answer = ask(answer).unwrap();
            block_on(read_body(&mut answer, limit)).map_err(|error| error.kind())
        };
        let whole = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody";
        assert_eq!(read(whole, 4), Ok(b"body".into()));
        assert_eq!(read(whole, 3), Err(ErrorKind::Limit));
        assert_eq!(read(&whole[..whole.len() - 1], 4), Err(ErrorKind::Io));
    }
}
