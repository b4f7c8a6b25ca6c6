//! Hadoop's `KeyFieldBasedComparator`, as a sort key.
//!
//! Each option adds bytes of which none is a prefix of another, so later options only break ties, and inverting
//! the bytes reverses the order.

use std::sync::Once;

use howdah_core::job::warn;
use howdah_core::record::DataType;
use howdah_core::task::SortOrder;
use howdah_core::{Configuration, Result};

use crate::key_fields::{KeySpec, Separator, as_text};

/// The parts of a key that the comparator `key-field` compares, in turn, such as `-k1,1 -k2,2nr`. By default whole
/// keys are compared as bytes.
const OPTIONS: &str = "mapreduce.partition.keycomparator.options";

const MISSING: u8 = 0;
const NEGATIVE: u8 = 1;
const PRESENT: u8 = 2;

pub struct KeyFieldOrder {
    specs: Vec<KeySpec>,
    separator: Separator,
}

impl KeyFieldOrder {
    pub fn new(conf: &Configuration) -> Result<Self> {
        let specs = KeySpec::configured(conf, OPTIONS)?;
        Ok(Self { specs, separator: Separator::configured(conf)? })
    }
}

impl SortOrder for KeyFieldOrder {
    fn write_sort_key(&self, out: &mut Vec<u8>, key_type: DataType, key: &[u8]) -> Result<()> {
        if self.specs.is_empty() {
            return key_type.write_sort_key(out, key);
        }
        let key = as_text(key_type, key)?;
        for spec in &self.specs {
            let start = out.len();
            match self.separator.select(&key, spec) {
                None => out.push(MISSING),
                Some(part) if spec.flags.is_general => write_float(out, part),
                Some(part) if spec.flags.is_numeric => write_number(out, part),
                Some(part) => write_text(out, part),
            }
            if spec.flags.is_reversed {
                invert(&mut out[start..]);
            }
        }
        Ok(())
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// A zero ends the text, so the two lowest bytes are written as two each.
fn write_text(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(PRESENT);
    while let Some(low) = memchr::memchr2(0, 1, text) {
        out.extend_from_slice(&text[..low]);
        out.extend([1, text[low]]);
        text = &text[low + 1..];
    }
    out.extend_from_slice(text);
    out.push(0);
}

fn split_while(text: &[u8], test: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| test(byte)).count())
}

/// The sign, the count of whole digits, and the digits. Text that starts with no number counts as zero.
fn write_number(out: &mut Vec<u8>, text: &[u8]) {
    let (sign, unsigned) = match split_while(text, |&byte| byte == b' ').1 {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign, rest),
        bare => (b'+', bare),
    };
    let (whole, rest) = split_while(split_while(unsigned, |&byte| byte == b'0').1, u8::is_ascii_digit);
    // As in Hadoop, the byte after a whole number breaks a tie.
    let ((fraction, after), follower) = match rest {
        [b'.', tail @ ..] => (split_while(tail, u8::is_ascii_digit), b'0'),
        _ => ((&[][..], rest), rest.first().copied().unwrap_or(b'0')),
    };
    if let [b'e' | b'E', ..] = after {
        warn_of_exponent(text);
    }
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    let is_negative = sign == b'-' && !(whole.is_empty() && fraction.is_empty());
    out.push(if is_negative { NEGATIVE } else { PRESENT });
    let start = out.len();
    out.push(whole.len().min(255) as u8);
    if whole.len() >= 255 {
        out.extend((whole.len() as u32).to_be_bytes());
    }
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    out.extend([0, follower]);
    if is_negative {
        invert(&mut out[start..]);
    }
}

#[cold]
fn warn_of_exponent(text: &[u8]) {
    static SAID: Once = Once::new();
    if SAID.is_completed() {
        return;
    }
    let word = text.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    if let Some(number) = str::from_utf8(word).ok().filter(|word| word.parse::<f64>().is_ok()) {
        SAID.call_once(|| {
            warn(format_args!(
                "{OPTIONS}: `n` sorts the key {number:.40} without its exponent, as in Hadoop; write `g` in its place"
            ));
        });
    }
}

