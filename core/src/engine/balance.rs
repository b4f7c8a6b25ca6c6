//! Cuts a sample of keys into parts of even bytes, and a hot key into slices.
//!
//! A slice is a stretch of the input. Its number goes behind the key, so the key's records keep their order.

use serde::{Deserialize, Serialize};

use crate::format::sample_input;
use crate::record::Batch;
use crate::shuffle::KeyRanges;
use crate::{Context, Result};

/// The bounds on the places that are looked at. Between them there are eight for each part.
const PROBES: (usize, usize) = (32, 256);
/// How many keys are kept of each place at least, and how many bytes of each key.
const KEPT: (usize, usize) = (128, 256);

struct Drawn {
    key: Vec<u8>,
    /// The share of the input that lies before it.
    share: u32,
    weight: f64,
}

/// Keys from all over a job's input, in their order. Each weighs as its record does.
pub struct KeySample {
    drawn: Vec<Drawn>,
    parts: usize,
}

/// The keys that are cut, in their order, and the share of the input at which each of their slices starts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HotKeys(Vec<HotKey>);

#[derive(Clone, Serialize, Deserialize)]
struct HotKey {
    #[serde(with = "hex")]
    key: Vec<u8>,
    slices: Vec<u32>,
}

impl HotKeys {
    /// Whether no key is cut.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|hot| &*hot.key)
    }

    /// The number of `key` among the hot ones, and its slices. Each goes behind it in big-endian order.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<(usize, &[u32])> {
        self.0.binary_search_by(|hot| (*hot.key).cmp(key)).ok().map(|at| (at, &*self.0[at].slices))
    }

    /// The one of `slices` that holds what lies at `share` of the input.
    #[inline]
    pub fn slice_at(slices: &[u32], share: u32) -> [u8; 4] {
        slices[slices.partition_point(|&start| start <= share) - 1].to_be_bytes()
    }
}

impl KeySample {
    /// How many places of the input are looked at.
    pub fn probes(parts: usize) -> u64 {
        (8 * parts).clamp(PROBES.0, PROBES.1) as u64
    }

    /// `rekey` makes keyed records of a batch of input, in place.
    pub fn of_input(
        context: &Context,
        parts: usize,
        mut rekey: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Self> {
        let mut drawn = Vec::new();
        sample_input(context, Self::probes(parts), |batch, share| {
            rekey(batch)?;
            let (first, mut random) = (drawn.len(), fastrand::Rng::with_seed(share.into()));
            // Even steps would fall into step with input that repeats.
            let count = batch.len();
            drawn.extend(batch.records().filter(|_| random.usize(..count) < KEPT.0.max(parts)).map(
                |record| Drawn {
                    key: record.key()[..record.key().len().min(KEPT.1)].into(),
                    share,
                    weight: (record.key().len() + record.value().len() + 1) as f64,
                },
            ));
            // Each place stands for as many bytes as any other.
            let sum: f64 = drawn[first..].iter().map(|own| own.weight).sum();
            drawn[first..].iter_mut().for_each(|own| own.weight /= sum);
            Ok(())
        })?;
        drawn.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Self { drawn, parts })
    }

    fn groups(&self) -> impl Iterator<Item = (&[Drawn], f64)> {
        self.drawn
            .chunk_by(|a, b| a.key == b.key)
            .map(|group| (group, group.iter().map(|own| own.weight).sum()))
    }

    /// Above this weight, a key unbalances the part that it falls into.
    fn heavy(&self) -> f64 {
        self.drawn.iter().map(|own| own.weight).sum::<f64>() / self.parts as f64 / 2.0
    }

    /// Whether the keys' hashes alone would give uneven parts.
    pub fn is_skewed(&self) -> bool {
        let heavy = self.heavy();
        self.groups().any(|(group, weight)| weight > heavy && group.len() > 1)
    }

    /// Where each of the even parts but the first starts: at a key, or within it at a share of the input.
    ///
    /// A heavy key is cut if `may_cut` says so, given its share of the bytes. Else it gets a part.
    pub fn cuts(&self, mut may_cut: impl FnMut(&[u8], f64) -> bool) -> Vec<(&[u8], Option<u32>)> {
        // Each item starts at a possible cut: a key, or a slice of one.
        let (mut items, heavy) = (Vec::<(&[u8], Option<u32>, f64)>::new(), self.heavy());
        for (group, weight) in self.groups() {
            let key = &*group[0].key;
            if weight > heavy && key.len() < KEPT.1 && may_cut(key, weight / heavy / 2.0 / self.parts as f64)
            {
                let slices = group.chunk_by(|a, b| a.share == b.share).enumerate();
                items.extend(slices.map(|(at, own)| {
                    (key, (at > 0).then_some(own[0].share), own.iter().map(|own| own.weight).sum())
                }));
            } else {
                items.push((key, None, weight));
            }
        }
        // What is too heavy for a part takes one, and the rest share the others.
        let mut quota = f64::INFINITY;
        for _ in 0..32 {
            quota = items.iter().map(|item| item.2.min(quota)).sum::<f64>() / self.parts as f64;
        }
        let (mut cuts, mut passed) = (Vec::new(), 0.0);
        for (key, slice, weight) in items {
            let weight = weight.min(quota);
            if passed > 0.0
                && cuts.len() + 1 < self.parts
                && passed + weight / 2.0 > quota * (cuts.len() + 1) as f64
            {
                cuts.push((key, slice));
            }
            passed += weight;
        }
        cuts
    }

    /// The same for keys of which none is the front of another, so that a slice can go behind one.
    pub fn ranges(&self, may_cut: impl FnMut(&[u8], f64) -> bool) -> (KeyRanges, HotKeys) {
        let cuts = self.cuts(may_cut);
        let joined = cuts.iter().map(|(key, slice)| {
            key.iter().copied().chain(slice.iter().flat_map(|own| own.to_be_bytes())).collect()
        });
        let hot = cuts.chunk_by(|a, b| a.0 == b.0).map(|same| HotKey {
            key: same[0].0.into(),
            slices: [0].into_iter().chain(same.iter().filter_map(|cut| cut.1)).collect(),
        });
        (KeyRanges::new(joined.collect()), HotKeys(hot.filter(|own| own.slices.len() > 1).collect()))
    }
}
