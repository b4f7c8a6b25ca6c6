//! Merges the outputs of a worker's maps into one [`ShuffleFile`].

use std::io::{self, Write};
use std::iter::Peekable;
use std::slice;
use std::sync::Arc;

use super::blocks::Blocks;
use super::file::{BUFFER, Contents, PACKED_SUFFIX, ShuffleFile, entry_of};
use super::merge::Merger;
use super::mixed::{Unmixer, join};
use super::output::{MapOutput, common_shape};
use super::passes::shorten;
use super::run::{Coding, Extent, Run, RunWriter, Segment};
use super::store::Shuffle;
use crate::fs::{CreateOptions, FsPath, Storage};
use crate::{Cancel, Result};

/// Opens a shuffle file. The byte after it is the version of its format.
const MAGIC: &[u8; 7] = b"HOWRUN\0";
const MOST_LISTED: usize = 16;

impl Shuffle {
    /// Writes a file named after `stem`, and gives an output for each of `members`.
    ///
    /// A member's maps are merged, so they must be neighbours in input order, and be listed in it.
    pub(crate) fn publish(
        &self,
        storage: Storage<'_>,
        stem: &FsPath,
        members: &[Vec<MapOutput>],
        partitions: usize,
        cancel: &Cancel,
    ) -> Result<Vec<MapOutput>> {
        common_shape(members.iter().flatten())?;
        // These runs are about to be dropped, and their spill files can go with them.
        self.retire_spill_files();
        let is_packed = self.packs_what_leaves();
        let path: FsPath = format!("{stem}{}", if is_packed { PACKED_SUFFIX } else { ".run" }).parse()?;
        let target = storage.create(&path, &CreateOptions::overwriting())?;
        let mut file =
            io::BufWriter::with_capacity(BUFFER, Summed { target, len: 0, sum: Default::default() });
        file.write_all(MAGIC)?;
        file.write_all(&[if is_packed || members.len() > 1 { 3 } else { 2 }])?;

        let mut extents = Vec::new();
        let mut offset = MAGIC.len() as u64 + 1;
        let mut widest_blocks = vec![0; members.len()];
        let room = self.budget.per_thread / members.len().max(1);
        let prepared = members.iter().map(|maps| Member::of(self, maps, partitions, room, cancel));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let mut unwritten = prepared.iter().map(Member::open).collect::<Result<Vec<_>>>()?;
        for slot in 0..partitions * members.len() {
            cancel.check()?;
            let (partition, member) = (slot / members.len(), slot % members.len());
            let written = match &mut unwritten[member] {
                Unwritten::Mixed(runs) => {
                    write_merged(is_packed, &mut file, |writer| runs.write(partition, writer))?
                }
                Unwritten::Apart(runs) => {
                    let is_due = |segment: &&Segment| segment.extent.partition == partition;
                    let segments = runs.iter_mut().filter_map(|run| run.next_if(is_due)).cloned().collect();
                    write_segment(
                        &shorten(self, segments, self.budget.per_thread, cancel)?,
                        is_packed,
                        &mut file,
                    )?
                }
            };
            if let Some((written, widest)) = written {
                extents.push(Extent { partition: slot, offset, ..written });
                offset += written.len();
                widest_blocks[member] = widest.max(widest_blocks[member]);
            }
        }
        let contents = if extents.len() <= MOST_LISTED {
            Contents::Listed(extents)
        } else {
            write_table(&extents, partitions * members.len(), &mut file)?;
            Contents::TableAt(offset)
        };
        let Summed { target, len, sum } = file.into_inner().map_err(io::IntoInnerError::into_error)?;
        target.finish()?;
        let file = Arc::new(ShuffleFile {
            path,
            len,
            checksum: sum.finalize(),
            contents,
            members: members.len() as u32,
        });
        let output_of =
            |member: usize| MapOutput::of_file(&members[member], file.clone(), member, widest_blocks[member]);
        Ok((0..members.len()).map(output_of).collect())
    }
}

