//! Where runs live: in memory while the budget allows, else in spill files.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use memmap2::{MmapMut, UncheckedAdvice};
use parking_lot::Mutex;

use super::budget::{Budget, Reservation};
use super::buffer::SortBuffer;
use super::file::TablePages;
use super::pages::{self, HUGE_PAGE};
use super::run::{Coding, Run, RunWriter};
use crate::{Configuration, Result, ResultExt, keys};

/// Whether map output is compressed, with LZ4. If unset, only shuffle files on HDFS or an object store are.
const COMPRESS: &str = "mapreduce.map.output.compress";
const SPILL_WRITE: usize = 256 << 10;

/// The shuffle's state in one process.
pub struct Shuffle {
    pub budget: Budget,
    spill_folders: Vec<PathBuf>,
    /// Spill files that nobody is appending to, with their lengths. Each closes with its last run.
    idle_files: Mutex<Vec<(Weak<Store>, u64)>>,
    idle_buffers: Mutex<Vec<SortBuffer>>,
    pub(super) table_pages: TablePages,
    /// What the job says about compression, if anything.
    compresses: Option<bool>,
    is_far: AtomicBool,
}

/// Some bytes that were written once, and are read by many.
pub enum Store {
    Small(Vec<u8>, #[expect(dead_code, reason = "held for its drop")] Reservation),
    Large(MmapMut, #[expect(dead_code, reason = "held for its drop")] Reservation),
    /// A file with no name, so that not even `kill -9` leaves it behind.
    Spilled(File),
}

impl Store {
    pub fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Small(bytes, _) => Some(bytes),
            Self::Large(pages, _) => Some(pages),
            Self::Spilled(..) => None,
        }
    }

    /// Gives the whole huge pages within `done` back to the system, except those that lie within `done_before` too.
    ///
    /// Nobody may read those bytes again. The output's page cache then reuses their memory, which is several times
    /// quicker than touching new memory, and a spill that is dropped in time never reaches the disk.
    pub fn discard(&self, done: Range<u64>, done_before: u64) {
        let floor = |offset: u64| offset / HUGE_PAGE as u64 * HUGE_PAGE as u64;
        let start = floor(done_before).max(floor(done.start + HUGE_PAGE as u64 - 1));
        let Some(len @ 1..) = floor(done.end).checked_sub(start) else { return };
        // Both calls are only hints.
        match self {
            #[allow(unsafe_code)]
            // SAFETY: the pages stay mapped and only turn to zeros, and no slice of them is alive or made again.
            Self::Large(pages, _) => unsafe {
                drop(pages.unchecked_advise_range(UncheckedAdvice::DontNeed, start as usize, len as usize));
            },
            #[cfg(target_os = "linux")]
            Self::Spilled(file) => {
                use rustix::fs::{FallocateFlags, fallocate};
                _ = fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, start, len);
            }
            _ => {}
        }
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        match (self, self.in_memory()) {
            (Self::Spilled(file), _) => {
                file.read_exact_at(buffer, offset).context(|| "cannot read spilled map output")?
            }
            (_, bytes) => {
                buffer.copy_from_slice(&bytes.unwrap_or_default()[offset as usize..][..buffer.len()])
            }
        }
        Ok(())
    }
}

