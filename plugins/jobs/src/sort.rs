//! Lines unchanged, in the order of what comes before their first tab. Several parts join in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use howdah_core::for_flows::{InputShare, KeySample};
use howdah_core::format::sample_input;
use howdah_core::job::JobProgram;
use howdah_core::record::{Batch, RecordTypes};
use howdah_core::task::{KeyRanges, Partitioner};
use howdah_core::typed::{Emitter, Mapper, Reducer, Values};
use howdah_core::{Context, Job, Pipeline, Record, Result, ResultExt, keys};

/// Internal: the first key of each part after the first, in hexadecimal. One that starts within a key adds `@`, and
/// the share of the input at which it does.
pub const CUTS: &str = "howdah.sort.cuts";
pub const PARTITIONER: &str = "howdah.sort";
/// Starts the value of a hot key's line, before the number of its part. Any other starts with a tab, or is empty.
const PLACED: u8 = 0;
/// The sample is read at this many even places of the input.
const PROBES: u64 = 200;
const LONGEST_CUT: usize = 100;

pub struct Sort;

impl JobProgram for Sort {
    fn pipeline(&self, context: &Context) -> Result<Pipeline> {
        let cuts = Arc::new(Cuts::of(context)?);
        let own = cuts.clone();
        let mapping =
            Pipeline::map(move |task| Ok(SplitAtTab { cuts: own.clone(), share: task.input_share.clone() }));
        Ok(match cuts.within.is_empty() {
            true => {
                mapping.partition_with(move |key: &[u8], _| cuts.ranges.range_of(key)).reduce(|_| Ok(Rejoin))
            }
            false => mapping.reduce(|_| Ok(Rejoin)),
        })
    }

    fn run(&self, mut job: Job, arguments: &[String]) -> Result<()> {
        // The value keeps its tab, so a line that has none gains none.
        job.set_paths(arguments)?.set(keys::OUTPUT_SEPARATOR, "")?;
        if let Some(parts @ 2..) = job.context().conf().parse(keys::REDUCES)? {
            let cuts = match cuts_between_keys(job.context(), parts)? {
                Some(cuts) => cuts,
                None => cuts_by_size(job.context(), parts)?,
            };
            let words = cuts
                .iter()
                .map(|(key, share)| hex::encode(key) + &share.map_or(String::new(), |own| format!("@{own}")));
            job.set(CUTS, words.collect::<Vec<_>>().join(","))?;
            if cuts.iter().any(|(_, share)| share.is_some()) {
                job.set(keys::PARTITIONER, PARTITIONER)?;
            }
        }
        job.wait_for_completion(true)
    }
}

/// Where a part starts: at a key, or within it at a share of the input.
type Cut = (Vec<u8>, Option<u32>);

/// Parts of as many lines each, unless a key is hot. Every release gives such input the same parts.
fn cuts_between_keys(context: &Context, parts: usize) -> Result<Option<Vec<Cut>>> {
    let mut sample = Vec::new();
    sample_input(context, PROBES, |batch, _| {
        let lines = batch.records().map(split_at_tab).step_by(batch.len() / parts.clamp(200, 2000) + 1);
        let drawn = |(key, rest): (&[u8], &[u8])| {
            (key[..key.len().min(LONGEST_CUT)].to_vec(), key.len() + rest.len())
        };
        sample.extend(lines.map(drawn));
        Ok(())
    })?;
    sample.sort_unstable();
    let bytes = |lines: &[(Vec<u8>, usize)]| lines.iter().map(|(_, len)| len + 1).sum::<usize>();
    let half_a_part = bytes(&sample) / parts / 2;
    if sample.chunk_by(|a, b| a.0 == b.0).any(|lines| lines.len() > 1 && bytes(lines) > half_a_part) {
        return Ok(None);
    }
    let parts = parts.min(sample.len());
    Ok(Some((1..parts).map(|part| (sample[part * sample.len() / parts].0.clone(), None)).collect()))
}

fn cuts_by_size(context: &Context, parts: usize) -> Result<Vec<Cut>> {
    let sample = KeySample::of_input(context, parts, |batch| {
        let lines = std::mem::replace(batch, Batch::of(RecordTypes::VALUES));
        lines.records().map(split_at_tab).for_each(|(key, rest)| batch.push(key, rest));
        Ok(())
    })?;
    Ok(sample.cuts(|_, _| true).into_iter().map(|(key, share)| (key.to_vec(), share)).collect())
}

pub struct Cuts {
    ranges: KeyRanges,
    /// For each hot key, the shares of the input at which it moves on to the next part.
    within: BTreeMap<Vec<u8>, Vec<u32>>,
}

impl Cuts {
    pub fn of(context: &Context) -> Result<Self> {
        let (mut keys, mut within) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for word in context.conf().list(CUTS)? {
            let (key, share) = word.split_once('@').map_or((&*word, None), |(key, share)| (key, Some(share)));
            let key = hex::decode(key).context(|| CUTS)?;
            if let Some(share) = share {
                within.entry(key.clone()).or_default().push(share.parse().context(|| CUTS)?);
            }
            keys.push(key);
        }
        Ok(Self { ranges: KeyRanges::new(keys), within })
    }
}

impl Partitioner for Cuts {
    fn partition(&self, _: RecordTypes, key: &[u8], value: &[u8], _: usize) -> Result<usize> {
        Ok(match *value {
            [PLACED, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]) as usize,
            _ => self.ranges.range_of(key),
        })
    }
}

fn split_at_tab(line: Record<'_>) -> (&[u8], &[u8]) {
    line.value().split_at(line.find(b'\t').unwrap_or(line.value().len()))
}

struct SplitAtTab {
    cuts: Arc<Cuts>,
    share: InputShare,
}

impl Mapper for SplitAtTab {
    type Key = Vec<u8>;
    type Value = Vec<u8>;

    #[inline]
    fn map(&mut self, line: Record, out: &mut Emitter<Vec<u8>, Vec<u8>>) -> Result<()> {
        let (key, rest) = split_at_tab(line);
        match self.cuts.within.get(key) {
            None => out.emit(key, rest),
            Some(shares) => {
                let ahead = shares.len() - shares.partition_point(|&start| start <= self.share.get());
                let part = (self.cuts.ranges.range_of(key) - ahead) as u32;
                out.emit(key, [&[PLACED][..], &part.to_be_bytes(), rest].concat());
            }
        }
        Ok(())
    }
}

struct Rejoin;

impl Reducer<Vec<u8>, Vec<u8>> for Rejoin {
    type Key = Vec<u8>;
    type Value = Vec<u8>;
    const STATELESS: bool = true;

    #[inline]
    fn reduce(
        &mut self,
        key: &[u8],
        rests: &mut Values<Vec<u8>, Vec<u8>>,
        out: &mut Emitter<Vec<u8>, Vec<u8>>,
    ) -> Result<()> {
        while let Some(rest) = rests.next_ref() {
            out.emit(key, if let [PLACED, _, _, _, _, line @ ..] = rest { line } else { rest });
        }
        Ok(())
    }
}
