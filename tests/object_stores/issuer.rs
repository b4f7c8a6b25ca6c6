//! Stands in for a cloud's login service, and for its metadata service, neither of which runs on a test's machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::sync::{Arc, Mutex};

pub struct Issuer {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Issuer {
    /// `answer` gets a request's head and body, and gives a status and a body.
    pub fn start(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let issuer = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = issuer.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (mut reader, mut request) = (BufReader::new(&stream), String::new());
                while reader.read_line(&mut request).unwrap() > 2 {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                let (status, body) = answer(&request);
                requests.lock().unwrap().push(request);
                let head = "Connection: close\r\nETag: \"1\"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT";
                drop(write!(
                    stream,
                    "HTTP/1.1 {status} -\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                ));
            }
        });
        issuer
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// Makes it the only service that a command can ask for credentials.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let urls = [
            "AWS_ENDPOINT_URL_STS",
            "AWS_ENDPOINT_URL_SSO",
            "AWS_ENDPOINT_URL_SSO_OIDC",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        ];
        command.envs(urls.map(|name| (name, self.url())));
        command.envs(
            ["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"]
                .map(|name| (name, self.address.to_string())),
        )
    }
}
