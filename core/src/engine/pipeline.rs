//! A job as the engine sees it: stages that turn batches of bytes into batches of bytes.

use std::path::Path;
use std::sync::Arc;

use super::handle::Task;
use crate::record::{Batch, RecordSink, RecordSource, RecordTypes};
use crate::registry::PluginKind;
use crate::shuffle::combine::{Fold, Operator};
use crate::shuffle::ordering::{Ordering, Partitioner, SortOrder};
use crate::{Context, Result};

/// A mapper, combiner or reducer, below any types.
///
#[doc = include_str!("../../doc/stage.md")]
pub trait Stage: Send + Sync {
    /// Sets up for one attempt.
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>>;

    /// The types that it writes, if it knows them in advance. They label a part that has no record.
    fn output_types(&self) -> Option<RecordTypes> {
        None
    }

    /// As a reducer: whether several instances may each take some of the keys, in no set order.
    fn is_stateless(&self) -> bool {
        false
    }

    /// Writes `input` and an executable `run.sh` into `folder`, so that a debugger can run the stage without Howdah.
    ///
    /// Returns false, having read nothing, if the stage is part of this program.
    fn write_reproduction(
        &self,
        _task: &Task,
        _input: &mut dyn RecordSource,
        _folder: &Path,
    ) -> Result<bool> {
        Ok(false)
    }
}

/// A stage that is registered by name stands in for a Java class in a streaming command.
impl PluginKind for dyn Stage {
    const KIND: &'static str = "stage";
}

/// The stage that passes records on unchanged.
pub struct Identity;

impl Stage for Identity {
    fn start<'a>(&'a self, _: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Self))
    }
}

impl Operator for Identity {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let mut batch = Batch::default();
        while input.refill(&mut batch)? {
            output.write(&mut batch)?;
        }
        Ok(())
    }
}

/// A job's combiner.
#[derive(Clone)]
pub enum Combine {
    /// Joins each value to its key's total on arrival.
    Fold(Arc<dyn Fold>),
    /// Reduces each sorted buffer.
    Sorted(Arc<dyn Stage>),
}

/// The code of a job. [`Pipeline::map`] starts a typed one, and [`Pipeline::of_stages`] one on raw batches.
#[derive(Clone)]
pub struct Pipeline {
    pub(crate) mapper: Arc<dyn Stage>,
    pub(crate) tagged_mappers: Vec<(String, Arc<dyn Stage>)>,
    pub(crate) combiner: Option<Combine>,
    pub(crate) reducer: Option<Arc<dyn Stage>>,
    pub(crate) partitioner: Option<Arc<dyn Partitioner>>,
    pub(crate) order: Option<Arc<dyn SortOrder>>,
    /// Typed keys are encoded in their order, whatever type they are labelled with for hashing.
    pub(crate) keys_sort_as_bytes: bool,
    /// The reducer groups keys its own way, and so counts the groups itself.
    pub(crate) reducer_groups: bool,
}

impl Pipeline {
    /// A job of two stages. Its partitioner and order come from the configuration.
    pub fn of_stages(mapper: Arc<dyn Stage>, reducer: Arc<dyn Stage>) -> Self {
        Self { reducer: Some(reducer), ..Self::of_mapper(mapper) }
    }

    pub(crate) fn of_mapper(mapper: Arc<dyn Stage>) -> Self {
        let (tagged_mappers, combiner, reducer, partitioner, order) = Default::default();
        let (keys_sort_as_bytes, reducer_groups) = (false, false);
        Self {
            mapper,
            tagged_mappers,
            combiner,
            reducer,
            partitioner,
            order,
            keys_sort_as_bytes,
            reducer_groups,
        }
    }

    /// Adds the mapper for the input that [`Job::add_tagged_input`](crate::Job::add_tagged_input) gave `tag`.
    #[must_use]
    pub fn with_tagged_mapper(mut self, tag: &str, mapper: Arc<dyn Stage>) -> Self {
        self.tagged_mappers.push((tag.to_owned(), mapper));
        self
    }

    /// Adds a combiner, which gets sorted parts of a map task's output, any number of times.
    #[must_use]
    pub fn with_combiner(self, combiner: Arc<dyn Stage>) -> Self {
        Self { combiner: Some(Combine::Sorted(combiner)), ..self }
    }

    /// What the pipeline brings wins over what the configuration names.
    pub(crate) fn ordering(&self, context: &Context) -> Result<Ordering> {
        let named = Ordering::configured(context, self.reducer.is_some())?;
        Ok(Ordering {
            partitions: named.partitions,
            order: self.order.clone().or(named.order),
            keys_sort_as_bytes: self.keys_sort_as_bytes,
            partitioner: self.partitioner.clone().unwrap_or(named.partitioner),
        })
    }

    pub(crate) fn mapper_for(&self, tag: Option<&str>) -> &Arc<dyn Stage> {
        let own = self.tagged_mappers.iter().find(|(known, _)| Some(known.as_str()) == tag);
        own.map_or(&self.mapper, |(_, mapper)| mapper)
    }
}
