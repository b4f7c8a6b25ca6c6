//! The stock jobs. They use the typed API as any other job would.

mod grep;
mod sort;
mod wordcount;

use howdah_core::{Registry, Result};

howdah_core::register_plugins!(register);

/// Adds `wordcount`, `sort` and `grep`.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_job("wordcount", "counts each word", wordcount::pipeline)?;
    registry.add_job("sort", "sorts lines, stably, by what comes before the first tab", sort::Sort)?;
    registry.add_job(
        "grep",
        "counts the matches of a regular expression, most frequent first",
        grep::Grep,
    )?;
    registry.add_job(grep::RANK, "the second job of grep", grep::Rank)?;
    registry.add_keys(&[sort::CUTS, grep::PATTERN]);
    registry.add(howdah_core::Plugin::new::<dyn howdah_core::task::Partitioner>(
        sort::PARTITIONER,
        "for `sort`: by range, and a hot key by its place",
        |context| Ok(std::sync::Arc::new(sort::Cuts::of(context)?)),
    ))?;
    Ok(())
}
