//! Finds where JSON values end, and checks their syntax on the way. Nothing is copied or converted.

use wide::u8x16;

use super::Json;
use crate::{Error, error};

/// The deepest nesting of arrays and objects.
const MAX_DEPTH: usize = 128;

/// Why a scan did not reach the end of its value.
pub(super) enum Stop<B> {
    /// The byte at this offset does not belong there, or the text ends there.
    Malformed(usize),
    TooDeep,
    /// The visitor has had enough.
    Break(B),
}

/// The offset after what was scanned.
pub(super) type Scanned<B> = Result<usize, Stop<B>>;

impl<B> Stop<B> {
    #[cold]
    pub fn into_break(self, text: &[u8]) -> Result<B, Error> {
        match self {
            Self::Break(reason) => Ok(reason),
            Self::TooDeep => Err(error!(Limit, "its JSON nests deeper than {MAX_DEPTH} levels")),
            Self::Malformed(at) => Err(match text.get(at) {
                Some(byte) => {
                    error!(
                        Corrupt,
                        "it is not JSON: `{}` is out of place at column {}",
                        byte.escape_ascii(),
                        at + 1
                    )
                }
                None => error!(Corrupt, "its JSON is cut short; each line must hold one whole value"),
            }),
        }
    }
}

/// The first offset from `at` on that holds no blank, and its byte. The end of the text reads as 0.
#[inline(always)]
pub(super) fn next(text: &[u8], mut at: usize) -> (usize, u8) {
    loop {
        match text.get(at) {
            Some(&byte) if byte > b' ' => return (at, byte),
            Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
            _ => return (at, 0),
        }
    }
}

/// The offset of the first quote, backslash or control character from `at` on, or the end of the text.
#[inline(always)]
pub(super) fn special(text: &[u8], mut at: usize) -> usize {
    let mask = |lane: &[u8; 16]| {
        let lane = u8x16::new(*lane);
        let is = |byte| lane.simd_eq(u8x16::splat(byte));
        (is(b'"') | is(b'\\') | lane.min(u8x16::splat(0x1f)).simd_eq(lane)).to_bitmask()
    };
    while let Some(lane) = text.get(at..).and_then(<[u8]>::first_chunk) {
        match mask(lane) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let left = text.len().saturating_sub(at);
    match text.last_chunk() {
        Some(lane) => at + ((mask(lane) | 1 << 16) >> (16 - left)).trailing_zeros() as usize,
        None => (at..text.len()).find(|&i| matches!(text[i], b'"' | b'\\' | ..0x20)).unwrap_or(at + left),
    }
}

/// The string whose opening quote is at `start`.
#[inline(always)]
fn string<B>(text: &[u8], start: usize) -> Result<Json<'_>, Stop<B>> {
    let end = special(text, start + 1);
    if text.get(end) == Some(&b'"') {
        return Ok(Json { bytes: &text[start..end + 1], has_escapes: false });
    }
    Ok(Json { bytes: &text[start..escaped_string(text, end)?], has_escapes: true })
}

