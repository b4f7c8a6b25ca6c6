//! Puts a job's parts on stdout.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use howdah_core::fs::{FsPath, ReadOptions};
use howdah_core::{Cancel, Context, Result, ResultExt};
use rustix::event::{PollFd, PollFlags, poll};

use crate::spool::folder_of_task;

static HAS_READER_LEFT: AtomicBool = AtomicBool::new(false);

/// From now on, jobs are killed as soon as nothing reads stdout.
pub fn stop_when_reader_leaves() -> Result<()> {
    std::thread::Builder::new().name("howdah-stdout".into()).spawn(|| {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let polled = rustix::io::retry_on_intr(|| poll(&mut watched, None));
        if polled.is_ok() && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            note_that_reader_left();
        }
    })?;
    Ok(())
}

fn note_that_reader_left() {
    HAS_READER_LEFT.store(true, Ordering::SeqCst);
    Cancel::interrupt().request();
}

pub fn has_reader_left() -> bool {
    HAS_READER_LEFT.load(Ordering::SeqCst)
}

/// A folder's parts in the order of their numbers.
pub fn parts_in(context: &Context, folder: &FsPath) -> Result<Vec<FsPath>> {
    let mut parts: Vec<FsPath> = context.storage().list(folder)?.into_iter().map(|file| file.path).collect();
    parts.retain(|part| part.name().starts_with("part-"));
    parts
        .sort_by_cached_key(|part| part.name().split(['-', '.']).find_map(|piece| piece.parse::<u64>().ok()));
    Ok(parts)
}

pub struct Printer {
    stdout: File,
    /// How many more lines it may print.
    left: Option<u64>,
}

impl Printer {
    pub fn new(limit: Option<u64>) -> Result<Self> {
        // The standard library's own would search every write for its last line.
        Ok(Self { stdout: io::stdout().as_fd().try_clone_to_owned()?.into(), left: limit })
    }

    pub fn is_full(&self) -> bool {
        self.left == Some(0)
    }

    pub fn print(&mut self, mut bytes: &[u8]) -> Result<()> {
        Cancel::interrupt().check()?;
        if let Some(left) = &mut self.left {
            let ends = memchr::memchr_iter(b'\n', bytes).take(usize::try_from(*left).unwrap_or(usize::MAX));
            let (lines, end) = ends.fold((0, 0), |(lines, _), end| (lines + 1, end + 1));
            *left -= lines;
            bytes = if *left == 0 { &bytes[..end] } else { bytes };
        }
        match self.stdout.write_all(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                note_that_reader_left();
                Cancel::interrupt().check()
            }
            written => written.context(|| "cannot write to stdout"),
        }
    }

    /// Prints the parts in `folder`, and removes each once it is printed.
    pub fn print_folder(&mut self, context: &Context, folder: &FsPath) -> Result<()> {
        for part in parts_in(context, folder)? {
            self.print_file(context, &part)?;
            context.storage().delete(&part, false)?;
        }
        Ok(())
    }

    pub fn print_file(&mut self, context: &Context, part: &FsPath) -> Result<()> {
        let (mut file, mut buffer) =
            (context.storage().open(part, &ReadOptions::default())?, vec![0; 256 << 10]);
        while !self.is_full()
            && let count @ 1.. = file.read(&mut buffer)?
        {
            self.print(&buffer[..count])?;
        }
        Ok(())
    }

    /// Prints each task's part as soon as it is spooled and has its turn, until the job has ended or it is full.
    pub fn follow(&mut self, context: &Context, output: &FsPath, has_ended: &AtomicBool) -> Result<()> {
        let mut next = 0;
        while !self.is_full() {
            let (was_over, folder) = (has_ended.load(Ordering::SeqCst), folder_of_task(output, next));
            match context.storage().find(&folder)? {
                Some(_) => self.print_folder(context, &folder).map(|()| next += 1)?,
                None if was_over => break,
                None => std::thread::park_timeout(Duration::from_millis(10)),
            }
        }
        Ok(())
    }
}
