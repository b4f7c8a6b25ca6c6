//! Map and reduce over any source and sink of records, with Hadoop's counters.

use std::sync::Arc;

use super::handle::Task;
use super::parallel::{Closed, in_key_order};
use super::pipeline::{Combine, Identity, Pipeline, Stage};
use super::sketch::Sketch;
use crate::base::counters::*;
use crate::contracts::figures::Phase;
use crate::record::{Batch, BatchView, RecordSink, RecordSource};
use crate::shuffle::combine::Operator;
use crate::shuffle::ordering::Ordering;
use crate::shuffle::{Collector, MapOutput, Partition, Shuffle};
use crate::{Context, Result, bail};

/// A reducer frees its input while reading only if there is this much.
const WORTH_FREEING: u64 = 16 << 20;

/// One job's code and shuffle in one process.
pub(crate) struct Engine {
    pub pipeline: Pipeline,
    pub ordering: Ordering,
    pub shuffle: Arc<Shuffle>,
}

impl Engine {
    pub fn new(context: &Context, pipeline: Pipeline) -> Result<Self> {
        let shuffle = Arc::new(Shuffle::new(context.conf())?);
        Ok(Self { ordering: pipeline.ordering(context)?, shuffle, pipeline })
    }

    pub fn reducer(&self) -> &dyn Stage {
        self.pipeline.reducer.as_deref().unwrap_or(&Identity)
    }

    /// Runs a mapper straight into `output`.
    pub fn map_into(
        task: &Task,
        mapper: &dyn Stage,
        input: &mut dyn RecordSource,
        output: &mut dyn RecordSink,
    ) -> Result<()> {
        Self::run_mapper(task, mapper, input, &mut Metered::new(task, Phase::Writing, output))
    }

    fn run_mapper(
        task: &Task,
        mapper: &dyn Stage,
        input: &mut dyn RecordSource,
        output: &mut Metered<'_, dyn RecordSink + '_>,
    ) -> Result<()> {
        let mut input = Metered::new(task, Phase::Reading, input);
        let mut operator = task.stopwatch.time(Phase::Start, || mapper.start(task))?;
        operator.process(&mut input, output)?;
        operator.finish(output)?;
        let mut counters = task.builtin.lock();
        counters.count(MAP_INPUT_RECORDS, input.records);
        counters.count(MAP_OUTPUT_RECORDS, output.records);
        counters.count(MAP_OUTPUT_BYTES, output.bytes);
        Ok(())
    }

    /// Runs a mapper into the shuffle. `place` is the input's place in input order.
    pub fn map(
        &self,
        task: &Task,
        mapper: &dyn Stage,
        input: &mut dyn RecordSource,
        place: (u64, u64),
        is_merged_later: bool,
    ) -> Result<MapOutput> {
        let (fold, combiner) = match &self.pipeline.combiner {
            Some(Combine::Fold(fold)) => (Some(&**fold), None),
            Some(Combine::Sorted(stage)) => (None, Some(stage.start(task)?)),
            None => (None, None),
        };
        let mut collector = Collector::new(&self.shuffle, &self.ordering, fold, combiner)?;
        collector.is_merged_later = is_merged_later;
        let mut output = Metered::new(task, Phase::Sort, &mut collector as &mut dyn RecordSink);
        output.sketch = Some(Sketch::new());
        Self::run_mapper(task, mapper, input, &mut output)?;
        output
            .sketch
            .iter()
            .for_each(|own| own.report(&*self.ordering.partitioner, &mut task.figures.lock()));
        let mut counters = Counters::default();
        let output = task.stopwatch.time(Phase::Sort, || collector.finish(place, &mut counters))?;
        counters.count(MAP_OUTPUT_MATERIALIZED_BYTES, output.len());
        task.builtin.lock().merge(&counters);
        Ok(output)
    }

    pub fn gather(&self, task: &Task, maps: &[MapOutput]) -> Result<Partition> {
        let index = task.attempt().task().index();
        task.pulse.excused(|| {
            Partition::gather(&self.shuffle, task.context().storage(), maps, index, task.cancel())
        })
    }

