//! What can be said of a plan without running it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use howdah_core::format::{InputFile, Split};

pub struct Shape {
    /// Equal for plans with the same tasks in the same order.
    pub identity: u64,
    pub splits: usize,
    /// The largest split over the mean.
    pub skew: f64,
    /// The share of the bytes that each split's first host holds. None where storage names no host.
    pub locality: Option<f64>,
}

impl Shape {
    pub fn of(files: &[InputFile], splits: &[Split]) -> Self {
        let mut hasher = DefaultHasher::new();
        let mut near = 0;
        let mut is_located = false;
        for split in splits {
            (split.ranges.len(), &split.hosts, &split.extra).hash(&mut hasher);
            split
                .ranges
                .iter()
                .for_each(|range| (range.file_place, range.start, range.len).hash(&mut hasher));
            let held = bytes_by_host(files, split);
            is_located |= !held.is_empty();
            near += split.hosts.first().and_then(|host| held.get(host.as_str())).unwrap_or(&0);
        }
        let total = splits.iter().map(Split::bytes).sum::<u64>().max(1) as f64;
        let largest = splits.iter().map(Split::bytes).max().unwrap_or(0) as f64;
        Self {
            identity: hasher.finish(),
            splits: splits.len(),
            skew: (largest * splits.len() as f64 / total).max(1.0),
            locality: is_located.then_some(near as f64 / total),
        }
    }
}

/// How much of a split each host holds.
pub fn bytes_by_host<'a>(files: &'a [InputFile], split: &Split) -> BTreeMap<&'a str, u64> {
    let mut held = BTreeMap::new();
    for range in &split.ranges {
        let file = files.get(range.file_place as usize);
        for (block, bytes) in file.into_iter().flat_map(|file| file.blocks_in(range.start, range.end())) {
            block.hosts.iter().for_each(|host| *held.entry(host.as_str()).or_default() += bytes);
        }
    }
    held
}
