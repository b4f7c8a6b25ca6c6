//! A shuffle file on shared storage, and how a reducer reads its piece. `docs/formats.md` specifies the bytes.
//!
//! ```text
//! MAGIC │ partition 0: a segment of each member │ partition 1: … │ a table with an entry for each of those slots
//! ```
//! A member is the merged output of some maps. All that one reducer needs lies together, so it is one read.
//! A file with few segments has no table: its description lists them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::output::one;
use super::run::{Coding, Extent, Segment};
use super::store::{Shuffle, Store};
use crate::fs::{FsPath, ReadOptions, Storage};
use crate::{Result, ResultExt, bail};

pub(super) const BUFFER: usize = 256 << 10;
/// Ends the name of a file whose blocks are compressed. Runners of every release pass a name on unchanged.
pub(super) const PACKED_SUFFIX: &str = ".lz4run";
/// A segment's offset, lengths and records, its slot, and the checksum of those.
const ENTRY: usize = 5 * 8 + 4;
/// A process keeps at most this many shuffle files open, to merge from them without a copy.
const MOST_OPEN: usize = 256;
/// Segments that are smaller on average are read together.
const WORTH_OPENING: u64 = 256 << 10;
/// A worker's reducers have neighbouring partitions, so a table is read a page at a time.
const LARGEST_PAGE: usize = 256 << 10;

/// Map output on shared storage.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShuffleFile {
    pub path: FsPath,
    pub len: u64,
    /// Equal for two files with the same bytes.
    pub checksum: u32,
    pub(super) contents: Contents,
    #[serde(default = "one")]
    pub(super) members: u32,
}

/// In these extents, `partition` holds the slot: the partition times the file's members, plus the member.
#[derive(Serialize, Deserialize)]
pub(super) enum Contents {
    Listed(Vec<Extent>),
    TableAt(u64),
}

/// The page of each file's table that this process read last.
#[derive(Default)]
pub(super) struct TablePages(Mutex<HashMap<FsPath, PageAt>>);

/// A page with its offset.
type PageAt = (u64, Arc<[u8]>);

/// One reducer's visit to its files.
pub(super) struct Fetch<'a> {
    pub shuffle: &'a Shuffle,
    pub storage: Storage<'a>,
    pub partition: usize,
    /// How many files it reads.
    pub files: usize,
    pub reads: AtomicUsize,
}

impl ShuffleFile {
    /// Each member's segment of the partition, if it has records.
    pub(super) fn fetch(&self, fetch: &Fetch<'_>) -> Result<Vec<Option<Segment>>> {
        let extents = self.extents(fetch)?;
        let mut segments = vec![None; self.members as usize];
        let Some((first, last)) = extents.first().zip(extents.last()) else { return Ok(segments) };
        let (store, start) = self.piece(fetch, first.offset..last.offset + last.len(), extents.len())?;
        let coding = Coding { is_checksummed: true, is_packed: self.path.name().ends_with(PACKED_SUFFIX) };
        for extent in &extents {
            let within = Extent {
                partition: fetch.partition,
                offset: start + extent.offset - first.offset,
                ..*extent
            };
            segments[extent.partition % self.members as usize] =
                Some(Segment { store: store.clone(), extent: within, coding, widest_block: 0 });
        }
        Ok(segments)
    }

    /// A store with these bytes, and where they start in it.
    fn piece(&self, fetch: &Fetch<'_>, bytes: Range<u64>, segments: usize) -> Result<(Arc<Store>, u64)> {
        let len = bytes.end - bytes.start;
        let may_stay_open =
            len >= WORTH_OPENING * segments as u64 && fetch.files * fetch.shuffle.budget.threads <= MOST_OPEN;
        if let Some(here) = fetch.storage.local_path(&self.path)?.filter(|_| may_stay_open) {
            fetch.reads.fetch_add(1, Relaxed);
            // Opened only for reading, so a reducer that frees its input cannot harm it.
            return Ok((Store::Spilled(File::open(here).context(|| &self.path)?).into(), bytes.start));
        }
        let mut source = self.open(fetch, bytes)?;
        let (store, start, copied) =
            fetch.shuffle.keep(len, |target, _| Ok(io::copy(&mut source, target)?))?;
        if copied < len {
            self.damaged("it is shorter than its task's report says")
        } else {
            Ok((store, start))
        }
    }