/// As `sort -g`: text that starts with no number, then NaN, then the numbers.
fn write_float(out: &mut Vec<u8>, text: &[u8]) {
    match leading_float(text) {
        None => out.extend([PRESENT, 0]),
        Some(number) if number.is_nan() => out.extend([PRESENT, 1]),
        Some(number) => {
            // Adding zero makes -0 into 0.
            let bits = (number + 0.0).to_bits();
            out.extend([PRESENT, 2]);
            out.extend(if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }.to_be_bytes());
        }
    }
}

fn leading_float(text: &[u8]) -> Option<f64> {
    let parse = |bytes: &[u8]| str::from_utf8(bytes).ok()?.parse().ok();
    let text = text.trim_ascii_start();
    let (number, _) = split_while(text, |byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
    let (word, _) = split_while(text, |byte| byte.is_ascii_alphabetic() || b"+-".contains(byte));
    // What follows a number may look like more of it, as in `12-3` or `5eggs`.
    let shorter = || (1..number.len().min(64)).rev().find_map(|len| parse(&number[..len]));
    parse(number).or_else(shorter).or_else(|| parse(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorter(options: &str) -> impl Fn(&str) -> Vec<u8> {
        let mut conf = Configuration::defaults();
        conf.set("mapreduce.partition.keycomparator.options", options);
        let order = KeyFieldOrder::new(&conf).unwrap();
        move |key| {
            let mut out = Vec::new();
            order.write_sort_key(&mut out, DataType::Text, key.as_bytes()).unwrap();
            out
        }
    }

    #[test]
    fn random_keys_sort_as_their_fields_do() {
        let (mut random, sort_key) = (fastrand::Rng::with_seed(7), sorter("-k1,1r -k2,2nr -k 3,3n -k4,4"));
        let mut draw = || {
            let [first, last]: [String; 2] = [(); 2]
                .map(|()| (0..random.usize(..3)).map(|_| ['\0', '\u{1}', 'a'][random.usize(..3)]).collect());
            let [second, third] = [(); 2].map(|()| random.i32(-3..4) * 10_i32.pow(random.u32(..5)));
            let [a, b] = [second, third].map(|number| f64::from(number) / 100.0);
            (format!("{first}\t{a}\t{b:07.3}\t{last}\t-"), (std::cmp::Reverse(first), -second, third, last))
        };
        for _ in 0..20_000 {
            let ((a, a_fields), (b, b_fields)) = (draw(), draw());
            assert_eq!(sort_key(&a).cmp(&sort_key(&b)), a_fields.cmp(&b_fields), "{a:?} {b:?}");
        }
    }

    #[test]
    fn numbers_of_any_length_and_spelling_sort_by_value() {
        let (sort_key, long) = (sorter("-n"), [254, 255, 256].map(|zeros| format!("1{}", "0".repeat(zeros))));
        let ascending =
            ["", "-9", "-.5", "0", "word", ".5", "  7", "+8", "12a", "12b", &long[0], &long[1], &long[2]];
        assert!(ascending.map(&sort_key).is_sorted_by(|a, b| a < b));
        for (a, b) in [("-0", "0.0"), ("1.50", "1.5"), ("01", "1."), ("1e5", "1e9")] {
            assert_eq!(sort_key(a), sort_key(b));
        }
    }

    #[test]
    fn general_numbers_sort_by_value() {
        let ascending = [
            "word",
            "NaN",
            "-Infinity",
            "-1e3",
            "-9",
            "-1.0E-5",
            "0",
            "1e-9",
            " 5eggs",
            "+9.0",
            "2.0E7",
            "inf",
        ];
        assert!(ascending.map(sorter("-g")).is_sorted_by(|a, b| a < b));
        assert!(ascending.map(sorter("-k1,1gr")).is_sorted_by(|a, b| a > b));
        assert_eq!(sorter("-g")("-0"), sorter("-g")("0e5"));
    }

    #[test]
    fn a_missing_field_comes_first_or_in_reverse_last() {
        assert!(["z", "a\t\tx", "a\tb"].map(sorter("-k2,2")).is_sorted_by(|a, b| a < b));
        assert!(["a\t5", "a\t-5", "z"].map(sorter("-rn -k2,2")).is_sorted_by(|a, b| a < b));
    }
}
