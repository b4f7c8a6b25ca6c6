//! Finds jobs that are right only by luck.
//!
//! A sample of the input runs once plainly, then under each freedom that a cluster may take. A result that
//! differs is shrunk to the fewest records that still show the difference.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::Serialize;

use crate::attempt::hunt::write_record;
use crate::attempt::run::{TaskOutcome, TaskReport, TaskRequest};
use crate::attempt::trial;
use crate::attempt::trial::{Batches, TestRun, TrialSplit};
use crate::base::counters::Counters;
use crate::base::ids::TaskKind;
use crate::contracts::committer::CommitMessage;
use crate::engine::handle::{Monitor, Task};
use crate::engine::log::for_terminal;
use crate::engine::map_reduce::Engine;
use crate::engine::pipeline::{Combine, Stage};
use crate::engine::staged::StagedJob;
use crate::format::{FileRange, Split};
use crate::fs::FsPath;
use crate::record::{Batch, RecordSink, RecordSource, RecordTypes};
use crate::runner::{LaunchingRunner, TaskLauncher};
use crate::shuffle::combine::Operator;
use crate::{Context, ErrorKind, Result, bail, keys};

/// The sample comes from the fronts of this many splits.
const SPLITS_SAMPLED: usize = 8;
/// Shrinking stops after this many runs.
const MAX_SHRINK_RUNS: usize = 400;
const LINES_SHOWN: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum ValueOrder {
    Input,
    Reversed,
    Shuffled,
}

/// One way to run the job.
#[derive(Clone, Copy)]
struct Variation {
    /// Each file's sample is cut into this many splits.
    cuts: usize,
    reduces: usize,
    values: ValueOrder,
    combines: bool,
}

/// Two results of one input.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What was changed.
    pub change: String,
    /// What that says about the job.
    pub meaning: String,
    /// The smallest input found that shows it.
    pub input: Vec<String>,
    /// The plain run's output.
    pub plain: Vec<String>,
    /// The changed run's output, or its failure.
    pub changed: Vec<String>,
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The result changes {}: {}.", self.change, self.meaning)?;
        let sections =
            [("Input", &self.input), ("Plain result", &self.plain), ("Changed result", &self.changed)];
        for (title, lines) in sections {
            write!(f, "\n{title}:")?;
            lines.iter().take(LINES_SHOWN).try_for_each(|line| write!(f, "\n  {}", for_terminal(line)))?;
            if lines.len() > LINES_SHOWN {
                write!(f, "\n  and {} more", lines.len() - LINES_SHOWN)?;
            }
        }
        Ok(())
    }
}

/// What the check of one job found.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Findings {
    /// The records in the sample.
    pub records: usize,
    /// The changes that made no difference.
    pub passed: Vec<String>,
    /// The first change that made one.
    pub difference: Option<Difference>,
}

/// One record, and the range that it came from.
#[derive(Clone)]
struct Sampled {
    range: Arc<FileRange>,
    record: Batch,
}

/// A runner that checks each job on about `sample_size` records, in place of running it.
///
/// A job with a difference fails. Otherwise its plain result is committed for a job that follows, but only if its
/// output lies inside `scratch`.
pub fn runner(
    context: &Context,
    sample_size: usize,
    scratch: FsPath,
    report: impl Fn(Findings) + Send + Sync + 'static,
) -> Result<LaunchingRunner> {
    LaunchingRunner::new(context, Checker { sample_size, scratch, report })
}

struct Checker<F> {
    sample_size: usize,
    scratch: FsPath,
    report: F,
}

impl<F: Fn(Findings) + Send + Sync + 'static> TaskLauncher for Checker<F> {
    fn is_remote(&self) -> bool {
        false
    }

    fn launch(&self, _: &StagedJob, _: &TaskRequest, _: &Monitor) -> TaskReport {
        let outcome =
            TaskOutcome { counters: Counters::default(), map_output: None, commit: CommitMessage::default() };
        TaskReport { result: Ok(outcome), log: String::new(), status: None, figures: None }
    }

    fn commit(&self, job: &StagedJob, _: &[CommitMessage]) -> Result<()> {
        let (findings, result) = job.check(self.sample_size)?;
        let has_passed = findings.difference.is_none();
        (self.report)(findings);
        match job.output.relative_to(&self.scratch) {
            _ if !has_passed => bail!(Task, "its result depends on luck"),
            Some(_) => job.commit_result(result),
            None => job.abort(),
        }
    }
}

