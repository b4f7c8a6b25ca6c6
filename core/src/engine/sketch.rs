//! Finds a map's commonest keys from a few hundred of them, drawn evenly from all that it writes.

use std::collections::BTreeMap;

use super::log::for_terminal;
use crate::record::{BatchView, RecordTypes, fold_hash};
use crate::shuffle::ordering::Partitioner;

/// Between half this and this many keys are held.
const MOST_HELD: usize = 512;
const LONGEST_KEY: usize = 1024;
const MOST_NAMED: usize = 5;
/// Fewer sightings may be chance.
const LEAST_HITS: u64 = 3;
const SHOWN_CHARACTERS: usize = 60;

pub(super) struct Sketch {
    /// The front of each key, and a hash of the rest.
    keys: Vec<(Box<[u8]>, i32)>,
    types: RecordTypes,
    records: u64,
    /// The number of the next record to draw, and the mean gap after it.
    next: u64,
    gap: u64,
    /// Even gaps would fall into step with input that repeats.
    random: fastrand::Rng,
}

impl Sketch {
    pub fn new() -> Self {
        Self {
            keys: Vec::new(),
            types: RecordTypes::LINES,
            records: 0,
            next: 0,
            gap: 8,
            random: fastrand::Rng::with_seed(0),
        }
    }

    pub fn see(&mut self, batch: BatchView<'_>) {
        while let Some(span) = batch.spans.get((self.next - self.records) as usize) {
            let key = span.key_in(batch.data);
            let (front, rest) = key.split_at(key.len().min(LONGEST_KEY));
            self.keys.push((front.into(), fold_hash(0, rest)));
            self.types = batch.types;
            if self.keys.len() == MOST_HELD {
                self.random.shuffle(&mut self.keys);
                self.keys.truncate(MOST_HELD / 2);
                self.gap *= 2;
            }
            self.next += self.random.u64(1..2 * self.gap);
        }
        self.records += batch.spans.len() as u64;
    }

    /// Each as short text, with about how many records have it.
    pub fn commonest(&self, partitioner: &dyn Partitioner) -> Vec<(String, u64)> {
        let mut hits = BTreeMap::<_, u64>::new();
        for (key, rest) in &self.keys {
            partitioner
                .key_text(self.types, key)
                .into_iter()
                .for_each(|text| *hits.entry((text, rest)).or_default() += 1);
        }
        let mut common: Vec<_> = hits.into_iter().filter(|&(_, hits)| hits >= LEAST_HITS).collect();
        common.sort_by_key(|&(_, hits)| std::cmp::Reverse(hits));
        let named = common.into_iter().take(MOST_NAMED).map(|((text, _), hits)| {
            let text = String::from_utf8_lossy(&text);
            let short: String = text
                .chars()
                .take(SHOWN_CHARACTERS)
                .chain(text.chars().nth(SHOWN_CHARACTERS).map(|_| '…'))
                .collect();
            (for_terminal(&short), self.records * hits / self.keys.len() as u64)
        });
        named.collect()
    }
}
