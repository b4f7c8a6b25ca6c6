//! The split strategies that work for any format: Hadoop's three, `whole-file` and `balanced`.

mod balanced;
mod by_block;
mod combine;

use std::sync::Arc;

use self::by_block::ByBlock;
use unit_prefix::NumberPrefix;

use super::{InputFile, Split, SplitStrategy};
use crate::registry::{Plugin, Registry};
use crate::{Context, Result, bail, keys};

/// The most splits that a job may have.
const MAX_SPLITS: u64 = 10_000_000;
/// The rack of a host whose storage names none.
const DEFAULT_RACK: &str = "/default-rack";

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let all: [(&str, &str, Arc<dyn SplitStrategy>); 5] = [
        (
            "mapred",
            "Hadoop's old API: a block each, or less to reach mapreduce.job.maps",
            Arc::new(ByBlock::OldApi),
        ),
        (
            "mapreduce",
            "Hadoop's new API: a block each, within the least and greatest size",
            Arc::new(ByBlock::NewApi),
        ),
        ("combine", "packs files into splits of the greatest size", Arc::new(combine::Combine)),
        ("whole-file", "a split for each file", Arc::new(WholeFile)),
        ("balanced", "even shares of the work for the workers at hand", Arc::new(balanced::Balanced)),
    ];
    all.into_iter().try_for_each(|(name, summary, strategy)| {
        registry.add(Plugin::new(name, summary, move |_| Ok(strategy.clone())))
    })
}

fn total_bytes(files: &[InputFile]) -> u64 {
    files.iter().map(|file| file.status().len).sum()
}

fn min_size(context: &Context) -> Result<u64> {
    Ok(context.conf().size(keys::SPLIT_MIN_SIZE)?.unwrap_or(1).max(1))
}

fn max_size(context: &Context) -> Result<u64> {
    Ok(context.conf().size(keys::SPLIT_MAX_SIZE)?.filter(|&size| size > 0).unwrap_or(u64::MAX))
}

fn wanted_maps(context: &Context) -> Result<Option<u64>> {
    Ok(context.conf().parse::<i64>(keys::MAPS)?.map(|maps| maps.max(1).unsigned_abs()))
}

fn check_count(count: u64) -> Result<()> {
    if count > MAX_SPLITS {
        bail!(Limit, "the input makes more than {MAX_SPLITS} splits; ask for larger ones");
    }
    Ok(())
}

struct WholeFile;

impl SplitStrategy for WholeFile {
    fn plan(&self, _: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        Ok(files.iter().map(|file| file.split(0, file.status().len)).collect())
    }
}

/// A size as people read it, such as `1.50 MiB`.
pub(crate) struct HumanBytes(pub u64);

impl std::fmt::Display for HumanBytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match NumberPrefix::binary(self.0 as f64) {
            NumberPrefix::Standalone(bytes) => write!(f, "{bytes:.0} B"),
            NumberPrefix::Prefixed(prefix, amount) => write!(f, "{amount:.2} {prefix}B"),
        }
    }
}
