//! The shuffle: map output is gathered, sorted into runs, kept in memory or spilled, and merged by key.
//!
//! ```text
//! batches ─► SortBuffer ─► sort ─► Run (a Segment per partition) ─► Merger, by key range ─► batches
//!            (+ FoldIndex)         in memory, or in a spill file
//! ```
//! Keys are compared as bytes and nothing else; any other order is first turned into such bytes.
//! Every step is stable and runs are merged in input order, so a key's values keep that order.

mod blocks;
mod budget;
mod buffer;
mod collector;
pub(crate) mod combine;
mod cursor;
mod digit;
mod file;
mod fold_index;
mod key_ranges;
mod merge;
mod mixed;
pub(crate) mod ordering;
mod output;
mod pages;
mod passes;
mod publish;
mod ranges;
mod run;
mod sort;
mod store;
mod streamed;
#[cfg(test)]
mod tests;
mod wrapping;

pub(crate) use collector::Collector;
pub use key_ranges::KeyRanges;
pub use output::MapOutput;
pub(crate) use ranges::Partition;
pub(crate) use store::Shuffle;
