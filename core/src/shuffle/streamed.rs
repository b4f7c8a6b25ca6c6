//! One partition of a map task's output as a stream of bytes, for a runner whose cluster carries the shuffle.
//!
//! ```text
//! a block with the header in JSON, then the partition's segments as they are, not merged
//! ```

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::output::{MapOutput, fetch};
use super::publish::copy_segment;
use super::run::{Coding, Extent, Run, Written};
use super::store::Shuffle;
use super::wrapping::Shape;
use crate::fs::Storage;
use crate::{Cancel, Result, bail, stored};

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    place: (u64, u64),
    shape: Option<Shape>,
    extents: Vec<Extent>,
    #[serde(default)]
    is_packed: bool,
    #[serde(default)]
    widest_block: u32,
}

impl MapOutput {
    pub(crate) fn write_partition(
        &self,
        shuffle: &Shuffle,
        storage: Storage<'_>,
        partition: usize,
        target: &mut dyn Write,
    ) -> Result<()> {
        let segments = fetch(shuffle, storage, &[self], partition, &Cancel::default())?.segments;
        let is_packed = segments.iter().any(|segment| segment.coding.is_packed);
        let header = Header {
            place: self.place(),
            shape: self.shape,
            extents: segments.iter().map(|segment| Extent { offset: 0, ..segment.extent }).collect(),
            is_packed,
            widest_block: segments.iter().map(|segment| segment.widest_block).max().unwrap_or(0),
        };
        let header = stored::to_json(if is_packed { VERSION } else { 1 }, &header)?;
        target.write_all(
            [header.len() as u32, crc32fast::hash(&header)].map(u32::to_le_bytes).as_flattened(),
        )?;
        target.write_all(&header)?;
        segments.iter().try_for_each(|segment| copy_segment(segment, target))
    }

    pub(crate) fn read_partition(shuffle: &Shuffle, partition: usize, source: &mut dyn Read) -> Result<Self> {
        let (mut front, mut header) = ([[0; 4]; 2], Vec::new());
        source.read_exact(front.as_flattened_mut())?;
        let [len, checksum] = front.map(u32::from_le_bytes);
        source.take(len.into()).read_to_end(&mut header)?;
        if crc32fast::hash(&header) != checksum {
            bail!(Corrupt, "map output for partition {partition} is damaged: its header fails its checksum");
        }
        let Header { place, shape, extents, is_packed, widest_block } = stored::from_json(VERSION, &header)?;
        let mut runs = Vec::new();
        for extent in extents {
            if extent.partition != partition {
                bail!(Corrupt, "reducer {partition} was sent map output of partition {}", extent.partition);
            }
            let copy = |target: &mut dyn Write, _| Ok(io::copy(&mut source.take(extent.len()), target)?);
            let (store, start, copied) = shuffle.keep(extent.len(), copy)?;
            if copied < extent.len() {
                bail!(Corrupt, "map output for partition {partition} ends early");
            }
            let coding = Coding { is_checksummed: true, is_packed };
            let written =
                Written { extents: vec![Extent { offset: 0, ..extent }], widest_block, checksums: 0 };
            runs.push(Run::new(store, start, coding, written));
        }
        Ok(Self::of_runs(place, shape, runs))
    }
}
