//! What map tasks leave for the reducers, and how it reaches them.
//!
//! Three things carry it: this process's own runs, a [`ShuffleFile`] on any storage, and a host's shuffle, whose
//! stream becomes runs again on arrival.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::file::{Fetch, ShuffleFile};
use super::run::{Extent, Run, Segment};
use super::store::Shuffle;
use super::wrapping::Shape;
use crate::fs::Storage;
use crate::{Cancel, Error, ErrorKind, Result};

/// How many files a reducer reads at once.
const FETCHERS: usize = 8;
/// Fewer files of the machine's own tree than this are read sooner than threads start.
const WORTH_THREADS: usize = 32;

/// What a map task leaves for the reducers, or several that are neighbours in input order.
///
/// It can be serialised once it is in a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct MapOutput {
    place: (u64, u64),
    /// None if there was no record.
    pub(super) shape: Option<Shape>,
    location: Location,
    /// How many map tasks were merged into it.
    #[serde(default = "one")]
    maps: u32,
    /// Which of its file's outputs it is.
    #[serde(default)]
    member: u32,
    #[serde(default)]
    widest_block: u32,
}

pub(super) fn one() -> u32 {
    1
}

#[derive(Clone, Serialize, Deserialize)]
enum Location {
    File(Arc<ShuffleFile>),
    #[serde(skip)]
    Here(Arc<[Run]>),
}

impl MapOutput {
    pub(super) fn of_runs(place: (u64, u64), shape: Option<Shape>, runs: Vec<Run>) -> Self {
        let widest_block = runs.iter().map(|run| run.widest_block).max().unwrap_or(0);
        Self { place, shape, location: Location::Here(runs.into()), maps: 1, member: 0, widest_block }
    }

    /// What `merged` have become as output number `member` of `file`.
    pub(super) fn of_file(merged: &[Self], file: Arc<ShuffleFile>, member: usize, widest_block: u32) -> Self {
        Self {
            place: merged.first().map_or((0, 0), Self::place),
            shape: merged.iter().find_map(|output| output.shape),
            location: Location::File(file),
            maps: merged.len() as u32,
            member: member as u32,
            widest_block,
        }
    }

    /// Whether a job's only reducer freed it while reading. Only output that is not in a file can be spent.
    pub fn is_spent(&self) -> bool {
        self.runs().iter().any(|run| run.is_spent.load(SeqCst))
    }

    pub(crate) fn spend(&self) {
        self.runs().iter().for_each(|run| run.is_spent.store(true, SeqCst));
    }

    /// Its first split's place in input order.
    pub(crate) fn place(&self) -> (u64, u64) {
        self.place
    }

    pub(crate) fn maps(&self) -> usize {
        self.maps as usize
    }

    /// The bytes that it takes in this process.
    pub(crate) fn len(&self) -> u64 {
        self.runs().iter().flat_map(|run| &run.extents).map(Extent::len).sum()
    }

    /// Equal for two attempts at a map that wrote the same bytes in the same way.
    pub(crate) fn digest(&self) -> u64 {
        match self.file() {
            Some(file) => file.len << 32 | u64::from(file.checksum),
            None => self.runs().iter().fold(self.len(), |sum, run| sum.rotate_left(7) ^ run.digest()),
        }
    }

    pub(crate) fn file(&self) -> Option<&ShuffleFile> {
        if let Location::File(file) = &self.location { Some(file) } else { None }
    }

    pub(super) fn runs(&self) -> &[Run] {
        if let Location::Here(runs) = &self.location { runs } else { &[] }
    }

    /// Whether a reducer can read all of `partition`, as it was written.
    pub(crate) fn is_sound(&self, shuffle: &Shuffle, storage: Storage<'_>, partition: usize) -> Result<bool> {
        let check = || {
            for segment in fetch(shuffle, storage, &[self], partition, &Cancel::default())?.segments {
                let mut blocks = Blocks::new(&segment, 0..segment.extent.len());
                while blocks.next()?.is_some() {}
            }
            Result::<()>::Ok(())
        };
        match check() {
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => Ok(false),
            checked => checked.map(|()| true),
        }
    }
}

/// The types of the records in `outputs`, which must agree.
pub(super) fn common_shape<'a>(outputs: impl Iterator<Item = &'a MapOutput>) -> Result<Shape> {
    let mut shapes = outputs.filter_map(|output| output.shape);
    let shape = shapes.next().unwrap_or_default();
    if let Some(other) = shapes.find(|&other| other != shape) {
        crate::bail!(Config, "map tasks wrote records of two types, {:?} and {:?}", shape.types, other.types);
    }
    Ok(shape)
}

pub(super) struct Fetched {
    pub segments: Vec<Segment>,
    /// How often storage was asked for bytes.
    pub reads: usize,
}

/// One partition's segments, in the order of `outputs`. A file is read once, however many of them it holds.
pub(super) fn fetch(
    shuffle: &Shuffle,
    storage: Storage<'_>,
    outputs: &[&MapOutput],
    partition: usize,
    cancel: &Cancel,
) -> Result<Fetched> {
    let files: BTreeMap<_, _> =
        outputs.iter().filter_map(|output| output.file()).map(|file| (&file.path, file)).collect();
    let files: Vec<&ShuffleFile> = files.into_values().collect();
    let request = Fetch { shuffle, storage, partition, files: files.len(), reads: AtomicUsize::new(0) };
    let next = AtomicUsize::new(0);
    let fetch_some = || {
        let mut pieces = Vec::new();
        while let Some(file) = files.get(next.fetch_add(1, SeqCst)) {
            let piece = cancel.check().and_then(|()| file.fetch(&request));
            pieces.push((&file.path, piece.inspect_err(|_| next.store(files.len(), SeqCst))?));
        }
        Result::<_>::Ok(pieces)
    };
    let is_far = files.iter().any(|file| file.path.scheme() != "file") || files.len() >= WORTH_THREADS;
    let pieces = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..files.len().min(if is_far { FETCHERS } else { 1 }))
            .map(|_| scope.spawn(fetch_some))
            .collect();
        let mut pieces = BTreeMap::from_iter(fetch_some()?);
        for helper in helpers {
            pieces.extend(helper.join().map_err(|panic| Error::from_panic(&*panic))??);
        }
        Result::<_>::Ok(pieces)
    })?;
    let mut segments = Vec::with_capacity(outputs.len());
    for output in outputs {
        if output.runs().iter().any(Run::is_mixed) {
            crate::bail!(Usage, "a reducer was given map output that was meant for a shuffle file");
        }
        segments.extend(output.runs().iter().filter_map(|run| run.segment(partition)));
        let stored = output.file().and_then(|file| pieces[&file.path].get(output.member as usize)?.clone());
        segments.extend(stored.map(|segment| Segment { widest_block: output.widest_block, ..segment }));
    }
    Ok(Fetched { segments, reads: request.reads.into_inner() })
}
