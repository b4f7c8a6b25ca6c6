//! Extra merge passes, for more segments than the budget lets one merge read at once.

use super::blocks::READ_SIZE;
use super::merge::Merger;
use super::run::Segment;
use super::store::Shuffle;
use crate::{Cancel, Result};

/// So many segments are merged at once however large their records, or the passes would be too many.
const LEAST_FAN_IN: usize = 5;
const MAX_FAN_IN: usize = 4096;

/// The segments of one merge, and the memory that reading them takes.
#[derive(Clone, Copy, Default)]
struct Load {
    segments: usize,
    bytes: usize,
}

impl Load {
    fn with(self, segment: &Segment) -> Self {
        Self { segments: self.segments + 1, bytes: self.bytes + segment.reading_cost() }
    }

    /// Once `part` of it has become one segment that takes `bytes`.
    fn merged(self, part: Self, bytes: usize) -> Self {
        Self { segments: self.segments - part.segments + 1, bytes: self.bytes - part.bytes + bytes }
    }

    fn fits(self, room: usize) -> bool {
        self.segments <= LEAST_FAN_IN || self.segments <= MAX_FAN_IN && self.bytes <= room
    }
}

/// Merges neighbouring segments until the rest can be merged at once in `room` bytes.
pub(super) fn shorten(
    shuffle: &Shuffle,
    mut segments: Vec<Segment>,
    room: usize,
    cancel: &Cancel,
) -> Result<Vec<Segment>> {
    let mut all = segments.iter().fold(Load::default(), Load::with);
    while !all.fits(room) {
        let mut rest = std::mem::take(&mut segments).into_iter().peekable();
        while !all.fits(room) && rest.len() > 1 {
            cancel.check()?;
            let mut group = Vec::new();
            let mut load = Load::default();
            let mut cost_of_result = READ_SIZE;
            while let Some(next) = rest.next_if(|next| load.with(next).fits(room)) {
                load = load.with(&next);
                cost_of_result = cost_of_result.max(next.reading_cost());
                group.push(next);
                if group.len() > 1 && all.merged(load, cost_of_result).fits(room) {
                    break;
                }
            }
            let merged = merge_into_one(shuffle, &group)?;
            all = all.merged(load, merged.as_ref().map_or(0, Segment::reading_cost));
            segments.extend(merged);
        }
        segments.extend(rest);
    }
    Ok(segments)
}

fn merge_into_one(shuffle: &Shuffle, group: &[Segment]) -> Result<Option<Segment>> {
    let partition = group[0].extent.partition;
    // Its size has no useful bound, as a block starts by spelling out a key that may have been left out before.
    let run = shuffle.keep_run(u64::MAX, |writer| Merger::of_whole(group)?.write_to(writer, partition))?;
    Ok(run.segment(partition))
}
