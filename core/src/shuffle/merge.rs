//! Merges cursors with a tree of losers and offset-value codes.
//!
//! Each contender is one integer: where its key first differs from the key that last beat it, its digit there,
//! and its cursor. Most matches are then one comparison with no branch, however long the keys' shared prefixes
//! are, and equal keys come out in the cursors' order.

use std::hint::select_unpredictable;

use super::cursor::{Cursor, Window};
use super::digit::{DUPLICATE, continues};
use super::run::{RunWriter, Segment};
use crate::Result;

/// From the top: 32 bits that fall as the shared digits rise, the digit, and the cursor's number.
type Code = u128;

const EXHAUSTED: Code = (u32::MAX as Code) << 96;

#[inline(always)]
fn code(shared: u32, digit: u64, cursor: usize) -> Code {
    Code::from(u32::MAX - 1 - shared) << 96 | Code::from(digit) << 32 | cursor as Code
}

#[inline(always)]
fn cursor_of(code: Code) -> usize {
    code as u32 as usize
}

/// A duplicate's code is its cursor's number alone, which comes out as [`DUPLICATE`] here.
#[inline(always)]
fn shared_of(code: Code) -> u32 {
    if code >> 32 == 0 { DUPLICATE } else { u32::MAX - 1 - (code >> 96) as u32 }
}

pub struct Merger<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The loser of each match. Cursor `i` enters below node `(len + i) / 2`; node 0 is unused.
    losers: Vec<Code>,
    winner: Code,
}

impl<'a> Merger<'a> {
    pub fn new(windows: impl Iterator<Item = (&'a Segment, Window<'a>)>) -> Result<Self> {
        let opened = windows.filter_map(|(segment, window)| Cursor::open(segment, window).transpose());
        let cursors = opened.collect::<Result<Vec<_>>>()?;
        let len = cursors.len();
        let mut winners = vec![EXHAUSTED; len];
        winners.extend(cursors.iter().enumerate().map(|(index, cursor)| code(0, cursor.digit(0), index)));
        let mut losers = vec![EXHAUSTED; len];
        for node in (1..len).rev() {
            (winners[node], losers[node]) = play(&cursors, winners[2 * node], winners[2 * node + 1]);
        }
        Ok(Self { cursors, losers, winner: winners.get(1).copied().unwrap_or(EXHAUSTED) })
    }

    pub fn of_whole(segments: &'a [Segment]) -> Result<Self> {
        Self::new(segments.iter().map(|segment| (segment, Window::whole(segment))))
    }

    /// The cursor on the least record, and how many digits its key shares with the record before.
    #[inline(always)]
    pub fn peek(&self) -> Option<(&Cursor<'a>, u32)> {
        (self.winner < EXHAUSTED).then(|| (&self.cursors[cursor_of(self.winner)], shared_of(self.winner)))
    }

    /// Moves past the record that [`peek`](Self::peek) shows.
    #[inline(always)]
    pub fn pop(&mut self) -> Result<()> {
        let index = cursor_of(self.winner);
        let cursor = &mut self.cursors[index];
        let mut contender = match cursor.advance()? {
            // It beats all that its twin beat.
            Some(DUPLICATE) => {
                self.winner = index as Code;
                return Ok(());
            }
            Some(shared) => code(shared, cursor.digit(shared), index),
            None => EXHAUSTED | index as Code,
        };
        let mut node = (self.cursors.len() + index) / 2;
        while node > 0 {
            (contender, self.losers[node]) = play(&self.cursors, contender, self.losers[node]);
            node /= 2;
        }
        self.winner = contender;
        Ok(())
    }

    /// Writes all that is left as the segment of `partition`.
    pub fn write_to(mut self, writer: &mut RunWriter<'_>, partition: usize) -> Result<()> {
        while let Some((cursor, shared)) = self.peek() {
            writer.push(shared, cursor.key(), cursor.value())?;
            self.pop()?;
        }
        writer.end_segment(partition)
    }
}

/// The winner, and the loser with its code now taken against the winner.
#[inline(always)]
fn play(cursors: &[Cursor<'_>], a: Code, b: Code) -> (Code, Code) {
    let (low, high) = (select_unpredictable(a < b, a, b), select_unpredictable(a < b, b, a));
    if (a ^ b) >> 32 == 0 { break_tie(cursors, low, high) } else { (low, high) }
}

#[inline(never)]
fn break_tie(cursors: &[Cursor<'_>], earlier: Code, later: Code) -> (Code, Code) {
    if earlier >> 32 == 0 || earlier >= EXHAUSTED {
        return (earlier, later);
    }
    let (first, second) = (cursor_of(earlier), cursor_of(later));
    let (mut depth, mut tied) = (shared_of(earlier), (earlier >> 32) as u64);
    while continues(tied) {
        depth += 1;
        let (a, b) = (cursors[first].digit(depth), cursors[second].digit(depth));
        if a != b {
            return select_unpredictable(
                a < b,
                (earlier, code(depth, b, second)),
                (later, code(depth, a, first)),
            );
        }
        tied = a;
    }
    (earlier, second as Code)
}
