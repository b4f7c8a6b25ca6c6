//! `combine`: the splits of Hadoop's `CombineFileInputFormat`.
//!
//! Blocks are cut into chunks. Hosts take turns to fill a split from the chunks that they hold, then racks do,
//! and what is left is packed wherever it lies.

use std::collections::{BTreeSet, HashMap};

use super::HumanBytes;
use super::{DEFAULT_RACK, check_count, max_size, total_bytes};
use crate::format::{Cuts, InputFile, Split, SplitStrategy};
use crate::fs::BlockLocation;
use crate::{Context, Result, bail, keys};

const LEAST_PER_HOST: &str = "mapreduce.input.fileinputformat.split.minsize.per.node";
const LEAST_PER_RACK: &str = "mapreduce.input.fileinputformat.split.minsize.per.rack";
/// Storage without hosts packs as one host does. Hadoop calls it `localhost`.
const ANY_HOST: &str = "";

pub struct Combine;

impl SplitStrategy for Combine {
    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        let least = |key| Result::<_>::Ok(context.conf().size(key)?.filter(|&size| size > 0));
        let (per_host, per_rack, most) = (least(LEAST_PER_HOST)?, least(LEAST_PER_RACK)?, max_size(context)?);
        if ![per_host, per_rack, Some(most)].into_iter().flatten().is_sorted() {
            bail!(Config, "{LEAST_PER_HOST}, {LEAST_PER_RACK} and {} must ascend", keys::SPLIT_MAX_SIZE);
        }
        check_count(total_bytes(files) / most)?;
        // Each tagged input may have its own format and mapper.
        let inputs = files.chunk_by(|a, b| a.source() == b.source());
        Ok(inputs.flat_map(|files| Pool::new(files, most).pack(per_host, per_rack)).collect())
    }

    fn explain(&self, context: &Context, _: &[InputFile]) -> Result<Option<String>> {
        Ok(Some(match max_size(context)? {
            u64::MAX => format!("files are packed without a bound, as {} is not set", keys::SPLIT_MAX_SIZE),
            most => {
                format!("files are packed until a split has {} ({})", HumanBytes(most), keys::SPLIT_MAX_SIZE)
            }
        }))
    }
}

struct Chunk<'a> {
    file: &'a InputFile,
    start: u64,
    end: u64,
    block: Option<&'a BlockLocation>,
    is_taken: bool,
}

impl<'a> Chunk<'a> {
    /// Each host that holds it, with its rack.
    fn places(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let copies = self.block.into_iter().flat_map(|block| {
            let racks = block.racks.iter().map(String::as_str).chain(std::iter::repeat(DEFAULT_RACK));
            block.hosts.iter().map(String::as_str).zip(racks)
        });
        copies.chain((self.block.is_none() && self.end > self.start).then_some((ANY_HOST, DEFAULT_RACK)))
    }
}

/// A host or a rack, with the chunks that it has not yet looked at.
struct Holder<'a> {
    name: &'a str,
    chunks: std::vec::IntoIter<usize>,
    has_split: bool,
}

