//! Takes a map task's output, and turns it into sorted runs.

use super::buffer::{SortBuffer, Sorted};
use super::combine::{Fold, Operator};
use super::fold_index::FoldIndex;
use super::mixed;
use super::ordering::Ordering;
use super::output::MapOutput;
use super::run::{Run, size_bound};
use super::store::Shuffle;
use super::wrapping::{Shape, wrap};
use crate::base::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, Counters, SPILLED_RECORDS};
use crate::record::{Batch, BatchView, RecordSink, RecordSource, RecordTypes, Slack};
use crate::{Result, bail};

/// Where a full buffer goes.
enum Next<'a> {
    Runs(Vec<Run>),
    /// Through a combiner into a second collector, which sorts again, as a combiner may change keys.
    Combiner(Box<dyn Operator + 'a>, Box<Collector<'a>>),
}

pub struct Collector<'a> {
    shuffle: &'a Shuffle,
    ordering: &'a Ordering,
    fold: Option<&'a dyn Fold>,
    buffer: SortBuffer,
    shape: Option<Shape>,
    wrapped: Batch,
    next: Next<'a>,
    /// Whether its runs are merged into a file before any reducer reads them.
    pub is_merged_later: bool,
    taken: u64,
    sorted: u64,
}

impl<'a> Collector<'a> {
    pub fn new(
        shuffle: &'a Shuffle,
        ordering: &'a Ordering,
        fold: Option<&'a dyn Fold>,
        combiner: Option<Box<dyn Operator + 'a>>,
    ) -> Result<Self> {
        let share = shuffle.budget.per_thread;
        let make = |capacity, fold, next| {
            let buffer = shuffle.take_buffer(capacity)?;
            let (shape, wrapped) = Default::default();
            Result::<_>::Ok(Self {
                shuffle,
                ordering,
                fold,
                buffer,
                shape,
                wrapped,
                next,
                is_merged_later: false,
                taken: 0,
                sorted: 0,
            })
        };
        match combiner {
            Some(combiner) => {
                let combined = make(share / 3, None, Next::Runs(Vec::new()))?;
                make(share / 3 * 2, None, Next::Combiner(combiner, Box::new(combined)))
            }
            // The index takes the rest.
            None if fold.is_some() => make(share / 4 * 3, fold, Next::Runs(Vec::new())),
            None => make(share, None, Next::Runs(Vec::new())),
        }
    }

    /// Sorts what is left, and gives the task's runs. `place` is its split's place in input order.
    pub fn finish(mut self, place: (u64, u64), counters: &mut Counters) -> Result<MapOutput> {
        self.flush(0)?;
        self.shuffle.return_buffer(self.buffer);
        match self.next {
            Next::Combiner(mut combiner, mut combined) => {
                combiner.finish(&mut *combined)?;
                counters.count(COMBINE_INPUT_RECORDS, self.taken);
                counters.count(COMBINE_OUTPUT_RECORDS, combined.taken);
                combined.finish(place, counters)
            }
            Next::Runs(runs) => {
                let folded = u64::from(self.fold.is_some());
                counters.count(COMBINE_INPUT_RECORDS, folded * self.taken);
                counters.count(COMBINE_OUTPUT_RECORDS, folded * self.sorted);
                let spilled =
                    runs.iter().filter(|run| run.store.in_memory().is_none()).flat_map(|run| &run.extents);
                counters.count(SPILLED_RECORDS, spilled.map(|extent| extent.records).sum());
                Ok(MapOutput::of_runs(place, self.shape, runs))
            }
        }
    }

    /// Empties the buffer, and leaves room in it for a record of `payload` bytes.
    fn flush(&mut self, payload: usize) -> Result<()> {
        if let Some(shape) = self.shape.filter(|_| !self.buffer.is_empty()) {
            let ordering = self.ordering;
            let partitions = if matches!(self.next, Next::Runs(_)) { ordering.partitions } else { 1 };
            let sorted = self.buffer.sort(partitions, |key, value| {
                let (key, value) = shape.unwrap(Slack::exact(key), Slack::exact(value))?;
                ordering.partition(shape.types, &key, &value)
            })?;
            self.sorted += sorted.len() as u64;
            match &mut self.next {
                Next::Runs(runs) if self.is_merged_later && mixed::is_worth_it(&sorted, partitions) => {
                    runs.push(mixed::write_run(self.shuffle, &sorted, partitions)?)
                }
                Next::Runs(runs) => runs.push(write_run(self.shuffle, &sorted, partitions)?),
                Next::Combiner(combiner, combined) => {
                    combined.is_merged_later = self.is_merged_later;
                    combiner
                        .process(&mut SortedSource { records: sorted.partition(0), shape }, &mut **combined)?
                }
            }
        }
        self.buffer.reset(payload)
    }

