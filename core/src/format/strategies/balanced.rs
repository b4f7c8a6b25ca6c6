//! `balanced`: few splits, weighed so that all workers end together.
//!
//! Work is counted in plain bytes. Each split takes a share of the work that is still to be planned, so the
//! first ones are long, which spreads the cost of a task, and the last are short, which leaves no idle tail.
//! A split's ranges are always neighbours, which keeps a key's values in input order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::HumanBytes;
use super::{check_count, max_size, min_size, wanted_maps};
use crate::format::{Cuts, InputFile, Split, SplitStrategy, codec_of};
use crate::{Context, Result, bail, keys, resources};

/// Opening a file costs about as much as reading this many bytes.
const OPEN_COST: u64 = 4 << 10;
/// A smaller task is not worth a worker, and a larger one is costly to repeat.
const SHARE: (u64, u64) = (4 << 20, 256 << 20);
/// The shortest splits are this many times shorter than a worker's whole part.
const FINEST: u64 = 32;

pub struct Balanced;

/// How much work a split should have.
struct Shares {
    workers: u64,
    least: u64,
    most: u64,
    /// What no split that can be cut may pass.
    bound: u64,
    /// The work of a stored byte of each file.
    weights: Vec<u32>,
}

impl Shares {
    fn new(context: &Context, files: &[InputFile]) -> Result<Self> {
        let workers = match context.conf().parse::<u32>(keys::SPLIT_WORKERS)? {
            Some(0) => bail!(Config, "{} must be at least 1", keys::SPLIT_WORKERS),
            Some(workers) => workers.into(),
            None => resources::threads(context.conf())? as u64,
        };
        let weigh = |file: &InputFile| {
            Ok(codec_of(context, &file.status().path)?.map_or(1, |codec| codec.weight().max(1)))
        };
        let weights = files.iter().map(weigh).collect::<Result<Vec<u32>>>()?;
        let works = files.iter().zip(&weights).map(|(file, &weight)| work(file.status().len, weight));
        let total = works.fold(0, u64::saturating_add);
        let load = total.saturating_add(OPEN_COST * files.len() as u64);
        let (least, most) = match (wanted_maps(context)?, context.conf().size(keys::SPLIT_SHARE)?) {
            (Some(maps), _) => (total.div_ceil(maps), total.div_ceil(maps)),
            (None, Some(most)) => {
                let even = load.div_ceil(load.div_ceil(most.max(1)).max(1));
                (even, even)
            }
            (None, None) => ((load / (workers * FINEST)).clamp(SHARE.0, SHARE.1), SHARE.1),
        };
        let (floor, bound) = (min_size(context)?, max_size(context)?.max(min_size(context)?));
        Ok(Self { workers, least: least.clamp(floor, bound), most: most.clamp(floor, bound), bound, weights })
    }

    fn next(&self, unplanned: u64) -> u64 {
        (unplanned / (2 * self.workers)).clamp(self.least, self.most)
    }

    fn of_range(&self, bytes: u64, weight: u32) -> u64 {
        work(bytes, weight).max(OPEN_COST.min(self.least / 8))
    }

    /// Whether the file is a task by itself, which the others are then planned around.
    fn stands_alone(&self, file: &InputFile, weight: u32) -> bool {
        matches!(file.cuts(), Cuts::Nowhere(_)) && work(file.status().len, weight) > self.least
    }
}

fn work(bytes: u64, weight: u32) -> u64 {
    bytes.saturating_mul(weight.into())
}

