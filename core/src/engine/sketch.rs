//! Finds a map's commonest keys from a few hundred of them, drawn evenly from all that it writes.

use std::collections::BTreeMap;

use crate::contracts::figures::Figures;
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

    pub fn report(&self, partitioner: &dyn Partitioner, figures: &mut Figures) {
        let mut hits = BTreeMap::<_, u64>::new();
        for (key, rest) in &self.keys {
            partitioner
                .key_text(self.types, key)
                .into_iter()
                .for_each(|text| *hits.entry((text, *rest)).or_default() += 1);
        }
        // Chao's estimate: the keys that were seen once and twice tell how many were not seen.
        let [once, twice] = [1, 2].map(|times| hits.values().filter(|&&own| own == times).count() as u64);
        let distinct = if twice == 0 && once > 0 {
            self.records
        } else {
            hits.len() as u64 + once * once / (2 * twice).max(1)
        };
        figures.distinct_keys = distinct.min(self.records).try_into().unwrap_or(u32::MAX);

        let mut common: Vec<_> = hits.into_iter().filter(|&(_, hits)| hits >= LEAST_HITS).collect();
        common.sort_by_key(|&(_, hits)| std::cmp::Reverse(hits));
        for ((text, rest), hits) in common.into_iter().take(MOST_NAMED) {
            let records = self.records * hits / self.keys.len() as u64;
            figures.details.get_or_insert_default().keys.push((shown(&text, rest), records));
        }
    }
}

/// Short and harmless. A key that is cut ends in its hash, which tells it from others with the same front.
fn shown(key: &[u8], hash_of_rest: i32) -> String {
    let (text, mut shown) = (String::from_utf8_lossy(key), String::new());
    for c in text.chars().take(SHOWN_CHARACTERS) {
        match c {
            '\'' | '"' | '\\' => shown.push(c),
            // Advice puts a key between two.
            '`' => shown.extend(c.escape_unicode()),
            _ => shown.extend(c.escape_debug()),
        }
    }
    if text.chars().nth(SHOWN_CHARACTERS).is_some() {
        shown += &format!("… #{:08x}", fold_hash(hash_of_rest, key));
    }
    shown
}
