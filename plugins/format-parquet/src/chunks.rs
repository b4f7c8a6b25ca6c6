//! Serves a row group's pages from few, large, bounded reads, as each may be a request to a server.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use howdah_core::format::Input;
use howdah_core::{Error, Result, resources};
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

/// The bounds on what is held of one column.
const WINDOW: (u64, u64) = (64 << 10, 8 << 20);

/// One column's bytes, or those of several small neighbours, and the part of them that is in memory.
struct Chunk {
    offsets: Range<u64>,
    held: Mutex<(u64, Bytes)>,
}

struct Shared {
    input: Input,
    window: u64,
    chunks: Vec<Chunk>,
    failure: Mutex<Option<Error>>,
}

#[derive(Clone)]
pub struct Chunks(Arc<Shared>);

impl Chunks {
    pub fn new(input: &Input, mut columns: Vec<Range<u64>>) -> Result<Self> {
        let conf = input.context().conf();
        let share = resources::memory(conf)? / 16 / resources::threads(conf)? as u64;
        let window = (share / columns.len().max(1) as u64).clamp(WINDOW.0, WINDOW.1);
        columns.sort_by_key(|offsets| offsets.start);
        let mut chunks = Vec::<Chunk>::new();
        for offsets in columns {
            match chunks.last_mut().map(|last| &mut last.offsets) {
                Some(last) if last.end == offsets.start && offsets.end - last.start <= window => {
                    last.end = offsets.end
                }
                _ => chunks.push(Chunk { offsets, held: Mutex::default() }),
            }
        }
        Ok(Self(Arc::new(Shared { input: input.clone(), window, chunks, failure: Mutex::default() })))
    }

    /// Why storage failed, if it did. The crate hands on only the text of that.
    pub fn take_failure(&self) -> Option<Error> {
        self.0.failure.lock().take()
    }

    /// At least `least` bytes from `start` on.
    fn at(&self, start: u64, least: u64) -> io::Result<Bytes> {
        let Shared { input, window, chunks, failure } = &*self.0;
        let end = start.saturating_add(least);
        let read = |offsets| {
            input.bytes(offsets).map(Bytes::from).inspect_err(|error| *failure.lock() = Some(error.clone()))
        };
        let before = chunks[..chunks.partition_point(|chunk| chunk.offsets.start <= start)].last();
        let Some(Chunk { offsets, held }) = before.filter(|chunk| start < chunk.offsets.end) else {
            return Ok(read(start..end)?);
        };
        let mut held = held.lock();
        if start < held.0 || end > held.0 + held.1.len() as u64 {
            let from = if offsets.end - offsets.start <= *window { offsets.start } else { start };
            *held = (from, read(from..offsets.end.min(from + window).max(end))?);
        }
        Ok(held.1.slice((start - held.0) as usize..))
    }
}

impl Length for Chunks {
    #[expect(clippy::misnamed_getters, reason = "the crate means the whole file")]
    fn len(&self) -> u64 {
        self.0.input.range().file_len
    }
}

impl ChunkReader for Chunks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { chunks: self.clone(), next: start, ready: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.at(start, length as u64)?.slice(..length))
    }
}

pub struct Cursor {
    chunks: Chunks,
    /// The offset after what is ready.
    next: u64,
    ready: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.ready = self.chunks.at(self.next, 1)?;
            self.next += self.ready.len() as u64;
        }
        (&mut self.ready).reader().read(buffer)
    }
}
