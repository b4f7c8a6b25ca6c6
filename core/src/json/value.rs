//! A JSON value as its own bytes, and the fields of a row.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::{self, Display};

use serde::Deserializer;

use super::scan::{self, Stop};
use crate::{Error, Result, bail};

/// How many bytes of a value a message shows.
const LONGEST_SHOWN: usize = 60;

/// The text of one JSON value whose syntax is right.
///
/// `NaN`, `Infinity` and `-Infinity` count as numbers, as Python and DuckDB write them.
///
/// ```
/// use howdah_core::table::{Json, find_fields};
///
/// let mut found = [None];
/// find_fields(br#"{"client": {"os": "mac"}}"#, &["client.os"], &mut found)?;
/// assert_eq!(&*found[0].unwrap().text()?, b"mac");
/// assert!(Json::parse(b"{\"torn\": ").is_err());
/// # Ok::<(), howdah_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) has_escapes: bool,
}

/// What a [`Json`] value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are JSON's own")]
pub enum JsonKind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Json<'a> {
    /// Checks that `text` holds one value and nothing else.
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let first = scan::next(text, 0);
        let parsed = scan::value(text, first, 0)
            .and_then(|value| scan::end(text, first.0 + value.bytes.len()).map(|()| value));
        parsed.or_else(|stop: Stop<Infallible>| stop.into_break(text).map(|never| match never {}))
    }

    /// Checks that `text` holds one object, and meanwhile visits each member's name and value.
    #[inline]
    pub fn for_members(text: &'a [u8], visit: impl FnMut(Self, Self) -> Result<()>) -> Result<()> {
        let (at, b'{') = scan::next(text, 0) else { return not_an("object", text) };
        let scanned = scan::members(text, at, 1, visit).and_then(|end| scan::end(text, end));
        scanned.or_else(|stop| Err(stop.into_break(text)?))
    }

    /// Checks that `text` holds one array, and meanwhile visits each item.
    #[inline]
    pub fn for_items(text: &'a [u8], visit: impl FnMut(Self) -> Result<()>) -> Result<()> {
        let (at, b'[') = scan::next(text, 0) else { return not_an("array", text) };
        let scanned = scan::items(text, at, 1, visit).and_then(|end| scan::end(text, end));
        scanned.or_else(|stop| Err(stop.into_break(text)?))
    }

    /// The value as it is written.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The [`text`](Self::text) of a number, or of a string that has no escape, and so no control character.
    #[doc(hidden)]
    #[inline(always)]
    pub fn plain_text(self) -> Option<&'a [u8]> {
        match self.bytes {
            [b'"', content @ .., _] if !self.has_escapes => Some(content),
            [b'0'..=b'9' | b'-', ..] => Some(self.bytes),
            _ => None,
        }
    }

    /// What it is.
    #[inline]
    pub fn kind(self) -> JsonKind {
        match self.bytes[0] {
            b'"' => JsonKind::String,
            b'{' => JsonKind::Object,
            b'[' => JsonKind::Array,
            b'n' => JsonKind::Null,
            b't' | b'f' => JsonKind::Boolean,
            _ => JsonKind::Number,
        }
    }

    /// A string's content, and any other value as it is written. It is UTF-8 only if the file was.
    #[inline]
    pub fn text(self) -> Result<Cow<'a, [u8]>> {
        match self.bytes {
            _ if self.has_escapes => unescape(self.bytes).map(Cow::Owned),
            [b'"', content @ .., b'"'] => Ok(Cow::Borrowed(content)),
            bytes => Ok(Cow::Borrowed(bytes)),
        }
    }
}

/// The start of the value, for a message.
impl Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = String::from_utf8_lossy(&self.bytes[..self.bytes.len().min(LONGEST_SHOWN)]);
        let more = if self.bytes.len() > LONGEST_SHOWN { "…" } else { "" };
        write!(f, "{}{more}", shown.replace(char::is_control, " "))
    }
}

#[cold]
fn not_an<T>(wanted: &str, text: &[u8]) -> Result<T> {
    bail!(Corrupt, "{} is not a JSON {wanted}", Json::parse(text)?)
}

