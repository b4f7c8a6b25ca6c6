//! Moving bytes: files joined into one stream, and reading that overlaps writing.

use std::io::{self, Cursor, Read};
use std::sync::mpsc;

use howdah_core::fs::{ByteReader, FileKind, FileStatus, ReadOptions};
use howdah_core::{Cancel, Context, Error, Result, error};

const BLOCK: usize = 1 << 20;
const BLOCKS_AHEAD: usize = 4;

/// One part of what a copy writes.
#[derive(Clone)]
pub enum Piece {
    File(Box<FileStatus>),
    Stdin,
    LineEnd,
}

impl Piece {
    pub fn file(status: &FileStatus) -> Self {
        Self::File(Box::new(status.clone()))
    }

    /// Unknown for a pipe.
    pub fn len(&self) -> Option<u64> {
        match self {
            Self::File(status) => (status.kind == FileKind::File).then_some(status.len),
            Self::Stdin => None,
            Self::LineEnd => Some(1),
        }
    }

    /// A file that changes fails the copy, which would otherwise mix two versions.
    fn open(&self, context: &Context) -> Result<ByteReader> {
        Ok(match self {
            Self::File(status) => {
                let mut options = ReadOptions::default();
                options.version = status.version.clone();
                options.expected_end = self.len();
                context.storage().open(&status.path, &options)?
            }
            Self::Stdin => Box::new(io::stdin()),
            Self::LineEnd => Box::new(Cursor::new(b"\n")),
        })
    }
}

/// Opens each piece only when its turn comes.
struct Joined {
    context: Context,
    current: ByteReader,
    later: std::vec::IntoIter<Piece>,
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.read(buffer)? {
                0 if !buffer.is_empty() => {}
                count => return Ok(count),
            }
            let Some(next) = self.later.next() else { return Ok(0) };
            self.current = next.open(&self.context)?;
        }
    }
}

pub fn pump_pieces(
    context: &Context,
    pieces: Vec<Piece>,
    write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let len = pieces.iter().map(Piece::len).sum();
    pump(
        Box::new(Joined {
            context: context.clone(),
            current: Box::new(io::empty()),
            later: pieces.into_iter(),
        }),
        len,
        write,
    )
}

/// Fills `block`. What was read before the end or a failure is counted too.
fn fill(reader: &mut ByteReader, block: &mut [u8]) -> (usize, Option<Result<()>>) {
    let mut filled = 0;
    while filled < block.len() {
        match reader.read(&mut block[filled..]) {
            Ok(0) => return (filled, Some(Ok(()))),
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (filled, Some(Err(error.into()))),
        }
    }
    (filled, None)
}

/// Hands all of `reader` to `write`. Unless `expected_len` is small, another thread reads ahead.
pub fn pump(
    mut reader: ByteReader,
    expected_len: Option<u64>,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    if let Some(len) = expected_len.filter(|&len| len < BLOCK as u64) {
        let mut block = vec![0; (len as usize + 1).max(16 << 10)];
        loop {
            Cancel::interrupt().check()?;
            let (filled, end) = fill(&mut reader, &mut block);
            write(&block[..filled])?;
            if let Some(end) = end {
                return end;
            }
        }
    }
    let (to_writer, full) = mpsc::channel();
    let (to_reader, empty) = mpsc::channel();
    let waker = to_writer.clone();
    let _wakes_on_interrupt = Cancel::interrupt().on_request(move || {
        drop(waker.send((Vec::new(), 0, Some(Err(error!(Killed, "stopped on request"))))))
    });
    // Never joined, as it may be waiting for a pipe that stays silent.
    std::thread::Builder::new().name("howdah-read-ahead".into()).spawn(move || {
        for mut block in std::iter::repeat_with(|| vec![0; BLOCK]).take(BLOCKS_AHEAD).chain(empty) {
            let filling = std::panic::AssertUnwindSafe(|| fill(&mut reader, &mut block));
            let (filled, end) = std::panic::catch_unwind(filling)
                .unwrap_or_else(|panic| (0, Some(Err(Error::from_panic(&*panic)))));
            let is_last = end.is_some();
            if to_writer.send((block, filled, end)).is_err() || is_last {
                break;
            }
        }
    })?;
    loop {
        let (block, filled, end) = full.recv()?;
        Cancel::interrupt().check()?;
        write(&block[..filled])?;
        if let Some(end) = end {
            return end;
        }
        drop(to_reader.send(block));
    }
}
