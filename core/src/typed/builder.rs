//! Builds a typed job's pipeline, with the compiler checking that its stages fit.

use std::marker::PhantomData;
use std::sync::Arc;

use super::stages::{MapStage, ReduceStage};
use super::{Data, Mapper, Reducer, Role};
use crate::Result;
use crate::engine::handle::Task;
use crate::engine::pipeline::{Combine, Pipeline};
use crate::record::{DataType, RecordTypes};
use crate::shuffle::combine::{Fold, Folded};
use crate::shuffle::ordering::{Partitioner, SortOrder};

/// A typed job up to its shuffle of keys `K` and values `V`.
#[must_use = "end the job with `reduce` or `map_only`"]
pub struct Mapped<K, V> {
    pipeline: Pipeline,
    grouping: Option<Arc<dyn SortOrder>>,
    types: PhantomData<fn(K, V)>,
}

impl Pipeline {
    /// Starts a typed job. `make` sets up the mapper for each attempt.
    pub fn map<M: Mapper>(
        make: impl Fn(&Task) -> Result<M> + Send + Sync + 'static,
    ) -> Mapped<M::Key, M::Value> {
        let pipeline =
            Self { keys_sort_as_bytes: true, ..Self::of_mapper(Arc::new(MapStage(Box::new(make)))) };
        Mapped { pipeline, grouping: None, types: PhantomData }
    }
}

impl<K: Data, V: Data> Mapped<K, V> {
    /// Adds the mapper for the input that [`Job::add_tagged_input`](crate::Job::add_tagged_input) gave `tag`.
    ///
    /// A key's values from the plain input come first, then those of each tag in the order that the job added them.
    pub fn map_tagged<M>(
        mut self,
        tag: &str,
        make: impl Fn(&Task) -> Result<M> + Send + Sync + 'static,
    ) -> Self
    where
        M: Mapper<Key = K, Value = V>,
    {
        self.pipeline.tagged_mappers.push((tag.to_owned(), Arc::new(MapStage(Box::new(make)))));
        self
    }

    /// Joins two values of one key before the shuffle, the earlier first. It must be associative, and may not run.
    pub fn combine(mut self, join: impl Fn(V, V) -> V + Send + Sync + 'static) -> Self {
        self.pipeline.combiner = Some(Combine::Fold(Arc::new(Typed::<V, _>(join, PhantomData))));
        self
    }

    /// Chooses a key's reducer, given the key and the number of reducers. The default is Hadoop's hash.
    pub fn partition_with(
        mut self,
        choose: impl Fn(K::Ref<'_>, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.pipeline.partitioner = Some(Arc::new(Typed::<K, _>(choose, PhantomData)));
        self
    }

    /// Sorts keys by what `order` makes of them, in place of their natural order. Keys that tie are one group.
    pub fn sort_by<S: Data>(mut self, order: impl Fn(K::Ref<'_>) -> S + Send + Sync + 'static) -> Self {
        self.pipeline.order = Some(Arc::new(Typed::<K, _>(order, PhantomData)));
        self
    }

    /// Gives the reducer one call for all neighbouring keys of which `group` makes the same: a secondary sort.
    ///
    /// Unless [`partition_with`](Self::partition_with) says otherwise, keys are also partitioned by their group.
    pub fn group_by<G: Data>(mut self, group: impl Fn(K::Ref<'_>) -> G + Send + Sync + 'static) -> Self {
        self.grouping = Some(Arc::new(Typed::<K, _>(group, PhantomData)));
        self.pipeline.partitioner =
            self.pipeline.partitioner.or_else(|| by_group(self.grouping.clone(), G::HASHED_AS));
        self
    }

    /// Ends the job with a reducer, which `make` sets up for each attempt.
    pub fn reduce<R: Reducer<K, V>>(
        self,
        make: impl Fn(&Task) -> Result<R> + Send + Sync + 'static,
    ) -> Pipeline {
        let Self { mut pipeline, grouping, .. } = self;
        let grouping = grouping.or_else(|| pipeline.order.clone());
        pipeline.partitioner = pipeline.partitioner.or_else(|| by_group(grouping.clone(), DataType::Text));
        pipeline.reducer_groups = grouping.is_some();
        pipeline.reducer = Some(Arc::new(ReduceStage { make: Box::new(make), grouping, input: PhantomData }));
        pipeline
    }

    /// Ends the job with no shuffle: each map task writes a part.
    pub fn map_only(self) -> Pipeline {
        self.pipeline
    }
}

/// A user's function of `D`, as one of the engine's functions of bytes.
struct Typed<D, F>(F, PhantomData<fn(D)>);

impl<V: Data, F: Fn(V, V) -> V + Send + Sync> Fold for Typed<V, F> {
    #[inline]
    fn fold(&self, total: &mut [u8], value: &[u8], resized: &mut Vec<u8>) -> Result<Folded> {
        let joined = self.0(V::decode(Role::Value, total)?, V::decode(Role::Value, value)?);
        resized.clear();
        joined.encode(Role::Value, resized)?;
        // A length that is known while compiling makes the copy a single move.
        let len = V::WIDTH.unwrap_or(resized.len());
        if len != total.len() {
            return Ok(Folded::Resized);
        }
        total[..len].copy_from_slice(&resized[..len]);
        Ok(Folded::InPlace)
    }

    #[inline]
    fn width(&self) -> Option<usize> {
        V::WIDTH
    }
}

impl<K: Data, F: Fn(K::Ref<'_>, usize) -> usize + Send + Sync> Partitioner for Typed<K, F> {
    fn partition(&self, _: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
        Ok(self.0(K::view(Role::Key, key)?, partitions))
    }
}

impl<K: Data, S: Data, F: Fn(K::Ref<'_>) -> S + Send + Sync> SortOrder for Typed<K, F> {
    fn write_sort_key(&self, out: &mut Vec<u8>, _: DataType, key: &[u8]) -> Result<()> {
        self.0(K::view(Role::Key, key)?).encode(Role::Key, out)
    }
}

/// Keeps each group at one reducer.
fn by_group(grouping: Option<Arc<dyn SortOrder>>, hashed_as: DataType) -> Option<Arc<dyn Partitioner>> {
    struct ByGroup(Arc<dyn SortOrder>, DataType);
    impl Partitioner for ByGroup {
        fn partition(&self, types: RecordTypes, key: &[u8], _: &[u8], partitions: usize) -> Result<usize> {
            let mut group = Vec::new();
            self.0.write_sort_key(&mut group, types.key, key)?;
            Ok((self.1.hash(&group) & i32::MAX) as usize % partitions)
        }
    }
    Some(Arc::new(ByGroup(grouping?, hashed_as)))
}