impl StagedJob {
    fn check(&self, sample_size: usize) -> Result<(Findings, TestRun)> {
        let sample = self.sample(sample_size)?;
        if sample.is_empty() {
            bail!(Usage, "the input has no records to check the job on");
        }
        let reduces = self.tasks(TaskKind::Reduce);
        let plain =
            Variation { cuts: 1, reduces: reduces.min(1), values: ValueOrder::Input, combines: false };
        let result = self.try_out(&sample, plain)?;
        crate::tables::fields::check(&result.counters)?;
        let mut findings = Findings { records: sample.len(), passed: Vec::new(), difference: None };
        for (change, meaning, variations) in self.changes(plain)? {
            if let Some(changed) = self.differing(&sample, &result.all_lines(), &variations)? {
                let (change, meaning, input) = (change.into(), meaning.into(), Vec::new());
                let found = Difference { change, meaning, input, plain: result.all_lines(), changed };
                findings.difference = Some(self.shrink(found, sample, plain, &variations)?);
                break;
            }
            findings.passed.push(change.to_owned());
        }
        Ok((findings, result))
    }

    fn changes(&self, plain: Variation) -> Result<Vec<(&'static str, &'static str, Vec<Variation>)>> {
        let cuts = |base: Variation, counts: &[usize]| {
            counts.iter().map(|&cuts| Variation { cuts, ..base }).collect()
        };
        let mut changes = vec![
            ("from one run to the next", "the job reads a clock, a random number or the like", vec![plain]),
            (
                "when the input is cut into more splits",
                "the mapper carries state between records",
                cuts(plain, &[2, 5]),
            ),
        ];
        if plain.reduces == 0 {
            return Ok(changes);
        }
        let orders = [ValueOrder::Reversed, ValueOrder::Shuffled].map(|values| Variation { values, ..plain });
        let meaning = "the reducer relies on an order that Hadoop does not promise; sort by a longer key";
        changes.push(("when a key's values arrive in another order", meaning, orders.into()));
        let chosen = self.tasks(TaskKind::Reduce);
        // A job that asks for one reducer has said that it needs one.
        if chosen > 1 || !self.context.conf().is_explicit(keys::REDUCES)? {
            let counts = if chosen > 1 { vec![chosen.min(16)] } else { vec![2, 3] };
            let meaning = "a reducer needs keys that go to another one; ask for one reducer, or partition by fewer fields";
            changes.push((
                "with more reducers",
                meaning,
                counts.iter().map(|&reduces| Variation { reduces, ..plain }).collect(),
            ));
        }
        if self.engine.pipeline.combiner.is_some() {
            let meaning =
                "combining some of a key's values first must not change the result, as a mean of means does";
            changes.push((
                "when the combiner runs",
                meaning,
                cuts(Variation { combines: true, ..plain }, &[1, 2, 3, 7]),
            ));
        }
        Ok(changes)
    }

    fn sample(&self, size: usize) -> Result<Vec<Sampled>> {
        let mut ranges: Vec<&FileRange> = self.splits.iter().flat_map(|split| &split.ranges).collect();
        ranges.sort_by_key(|range| (range.file_place, range.start));
        let is_first_of_source =
            |index: usize| index == 0 || ranges[index - 1].source != ranges[index].source;
        let step = ranges.len().div_ceil(SPLITS_SAMPLED).max(1);
        let chosen: Vec<usize> =
            (0..ranges.len()).filter(|&i| i % step == 0 || is_first_of_source(i)).collect();
        let (mut sample, mut batch) = (Vec::new(), Batch::default());
        for (done, &index) in chosen.iter().enumerate() {
            let until = (size * (done + 1)).div_ceil(chosen.len());
            let (range, mut reader) =
                (Arc::new(ranges[index].clone()), self.reader_of(&Split::new(vec![ranges[index].clone()])));
            while sample.len() < until && reader.refill(&mut batch)? {
                for found in batch.records().take(until - sample.len()) {
                    let mut record = Batch::of(batch.types());
                    record.push_copy(found);
                    record.set_file(batch.file().cloned());
                    sample.push(Sampled { range: range.clone(), record });
                }
            }
        }
        Ok(sample)
    }

    fn try_out(&self, sample: &[Sampled], variation: Variation) -> Result<TestRun> {
        let mut splits = Vec::new();
        for file in sample.chunk_by(|a, b| a.range.file_place == b.range.file_place) {
            for piece in file.chunks(file.len().div_ceil(variation.cuts)) {
                let range = FileRange::clone(&piece[0].range);
                let (tag, batches) = (
                    self.sources[range.source].tag.clone(),
                    piece.iter().map(|s| s.record.clone()).collect(),
                );
                splits.push(TrialSplit { tag, split: Split::new(vec![range]), batches });
            }
        }
        let mut pipeline = self.engine.pipeline.clone();
        pipeline.combiner = pipeline.combiner.filter(|_: &Combine| variation.combines);
        if let Some(inner) = pipeline.reducer.clone().filter(|_| variation.values != ValueOrder::Input) {
            pipeline.reducer = Some(Arc::new(Reordered { inner, values: variation.values }));
        }
        let mut conf = self.context.conf().clone();
        conf.set(keys::REDUCES, variation.reduces);
        conf.set(keys::MAPS, splits.len());
        let context = self.context.with_conf(conf);
        let mut ordering = pipeline.ordering(&self.context)?;
        ordering.fold_into(variation.reduces);
        let engine = Engine { pipeline, ordering, shuffle: self.engine.shuffle.clone() };
        trial::run(&context, &engine, &splits, self.work_folder()?)
    }