    fn is_wrapped(&self, types: RecordTypes) -> bool {
        self.ordering.order.is_some() || !(self.ordering.keys_sort_as_bytes || types.key.sorts_as_bytes())
    }

    fn admit(&mut self, batch: BatchView<'_>) -> Result<()> {
        let (types, is_wrapped) = (batch.types, self.is_wrapped(batch.types));
        let first = self.shape.get_or_insert(Shape { types, is_wrapped }).types;
        if first != types {
            bail!(Config, "one map task wrote records of two types, {first:?} and {types:?}");
        }
        self.taken += batch.spans.len() as u64;
        Ok(())
    }

    /// Takes records whose keys sort as they are.
    fn take(&mut self, batch: BatchView<'_>) -> Result<()> {
        self.admit(batch)?;
        match self.fold {
            Some(fold) => self.absorb(fold, batch),
            None => self.append(batch),
        }
    }

    fn append(&mut self, batch: BatchView<'_>) -> Result<()> {
        for span in batch.spans {
            let (key, value) = (span.key_in(batch.data), span.value_in(batch.data));
            if !self.buffer.arena.has_room(key.len() + value.len()) {
                self.flush(key.len() + value.len())?;
            }
            self.buffer.arena.push(key, value);
        }
        Ok(())
    }

    fn absorb(&mut self, fold: &dyn Fold, batch: BatchView<'_>) -> Result<()> {
        let is_wrapped = self.shape.is_some_and(|shape| shape.is_wrapped);
        let mut done = 0;
        loop {
            let capacity = self.buffer.capacity();
            let index = match &mut self.buffer.index {
                Some(index) => index,
                none => none.insert(FoldIndex::new(capacity)?),
            };
            done = match is_wrapped {
                true => index.absorb::<true>(&mut self.buffer.arena, fold, batch, done)?,
                false => index.absorb::<false>(&mut self.buffer.arena, fold, batch, done)?,
            };
            let Some(waiting) = batch.spans.get(done) else { return Ok(()) };
            self.flush(waiting.key_in(batch.data).len() + waiting.value_in(batch.data).len())?;
        }
    }
}

impl RecordSink for Collector<'_> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        if !self.is_wrapped(batch.types()) {
            return self.take(batch.view());
        }
        self.admit(batch.view())?;
        let mut wrapped = std::mem::take(&mut self.wrapped);
        wrap(batch, self.ordering.order.as_deref(), &mut wrapped)?;
        match self.fold {
            Some(fold) => self.absorb(fold, wrapped.view())?,
            None => self.append(wrapped.view())?,
        }
        self.wrapped = wrapped;
        Ok(())
    }

    fn write_view(&mut self, view: BatchView<'_>, spare: &mut Batch) -> Result<()> {
        if view.spans.is_empty() || self.is_wrapped(view.types) {
            return spare.copy_from(view).and_then(|()| self.write(spare));
        }
        self.take(view)
    }
}

fn write_run(shuffle: &Shuffle, sorted: &Sorted<'_>, partitions: usize) -> Result<Run> {
    let most = size_bound(sorted.payload as u64, sorted.len() as u64, partitions as u64);
    shuffle.keep_run(most, |writer| {
        (0..partitions).try_for_each(|partition| {
            sorted
                .partition(partition)
                .try_for_each(|(shared, key, value)| writer.push(shared, key, value))?;
            writer.end_segment(partition)
        })
    })
}

/// A sorted buffer as a combiner's input.
struct SortedSource<I> {
    records: I,
    shape: Shape,
}

impl<'a, I: Iterator<Item = (u32, Slack<'a>, Slack<'a>)> + Send> RecordSource for SortedSource<I> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.set_types(self.shape.types);
        while !batch.is_full() {
            let Some((_, key, value)) = self.records.next() else { break };
            let (key, value) = self.shape.unwrap(key, value)?;
            batch.push(&key, &value);
        }
        Ok(!batch.is_empty())
    }
}
