//! Reads one version of an object in bounded ranges, several ahead of the caller.
//!
//! A range is fetched whole whether or not the caller reads, so a caller that pauses holds no connection.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use howdah_core::fs::{FileReader, ReadOptions};
use howdah_core::{ErrorKind, Result, async_trait, bail};
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta};
use tokio_util::task::AbortOnDropHandle;

use crate::blocks::Chain;
use crate::connection::{Connection, version_of};
use crate::failure;
use crate::transport::{Streamed, within};

/// Short, as the caller waits for all of it.
const FIRST_RANGE: u64 = 1 << 20;
/// A split's reader goes on to the end of its last record, so this much more is fetched with the split.
const OVERSHOOT: u64 = 32 << 10;
const RANGES_AHEAD: usize = 4;

/// An object, held to the version that was asked for or first seen.
pub struct Pinned {
    pub connection: Arc<Connection>,
    key: Path,
    version: OnceLock<String>,
    len: OnceLock<u64>,
}

impl Pinned {
    pub fn new(connection: Arc<Connection>, key: Path, options: &ReadOptions) -> Self {
        let version = options.version.clone().map_or_else(OnceLock::new, OnceLock::from);
        Self { connection, key, version, len: OnceLock::new() }
    }

    fn admit(&self, found: &ObjectMeta) -> Result<()> {
        let version = version_of(found);
        if *self.version.get_or_init(|| version.clone()) != version
            || *self.len.get_or_init(|| found.size) != found.size
        {
            bail!(Changed, "it was replaced while it was being read");
        }
        Ok(())
    }

    /// Asks once for a range, or for all.
    pub async fn get(&self, range: Option<Range<u64>>) -> Result<GetResult> {
        let mut options = GetOptions::new().with_range(range);
        options.extensions.insert(Streamed);
        let answer = self.connection.objects.get_opts(&self.key, options).await.map_err(failure::of_store)?;
        self.admit(&answer.meta)?;
        Ok(answer)
    }

    /// Fetches as much of `range` as the object has, and takes it up again where a connection breaks.
    async fn fetch(self: Arc<Self>, range: Range<u64>, chain: Chain) -> Result<Chain> {
        let chain = tokio::sync::Mutex::new(chain);
        // Tells whether all has come. A step forward counts as a success, and so renews the patience.
        let advance = || async {
            let chain = &mut *chain.lock().await;
            let had = chain.len();
            match self.append(range.start + had as u64..range.end, chain).await {
                Err(error) if error.kind() == ErrorKind::Io && chain.len() > had => Ok(false),
                outcome => outcome.map(|()| true),
            }
        };
        loop {
            match self.connection.retry(advance).await {
                Ok(false) => {}
                Ok(true) => return Ok(chain.into_inner()),
                Err(error) if matches!(error.kind(), ErrorKind::Other | ErrorKind::PermissionDenied) => {
                    // Stores refuse a range that starts past the end, each in its own way.
                    let found = self.connection.head(&self.key).await.map_err(|_| error.clone())?.meta;
                    self.admit(&found)?;
                    return if range.start >= found.size { Ok(chain.into_inner()) } else { Err(error) };
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn append(&self, range: Range<u64>, chain: &mut Chain) -> Result<()> {
        let answer = self.get(Some(range)).await?;
        let end = chain.len() + (answer.range.end - answer.range.start) as usize;
        let mut pieces = answer.into_stream();
        while chain.len() < end {
            let Some(piece) = within(self.connection.tuning.timeout, pieces.next()).await? else {
                bail!(Io, "the server's answer ended early");
            };
            let piece = piece.map_err(failure::of_store)?;
            chain.push(&piece[..piece.len().min(end - chain.len())]);
        }
        Ok(())
    }
}

pub struct RangeReader {
    object: Arc<Pinned>,
    ready: VecDeque<Bytes>,
    ahead: VecDeque<AbortOnDropHandle<Result<Chain>>>,
    /// The first byte that has not been asked for.
    next: u64,
    expected_end: u64,
    /// A range that failed leaves a gap, so nothing after it may be read.
    failure: Option<howdah_core::Error>,
}

impl RangeReader {
    pub async fn open(connection: Arc<Connection>, key: Path, options: &ReadOptions) -> Result<Self> {
        let (object, start) = (Arc::new(Pinned::new(connection, key, options)), options.start);
        let expected_end = options.expected_end.unwrap_or(u64::MAX).max(start).saturating_add(OVERSHOOT);
        let next = expected_end.min(start.saturating_add(FIRST_RANGE));
        let first = object.clone().fetch(start..next, Chain::new(&object.connection.tuning.pool, 0)).await?;
        let ready = first.into_bytes().collect();
        Ok(Self { object, ready, ahead: VecDeque::new(), next, expected_end, failure: None })
    }

    /// Asks for what the caller is expected to want, as far as memory allows; and for one range if it waits.
    fn request(&mut self) {
        let (tuning, len) = (&self.object.connection.tuning, self.object.len.get().copied().unwrap_or(0));
        while self.next < len && self.ahead.len() < RANGES_AHEAD {
            let is_needed = self.ahead.is_empty() && self.ready.is_empty();
            let wanted = match self.expected_end.checked_sub(self.next) {
                Some(left @ 1..) => left,
                _ if is_needed => (self.next - self.expected_end).max(OVERSHOOT),
                _ => return,
            };
            let size = wanted.min(tuning.range_size).min(len - self.next);
            if !is_needed && !tuning.pool.has_room_to_read_ahead(size as usize) {
                return;
            }
            let chain = Chain::new(&tuning.pool, size as usize);
            let fetch = self.object.clone().fetch(self.next..self.next + size, chain);
            self.ahead.push_back(AbortOnDropHandle::new(tokio::spawn(fetch)));
            self.next += size;
        }
    }
}

#[async_trait]
impl FileReader for RangeReader {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.request();
        if self.ready.is_empty()
            && let Some(range) = self.ahead.pop_front()
        {
            let fetched = range.await.unwrap_or_else(|cause| Err(cause.into()));
            self.ready.extend(fetched.inspect_err(|error| self.failure = Some(error.clone()))?.into_bytes());
        }
        let mut filled = 0;
        while let Some(block) = self.ready.front_mut().filter(|_| filled < buffer.len()) {
            let len = block.len().min(buffer.len() - filled);
            block.copy_to_slice(&mut buffer[filled..filled + len]);
            filled += len;
            if block.is_empty() {
                self.ready.pop_front();
            }
        }
        Ok(filled)
    }
}
