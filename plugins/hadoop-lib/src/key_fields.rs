//! Options in the manner of `sort -k`, which pick parts of a key for the partitioner and the comparator.

use std::borrow::Cow;

use howdah_core::job::warn;
use howdah_core::record::DataType;
use howdah_core::{Configuration, Result, bail, keys};
use memchr::memmem::Finder;

/// What separates the fields inside a key, for the partitioner and the comparator `key-field`. By default a tab.
const SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flags {
    pub is_numeric: bool,
    /// Numbers may have an exponent.
    pub is_general: bool,
    pub is_reversed: bool,
}

const LETTERS: [char; 3] = ['g', 'n', 'r'];

impl Flags {
    /// Takes the letters `g`, `n` and `r` off the end of `text`.
    fn take_from<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_end_matches(LETTERS);
        self.is_general |= text[rest.len()..].contains('g');
        self.is_numeric |= text[rest.len()..].contains('n');
        self.is_reversed |= text[rest.len()..].contains('r');
        rest
    }
}

/// A field and a byte in it, both counted from 1. In an end, 0 stands for the last one.
#[derive(Clone, Copy)]
struct Place {
    field: u32,
    byte: u32,
}

impl Place {
    fn parse(text: &str, usual_byte: u32) -> Option<Self> {
        Some(match text.split_once('.') {
            Some((field, byte)) => Self { field: field.parse().ok()?, byte: byte.parse().ok()? },
            None => Self { field: text.parse().ok()?, byte: usual_byte },
        })
    }
}

/// One `-k` option.
#[derive(Clone, Copy)]
pub struct KeySpec {
    start: Place,
    end: Place,
    pub flags: Flags,
}

impl KeySpec {
    /// The first `fields` fields, or with 0 the whole key.
    pub fn leading(fields: u32) -> Self {
        Self {
            start: Place { field: 1, byte: 1 },
            end: Place { field: fields, byte: 0 },
            flags: Flags::default(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let ((start, end), mut flags) = (text.split_once(',').unwrap_or((text, "0")), Flags::default());
        let start = Place::parse(flags.take_from(start), 1).filter(|start| start.byte > 0)?;
        let end = Place::parse(flags.take_from(end), 0)?;
        Some(Self { start, end, flags })
    }

    /// The options under `key`. There are none only if it is unset or empty.
    pub fn configured(conf: &Configuration, key: &str) -> Result<Vec<Self>> {
        let options = conf.get_or(key, "")?;
        let (mut words, mut specs, mut global) = (options.split_whitespace(), Vec::new(), Flags::default());
        while let Some(word) = words.next() {
            if let Some(joined) = word.strip_prefix("-k") {
                let text = if joined.is_empty() { words.next().unwrap_or_default() } else { joined };
                let Some(spec) = Self::parse(text) else {
                    bail!(
                        Config,
                        "{key}: `-k{text}` is not of the form -kFIELD[.BYTE][gnr][,FIELD[.BYTE][gnr]]"
                    );
                };
                specs.push(spec);
            } else if word.trim_end_matches(LETTERS) == "-" {
                global.take_from(word);
            } else if conf.get_raw(keys::JOB_ID)?.is_none() {
                // Said at submission, and not again by each worker.
                warn(format!("{key}: `{word}` is ignored; the options are -k, -g, -n and -r"));
            }
        }
        if specs.is_empty() && !options.is_empty() {
            specs.push(Self::leading(0));
        }
        specs.iter_mut().filter(|spec| spec.flags == Flags::default()).for_each(|spec| spec.flags = global);
        Ok(specs)
    }
}

/// What stands between the fields of a key.
pub struct Separator(Finder<'static>);

impl Separator {
    pub fn configured(conf: &Configuration) -> Result<Self> {
        let text = conf.get_or(SEPARATOR, "\t")?;
        if text.is_empty() {
            bail!(Config, "{SEPARATOR} must not be empty");
        }
        Ok(Self(Finder::new(&text).into_owned()))
    }

    #[inline]
    fn find(&self, key: &[u8], from: usize) -> Option<usize> {
        let found = match *self.0.needle() {
            [byte] => memchr::memchr(byte, &key[from..]),
            _ => self.0.find(&key[from..]),
        };
        found.map(|at| from + at)
    }

    fn field_start(&self, key: &[u8], field: u32) -> Option<usize> {
        (1..field).try_fold(0, |start, _| Some(self.find(key, start)? + self.0.needle().len()))
    }

    /// The part of `key` that `spec` picks, unless it starts past the key's end.
    pub fn select<'a>(&self, key: &'a [u8], spec: &KeySpec) -> Option<&'a [u8]> {
        let start = self.field_start(key, spec.start.field)? + spec.start.byte as usize - 1;
        let end = match spec.end {
            Place { field: 0, .. } => None,
            Place { field, byte: 0 } => self.field_start(key, field).and_then(|from| self.find(key, from)),
            Place { field, byte } => self.field_start(key, field).map(|from| from + byte as usize),
        };
        (start < key.len()).then(|| &key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

/// The key as Hadoop prints it.
#[inline]
pub fn as_text(key_type: DataType, key: &[u8]) -> Result<Cow<'_, [u8]>> {
    if key_type == DataType::Text {
        return Ok(key.into());
    }
    let mut text = Vec::new();
    key_type.write_text(&mut text, key)?;
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_picks_the_bytes_that_it_names() {
        let separator = Separator(Finder::new("::"));
        let cases = [
            ("2,2", Some("cde")),
            ("2", Some("cde::::f::")),
            ("1.2,2.1", Some("b::c")),
            ("1.1,1.5", Some("ab::c")),
            ("3,3", Some("")),
            ("4,9", Some("f::")),
            ("2,1", Some("")),
            ("5", None),
            ("6", None),
            ("1.99", None),
        ];
        for (text, expected) in cases {
            let picked = separator.select(b"ab::cde::::f::", &KeySpec::parse(text).unwrap());
            assert_eq!(picked, expected.map(str::as_bytes), "{text}");
        }
        for wrong in ["", "x", "1,", "1.0", "1,2h", "1,2,3", "-1"] {
            assert!(KeySpec::parse(wrong).is_none(), "{wrong}");
        }
    }
}