    /// The lines of a run, or its failure as one line.
    fn outcome(&self, sample: &[Sampled], variation: Variation) -> Result<Vec<String>> {
        match self.try_out(sample, variation) {
            Err(error) if error.kind() == ErrorKind::Killed => Err(error),
            run => Ok(run.map_or_else(
                |error| format!("(fails) {error}").lines().map(Into::into).collect(),
                |run| run.all_lines(),
            )),
        }
    }

    /// The first outcome of `variations` that is not the `expected` one.
    fn differing(
        &self,
        sample: &[Sampled],
        expected: &[String],
        variations: &[Variation],
    ) -> Result<Option<Vec<String>>> {
        let mut outcomes = variations.iter().map(|&variation| self.outcome(sample, variation));
        outcomes.find(|outcome| !outcome.as_ref().is_ok_and(|lines| is_same(expected, lines))).transpose()
    }

    fn shrink(
        &self,
        mut found: Difference,
        mut sample: Vec<Sampled>,
        plain: Variation,
        variations: &[Variation],
    ) -> Result<Difference> {
        let (mut runs, mut width, mut before) = (0, sample.len().div_ceil(2), sample.len());
        loop {
            let mut start = 0;
            while start < sample.len() && sample.len() > width && runs < MAX_SHRINK_RUNS {
                let rest = [&sample[..start], sample.get(start + width..).unwrap_or_default()].concat();
                runs += 1;
                if let Ok(expected) = self.try_out(&rest, plain).map(|run| run.all_lines())
                    && let Some(changed) = self.differing(&rest, &expected, variations)?
                {
                    (sample, found.plain, found.changed) = (rest, expected, changed);
                } else {
                    start += width;
                }
            }
            // Wide cuts may work again once narrow ones have, as when a difference needs an odd number of records.
            (width, before) = match width {
                1 if sample.len() == before => break,
                1 => (sample.len().div_ceil(2), sample.len()),
                _ => (width.div_ceil(2), before),
            };
        }
        let mut input = Vec::new();
        sample
            .iter()
            .flat_map(|one| one.record.records())
            .try_for_each(|record| write_record(&mut input, record))?;
        Ok(Difference { input: String::from_utf8_lossy(&input).lines().map(Into::into).collect(), ..found })
    }

    fn commit_result(&self, result: TestRun) -> Result<()> {
        let attempt = self.id().task(TaskKind::Map, 0).attempt(0);
        let task = self.task(
            &attempt,
            self.committer.begin_attempt(&self.output, &attempt)?.into(),
            &Monitor::default(),
        )?;
        let mut part = task.parts.main(RecordTypes::TEXT)?;
        result.batches.into_iter().try_for_each(|mut batch| part.write(&mut batch))?;
        part.close()?;
        self.committer.commit_job(&self.output, self.id(), &[task.parts.output.prepare()?])
    }
}

/// Whether two results hold the same lines in any order. Sums of fractions may differ in their last digits.
fn is_same(a: &[String], b: &[String]) -> bool {
    let sorted = |lines: &[String]| {
        let mut lines = lines.to_vec();
        lines.sort_unstable();
        lines
    };
    let is_close = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        _ if a == b => true,
        (Ok(x), Ok(y)) if a.contains('.') || b.contains('.') => (x - y).abs() <= 1e-12 * x.abs().max(y.abs()),
        _ => false,
    };
    let agree = |(a, b): (&String, String)| {
        a.split('\t').count() == b.split('\t').count() && a.split('\t').zip(b.split('\t')).all(is_close)
    };
    a.len() == b.len() && sorted(a).iter().zip(sorted(b)).all(agree)
}

/// A reducer that gets each key's values in another order.
struct Reordered {
    inner: Arc<dyn Stage>,
    values: ValueOrder,
}

impl Stage for Reordered {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new((self.inner.start(task)?, self.values)))
    }
}

impl Operator for (Box<dyn Operator + '_>, ValueOrder) {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let (mut batch, mut types, mut records) = (Batch::default(), RecordTypes::TEXT, Vec::new());
        while input.refill(&mut batch)? {
            types = batch.types();
            records.extend(batch.records().map(|record| (record.key().to_vec(), record.value().to_vec())));
        }
        let mut random = fastrand::Rng::with_seed(1);
        for group in records.chunk_by_mut(|a, b| a.0 == b.0) {
            if self.1 == ValueOrder::Reversed { group.reverse() } else { random.shuffle(group) }
        }
        let mut all = Batch::of(types);
        records.iter().for_each(|(key, value)| all.push(key, value));
        self.0.process(&mut Batches([all].iter()), output)
    }

    fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        self.0.finish(output)
    }
}
