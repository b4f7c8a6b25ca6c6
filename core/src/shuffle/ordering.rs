//! Which reducer a key goes to, and in which order keys arrive.

use std::sync::Arc;

use crate::record::{DataType, RecordTypes};
use crate::registry::{Plugin, PluginKind, Registry};
use crate::{Context, Result, bail, keys};

/// The most reduce tasks that a job may have.
const MAX_REDUCES: usize = 100_000;

/// Shares the keys among the reducers.
///
#[doc = include_str!("../../doc/ordering.md")]
pub trait Partitioner: Send + Sync {
    /// The record's reducer, below `partitions`. It is asked only when there are several.
    fn partition(&self, types: RecordTypes, key: &[u8], value: &[u8], partitions: usize) -> Result<usize>;

    /// False if more reducers would change what the job means.
    #[doc(hidden)]
    fn may_have_more_parts(&self) -> bool {
        true
    }

    /// How a profile shows a key, or the part of it that makes a group. None for one that is not the user's.
    #[doc(hidden)]
    fn key_text(&self, types: RecordTypes, key: &[u8]) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        types.key.write_text(&mut text, key).ok().map(|()| text)
    }
}

impl PluginKind for dyn Partitioner {
    const KIND: &'static str = "partitioner";
}

/// An order of keys: what Hadoop calls a comparator. It runs once a record, not once a comparison.
///
#[doc = include_str!("../../doc/ordering.md")]
pub trait SortOrder: Send + Sync {
    /// Appends bytes that sort, as unsigned bytes, the way the key should. Keys that tie keep their input order.
    fn write_sort_key(&self, out: &mut Vec<u8>, key_type: DataType, key: &[u8]) -> Result<()>;
}

impl PluginKind for dyn SortOrder {
    const KIND: &'static str = "comparator";
}

struct HashPartitioner;

impl Partitioner for HashPartitioner {
    fn partition(&self, types: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
        Ok(((types.key.hash(key) & i32::MAX) as u32 % partitions as u32) as usize)
    }
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let hash = Plugin::new::<dyn Partitioner>("hash", "by the key's hash in Hadoop", |_| {
        Ok(Arc::new(HashPartitioner))
    });
    registry.add(hash.also(&[
        "org.apache.hadoop.mapred.lib.HashPartitioner",
        "org.apache.hadoop.mapreduce.lib.partition.HashPartitioner",
    ]))
}

/// How one job's map output is arranged.
pub(crate) struct Ordering {
    /// The number of reduce tasks.
    pub partitions: usize,
    pub order: Option<Arc<dyn SortOrder>>,
    pub keys_sort_as_bytes: bool,
    pub partitioner: Arc<dyn Partitioner>,
}

impl Ordering {
    /// The order that the configuration names, for a job with or without a reducer.
    pub fn configured(context: &Context, has_reducer: bool) -> Result<Self> {
        let partitions = if has_reducer { context.conf().parse(keys::REDUCES)?.unwrap_or(1) } else { 0 };
        if partitions > MAX_REDUCES {
            bail!(Limit, "{} is {partitions}; the most is {MAX_REDUCES}", keys::REDUCES);
        }
        let partitioner =
            context.configured::<dyn Partitioner>(&[keys::PARTITIONER, keys::OLD_PARTITIONER])?;
        Ok(Self {
            partitions,
            order: context.configured(&[keys::COMPARATOR])?,
            keys_sort_as_bytes: false,
            partitioner: partitioner.unwrap_or_else(|| Arc::new(HashPartitioner)),
        })
    }

    /// Tries the job with another number of reducers. With fewer, keys that shared one still do.
    pub fn fold_into(&mut self, reduces: usize) {
        struct Folded(Arc<dyn Partitioner>, usize);
        impl Partitioner for Folded {
            fn partition(
                &self,
                types: RecordTypes,
                key: &[u8],
                value: &[u8],
                partitions: usize,
            ) -> Result<usize> {
                Ok(self.0.partition(types, key, value, self.1.max(partitions))? % partitions)
            }
        }
        self.partitioner = Arc::new(Folded(self.partitioner.clone(), self.partitions));
        self.partitions = reduces;
    }

    #[inline]
    pub fn partition(&self, types: RecordTypes, key: &[u8], value: &[u8]) -> Result<usize> {
        let partition = self.partitioner.partition(types, key, value, self.partitions)?;
        if partition >= self.partitions {
            bail!(Config, "the partitioner chose reducer {partition}, and there are {}", self.partitions);
        }
        Ok(partition)
    }
}