impl Shuffle {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let mut spill_folders: Vec<PathBuf> =
            conf.list(keys::LOCAL_DIR)?.into_iter().map(Into::into).collect();
        if spill_folders.is_empty() {
            spill_folders.push(std::env::temp_dir());
        }
        Ok(Self {
            budget: Budget::new(conf)?,
            spill_folders,
            idle_files: Mutex::default(),
            idle_buffers: Mutex::default(),
            table_pages: TablePages::default(),
            compresses: conf.get_raw(COMPRESS)?.map(|_| conf.flag(COMPRESS, false)).transpose()?,
            is_far: AtomicBool::new(false),
        })
    }

    /// Says that what leaves this process crosses a network, and so is compressed unless the job says not.
    pub fn cross_network(&self) {
        self.is_far.store(true, Relaxed);
    }

    pub(super) fn packs_what_leaves(&self) -> bool {
        self.compresses.unwrap_or_else(|| self.is_far.load(Relaxed))
    }

    /// Keeps the run that `write` writes, which is at most `most` bytes.
    pub(super) fn keep_run(
        &self,
        most: u64,
        write: impl FnOnce(&mut RunWriter<'_>) -> Result<()>,
    ) -> Result<Run> {
        let (store, start, (coding, written)) = self.keep(most, |target, to_disk| {
            let coding = Coding { is_checksummed: to_disk, is_packed: self.compresses == Some(true) };
            let mut writer = RunWriter::new(target, coding);
            write(&mut writer).map(|()| (coding, writer.finish()))
        })?;
        Ok(Run::new(store, start, coding, written))
    }

    /// Keeps what `write` writes, which is at most `most` bytes. It is told whether they go to disk.
    ///
    /// Gives their store, and where they start in it.
    pub(super) fn keep<T>(
        &self,
        most: u64,
        write: impl FnOnce(&mut dyn Write, bool) -> Result<T>,
    ) -> Result<(Arc<Store>, u64, T)> {
        let most = usize::try_from(most).unwrap_or(usize::MAX);
        let is_small = most < 2 * HUGE_PAGE;
        let Some(mut room) =
            self.budget.reserve(if is_small { most } else { most.saturating_add(HUGE_PAGE) })
        else {
            return self.spill(write);
        };
        if is_small {
            let mut bytes = Vec::with_capacity(most);
            let written = write(&mut bytes, false)?;
            bytes.shrink_to_fit();
            room.shrink_to(bytes.len());
            return Ok((Store::Small(bytes, room).into(), 0, written));
        }
        let mut pages = pages::allocate(most, 0)?;
        let mut target = io::Cursor::new(&mut pages[..]);
        let written = write(&mut target, false)?;
        room.shrink_to((target.position() as usize).next_multiple_of(HUGE_PAGE));
        Ok((Store::Large(pages, room).into(), 0, written))
    }

    fn spill<T>(
        &self,
        write: impl FnOnce(&mut dyn Write, bool) -> Result<T>,
    ) -> Result<(Arc<Store>, u64, T)> {
        let folder = &self.spill_folders[fastrand::usize(..self.spill_folders.len())];
        let place = || format!("cannot spill map output in {} ({})", folder.display(), keys::LOCAL_DIR);
        let idle = self.idle_files.lock().pop().and_then(|(file, len)| Some((file.upgrade()?, len)));
        let (store, start) = match idle {
            Some(open) => open,
            None => {
                let made = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
                (Arc::new(Store::Spilled(made.context(place)?)), 0)
            }
        };
        let mut target =
            io::BufWriter::with_capacity(SPILL_WRITE, Appender { store: &store, end: start, place: &place });
        let written = write(&mut target, true).and_then(|written| Ok(target.flush().map(|()| written)?));
        let end = target.into_parts().0.end;
        self.idle_files.lock().push((Arc::downgrade(&store), end));
        Ok((store, start, written?))
    }

    /// Sends later spills to new files, so that the present ones give back their space once their runs are dropped.
    pub(super) fn retire_spill_files(&self) {
        self.idle_files.lock().clear();
    }

    /// A sort buffer of `capacity` bytes; a used one if possible, as fresh memory is slow.
    pub(super) fn take_buffer(&self, capacity: usize) -> Result<SortBuffer> {
        let mut idle = self.idle_buffers.lock();
        match idle.iter().position(|buffer| buffer.capacity() == capacity) {
            Some(index) => Ok(idle.swap_remove(index)),
            None => SortBuffer::new(capacity),
        }
    }

    pub(super) fn return_buffer(&self, buffer: SortBuffer) {
        self.idle_buffers.lock().push(buffer);
    }

    /// Frees the sort buffers, whose share of the budget the merge needs.
    pub(super) fn free_buffers(&self) {
        self.idle_buffers.lock().clear();
    }
}

struct Appender<'a> {
    store: &'a Store,
    end: u64,
    place: &'a dyn Fn() -> String,
}

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Store::Spilled(file) = self.store else { return Err(io::ErrorKind::Unsupported.into()) };
        file.write_all_at(bytes, self.end).context(self.place)?;
        self.end += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
