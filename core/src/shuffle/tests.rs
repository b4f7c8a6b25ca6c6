//! The whole shuffle against a trivial model: a stable sort of all records.

use std::sync::Arc;

use super::combine::{Fold, Folded};
use super::ordering::{Ordering, SortOrder};
use super::store::Store;
use super::*;
use crate::base::counters::Counters;
use crate::record::{Batch, DataType, RecordSink, RecordSource};
use crate::{Cancel, Configuration, Context, ErrorKind, Registry, Result, keys};

type Records = Vec<(Vec<u8>, Vec<u8>)>;

/// Joins values end to end, which is associative and shows any change of order.
struct Concatenate;

impl Fold for Concatenate {
    fn fold(&self, total: &mut [u8], value: &[u8], resized: &mut Vec<u8>) -> Result<Folded> {
        *resized = [total, value].concat();
        Ok(if value.is_empty() { Folded::InPlace } else { Folded::Resized })
    }
}

fn random_records(random: &mut fastrand::Rng) -> Records {
    let stems: Vec<Vec<u8>> = (0..3).map(|_| vec![b'p'; [0, 6, 7, 14, 95, 300][random.usize(..6)]]).collect();
    let (longest_tail, longest_value) = ([1, 3, 9][random.usize(..3)], [1, 8, 600][random.usize(..3)]);
    let count = [0, 1, 50, 1000, 6000][random.usize(..5)];
    let record = |_| {
        let mut key = stems[random.usize(..3)].clone();
        key.extend((0..random.usize(..=longest_tail)).map(|_| [0, 1, b'p', 255][random.usize(..4)]));
        (key, (0..random.usize(..=longest_value)).map(|_| random.u8(..)).collect())
    };
    (0..count).map(record).collect()
}

struct Rig {
    context: Context,
    shuffle: Shuffle,
    ordering: Ordering,
    _spills: tempfile::TempDir,
}

impl Rig {
    fn new(memory: &str, buffer: &str, reduces: usize) -> Self {
        Self::packing(memory, buffer, reduces, false)
    }

    fn packing(memory: &str, buffer: &str, reduces: usize, packs: bool) -> Self {
        let (mut conf, spills) = (Configuration::defaults(), tempfile::tempdir().unwrap());
        conf.set(keys::MEMORY, memory);
        conf.set(keys::SORT_BUFFER, buffer);
        conf.set(keys::REDUCES, reduces);
        conf.set("mapreduce.map.output.compress", packs);
        conf.set(keys::LOCAL_DIR, spills.path().display());
        let context = Context::new(conf, Registry::new());
        let ordering = Ordering::configured(&context, true).unwrap();
        Self { shuffle: Shuffle::new(context.conf()).unwrap(), ordering, context, _spills: spills }
    }

    fn map(&self, place: u64, records: &Records, fold: Option<&dyn Fold>) -> MapOutput {
        let mut collector = Collector::new(&self.shuffle, &self.ordering, fold, None).unwrap();
        for chunk in records.chunks(333) {
            let mut batch = Batch::default();
            chunk.iter().for_each(|(key, value)| batch.push(key, value));
            collector.write(&mut batch).unwrap();
        }
        collector.finish((place, 0), &mut Counters::default()).unwrap()
    }

    /// The partition's records, and the number of ranges that they came in.
    fn reduce(&self, maps: &[MapOutput], index: usize) -> Result<(Records, usize)> {
        let mut partition =
            Partition::gather(&self.shuffle, self.context.storage(), maps, index, &Cancel::default())?;
        partition.cut()?;
        let (mut records, mut batch) = (Vec::new(), Batch::default());
        for range in 0..partition.ranges() {
            let mut source = partition.range(range)?;
            while source.refill(&mut batch)? {
                records
                    .extend(batch.records().map(|record| (record.key().to_vec(), record.value().to_vec())));
            }
        }
        Ok((records, partition.ranges()))
    }
}

fn joined(records: &Records) -> Records {
    let groups = records.chunk_by(|a, b| a.0 == b.0);
    groups
        .map(|group| (group[0].0.clone(), group.iter().flat_map(|record| record.1.clone()).collect()))
        .collect()
}

#[test]
fn the_shuffle_is_a_stable_sort_under_any_budget() {
    let mut cut_cases = 0;
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (memory, buffer) =
            (["1m", "1g"][random.usize(..2)], ["1k", "20k", "1m", "8m"][random.usize(..4)]);
        let (reduces, folds) = ([1, 1, 3][random.usize(..3)], random.usize(..3) == 0);
        let rig = Rig::packing(memory, buffer, reduces, seed % 3 == 0);
        let inputs: Vec<Records> = (0..random.usize(1..5)).map(|_| random_records(&mut random)).collect();
        let fold = folds.then_some(&Concatenate as &dyn Fold);
        let mut maps: Vec<MapOutput> =
            (0..).zip(&inputs).map(|(place, input)| rig.map(place, input, fold)).collect();
        random.shuffle(&mut maps);
        for index in 0..reduces {
            let mut expected = inputs.concat();
            expected.retain(|(key, _)| (DataType::Text.hash(key) & i32::MAX) as usize % reduces == index);
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            let (found, ranges) = rig.reduce(&maps, index).unwrap();
            assert!(
                if folds { joined(&found) == joined(&expected) } else { found == expected },
                "seed {seed}"
            );
            cut_cases += usize::from(ranges > 1);
        }
    }
    assert!(cut_cases >= 5, "only {cut_cases} cases had several ranges");
}

