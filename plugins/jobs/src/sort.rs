//! Lines unchanged, in the order of what comes before their first tab. Several parts join in order.

use howdah_core::format::sample_input;
use howdah_core::job::JobProgram;
use howdah_core::task::KeyRanges;
use howdah_core::typed::{Emitter, Mapper, Reducer, Values};
use howdah_core::{Context, Job, Pipeline, Record, Result, ResultExt, keys};

/// The first key of each part after the first, in hexadecimal.
pub const CUTS: &str = "howdah.sort.cuts";
/// The sample is read at this many even places of the input.
const PROBES: u64 = 200;
const LONGEST_CUT: usize = 100;

pub struct Sort;

impl JobProgram for Sort {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        let cuts = context
            .conf()
            .list(CUTS)?
            .iter()
            .map(hex::decode)
            .collect::<Result<Vec<_>, _>>()
            .context(|| CUTS)?;
        let ranges = KeyRanges::new(cuts);
        let by_range = move |key: &[u8], _| ranges.range_of(key);
        Ok(Pipeline::map(|_| Ok(SplitAtTab)).partition_with(by_range).reduce(|_| Ok(Rejoin)))
    }

    fn run(&self, mut job: Job, arguments: &[String]) -> Result<()> {
        // The value keeps its tab, so a line that has none gains none.
        job.set_paths(arguments)?.set(keys::OUTPUT_SEPARATOR, "")?;
        if let Some(parts @ 2..) = job.context().conf().parse(keys::REDUCES)? {
            let sample = sample_keys(job.context(), parts)?;
            let cuts = (1..parts.min(sample.len()))
                .map(|part| hex::encode(&sample[part * sample.len() / parts.min(sample.len())]));
            job.set(CUTS, cuts.collect::<Vec<_>>().join(","))?;
        }
        job.wait_for_completion(true)
    }
}

fn split_at_tab(line: Record<'_>) -> (&[u8], &[u8]) {
    line.value().split_at(line.find(b'\t').unwrap_or(line.value().len()))
}

/// Sorted keys from places that depend on the files alone, so that the parts do not change with the splits.
fn sample_keys(context: &Context, parts: usize) -> Result<Vec<Vec<u8>>> {
    let mut sample = Vec::new();
    sample_input(context, PROBES, |batch| {
        let step = batch.len() / parts.clamp(200, 2000) + 1;
        let keys = batch.records().map(|line| split_at_tab(line).0).step_by(step);
        sample.extend(keys.map(|key| key[..key.len().min(LONGEST_CUT)].to_vec()));
        Ok(())
    })?;
    sample.sort_unstable();
    Ok(sample)
}

struct SplitAtTab;

impl Mapper for SplitAtTab {
    type Key = Vec<u8>;
    type Value = Vec<u8>;

    fn map(&mut self, line: Record, out: &mut Emitter<Vec<u8>, Vec<u8>>) -> Result<()> {
        let (key, rest) = split_at_tab(line);
        out.emit(key, rest);
        Ok(())
    }
}

struct Rejoin;

impl Reducer<Vec<u8>, Vec<u8>> for Rejoin {
    type Key = Vec<u8>;
    type Value = Vec<u8>;
    const STATELESS: bool = true;

    fn reduce(
        &mut self,
        key: &[u8],
        rests: &mut Values<Vec<u8>, Vec<u8>>,
        out: &mut Emitter<Vec<u8>, Vec<u8>>,
    ) -> Result<()> {
        while let Some(rest) = rests.next_ref() {
            out.emit(key, rest);
        }
        Ok(())
    }
}
