//! Keys as sequences of 64-bit digits, so that sorting and merging compare integers.
//!
//! A digit holds seven bytes of the key, padded with zeros, and in its lowest byte how many bytes were left,
//! up to 8. Digits order as the keys do, and a digit with fewer than 8 left is its key's last.

pub const WIDTH: usize = 7;
const CONTINUES: u64 = 8;

/// In place of a count of shared digits: the key equals the one before it.
pub const DUPLICATE: u32 = u32::MAX;

/// Digit number `depth` of the key of `len` bytes at `start`. Bytes after the key may be read, and are ignored.
#[inline(always)]
pub fn digit(data: &[u8], start: usize, len: usize, depth: u32) -> u64 {
    let skipped = depth as usize * WIDTH;
    let left = (len - skipped) as u64;
    let kept = !(u64::MAX >> (8 * left.min(WIDTH as u64)));
    u64::from_be_bytes(load(data, start + skipped)) & kept | left.min(CONTINUES)
}

/// Whether the key goes on after this digit.
#[inline(always)]
pub fn continues(digit: u64) -> bool {
    digit & CONTINUES != 0
}

/// How many digits two keys that differ have in common.
#[inline]
pub fn shared_digits(a: &[u8], b: &[u8]) -> u32 {
    let equal = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    // A key's last digit differs from one that goes on.
    (equal.min(a.len().min(b.len()).saturating_sub(1)) / WIDTH) as u32
}

/// `N` bytes from `at` on, with zeros for those past the end.
#[inline(always)]
pub fn load<const N: usize>(data: &[u8], at: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(tail: &[u8]) -> [u8; N] {
        let mut bytes = [0; N];
        bytes[..tail.len()].copy_from_slice(tail);
        bytes
    }
    match data.get(at..at + N).and_then(<[u8]>::first_chunk) {
        Some(&bytes) => bytes,
        None => padded(&data[at..]),
    }
}