#[test]
fn a_partition_that_travels_as_a_stream_arrives_whole_or_is_refused() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rig =
            Rig::packing(["1m", "1g"][seed as usize % 2], ["20k", "1m"][random.usize(..2)], 2, seed % 3 == 0);
        let maps: Vec<_> = (0..3).map(|place| rig.map(place, &random_records(&mut random), None)).collect();
        let mut stream = Vec::new();
        for map in maps.iter().rev() {
            map.write_partition(&rig.shuffle, rig.context.storage(), 1, &mut stream).unwrap();
        }
        let receive = |mut rest: &[u8]| {
            let arrived = maps.iter().map(|_| MapOutput::read_partition(&rig.shuffle, 1, &mut rest));
            rig.reduce(&arrived.collect::<Result<Vec<_>>>()?, 1)
        };
        assert!(receive(&stream).unwrap().0 == rig.reduce(&maps, 1).unwrap().0, "seed {seed}");
        let at = random.usize(..stream.len());
        assert_eq!(receive(&stream[..at]).unwrap_err().kind(), ErrorKind::Corrupt, "seed {seed}");
        stream[at] ^= 4;
        assert_eq!(receive(&stream).unwrap_err().kind(), ErrorKind::Corrupt, "seed {seed}");
    }
}

/// Each value is the map `x -> a * x + b`. Composing them is associative, and shows any change of order.
struct Compose;

impl Fold for Compose {
    fn fold(&self, total: &mut [u8], value: &[u8], _: &mut Vec<u8>) -> Result<Folded> {
        total[0] = total[0].wrapping_mul(value[0]);
        total[1] = total[1].wrapping_mul(value[0]).wrapping_add(value[1]);
        Ok(Folded::InPlace)
    }

    fn width(&self) -> Option<usize> {
        Some(2)
    }
}

#[test]
fn values_of_one_width_are_each_folded_once_and_in_order() {
    let totals = |records: &Records| {
        let mut totals = std::collections::BTreeMap::new();
        for (key, value) in records {
            Compose.fold(totals.entry(key.clone()).or_insert([1, 0]), value, &mut Vec::new()).unwrap();
        }
        totals
    };
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rig, mut input) =
            (Rig::new("1g", ["1k", "20k", "1m"][seed as usize % 3], 1), random_records(&mut random));
        input.iter_mut().for_each(|(_, value)| *value = vec![random.u8(..) | 1, random.u8(..)]);
        let (found, _) = rig.reduce(&[rig.map(0, &input, Some(&Compose))], 0).unwrap();
        assert!(totals(&found) == totals(&input), "seed {seed}");
    }
}

#[test]
fn any_damaged_byte_of_a_spill_is_noticed() {
    use std::os::unix::fs::FileExt;
    let rig = Rig::new("1m", "1m", 1);
    let records: Records = (0..40_u8).map(|n| (vec![n % 7; usize::from(n)], vec![n])).collect();
    let maps = [rig.map(0, &records, None)];
    let segment = maps[0].runs()[0].segment(0).unwrap();
    let Store::Spilled(file) = &*segment.store else { panic!("the run should have been spilled") };
    for offset in 0..segment.extent.len() {
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[byte[0] ^ 0x10], offset).unwrap();
        assert_eq!(rig.reduce(&maps, 0).unwrap_err().kind(), ErrorKind::Corrupt, "byte {offset}");
        file.write_all_at(&byte, offset).unwrap();
    }
    assert_eq!(rig.reduce(&maps, 0).unwrap().0.len(), 40);
}

#[test]
fn a_record_that_claims_to_share_more_than_its_key_is_damaged() -> Result<()> {
    let (rig, key) = (Rig::new("1m", "4k", 1), crate::record::Slack::exact(b"short"));
    let run =
        rig.shuffle.keep_run(1000, |writer| writer.push(1, key, key).and_then(|()| writer.end_segment(0)))?;
    let segment = run.segment(0).unwrap();
    let opened = cursor::Cursor::open(&segment, cursor::Window::whole(&segment));
    assert_eq!(opened.err().map(|error| error.kind()), Some(ErrorKind::Corrupt));
    Ok(())
}

/// Keys that differ only in their last byte tie.
struct ButLast;

impl SortOrder for ButLast {
    fn write_sort_key(&self, out: &mut Vec<u8>, _: DataType, key: &[u8]) -> Result<()> {
        out.extend(key.split_last().map_or(key, |(_, front)| front));
        Ok(())
    }
}

#[test]
fn a_fold_works_under_any_order_and_keeps_that_of_keys_that_tie() {
    let mut folded_away = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new("1g", ["1k", "20k", "1m"][seed as usize % 3], 1);
        rig.ordering.order = Some(Arc::new(ButLast));
        let mut input = random_records(&mut random);
        let (found, _) = rig.reduce(&[rig.map(0, &input, Some(&Concatenate))], 0).unwrap();
        input.sort_by_key(|(key, _)| key[..key.len().saturating_sub(1)].to_vec());
        assert!(joined(&found) == joined(&input), "seed {seed}");
        folded_away += input.len() - found.len();
    }
    assert!(folded_away > 5000, "{folded_away}");
}

#[test]
fn a_spill_file_closes_with_its_last_run() {
    let rig = Rig::new("1m", "1m", 1);
    let records: Records = vec![(b"key".into(), b"value".into())];
    let file_of = |output: &MapOutput| Arc::downgrade(&output.runs()[0].store);
    let first = rig.map(0, &records, None);
    let file = file_of(&first);
    assert!(first.runs()[0].store.in_memory().is_none());
    rig.shuffle.retire_spill_files();
    let _second = rig.map(1, &records, None);
    drop(first);
    assert!(file.upgrade().is_none());
}
