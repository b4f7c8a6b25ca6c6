//! `mapred` and `mapreduce`: Hadoop's two `FileInputFormat`s, which cut each file into pieces of one size.

use std::cmp::Reverse;

use super::HumanBytes;
use super::{DEFAULT_RACK, check_count, max_size, min_size, total_bytes, wanted_maps};
use crate::format::{Cuts, InputFile, Split, SplitStrategy};
use crate::{Context, Result, keys};

pub enum ByBlock {
    OldApi,
    NewApi,
}

impl ByBlock {
    /// What a block's size is held between. The lower bound wins.
    fn bounds(&self, context: &Context, files: &[InputFile]) -> Result<(u64, u64)> {
        let most = match self {
            Self::OldApi => total_bytes(files) / wanted_maps(context)?.unwrap_or(1),
            Self::NewApi => max_size(context)?,
        };
        Ok((min_size(context)?, most))
    }

    fn hosts(&self, file: &InputFile, start: u64, end: u64) -> Vec<String> {
        let mut blocks = file.blocks_in(start, end).map(|(block, _)| block);
        match (self, blocks.next(), blocks.last()) {
            (Self::OldApi, _, Some(last)) => nearest_by_rack(file, start, end, last.hosts.len()),
            (_, first, _) => first.map(|block| block.hosts.clone()).unwrap_or_default(),
        }
    }
}

impl SplitStrategy for ByBlock {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let (least, most) = self.bounds(context, files)?;
        let size_of = |file: &InputFile| least.max(most.min(file.status().block_size));
        let cuttable = files.iter().filter(|file| *file.cuts() == Cuts::Anywhere);
        check_count(cuttable.map(|file| file.status().len / size_of(file)).sum())?;
        let mut splits = Vec::with_capacity(files.len());
        for file in files {
            let (len, size) = (file.status().len, size_of(file));
            let mut start = 0;
            loop {
                // The last split may be a tenth too long, rather than leave a sliver.
                let end =
                    if (len - start) as f64 / size as f64 > 1.1 { file.next_cut(start + size) } else { len };
                let hosts = self.hosts(file, start, end);
                splits.push(Split { hosts, ..Split::new(vec![file.range(start, end)]) });
                start = end;
                if start == len {
                    break;
                }
            }
        }
        Ok(splits)
    }

    fn explain(&self, context: &Context, files: &[InputFile]) -> Result<Option<String>> {
        let (least, most) = self.bounds(context, files)?;
        let Some(largest) = files.iter().map(InputFile::status).max_by_key(|file| file.len) else {
            return Ok(None);
        };
        let (size, origin) = match self {
            _ if least > most.min(largest.block_size) => (least, keys::SPLIT_MIN_SIZE.into()),
            _ if most >= largest.block_size => (largest.block_size, "the block size".into()),
            Self::OldApi => (most, format!("the input's size over {}", keys::MAPS)),
            Self::NewApi => (most, keys::SPLIT_MAX_SIZE.into()),
        };
        Ok(Some(format!("one for each file, or for each {} of a longer one ({origin})", HumanBytes(size))))
    }
}

/// `count` hosts: the racks that hold the most of the range come first, and in each the hosts that do.
fn nearest_by_rack(file: &InputFile, start: u64, end: u64, count: usize) -> Vec<String> {
    let (mut racks, mut hosts) = (Vec::new(), Vec::new());
    for (block, bytes) in file.blocks_in(start, end) {
        let mut counted = Vec::new();
        for (index, host) in block.hosts.iter().enumerate() {
            let rack = block.racks.get(index).map_or(DEFAULT_RACK, String::as_str);
            add(&mut hosts, (rack, host), bytes);
            if !counted.contains(&rack) {
                counted.push(rack);
                add(&mut racks, rack, bytes);
            }
        }
    }
    racks.sort_by_key(|&(_, bytes)| Reverse(bytes));
    hosts.sort_by_key(|&((rack, _), bytes)| (racks.iter().position(|known| known.0 == rack), Reverse(bytes)));
    hosts.into_iter().take(count).map(|((_, host), _)| host.clone()).collect()
}

fn add<K: PartialEq>(totals: &mut Vec<(K, u64)>, key: K, bytes: u64) {
    match totals.iter_mut().find(|(known, _)| *known == key) {
        Some((_, total)) => *total += bytes,
        None => totals.push((key, bytes)),
    }
}
