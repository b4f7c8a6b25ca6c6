//! A hash index over a sort buffer, so that a combiner folds each value into its key's record on arrival.
//!
//! It is sized for the cache, not for the data: hot keys are back within moments of a flush, and a cold key
//! costs no more than it would without a combiner.

use memmap2::MmapMut;
use wide::u8x32;

use super::buffer::{Arena, HEADER};
use super::combine::{Fold, Folded};
use super::digit::load;
use super::pages;
use super::pages::prefetch;
use crate::Result;
use crate::record::wire::read_string;
use crate::record::{BatchView, Slack};

/// Keys are hashed this far ahead of their probes, so that their slots are in the cache by then.
const LOOKAHEAD: usize = 64;
/// A longer total is left alone and its key starts a new one, since each fold would copy it.
const LARGEST_TOTAL: usize = 4 << 10;

/// There are this many slots for each key, as a second probe is a missed branch.
const LOAD: usize = 2;

pub struct FoldIndex {
    /// Each slot is 0, or the top half of a hash above a record's offset plus one.
    slots: MmapMut,
    mask: usize,
    room: usize,
    is_stale: bool,
    seeds: [u64; 4],
    resized: Vec<u8>,
}

impl FoldIndex {
    /// An index for a buffer of `capacity` bytes, a third of its size at most.
    pub fn new(capacity: usize) -> Result<Self> {
        let count = 1 << (capacity / 24).max(16).ilog2();
        let slots = pages::allocate(count * size_of::<u64>(), usize::MAX)?;
        let seeds = std::array::from_fn(|_| fastrand::u64(..));
        Ok(Self { slots, mask: count - 1, room: count / LOAD, is_stale: false, seeds, resized: Vec::new() })
    }

    pub fn clear(&mut self) {
        let room = (self.mask + 1) / LOAD;
        self.is_stale |= std::mem::replace(&mut self.room, room) != room;
    }

    /// Folds the records of `batch` from `from` on into `arena`. Returns the first that found no room.
    ///
    /// Wrapped records are found by their sort keys. One joins the latest that it ties with if its own key is the
    /// same too, so values keep their order among keys that tie.
    pub fn absorb<const IS_WRAPPED: bool>(
        &mut self,
        arena: &mut Arena,
        fold: &dyn Fold,
        batch: BatchView<'_>,
        from: usize,
    ) -> Result<usize> {
        if std::mem::take(&mut self.is_stale) {
            // A task that filled one buffer is large enough for huge pages.
            self.slots = pages::allocate((self.mask + 1) * size_of::<u64>(), 0)?;
        }
        let slots: &mut [u64] = bytemuck::cast_slice_mut(&mut self.slots);
        let data = batch.data;
        let mask = self.mask;
        let width = fold.width().filter(|_| !IS_WRAPPED);
        let (mut hashes, mut pairs) = ([0; LOOKAHEAD], [[0; 2]; LOOKAHEAD]);
        let mut done = from;
        for spans in batch.spans[from..].chunks(LOOKAHEAD) {
            for (hash, span) in hashes.iter_mut().zip(spans) {
                *hash = hash_key(data, span.key_start as usize, span.key_end as usize, self.seeds);
                prefetch(slots, *hash as usize & mask);
            }
            for &hash in &hashes[..spans.len()] {
                prefetch(arena.bytes(), slots[hash as usize & mask] as u32 as usize + HEADER);
            }
            // Totals that keep their length stay in place, so their folds can wait and share one call.
            let (mut waiting, mut is_full) = (0, false);
            for (&hash, span) in hashes.iter().zip(spans) {
                let (key_start, key_len) =
                    (span.key_start as usize, (span.key_end - span.key_start) as usize);
                let mut value = Slack::within(data, span.value_start as usize..span.value_end as usize);
                let mut at = hash as usize & mask;
                let known = loop {
                    let slot = slots[at];
                    if slot == 0 {
                        break None;
                    }
                    let offset = slot as u32 as usize - 1;
                    if (slot ^ hash) >> 32 == 0
                        && arena.key_len(offset) == key_len
                        && same_bytes(arena.bytes(), offset + HEADER, data, key_start, key_len)
                    {
                        break Some(offset);
                    }
                    at = (at + 1) & mask;
                };
                let mut replaced = None;
                if let Some(offset) = known {
                    if width.is_some() {
                        pairs[waiting] = [(offset + HEADER + key_len) as u32, span.value_start];
                        (waiting, done) = (waiting + 1, done + 1);
                        continue;
                    }
                    let total = arena.value_mut(offset, key_len);
                    let mut own = value.bytes();
                    if IS_WRAPPED {
                        read_string(&mut own)?;
                    }
                    let wrapper = &value.bytes()[..value.len() - own.len()];
                    if total.len() <= LARGEST_TOTAL && (!IS_WRAPPED || total.starts_with(wrapper)) {
                        if fold.fold(&mut total[wrapper.len()..], own, &mut self.resized)? == Folded::InPlace
                        {
                            done += 1;
                            continue;
                        }
                        if IS_WRAPPED {
                            self.resized.splice(..0, wrapper.iter().copied());
                        }
                        if arena.has_room(key_len + self.resized.len()) {
                            (value, replaced) = (Slack::exact(&self.resized), known);
                        }
                    }
                }
                if self.room == 0 || !arena.has_room(key_len + value.len()) {
                    is_full = true;
                    break;
                }
                replaced.into_iter().for_each(|offset| arena.retire(offset));
                let offset = arena.push(Slack::within(data, key_start..key_start + key_len), value);
                slots[at] = hash >> 32 << 32 | (offset as u64 + 1);
                self.room -= usize::from(known.is_none());
                done += 1;
            }
            if waiting > 0 {
                fold.fold_all(arena.bytes_mut(), data, &pairs[..waiting], &mut self.resized)?;
            }
            if is_full {
                break;
            }
        }
        Ok(done)
    }
}

const BLOCK: usize = 32;

/// A block of bytes from `at` on, with those after the first `left` zeroed.
#[inline(always)]
fn block(data: &[u8], at: usize, left: usize) -> u8x32 {
    const KEEP: [[u8; BLOCK]; 2] = [[u8::MAX; BLOCK], [0; BLOCK]];
    u8x32::new(load(data, at)) & u8x32::new(load(KEEP.as_flattened(), BLOCK - left.min(BLOCK)))
}

/// Reads past short keys in place of branching on their length, which general hashers cannot do.
#[inline(always)]
fn hash_key(data: &[u8], start: usize, end: usize, seeds: [u64; 4]) -> u64 {
    let mix = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    let (mut hash, mut at) = (seeds[0].wrapping_add((end - start) as u64), start);
    loop {
        let [a, b, c, d]: [u64; 4] = bytemuck::cast(block(data, at, end - at));
        hash = mix(a ^ hash, b ^ seeds[1]) ^ mix(c ^ seeds[2], d ^ seeds[3]);
        at += BLOCK;
        if at >= end {
            return mix(hash, 0x9e37_79b9_7f4a_7c15);
        }
    }
}

#[inline(always)]
fn same_bytes(a: &[u8], a_start: usize, b: &[u8], b_start: usize, len: usize) -> bool {
    if len <= BLOCK {
        let equal = u8x32::new(load(a, a_start)).simd_eq(u8x32::new(load(b, b_start))).to_bitmask();
        return equal.trailing_ones() as usize >= len;
    }
    a[a_start..a_start + len] == b[b_start..b_start + len]
}
