//! What the engine must know of Python's keys. `native/src/keys.rs` writes them.

use self::tags::*;

/// How many bytes of its hash stand in front of a shuffled key. They choose its part.
pub const HASH_BYTES: usize = 4;
/// Ends the key of a join's record, so that the right side's come first.
pub const RIGHT: u8 = 0;
/// The same for the left side.
pub const LEFT: u8 = 2;
/// Added to the side of a record that goes to every slice of a hot key. It has a partner in one of them.
pub const COPY: u8 = 1;

/// The bytes that start and end a value, in the order of the values.
#[allow(missing_docs)]
pub mod tags {
    pub const END: u8 = 0;
    pub const ESCAPE: u8 = 1;
    pub const NONE: u8 = 2;
    pub const MINUS_INFINITY: u8 = 3;
    pub const BIG_NEGATIVE: u8 = 4;
    /// A number starts with its floor. The tag is this for -1, and one less for each byte that a lower floor needs.
    pub const MINUS_ONE: u8 = 13;
    /// One more for each byte that a higher floor needs.
    pub const ZERO: u8 = 14;
    pub const BIG_POSITIVE: u8 = 23;
    pub const INFINITY: u8 = 24;
    pub const NAN: u8 = 25;
    pub const TEXT: u8 = 26;
    pub const BYTES: u8 = 27;
    pub const TUPLE: u8 = 28;
    /// A date or the like, as a tuple that starts with its kind.
    pub const OTHER: u8 = 29;
    /// After a floor: the nearest float below the number, then the digits of the fraction unless that float is exact.
    pub const FRACTION: u8 = 1;
}

/// Reads past one key. With `text`, it writes there what Python would print, as far as the bytes tell.
fn walk<'a>(key: &'a [u8], text: &mut Option<String>) -> Option<&'a [u8]> {
    let (&tag, mut rest) = key.split_first()?;
    let mut say =
        |words: &dyn std::fmt::Display| text.iter_mut().for_each(|text| *text += &words.to_string());
    let ended = |bytes: &'a [u8]| {
        bytes.iter().position(|&byte| byte == END).map(|end| (&bytes[..end], &bytes[end + 1..]))
    };
    let floor = match tag {
        TEXT | BYTES => {
            let (content, rest) = ended(rest)?;
            text.iter_mut().for_each(|text| *text += &String::from_utf8_lossy(content));
            return Some(rest);
        }
        TUPLE => {
            let mut before = "(";
            while *rest.first()? != END {
                text.iter_mut().for_each(|text| *text += before);
                (rest, before) = (walk(rest, text)?, ", ");
            }
            text.iter_mut().for_each(|text| *text += if before == "(" { "()" } else { ")" });
            return rest.get(1..);
        }
        OTHER => return walk(rest, text),
        NONE | MINUS_INFINITY | INFINITY | NAN => {
            say(&[(NONE, "None"), (MINUS_INFINITY, "-inf"), (INFINITY, "inf"), (NAN, "nan")]
                .iter()
                .find(|own| own.0 == tag)?
                .1);
            return Some(rest);
        }
        BIG_NEGATIVE | BIG_POSITIVE => {
            let (count, digits) = rest.split_first_chunk()?;
            let count = u64::from_be_bytes(*count);
            let digits = digits.split_at_checked(if tag == BIG_NEGATIVE { !count } else { count } as usize)?;
            rest = digits.1;
            Err(digits.0)
        }
        _ => {
            let (sign, count) = if tag < ZERO { (-1, MINUS_ONE - tag) } else { (0, tag - ZERO) };
            Ok(rest
                .split_off(..usize::from(count))?
                .iter()
                .fold(sign, |high: i64, &byte| high << 8 | i64::from(byte)))
        }
    };
    if *rest.split_off_first()? == END {
        match floor {
            Ok(number) => say(&number),
            Err(bytes) => say(&format_args!("a long number {bytes:02x?}")),
        }
        return Some(rest);
    }
    let (bits, digits) = rest.split_first_chunk()?;
    say(&float_of(*bits));
    Some(ended(digits)?.1)
}

/// The float whose bits were written so that they sort.
pub fn float_of(sorting: [u8; 8]) -> f64 {
    let bits = u64::from_be_bytes(sorting);
    f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits })
}

/// What follows the key at the front of `bytes`.
pub fn skip(bytes: &[u8]) -> Option<&[u8]> {
    walk(bytes, &mut None)
}

/// The key at the front of `bytes`, for people.
pub fn text(bytes: &[u8]) -> Option<String> {
    let mut text = Some(String::new());
    walk(bytes, &mut text).and(text)
}