    fn open(&self, fetch: &Fetch<'_>, bytes: Range<u64>) -> Result<impl Read + use<>> {
        fetch.reads.fetch_add(1, Relaxed);
        let len = bytes.end - bytes.start;
        let options = ReadOptions { expected_end: Some(bytes.end), ..ReadOptions::starting_at(bytes.start) };
        let source = fetch.storage.open(&self.path, &options)?.take(len);
        Ok(BufReader::with_capacity(len.min(BUFFER as u64) as usize, source))
    }

    /// The partition's segments that have records, which follow each other in the file.
    fn extents(&self, fetch: &Fetch<'_>) -> Result<Vec<Extent>> {
        let members = self.members as usize;
        let slots = fetch.partition * members..(fetch.partition + 1) * members;
        let extents: Vec<Extent> = match &self.contents {
            Contents::Listed(all) => {
                all.iter().filter(|own| slots.contains(&own.partition)).copied().collect()
            }
            Contents::TableAt(table) => self.read_row(fetch, *table, slots)?,
        };
        let end_of =
            |extent: &Extent| extent.offset.checked_add(extent.data_len)?.checked_add(extent.index_len);
        let is_sound = extents.iter().all(|extent| end_of(extent).is_some_and(|end| end <= self.len))
            && extents.windows(2).all(|pair| end_of(&pair[0]) == Some(pair[1].offset));
        if is_sound { Ok(extents) } else { self.damaged("its segments do not follow each other") }
    }

    fn read_row(&self, fetch: &Fetch<'_>, table: u64, slots: Range<usize>) -> Result<Vec<Extent>> {
        let row = (slots.len() * ENTRY).max(1);
        let rows_a_page =
            ((fetch.shuffle.budget.per_thread / 4 / fetch.files).min(LARGEST_PAGE) / row).max(1);
        let start = table + (fetch.partition / rows_a_page * rows_a_page * row) as u64;
        let page = self.page(fetch, start..self.len.clamp(start, start + (rows_a_page * row) as u64))?;
        let Some(entries) = page.get(fetch.partition % rows_a_page * row..).and_then(|rest| rest.get(..row))
        else {
            return self.damaged("its table is cut short");
        };
        let mut extents = Vec::new();
        for (slot, entry) in slots.zip(entries.chunks(ENTRY)) {
            let mut fields = entry.as_chunks().0.iter().map(|&field| u64::from_le_bytes(field));
            let [offset, data_len, index_len, records] = std::array::from_fn(|_| fields.next().unwrap_or(0));
            let extent = Extent { partition: slot, offset, data_len, index_len, records };
            if entry != entry_of(&extent) {
                return self.damaged("its table fails its checksum");
            }
            extents.extend((records > 0).then_some(extent));
        }
        Ok(extents)
    }

    fn page(&self, fetch: &Fetch<'_>, bytes: Range<u64>) -> Result<Arc<[u8]>> {
        let pages = &fetch.shuffle.table_pages.0;
        if let Some((start, page)) = pages.lock().get(&self.path)
            && (*start..start + page.len() as u64) == bytes
        {
            return Ok(page.clone());
        }
        let mut page = Vec::new();
        self.open(fetch, bytes.clone())?.read_to_end(&mut page)?;
        let page: Arc<[u8]> = page.into();
        pages.lock().insert(self.path.clone(), (bytes.start, page.clone()));
        Ok(page)
    }

    fn damaged<T>(&self, how: &str) -> Result<T> {
        bail!(Corrupt, "the map output {} is damaged: {how}", self.path)
    }
}

pub(super) fn entry_of(&Extent { partition, offset, data_len, index_len, records }: &Extent) -> [u8; ENTRY] {
    let mut entry = [0; ENTRY];
    let (fields, checksum) = entry.split_at_mut(ENTRY - 4);
    fields.copy_from_slice(
        [offset, data_len, index_len, records, partition as u64].map(u64::to_le_bytes).as_flattened(),
    );
    checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
    entry
}