    /// Reduces the task's partition of `maps` into `output`, merging in up to `threads` threads.
    pub fn reduce(
        &self,
        task: &Task,
        maps: &[MapOutput],
        threads: usize,
        output: &mut dyn RecordSink,
    ) -> Result<()> {
        let mut partition = task.stopwatch.time(Phase::Shuffle, || self.gather(task, maps))?;
        if threads > 1 && partition.may_be_cut(&self.shuffle) {
            task.stopwatch.time(Phase::Shuffle, || partition.cut())?;
        }
        task.stopwatch.reassign(Phase::Shuffle, Phase::ExtraPasses, partition.extra_passes.as_nanos() as u64);
        task.figures.lock().bytes = partition.bytes;
        let (partition, reducer) = (&partition, self.reducer());
        let mut output = Metered::new(task, Phase::Writing, output);
        let mut run = |operator: &mut dyn Operator, source: &mut dyn RecordSource| {
            operator.process(&mut Accounted { task, partition, source }, &mut output)?;
            if reducer.is_stateless() { operator.finish(&mut Closed) } else { operator.finish(&mut output) }
        };
        let room = (threads.min(partition.ranges()), threads * self.shuffle.budget.per_thread);
        if partition.ranges() == 1 {
            run(&mut *reducer.start(task)?, &mut partition.range(0)?)?;
        } else if reducer.is_stateless() {
            task.figures.lock().is_parallel = true;
            // A retry then has to run the maps again, so only a first attempt does it.
            let is_only_reader = self.ordering.partitions == 1 && task.attempt().number() == 0;
            let frees_input = is_only_reader && partition.bytes >= WORTH_FREEING;
            maps.iter().filter(|_| frees_input).for_each(MapOutput::spend);
            let free = |range| {
                if frees_input {
                    partition.discard_through(range)
                }
            };
            in_key_order(task, partition, reducer, room, &free, |reduced| run(&mut Identity, reduced))?;
        } else {
            in_key_order(task, partition, &Identity, room, &|_| {}, |merged| {
                run(&mut *reducer.start(task)?, merged)
            })?;
        }
        let (records, groups) = partition.read_so_far();
        let mut counters = task.builtin.lock();
        counters.count(SHUFFLED_MAPS, maps.iter().map(MapOutput::maps).sum::<usize>() as u64);
        counters.count(REDUCE_SHUFFLE_BYTES, partition.bytes);
        if partition.reads > 0 {
            counters.add("Shuffle", "Reads from storage", partition.reads as i64);
        }
        counters.count(REDUCE_INPUT_RECORDS, records);
        counters.count(REDUCE_INPUT_GROUPS, if self.pipeline.reducer_groups { 0 } else { groups });
        counters.count(REDUCE_OUTPUT_RECORDS, output.records);
        Ok(())
    }
}

/// Counts what passes, and stops when the attempt is cancelled.
struct Metered<'a, T: ?Sized> {
    task: &'a Task,
    phase: Phase,
    sketch: Option<Sketch>,
    inner: &'a mut T,
    records: u64,
    bytes: u64,
}

impl<'a, T: ?Sized> Metered<'a, T> {
    fn new(task: &'a Task, phase: Phase, inner: &'a mut T) -> Self {
        Self { task, phase, sketch: None, inner, records: 0, bytes: 0 }
    }
}

impl RecordSource for Metered<'_, dyn RecordSource + '_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        self.task.cancel().check()?;
        let is_filled = self.task.stopwatch.time(self.phase, || self.inner.fill(batch))?;
        self.records += batch.len() as u64;
        self.task.pulse.beat();
        Ok(is_filled)
    }
}

impl<T: ?Sized> Metered<'_, T> {
    fn count_written(&mut self, batch: BatchView<'_>) -> Result<()> {
        let spans = batch.spans;
        self.sketch.iter_mut().for_each(|sketch| sketch.see(batch));
        self.records += spans.len() as u64;
        self.task.pulse.beat();
        let lengths =
            spans.iter().map(|span| span.key_end - span.key_start + (span.value_end - span.value_start));
        self.bytes += lengths.map(u64::from).sum::<u64>();
        self.task.cancel().check()
    }
}

impl RecordSink for Metered<'_, dyn RecordSink + '_> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.count_written(batch.view())?;
        self.task.stopwatch.time(self.phase, || self.inner.write(batch))
    }

    fn write_view(&mut self, view: BatchView<'_>, spare: &mut Batch) -> Result<()> {
        self.count_written(view)?;
        self.task.stopwatch.time(self.phase, || self.inner.write_view(view, spare))
    }
}

/// Reports a reduce's progress, and checks at the end that the merge gave every record once.
struct Accounted<'a> {
    task: &'a Task,
    partition: &'a Partition,
    source: &'a mut dyn RecordSource,
}

impl RecordSource for Accounted<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        self.task.cancel().check()?;
        let is_filled = self.task.stopwatch.time(Phase::Shuffle, || self.source.fill(batch))?;
        let (read, due) = (self.partition.read_so_far().0, self.partition.records());
        self.task.set_progress(read, due);
        self.task.pulse.beat();
        if !is_filled && read != due {
            bail!(Corrupt, "the map tasks wrote {due} records for this reducer, and the merge gave {read}");
        }
        Ok(is_filled)
    }
}