/// The segments of the maps that become one output.
enum Member {
    /// Each holds all partitions.
    Mixed(Vec<Segment>),
    /// Those of each run, by partition.
    Apart(Vec<Vec<Segment>>),
}

enum Unwritten<'a> {
    Mixed(Unmixer<'a>),
    // Searching each of many runs for each partition would miss the cache at every step.
    Apart(Vec<Peekable<slice::Iter<'a, Segment>>>),
}

impl Member {
    fn of(
        shuffle: &Shuffle,
        maps: &[MapOutput],
        partitions: usize,
        room: usize,
        cancel: &Cancel,
    ) -> Result<Self> {
        let runs: Vec<&Run> = maps.iter().flat_map(MapOutput::runs).collect();
        let shortened = |runs: &[&Run]| shorten(shuffle, join(shuffle, runs)?, room, cancel);
        if runs.iter().all(|run| run.is_mixed()) {
            return shortened(&runs).map(Self::Mixed);
        }
        let apart = runs.chunk_by(|a, b| a.is_mixed() && b.is_mixed()).map(|stretch| {
            if !stretch[0].is_mixed() {
                return Ok(stretch[0].segments().collect());
            }
            let segments = shortened(stretch)?;
            let mut unmixer = Unmixer::new(&segments)?;
            let write = |writer: &mut RunWriter<'_>| {
                (0..partitions).try_for_each(|partition| unmixer.write(partition, writer))
            };
            Ok(shuffle.keep_run(u64::MAX, write)?.segments().collect())
        });
        apart.collect::<Result<_>>().map(Self::Apart)
    }

    fn open(&self) -> Result<Unwritten<'_>> {
        Ok(match self {
            Self::Mixed(segments) => Unwritten::Mixed(Unmixer::new(segments)?),
            Self::Apart(runs) => Unwritten::Apart(runs.iter().map(|run| run.iter().peekable()).collect()),
        })
    }
}

/// Writes one partition's segments as one, with checksums. Gives its lengths, and its widest block.
fn write_segment(
    segments: &[Segment],
    is_packed: bool,
    target: &mut dyn Write,
) -> Result<Option<(Extent, u32)>> {
    match segments {
        [] => Ok(None),
        [only] if only.coding.is_packed == is_packed => {
            copy_segment(only, target).map(|()| Some((only.extent, only.widest_block)))
        }
        [first, ..] => write_merged(is_packed, target, |writer| {
            Merger::of_whole(segments)?.write_to(writer, first.extent.partition)
        }),
    }
}

fn write_merged(
    is_packed: bool,
    target: &mut dyn Write,
    merge: impl FnOnce(&mut RunWriter<'_>) -> Result<()>,
) -> Result<Option<(Extent, u32)>> {
    let mut writer = RunWriter::new(target, Coding { is_checksummed: true, is_packed });
    merge(&mut writer)?;
    let mut written = writer.finish();
    Ok(written.extents.pop().map(|extent| (extent, written.widest_block)))
}

/// With nothing to merge, the blocks at most lack their checksums.
pub(super) fn copy_segment(segment: &Segment, target: &mut dyn Write) -> Result<()> {
    let mut blocks = Blocks::new(segment, 0..segment.extent.len());
    while let Some(payload) = blocks.next()? {
        target.write_all(
            [payload.len() as u32, crc32fast::hash(payload)].map(u32::to_le_bytes).as_flattened(),
        )?;
        target.write_all(payload)?;
    }
    Ok(())
}

fn write_table(extents: &[Extent], slots: usize, target: &mut dyn Write) -> io::Result<()> {
    let mut extents = extents.iter().copied().peekable();
    (0..slots).try_for_each(|slot| {
        let empty = Extent { partition: slot, offset: 0, data_len: 0, index_len: 0, records: 0 };
        target.write_all(&entry_of(&extents.next_if(|next| next.partition == slot).unwrap_or(empty)))
    })
}

/// Measures and sums what passes.
struct Summed<W> {
    target: W,
    len: u64,
    sum: crc32fast::Hasher,
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.target.write_all(bytes)?;
        self.sum.update(bytes);
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }
}
