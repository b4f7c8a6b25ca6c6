//! Works on several ranges of one partition at once, and hands on the results in key order.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};

use parking_lot::Mutex;

use super::catch::catch;
use super::handle::Task;
use super::pipeline::Stage;
use super::stopwatch::Stopwatch;
use crate::contracts::figures::Phase;
use crate::record::{Batch, RecordSink, RecordSource};
use crate::shuffle::Partition;
use crate::shuffle::combine::Operator;
use crate::{Result, bail, error};

/// What a full batch takes, with its spans and its buffer's slack.
const BATCH_FOOTPRINT: usize = 2 * Batch::TARGET_BYTES;

/// A batch of a range, its end, or what stopped it.
type Delivery = Result<Option<Batch>>;

/// Runs `inner` on each range in `workers` threads, and gives `consume` all of their output in order.
///
/// A range that is ahead of its turn stalls once it has filled its share of `memory`, so a key may have
/// any number of values. `range_done` hears of each range, in order, once `consume` has had all of it.
pub(crate) fn in_key_order(
    task: &Task,
    partition: &Partition,
    inner: &dyn Stage,
    (workers, memory): (usize, usize),
    range_done: &(dyn Fn(usize) + Sync),
    consume: impl FnOnce(&mut dyn RecordSource) -> Result<()>,
) -> Result<()> {
    let depth = (memory / (2 * workers + 1) / BATCH_FOOTPRINT).max(2);
    let (turns, waiting) = sync_channel(2 * workers);
    let queue = Mutex::new((0..partition.ranges(), Some(turns)));
    let spare = Mutex::new(Vec::new());
    let (ranges_watch, waited_before) = (Stopwatch::default(), task.stopwatch.nanos(Phase::Shuffle));
    // Taking a range and joining the line are one step, which keeps the line in key order.
    let claim = || {
        let (ranges, turns) = &mut *queue.lock();
        let Some(range) = ranges.next() else { return turns.take().and(None) };
        let (sender, receiver) = sync_channel(depth);
        turns.as_ref()?.send(receiver).ok()?;
        Some((range, ChannelSink { sender, spare: &spare }))
    };
    let work = |mut operator: Box<dyn Operator + '_>| {
        while let Some((range, mut sink)) = claim() {
            let done = catch(|| {
                let mut merged = Timed(&ranges_watch, partition.range(range)?);
                let mut sink = Timed(&ranges_watch, &mut sink);
                ranges_watch.time(Phase::Code, || operator.process(&mut merged, &mut sink))
            });
            let has_failed = done.is_err();
            if sink.sender.send(done.map(|()| None)).is_err() || has_failed {
                return Ok(());
            }
        }
        catch(|| operator.finish(&mut Closed))
    };
    let operators = (0..workers).map(|_| inner.start(task)).collect::<Result<Vec<_>>>()?;
    let ended = std::thread::scope(|scope| {
        let threads: Vec<_> = operators.into_iter().map(|operator| scope.spawn(|| work(operator))).collect();
        // Freeing a spill can wait for the disk, and `consume` is the one step that cannot be shared out.
        let (done, all_done) = channel();
        scope.spawn(move || all_done.iter().enumerate().for_each(|(range, ())| range_done(range)));
        // Dropping the source wakes the workers, should `consume` stop early.
        let consumed = catch(|| consume(&mut InOrder { waiting, current: None, spare: &spare, done }));
        let ended = threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(lost_worker())));
        ended.fold(consumed, Result::and)
    });
    // The time for which `consume` waited is shared out as those threads spent theirs.
    let [all, merging, stalled] =
        [Phase::Code, Phase::Shuffle, Phase::Writing].map(|phase| ranges_watch.nanos(phase) as f64);
    let waited = (task.stopwatch.nanos(Phase::Shuffle) - waited_before) as f64;
    task.stopwatch.reassign(Phase::Shuffle, Phase::Code, (waited * (1.0 - merging / (all - stalled))) as u64);
    ended
}

struct Timed<'a, T>(&'a Stopwatch, T);

impl<T: RecordSource> RecordSource for Timed<'_, T> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        self.0.time(Phase::Shuffle, || self.1.fill(batch))
    }
}

impl<T: RecordSink> RecordSink for Timed<'_, &mut T> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.0.time(Phase::Writing, || self.1.write(batch))
    }
}

fn lost_worker() -> crate::Error {
    error!(Other, "a merging thread ended before its range did")
}

struct ChannelSink<'a> {
    sender: SyncSender<Delivery>,
    spare: &'a Mutex<Vec<Batch>>,
}

impl RecordSink for ChannelSink<'_> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let full = std::mem::replace(batch, self.spare.lock().pop().unwrap_or_default());
        // A batch of large records takes the places of several, so that few of them wait.
        let places = std::iter::repeat_with(Batch::default).take(full.data().len() / BATCH_FOOTPRINT);
        let send = |batch| {
            self.sender.send(Ok(Some(batch))).map_err(|_| error!(Killed, "the reducer stopped reading"))
        };
        [full].into_iter().chain(places).try_for_each(send)
    }
}

struct InOrder<'a> {
    waiting: Receiver<Receiver<Delivery>>,
    current: Option<Receiver<Delivery>>,
    /// Hears of each range's end.
    done: Sender<()>,
    spare: &'a Mutex<Vec<Batch>>,
}

impl RecordSource for InOrder<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        loop {
            let Some(range) = self.current.take().or_else(|| self.waiting.recv().ok()) else {
                return Ok(false);
            };
            if let Some(full) = range.recv().map_err(|_| lost_worker())?? {
                self.current = Some(range);
                if full.is_empty() {
                    continue;
                }
                let mut used = std::mem::replace(batch, full);
                if used.data_mut().capacity() <= 2 * BATCH_FOOTPRINT {
                    self.spare.lock().push(used);
                }
                return Ok(true);
            }
            self.done.send(()).map_err(|_| lost_worker())?;
        }
    }
}

/// Stands in for the output where no record may come.
pub(crate) struct Closed;

impl RecordSink for Closed {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if !batch.is_empty() {
            bail!(Usage, "a reducer that is declared stateless wrote a record while finishing");
        }
        Ok(())
    }
}
