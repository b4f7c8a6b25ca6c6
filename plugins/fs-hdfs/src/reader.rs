//! Reads a file in bounded ranges, a little ahead of the caller.
//!
//! No connection waits for the caller, who may therefore pause for any time. A range is handed over only once the
//! NameNode has confirmed, after its last byte came, that the file is still the same.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use howdah_core::fs::{FileReader, FileStatus, FsPath, ReadOptions};
use howdah_core::{Error, ErrorKind, Result, async_trait, bail, error};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::cluster::Cluster;
use crate::connection::Source;
use crate::settings::CHUNK;

/// How many ranges are fetched while one is being read.
const AHEAD: usize = 2;
/// What is fetched past the expected end at once, as the last record usually reaches there.
const OVERHANG: u64 = 32 << 10;

type Pieces = VecDeque<Bytes>;

struct OpenFile {
    cluster: Arc<Cluster>,
    status: FileStatus,
    source: Mutex<Arc<dyn Source>>,
}

fn changed() -> Error {
    error!(Changed, "the file was changed, replaced or removed while it was in use")
}

async fn open_source(cluster: &Cluster, path: &FsPath) -> Result<Arc<dyn Source>> {
    cluster.link.call(|node| async move { node.open(path).await }).await
}

/// A range on its way from the DataNodes.
struct Fetch {
    /// What has yet to arrive.
    range: Range<u64>,
    pieces: Pieces,
    has_broken_off: bool,
}

impl OpenFile {
    async fn confirm_version(&self) -> Result<()> {
        match self.cluster.status(&self.status.path).await {
            Ok(now) if now.version == self.status.version => Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Err(changed()),
        }
    }

    async fn fetch(self: Arc<Self>, range: Range<u64>) -> Result<Pieces> {
        let mut fetch =
            tokio::sync::Mutex::new(Fetch { range, pieces: Pieces::new(), has_broken_off: false });
        loop {
            // Each step forward renews the patience.
            let advance = || async { self.advance(&mut *fetch.lock().await).await };
            self.cluster.data_nodes.retry(advance, Error::is_retryable).await??;
            if !fetch.get_mut().has_broken_off {
                return Ok(fetch.into_inner().pieces);
            }
        }
    }

    /// Succeeds if any bytes arrive. The outer error is a DataNode's; the inner one has had its tries.
    async fn advance(&self, fetch: &mut Fetch) -> Result<Result<()>> {
        if fetch.has_broken_off {
            // The blocks may have moved, and their access tokens may have expired.
            match open_source(&self.cluster, &self.status.path).await {
                Ok(reopened) => *self.source.lock() = reopened,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Err(changed())),
                Err(error) => return Ok(Err(error)),
            }
        }
        let start = fetch.range.start;
        let outcome = self.try_fetch(&mut fetch.range, &mut fetch.pieces).await;
        fetch.has_broken_off = outcome.is_err();
        let confirmed = self.confirm_version().await;
        match outcome {
            Err(error) if confirmed.is_ok() && (fetch.range.start == start || !error.is_retryable()) => {
                Err(error)
            }
            _ => Ok(confirmed),
        }
    }

    /// Moves the start of `range` past whatever arrives.
    async fn try_fetch(&self, range: &mut Range<u64>, pieces: &mut Pieces) -> Result<()> {
        let source = self.source.lock().clone();
        let mut stream = source.range(range.clone());
        while !range.is_empty() {
            let Some(piece) = stream.try_next().await? else { bail!(Io, "a DataNode's answer ended early") };
            if piece.len() as u64 > range.end - range.start {
                bail!(Corrupt, "the server sent more than it was asked for");
            }
            range.start += piece.len() as u64;
            pieces.push_back(piece);
            self.cluster.data_nodes.answered();
        }
        Ok(())
    }
}

pub struct Reader {
    file: Arc<OpenFile>,
    ready: Pieces,
    fetching: VecDeque<JoinHandle<Result<Pieces>>>,
    /// The first byte that no fetch covers.
    next: u64,
    /// Nothing past this is fetched before it is asked for.
    horizon: u64,
    /// Where the caller's end is unknown, it starts short and grows.
    range_len: u64,
    longest_range: u64,
    /// Reading on after a failure would skip a range.
    failure: Option<Error>,
}

impl Reader {
    pub async fn open(cluster: Arc<Cluster>, path: &FsPath, options: &ReadOptions) -> Result<Self> {
        let status = cluster.status(path).await?;
        if status.is_folder() {
            bail!(Usage, "it is a folder");
        }
        if options.version.is_some() && options.version != status.version {
            return Err(changed());
        }
        let source = open_source(&cluster, path).await?;
        let longest_range = source.best_range().min(cluster.settings.window / (AHEAD as u64 + 1));
        let horizon = options.expected_end.map_or(u64::MAX, |end| end.saturating_add(OVERHANG));
        Ok(Self {
            ready: Pieces::new(),
            fetching: VecDeque::new(),
            next: options.start,
            horizon: horizon.min(status.len),
            range_len: if options.expected_end.is_some_and(|end| end > options.start) {
                longest_range
            } else {
                CHUNK
            },
            longest_range,
            failure: None,
            file: Arc::new(OpenFile { cluster, status, source: Mutex::new(source) }),
        })
    }

    fn fetch_up_to(&mut self, limit: u64) {
        let end = limit.min(self.next + self.range_len);
        self.fetching.push_back(tokio::spawn(self.file.clone().fetch(self.next..end)));
        self.next = end;
        self.range_len = if end == self.horizon { CHUNK } else { self.longest_range.min(self.range_len * 4) };
    }

    /// No pieces mean the end.
    async fn next_range(&mut self) -> Result<Pieces> {
        let ahead = if self.range_len == self.longest_range { AHEAD } else { 0 };
        while self.fetching.len() <= ahead && self.next < self.horizon {
            self.fetch_up_to(self.horizon);
        }
        if self.fetching.is_empty() && self.next < self.file.status.len {
            self.fetch_up_to(self.file.status.len);
        }
        let Some(first) = self.fetching.front_mut() else { return Ok(Pieces::new()) };
        let fetched = first.await;
        self.fetching.pop_front();
        fetched?
    }
}

#[async_trait]
impl FileReader for Reader {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        if self.ready.is_empty() {
            self.ready = self.next_range().await.inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        let mut filled = 0;
        while let Some(piece) = self.ready.front_mut().filter(|_| filled < buffer.len()) {
            let len = piece.len().min(buffer.len() - filled);
            piece.copy_to_slice(&mut buffer[filled..filled + len]);
            filled += len;
            if piece.is_empty() {
                self.ready.pop_front();
            }
        }
        Ok(filled)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.fetching.iter().for_each(JoinHandle::abort);
    }
}
