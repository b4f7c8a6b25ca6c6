//! `-cat`, `-text`, `-head` and `-tail`.

use std::io::{Cursor, Read};
use std::time::Duration;

use howdah_core::format::{Codec, FileRange, Input, InputFormat, codec_of};
use howdah_core::fs::{ByteReader, FileStatus, FsPath, ReadOptions};
use howdah_core::record::Batch;
use howdah_core::{Result, ResultExt, bail};

use crate::session::Session;
use crate::streams::pump;
use crate::words::{Outcome, Words};

const GLIMPSE: u64 = 1024;

fn print(session: &Session, reader: ByteReader, len: Option<u64>) -> Result<()> {
    pump(reader, len, |block| session.write(block))
}

/// Prints at most `len` bytes from `start` on, and counts them.
fn print_range(session: &Session, path: &FsPath, start: u64, len: u64) -> Result<u64> {
    let mut options = ReadOptions::starting_at(start);
    options.expected_end = Some(start + len);
    let mut count = 0;
    pump(Box::new(session.storage.open(path, &options)?.take(len)), Some(len), |block| {
        count += block.len() as u64;
        session.write(block)
    })?;
    Ok(count)
}

pub fn cat(session: &Session, words: &Words) -> Outcome {
    session.each(&words.operands, |entry| {
        let file = entry.file()?;
        print(session, session.storage.open(&file.path, &ReadOptions::default())?, Some(file.len))
    });
    Ok(())
}

pub fn text(session: &Session, words: &Words) -> Outcome {
    session.each(&words.operands, |entry| {
        print_decoded(session, entry.file()?).context(|| format!("`{}'", entry.shown))
    });
    Ok(())
}

/// As in Hadoop, gzip and SequenceFiles are known by their first bytes, and other codecs by the suffix.
fn print_decoded(session: &Session, file: &FileStatus) -> Result<()> {
    let mut rest = session.storage.open(&file.path, &ReadOptions::default())?;
    let mut start = Vec::new();
    rest.by_ref().take(4).read_to_end(&mut start)?;
    let codec = match start[..] {
        [] => return Ok(()),
        [b'S', b'E', b'Q', 1..=6] => {
            drop(rest);
            return print_records(session, file);
        }
        [b'O', b'b', b'j', 1] => bail!(Unsupported, "Howdah does not read Avro files"),
        [0x1f, 0x8b, ..] => Some(session.context.plugin::<dyn Codec>(".gz")?),
        _ => codec_of(session.context, &file.path)?,
    };
    let stored = Box::new(Cursor::new(start).chain(rest));
    match codec {
        Some(codec) => print(session, codec.decoder(stored)?, Some(file.len)),
        None => print(session, stored, Some(file.len)),
    }
}

fn print_records(session: &Session, file: &FileStatus) -> Result<()> {
    let input = Input::new(session.context, FileRange::of(file, 0, file.len));
    let mut source = session.context.plugin::<dyn InputFormat>("sequence")?.reader(input)?;
    let mut batch = Batch::default();
    let mut lines = Vec::new();
    while source.refill(&mut batch)? {
        lines.clear();
        for record in batch.records() {
            record.write_key_text(&mut lines)?;
            lines.push(b'\t');
            record.write_value_text(&mut lines)?;
            lines.push(b'\n');
        }
        session.write(&lines)?;
    }
    Ok(())
}

pub fn head(session: &Session, words: &Words) -> Outcome {
    session.each(&words.operands, |entry| print_range(session, &entry.file()?.path, 0, GLIMPSE).map(drop));
    Ok(())
}

pub fn tail(session: &Session, words: &Words) -> Outcome {
    let pause = Duration::from_millis(words.number("-s")?.unwrap_or(5000));
    session.each(&words.operands, |entry| {
        let mut len = entry.file()?.len;
        let mut start = len.saturating_sub(GLIMPSE);
        loop {
            if start < len {
                start += print_range(session, entry.path(), start, len - start)?;
            }
            if !words.has("-f") {
                return Ok(());
            }
            session.flush()?;
            std::thread::sleep(pause);
            len = session.storage.status(entry.path())?.len;
            // A file that was cut short is followed from its new end.
            start = start.min(len);
        }
    });
    Ok(())
}
