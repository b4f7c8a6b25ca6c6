//! Splits that stay the same when other files come and go, and on any machine, so that their output can be reused.

use howdah_core::format::{InputFile, Split, SplitStrategy};
use howdah_core::{Context, Result, keys};
use twox_hash::XxHash3_128;

/// Up to this many files of an input get a task each.
const MOST_ALONE: usize = 256;
/// The bounds of a split's size. Between them it is the power of two that gives each worker about one split.
const SIZE: (u64, u64) = (1 << 20, 128 << 20);

/// How many splits a file gets whose own size decides.
const A_FILE: u64 = 8;

pub struct Stable {
    pub is_by_file: bool,
}

impl SplitStrategy for Stable {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let workers = context.conf().parse::<u64>(keys::SPLIT_WORKERS)?.unwrap_or(1).max(1);
        let mut splits = Vec::new();
        for source in files.chunk_by(|a, b| a.source() == b.source()) {
            let files: Vec<_> = source.iter().filter(|file| file.status().len > 0).collect();
            let total: u64 = files.iter().map(|file| file.status().len).sum();
            let files_a_split = files.len().div_ceil(MOST_ALONE).next_power_of_two() as u128;
            let (mut open, mut open_bytes) = (Split::default(), 0);
            for file in files {
                let len = file.status().len;
                let share = if self.is_by_file { len / A_FILE } else { total / workers };
                let size = share.clamp(SIZE.0, SIZE.1).next_power_of_two();
                if len > size || files_a_split == 1 {
                    splits.push(std::mem::take(&mut open));
                    splits.extend(cut(file, size));
                    open_bytes = 0;
                    continue;
                }
                open.ranges.push(file.range(0, len));
                open_bytes += len;
                // A file's own name says whether it ends a split, so a new file changes only the split that it joins.
                if XxHash3_128::oneshot(file.status().path.name().as_bytes()).is_multiple_of(files_a_split)
                    || open_bytes >= size
                {
                    splits.push(std::mem::take(&mut open));
                    open_bytes = 0;
                }
            }
            splits.push(open);
        }
        splits.retain(|split| !split.ranges.is_empty());
        Ok(splits)
    }
}

/// Even parts of at most about `size` bytes.
fn cut(file: &InputFile, size: u64) -> impl Iterator<Item = Split> {
    let len = file.status().len;
    let step = len.div_ceil(len.div_ceil(size));
    let next = move |&(_, end): &(u64, u64)| (end < len).then(|| (end, file.next_cut(end + step)));
    std::iter::successors(Some((0, file.next_cut(step))), next).map(|(start, end)| file.split(start, end))
}