fn escaped_string<B>(text: &[u8], mut at: usize) -> Scanned<B> {
    loop {
        at = match &text[at..] {
            [b'"', ..] => return Ok(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at + 2,
            [b'\\', b'u', rest @ ..] => {
                match rest.iter().take(4).take_while(|c| c.is_ascii_hexdigit()).count() {
                    4 => at + 6,
                    digits => return Err(Stop::Malformed(at + 2 + digits)),
                }
            }
            [b'\\', ..] => return Err(Stop::Malformed(at + 1)),
            _ => return Err(Stop::Malformed(at)),
        };
        at = special(text, at);
    }
}

#[inline(always)]
fn digits<B>(text: &[u8], start: usize) -> Scanned<B> {
    let mut at = start;
    // Eight at a time, so that numbers of varying length cost no wrong guess of the processor's.
    while let Some(&word) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let values = u64::from_le_bytes(word) ^ 0x3030_3030_3030_3030;
        let others = (values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080;
        at += others.trailing_zeros() as usize / 8;
        if others != 0 {
            break;
        }
    }
    while text.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    if at == start { Err(Stop::Malformed(at)) } else { Ok(at) }
}

#[inline(always)]
fn number<B>(text: &[u8], start: usize) -> Scanned<B> {
    let mut at = start + usize::from(text[start] == b'-');
    at = match text.get(at) {
        Some(b'0') => at + 1,
        Some(b'I') => return word(text, at, b"Infinity"),
        _ => digits(text, at)?,
    };
    if text.get(at) == Some(&b'.') {
        at = digits(text, at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(text, at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

fn word<B>(text: &[u8], at: usize, word: &[u8]) -> Scanned<B> {
    let matched = text[at..].iter().zip(word).take_while(|(a, b)| a == b).count();
    if matched == word.len() { Ok(at + matched) } else { Err(Stop::Malformed(at + matched)) }
}

/// The value that starts at `at` with `first`.
#[inline(always)]
pub(super) fn value<B>(text: &[u8], (at, first): (usize, u8), depth: usize) -> Result<Json<'_>, Stop<B>> {
    let end = match first {
        b'"' => return string(text, at),
        b'0'..=b'9' | b'-' => number(text, at)?,
        _ => other_value(text, at, first, depth)?,
    };
    Ok(Json { bytes: &text[at..end], has_escapes: false })
}

fn other_value<B>(text: &[u8], at: usize, first: u8, depth: usize) -> Scanned<B> {
    match first {
        b'{' | b'[' if depth == MAX_DEPTH => Err(Stop::TooDeep),
        b'{' => members(text, at, depth + 1, |_, _| Ok(())),
        b'[' => items(text, at, depth + 1, |_| Ok(())),
        b't' => word(text, at, b"true"),
        b'f' => word(text, at, b"false"),
        b'n' => word(text, at, b"null"),
        b'N' => word(text, at, b"NaN"),
        b'I' => word(text, at, b"Infinity"),
        _ => Err(Stop::Malformed(at)),
    }
}

/// Visits the members of the object whose brace is at `start`.
#[inline(always)]
pub(super) fn members<'a, B>(
    text: &'a [u8],
    start: usize,
    depth: usize,
    mut visit: impl FnMut(Json<'a>, Json<'a>) -> Result<(), B>,
) -> Scanned<B> {
    let mut ahead = next(text, start + 1);
    if ahead.1 == b'}' {
        return Ok(ahead.0 + 1);
    }
    loop {
        let (at, b'"') = ahead else { return Err(Stop::Malformed(ahead.0)) };
        let name = string(text, at)?;
        ahead = match next(text, at + name.bytes.len()) {
            (colon, b':') => next(text, colon + 1),
            (at, _) => return Err(Stop::Malformed(at)),
        };
        let value = value(text, ahead, depth)?;
        visit(name, value).map_err(Stop::Break)?;
        ahead = match next(text, ahead.0 + value.bytes.len()) {
            (comma, b',') => next(text, comma + 1),
            (brace, b'}') => return Ok(brace + 1),
            (at, _) => return Err(Stop::Malformed(at)),
        };
    }
}

/// Visits the items of the array whose bracket is at `start`.
#[inline(always)]
pub(super) fn items<'a, B>(
    text: &'a [u8],
    start: usize,
    depth: usize,
    mut visit: impl FnMut(Json<'a>) -> Result<(), B>,
) -> Scanned<B> {
    let mut ahead = next(text, start + 1);
    if ahead.1 == b']' {
        return Ok(ahead.0 + 1);
    }
    loop {
        let item = value(text, ahead, depth)?;
        visit(item).map_err(Stop::Break)?;
        ahead = match next(text, ahead.0 + item.bytes.len()) {
            (comma, b',') => next(text, comma + 1),
            (bracket, b']') => return Ok(bracket + 1),
            (at, _) => return Err(Stop::Malformed(at)),
        };
    }
}

/// Refuses anything but blanks from `at` on.
#[inline(always)]
pub(super) fn end<B>(text: &[u8], at: usize) -> Result<(), Stop<B>> {
    match next(text, at) {
        (at, _) if at < text.len() => Err(Stop::Malformed(at)),
        _ => Ok(()),
    }
}
