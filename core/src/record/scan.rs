//! Finds line ends and words 64 bytes at a time.
//!
//! Lines and words are short, so a `memchr` call for each costs more than the search itself.

use std::ops::Range;

use wide::u8x16;

const WINDOW: usize = 64;

/// A bit for each of the 64 bytes from `start` on that `test` accepts. Bytes past the end count as zeros.
#[inline(always)]
fn mask_at(data: &[u8], start: usize, test: impl Fn(u8x16) -> u8x16) -> u64 {
    let mask_of = |window: &[u8; WINDOW]| {
        let lanes = window.as_chunks::<16>().0.iter().enumerate();
        lanes.fold(0, |mask, (i, lane)| mask | u64::from(test(u8x16::new(*lane)).to_bitmask()) << (16 * i))
    };
    match data[start..].first_chunk() {
        Some(window) => mask_of(window),
        None => mask_of(&padded(&data[start..])),
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[..tail.len()].copy_from_slice(tail);
    window
}

#[inline(always)]
fn is(lane: u8x16, byte: u8) -> u8x16 {
    lane.simd_eq(u8x16::splat(byte))
}

/// Calls `each` with the range of every ended line of `data` from `start` on, and returns where the rest starts.
///
/// LF, CRLF and a lone CR each end a line. A CR in the last byte ends one only `at_end`, as an LF may follow it.
/// `at_end` also makes a line of a rest that is not empty.
#[inline]
pub fn lines(data: &[u8], mut start: usize, at_end: bool, mut each: impl FnMut(Range<usize>)) -> usize {
    for base in (start..data.len()).step_by(WINDOW) {
        let mut ends = mask_at(data, base, |lane| is(lane, b'\n') | is(lane, b'\r'));
        while ends != 0 {
            let end = base + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            let next = match (data[end], data.get(end + 1)) {
                _ if end < start => continue,
                (b'\r', Some(b'\n')) => end + 2,
                (b'\r', None) if !at_end => return start,
                _ => end + 1,
            };
            each(start..end);
            start = next;
        }
    }
    if at_end && start < data.len() {
        each(start..data.len());
        return data.len();
    }
    start
}

/// As [`lines`], where only LF and CRLF end a line.
#[doc(hidden)]
#[inline]
pub fn lines_to_lf(data: &[u8], mut start: usize, at_end: bool, mut each: impl FnMut(Range<usize>)) -> usize {
    for base in (start..data.len()).step_by(WINDOW) {
        let mut ends = mask_at(data, base, |lane| is(lane, b'\n'));
        while ends != 0 {
            let end = base + ends.trailing_zeros() as usize;
            ends &= ends - 1;
            each(start..end - usize::from(end > start && data[end - 1] == b'\r'));
            start = end + 1;
        }
    }
    if at_end && start < data.len() {
        each(start..data.len());
        return data.len();
    }
    start
}

/// The offset of the first `byte` in `data[range]`. Faster than `memchr` when it is near.
#[inline]
pub fn find_byte(data: &[u8], range: Range<usize>, byte: u8) -> Option<usize> {
    if let Some(lane) = data[range.start..].first_chunk() {
        let found = is(u8x16::new(*lane), byte).to_bitmask();
        if found != 0 || range.len() <= 16 {
            return Some(range.start + found.trailing_zeros() as usize).filter(|&at| at < range.end);
        }
    }
    memchr::memchr(byte, &data[range.clone()]).map(|at| range.start + at)
}

/// The words of a text: its runs of anything but space, tab, CR, LF and FF.
pub struct Words<'a> {
    /// Reaches past the text where it can, so that a short text still fills a window.
    data: &'a [u8],
    end: usize,
    base: usize,
    /// Where, in the window at `base`, a word starts or has just ended.
    edges: u64,
    ends_in_word: bool,
}

impl<'a> Words<'a> {
    /// The words of `text`.
    #[inline]
    pub fn of(text: &'a [u8]) -> Self {
        Self::within(text, 0..text.len())
    }

    #[inline]
    pub(super) fn within(data: &'a [u8], text: Range<usize>) -> Self {
        let mut words = Self { data, end: text.end, base: text.start, edges: 0, ends_in_word: false };
        words.read_window();
        words
    }

    #[inline(always)]
    fn read_window(&mut self) {
        let blanks = mask_at(self.data, self.base, |lane| {
            is(lane, b' ') | is(lane, b'\t') | is(lane, b'\r') | is(lane, b'\n') | is(lane, 0x0c)
        });
        let past_end = u64::MAX.unbounded_shl((self.end - self.base).min(WINDOW) as u32);
        let letters = !(blanks | past_end);
        self.edges = letters ^ (letters << 1 | u64::from(self.ends_in_word));
        self.ends_in_word = letters >> 63 == 1;
    }

    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            if self.base + WINDOW >= self.end {
                return None;
            }
            self.base += WINDOW;
            self.read_window();
        }
        let edge = self.base + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge()?;
        let end = self.next_edge().unwrap_or(self.end);
        Some(&self.data[start..end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(random: &mut fastrand::Rng, blanks: &[u8]) -> Vec<u8> {
        let one_in = random.usize(2..100);
        let mut byte =
            || if random.usize(..one_in) == 0 { blanks[random.usize(..blanks.len())] } else { b'x' };
        let len = fastrand::Rng::with_seed(one_in as u64).usize(..300) + one_in % 3;
        (0..len).map(|_| byte()).collect()
    }

    #[test]
    fn words_agree_with_a_plain_split() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let data = random_text(&mut random, b" \t\r\n\x0c\x0b\0");
            let start = random.usize(..=data.len());
            let text = start..random.usize(start..=data.len());
            let expected =
                data[text.clone()].split(|b| b" \t\r\n\x0c".contains(b)).filter(|word| !word.is_empty());
            assert!(Words::within(&data, text.clone()).eq(expected), "{data:?} {text:?}");
            let tab = data[text.clone()].iter().position(|&b| b == b'\t').map(|at| at + start);
            assert_eq!(find_byte(&data, text, b'\t'), tab);
        }
    }

    #[test]
    fn lines_agree_with_a_plain_split_wherever_a_read_ends() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let data = random_text(&mut random, b"\r\n");
            let unified = String::from_utf8(data.clone()).unwrap().replace("\r\n", "\n").replace('\r', "\n");
            let mut found = Vec::new();
            let rest = lines(&data[..random.usize(..=data.len())], 0, false, |line| found.push(&data[line]));
            assert_eq!(lines(&data, rest, true, |line| found.push(&data[line])), data.len());
            assert_eq!(found, unified.lines().map(str::as_bytes).collect::<Vec<_>>());
        }
    }
}