struct Pool<'a> {
    chunks: Vec<Chunk<'a>>,
    most: u64,
    hosts_of_rack: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Pool<'a> {
    fn new(files: &'a [InputFile], most: u64) -> Self {
        let mut chunks = Vec::with_capacity(files.len());
        for file in files {
            let (len, mut start) = (file.status().len, 0);
            loop {
                let block = file.blocks_in(start, len).next().map(|(block, _)| block);
                let left = block.map_or(len, |block| len.min(block.start + block.len)) - start;
                // Two halves, rather than a full chunk and a sliver.
                let size = if left > most && left / 2 < most { left / 2 } else { left.min(most) };
                let end =
                    if matches!(file.cuts(), Cuts::Nowhere(_)) { len } else { file.next_cut(start + size) };
                chunks.push(Chunk { file, start, end, block, is_taken: false });
                start = end;
                if start == len {
                    break;
                }
            }
        }
        let mut hosts_of_rack = HashMap::<_, BTreeSet<_>>::new();
        for (host, rack) in chunks.iter().flat_map(Chunk::places).filter(|&(_, rack)| rack != DEFAULT_RACK) {
            hosts_of_rack.entry(rack).or_default().insert(host);
        }
        Self { chunks, most, hosts_of_rack }
    }

    fn pack(mut self, per_host: Option<u64>, per_rack: Option<u64>) -> Vec<Split> {
        let (mut splits, mut strays) = (Vec::new(), Vec::new());
        let mut hosts = self.holders(|chunk| chunk.places().map(|(host, _)| host).collect());
        while !hosts.is_empty() {
            hosts.retain_mut(|host| {
                let (taken, bytes) = self.take(&mut host.chunks);
                if bytes >= per_host.filter(|_| !host.has_split).unwrap_or(self.most) {
                    splits.push(self.split(&taken, [host.name].into_iter().filter(|&name| name != ANY_HOST)));
                    host.has_split = true;
                } else {
                    taken.into_iter().for_each(|index| self.chunks[index].is_taken = false);
                }
                bytes >= self.most
            });
        }
        let mut racks = self.holders(|chunk| match chunk.places().next() {
            Some(_) => chunk.places().map(|(_, rack)| rack).collect(),
            None => vec![DEFAULT_RACK],
        });
        while !racks.is_empty() {
            racks.retain_mut(|rack| {
                let (taken, bytes) = self.take(&mut rack.chunks);
                if bytes >= per_rack.unwrap_or(self.most) {
                    splits.push(self.split(&taken, self.hosts_in([rack.name].into())));
                } else {
                    strays.extend(taken);
                }
                bytes >= self.most
            });
        }
        strays.iter().for_each(|&index| self.chunks[index].is_taken = false);
        let mut strays = strays.into_iter();
        while strays.len() > 0 {
            let (taken, _) = self.take(&mut strays);
            let racks = taken.iter().flat_map(|&index| self.chunks[index].places()).map(|(_, rack)| rack);
            splits.push(self.split(&taken, self.hosts_in(racks.collect())));
        }
        splits
    }

    /// Hadoop's holders take turns in the order of a Java `HashMap`: by bucket, then by arrival.
    fn holders(&self, names_of: impl Fn(&Chunk<'a>) -> Vec<&'a str>) -> Vec<Holder<'a>> {
        let mut held = HashMap::<&str, (usize, Vec<usize>)>::new();
        for (index, chunk) in self.chunks.iter().enumerate() {
            for name in names_of(chunk) {
                let arrival = held.len();
                held.entry(name).or_insert((arrival, Vec::new())).1.push(index);
            }
        }
        let buckets = (held.len() * 4).div_ceil(3).next_power_of_two().max(16);
        let bucket = |name: &str| {
            let hash =
                name.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
            (hash ^ (hash >> 16)) as usize % buckets
        };
        let mut held: Vec<_> = held.into_iter().collect();
        held.sort_by_cached_key(|(name, (arrival, _))| (bucket(name), *arrival));
        let holder = |(name, (_, chunks)): (_, (_, Vec<_>))| Holder {
            name,
            chunks: chunks.into_iter(),
            has_split: false,
        };
        held.into_iter().map(holder).collect()
    }

    /// Takes the free ones of `candidates` until they fill a split.
    fn take(&mut self, candidates: &mut impl Iterator<Item = usize>) -> (Vec<usize>, u64) {
        let (mut taken, mut bytes) = (Vec::new(), 0);
        while bytes < self.most
            && let Some(index) = candidates.find(|&index| !self.chunks[index].is_taken)
        {
            let chunk = &mut self.chunks[index];
            chunk.is_taken = true;
            bytes += chunk.end - chunk.start;
            taken.push(index);
        }
        (taken, bytes)
    }

    fn hosts_in(&self, racks: BTreeSet<&str>) -> BTreeSet<&'a str> {
        racks.into_iter().filter_map(|rack| self.hosts_of_rack.get(rack)).flatten().copied().collect()
    }

    fn split(&self, taken: &[usize], hosts: impl IntoIterator<Item = &'a str>) -> Split {
        let chunks = taken.iter().map(|&index| &self.chunks[index]);
        let ranges = chunks.map(|chunk| chunk.file.range(chunk.start, chunk.end)).collect();
        Split { hosts: hosts.into_iter().map(Into::into).collect(), ..Split::new(ranges) }
    }
}