impl SplitStrategy for Balanced {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let shares = Shares::new(context, files)?;
        let weighed = || files.iter().zip(shares.weights.iter().copied());
        let shared = weighed().filter(|&(file, weight)| !shares.stands_alone(file, weight));
        let unplanned = shared
            .map(|(file, weight)| shares.of_range(file.status().len, weight))
            .fold(0, u64::saturating_add);
        check_count(unplanned / shares.most)?;
        let mut packer = Packer { shares: &shares, unplanned, open: Open::default(), done: Vec::new() };
        weighed().for_each(|(file, weight)| packer.add_file(file, weight));
        packer.close();
        packer.done.sort_by_key(|&(work, _)| Reverse(work));
        Ok(packer.done.into_iter().map(|(_, split)| split).collect())
    }

    fn keeps_order(&self) -> bool {
        true
    }

    fn explain(&self, context: &Context, files: &[InputFile]) -> Result<Option<String>> {
        let shares = Shares::new(context, files)?;
        let least = HumanBytes(shares.least);
        Ok(Some(match wanted_maps(context)? {
            _ if shares.least == shares.bound => format!("shares of {least} ({})", keys::SPLIT_MAX_SIZE),
            Some(_) => format!("shares of {least} (the input's weight over {})", keys::MAPS),
            None if context.conf().size(keys::SPLIT_SHARE)?.is_some() => {
                format!("shares of {least} ({})", keys::SPLIT_SHARE)
            }
            None if shares.workers == 1 => format!("shares that shrink to {least}, for one worker"),
            None => format!("shares that shrink to {least}, so that {} workers end together", shares.workers),
        }))
    }
}

/// The split that is being filled.
#[derive(Default)]
struct Open<'a> {
    split: Split,
    work: u64,
    /// The bytes of it that each host holds.
    held: BTreeMap<&'a str, u64>,
}

struct Packer<'a> {
    shares: &'a Shares,
    /// The work that is in no closed split, without the files that stand alone.
    unplanned: u64,
    open: Open<'a>,
    done: Vec<(u64, Split)>,
}

impl<'a> Packer<'a> {
    fn add_file(&mut self, file: &'a InputFile, weight: u32) {
        let (len, stands_alone) = (file.status().len, self.shares.stands_alone(file, weight));
        // Each tagged input may have its own format and mapper.
        if stands_alone || self.open.split.source() != file.source() {
            self.close();
        }
        if stands_alone {
            return self.done.push((work(len, weight), file.split(0, len)));
        }
        let mut start = 0;
        loop {
            let block = file.blocks_in(start, len).next().map(|(block, _)| block);
            // Half a share that one host holds is better than a whole one that must be fetched.
            if self.open.work * 2 >= self.share() && block.is_some_and(|block| self.is_far_from(&block.hosts))
            {
                self.close();
            }
            let share = self.share();
            let room = (share - self.open.work).div_ceil(weight.into());
            let slack = (share / 8).min(self.shares.bound - share) / u64::from(weight);
            let left = block.map_or(len, |block| len.min(block.start + block.len)) - start;
            let size = match block {
                _ if left <= room.saturating_add(slack) => left,
                Some(_) if self.open.work == 0 => left.div_ceil(left.div_ceil(room)),
                _ => room,
            };
            let end = file.next_cut(start + size);
            self.add_range(file, start, end, weight);
            if size < left || self.open.work >= share {
                self.close();
            }
            start = end;
            if start == len {
                return;
            }
        }
    }

    fn share(&self) -> u64 {
        self.shares.next(self.unplanned)
    }

    /// Whether none of `hosts` is among those that hold the most of the open split.
    fn is_far_from(&self, hosts: &[String]) -> bool {
        let most = self.open.held.values().max();
        most.is_some() && !hosts.iter().any(|host| self.open.held.get(host.as_str()) == most)
    }

    fn add_range(&mut self, file: &'a InputFile, start: u64, end: u64, weight: u32) {
        for (block, bytes) in file.blocks_in(start, end) {
            block.hosts.iter().for_each(|host| *self.open.held.entry(host).or_default() += bytes);
        }
        self.open.work = self.open.work.saturating_add(self.shares.of_range(end - start, weight));
        match self.open.split.ranges.last_mut() {
            Some(last) if start > 0 => last.len += end - start,
            _ => self.open.split.ranges.push(file.range(start, end)),
        }
    }

    fn close(&mut self) {
        let Open { mut split, work, held } = std::mem::take(&mut self.open);
        if split.ranges.is_empty() {
            return;
        }
        let mut held: Vec<_> = held.into_iter().collect();
        held.sort_by_key(|&(_, bytes)| Reverse(bytes));
        // A scheduler takes every named host to be as good as the first.
        let near = held.iter().take_while(|&&(_, bytes)| bytes * 4 >= held[0].1 * 3);
        split.hosts = near.map(|&(host, _)| host.into()).collect();
        split.ranges.shrink_to_fit();
        self.unplanned = self.unplanned.saturating_sub(work);
        self.done.push((work, split));
    }
}
