//! A file's bytes on their way from or to a DataNode's web server.

use std::convert::Infallible;
use std::ops::Range;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use howdah_core::fs::FsPath;
use howdah_core::{Result, async_trait, bail};
use howdah_http::broken;
use howdah_http::reqwest::{Body, Method, StatusCode, Url};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Web;
use super::http::{self, Http};
use crate::connection::{Sink, Source};
use crate::link::within;

pub struct Download {
    pub web: Web,
    pub path: FsPath,
}

impl Source for Download {
    fn range(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        let time_limit = self.web.settings.timeout;
        let request = async move {
            let (offset, length) = (range.start.to_string(), (range.end - range.start).to_string());
            let bounds = [("offset", &*offset), ("length", &length)];
            let mut answer = self.web.send(Method::GET, &self.path, "OPEN", &bounds).await?;
            if let Some(data_node) = http::redirection(&answer)? {
                answer = self.web.http.send(Method::GET, &data_node, None).await?;
            }
            if answer.status() != StatusCode::OK {
                bail!(Io, "the DataNode answers {}", answer.status());
            }
            let body = answer.bytes_stream().map_err(broken);
            Ok(stream::try_unfold(body, move |mut body| async move {
                Ok(within(time_limit, body.try_next()).await?.map(|piece| (piece, body)))
            }))
        };
        stream::once(within(time_limit, request)).try_flatten().boxed()
    }

    /// The DataNode makes a new HDFS client for each request.
    fn best_range(&self) -> u64 {
        16 << 20
    }
}

/// Sends a whole file.
pub async fn put(http: Http, data_node: Url, body: Option<Body>) -> Result<()> {
    match http.send(Method::PUT, &data_node, body).await?.status() {
        StatusCode::CREATED => Ok(()),
        other => bail!(Io, "the DataNode answers {other}"),
    }
}

/// One request, which starts with the first bytes.
pub struct Upload {
    http: Http,
    data_node: Url,
    queue: Option<mpsc::Sender<Bytes>>,
    request: Option<JoinHandle<Result<()>>>,
}

impl Upload {
    pub fn new(http: Http, data_node: Url) -> Self {
        Self { http, data_node, queue: None, request: None }
    }
}

#[async_trait]
impl Sink for Upload {
    async fn send(&mut self, bytes: Bytes) -> Result<()> {
        let queue = self.queue.get_or_insert_with(|| {
            let (queue, mut queued) = mpsc::channel(16);
            let pieces = stream::poll_fn(move |task| queued.poll_recv(task)).map(Ok::<_, Infallible>);
            let body = Some(Body::wrap_stream(pieces));
            self.request = Some(tokio::spawn(put(self.http.clone(), self.data_node.clone(), body)));
            queue
        });
        let has_ended = self.request.as_ref().is_some_and(JoinHandle::is_finished);
        if has_ended || queue.send(bytes).await.is_err() {
            self.finish().await?;
            bail!(Io, "the DataNode closed the file before its end");
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        self.queue = None;
        let Some(request) = &mut self.request else { return Ok(()) };
        request.await?
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.request.iter().for_each(JoinHandle::abort);
    }
}