fn unescape(string: &[u8]) -> Result<Vec<u8>> {
    struct Content;
    impl serde::de::Visitor<'_> for Content {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    Ok(serde_json::Deserializer::from_slice(string).deserialize_bytes(Content)?)
}

/// Appends `content` as a JSON string. Bytes that need no escape stay as they are.
#[inline]
pub fn write_json_string(out: &mut Vec<u8>, mut content: &[u8]) {
    out.push(b'"');
    loop {
        let (plain, rest) = content.split_at(scan::special(content, 0));
        out.extend_from_slice(plain);
        let Some((&byte, rest)) = rest.split_first() else { break };
        match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => out.extend(byte.escape_ascii()),
            _ => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
        content = rest;
    }
    out.push(b'"');
}

/// Puts the value of each of `names` into `found`, reading `row` no further than it must.
///
/// `client.os` is the member of that name, or `os` inside `client`. Of two that match, the first counts.
/// A row that is no object has no fields.
#[inline]
pub fn find_fields<'a>(
    row: &'a [u8],
    names: &[impl AsRef<str>],
    found: &mut [Option<Json<'a>>],
) -> Result<()> {
    found.fill(None);
    let (at, b'{') = scan::next(row, 0) else { return Ok(()) };
    let mut missing = names.len();
    let scanned = scan::members(row, at, 1, |member, value| {
        let member = member.text()?;
        for (name, slot) in names.iter().zip(&mut *found) {
            let name = name.as_ref().as_bytes();
            if name.first() != member.first() || slot.is_some() {
                continue;
            }
            *slot = match name.strip_prefix(&*member) {
                Some([]) => Some(value),
                Some([b'.', inner @ ..]) => find_inner(value, inner)?,
                _ => continue,
            };
            missing -= usize::from(slot.is_some());
        }
        if missing == 0 { Err(None) } else { Ok::<(), Option<Error>>(()) }
    });
    scanned.map(drop).or_else(|stop| stop.into_break(row)?.map_or(Ok(()), Err))
}

pub(super) fn find_inner<'a>(outer: Json<'a>, name: &[u8]) -> Result<Option<Json<'a>>> {
    let mut found = [None];
    find_fields(outer.bytes, &[str::from_utf8(name)?], &mut found)?;
    Ok(found[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_text_is_json_exactly_if_serde_says_so() {
        let pieces = [
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            " ",
            "\"",
            "\"a\":",
            "\"a long string of text\"",
            "\\",
            "\\u00e9",
            "\\n",
            "0",
            "12345678901",
            "-",
            ".",
            "e",
            "+",
            "true",
            "null",
            "é",
            "\t",
            "{\"k\":",
            "1",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let mut valid = 0;
        for _ in 0..200_000 {
            let text: String =
                (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let expected = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            assert_eq!(Json::parse(text.as_bytes()).is_ok(), expected, "{text}");
            valid += usize::from(expected);
        }
        assert!(valid > 5000);
    }

    #[test]
    fn strings_go_there_and_back() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..5000 {
            let chars = ['a', 'b', 'c', '"', '\\', '\n', '\0', '\'', 'é', '🐘', '\u{7f}', ' '];
            let content: String =
                (0..random.usize(..40)).map(|_| chars[random.usize(..chars.len())]).collect();
            let mut written = Vec::new();
            write_json_string(&mut written, content.as_bytes());
            assert_eq!(serde_json::from_slice::<String>(&written).unwrap(), content);
            assert_eq!(Json::parse(&written).unwrap().text().unwrap(), content.as_bytes());
        }
    }

    #[test]
    fn fields_are_found_by_their_names_however_they_are_written() {
        let row =
            br#" {"x": {"a": 0}, "s": "\"a\": 9", "\u0061": 1, "b": {"c": {"d": [2]}}, "e.f": null, "a": 3}"#;
        let mut found = [None; 5];
        find_fields(row, &["a", "b.c.d", "e.f", "b.x", "s.a"], &mut found).unwrap();
        let texts = found.map(|value| value.map(|value| value.to_string()));
        assert_eq!(texts, [Some("1".into()), Some("[2]".into()), Some("null".into()), None, None]);
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert_eq!(Json::parse(&[b'['; 100_000]).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
