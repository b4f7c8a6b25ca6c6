//! Bytes that sort as a field's value does. They are part of a step's stored form.
//!
//! A value's bytes hold no zero but their last, so values can follow each other, and be counted.

use howdah_core::Result;
use howdah_core::record::append_part;
use howdah_core::table::{Json, JsonKind, Number};

use crate::field::{Reading, Value};

/// The first byte of a value, in the order of the types.
#[derive(Clone, Copy)]
enum Tag {
    Null = 1,
    False,
    True,
    MinusInfinity,
    Negative,
    Zero,
    Positive,
    Infinity,
    NotANumber,
    String,
    Array,
    Object,
}

/// Appends a value. Returns false for text that was to be a number and is none; it sorts as null.
///
/// `buffer` is where the value is likely to lie.
#[inline(always)]
pub fn write_value(out: &mut Vec<u8>, buffer: &[u8], value: Value<'_>, reading: Reading) -> Result<bool> {
    match (value, reading) {
        (Value::Json(json), Reading::Text) => match (json.kind(), json.plain_text()) {
            (JsonKind::String, Some(text)) => {
                out.push(Tag::String as u8);
                append_part(out, buffer, text);
                out.push(0);
                Ok(true)
            }
            (JsonKind::Number, _) => Ok(write_number(out, json.bytes())),
            _ => write_other(out, value, reading),
        },
        _ => write_other(out, value, reading),
    }
}

fn write_other(out: &mut Vec<u8>, value: Value<'_>, reading: Reading) -> Result<bool> {
    let unescaped;
    let text = match value {
        Value::Missing => return Ok(write_tag(out, Tag::Null)),
        Value::Text(text) => text,
        Value::Json(json) if json.kind() == JsonKind::String => {
            unescaped = json.text()?;
            &unescaped
        }
        Value::Json(json) if json.kind() == JsonKind::Number => {
            // A time that has no ISO form is a number, and lies before or after all that have one.
            out.extend((reading == Reading::Time && json.bytes()[0] != b'-').then_some(Tag::Array as u8));
            return Ok(write_number(out, json.bytes()));
        }
        Value::Json(json) => return write_json(out, json).map(|()| true),
    };
    match reading {
        Reading::Text => write_bytes(out, Tag::String, text),
        Reading::Time => write_time(out, text),
        Reading::Number if write_number(out, text.trim_ascii()) => {}
        Reading::Number => {
            return Ok(write_tag(out, Tag::Null) && text.trim_ascii().is_empty());
        }
    }
    Ok(true)
}

/// Turns the order of what was written into its opposite.
pub fn reverse(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// A hash of the first `count` values of a key, none of which is reversed.
#[inline]
pub fn hash(key: &[u8], mut count: usize) -> u32 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let mut hash = 0_u64;
    for eight in key.chunks(8) {
        let padded = || eight.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut word = eight.try_into().map_or_else(|_| padded(), u64::from_le_bytes);
        let mut zeros = !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
        while zeros != 0 && count > 0 {
            count -= 1;
            word &= if count == 0 { (zeros - 1) & !zeros } else { u64::MAX };
            zeros &= zeros - 1;
        }
        hash = (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if count == 0 {
            break;
        }
    }
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Whether a value, without its last byte, is a finite number.
pub fn is_number(value: &[u8]) -> bool {
    value.first().is_some_and(|tag| (Tag::Negative as u8..=Tag::Positive as u8).contains(tag))
}

/// The bytes of such a value, if it is a string.
pub fn string(value: &[u8]) -> Option<&[u8]> {
    value.strip_prefix(&[Tag::String as u8])
}

/// The first `count` values of a key, for people.
pub fn text(mut key: &[u8], count: usize) -> Vec<u8> {
    let mut values = Vec::new();
    while let Some(&first) = key.first().filter(|_| values.len() < count) {
        let end = if first > 127 { 255 } else { 0 };
        let (value, rest) =
            key.split_at(key.iter().position(|&byte| byte == end).map_or(key.len(), |at| at + 1));
        let plain: Vec<u8> = value.iter().take_while(|&&byte| byte != end).map(|byte| byte ^ end).collect();
        values.push(value_text(&plain));
        key = rest;
    }
    values.join(&b", "[..])
}

fn value_text(value: &[u8]) -> Vec<u8> {
    let number = |sign: &str, bytes: Vec<u8>| {
        let [exponent @ 28..=228, pairs @ ..] = &bytes[..] else { return "a number".into() };
        let digits: String =
            pairs.iter().filter_map(|pair| pair.checked_sub(1)).map(|pair| format!("{pair:02}")).collect();
        match (digits.trim_end_matches('0'), i32::from(*exponent) - 128) {
            (digits, whole) if whole >= digits.len() as i32 => format!("{sign}{digits:0<0$}", whole as usize),
            (digits, whole @ 1..) => {
                format!("{sign}{}.{}", &digits[..whole as usize], &digits[whole as usize..])
            }
            (digits, zeros) => format!("{sign}0.{}{digits}", "0".repeat(-zeros as usize)),
        }
        .into_bytes()
    };
    let names = ["", "null", "false", "true", "-Infinity", "", "0", "", "Infinity", "NaN", "", "[…]", "{…}"];
    match value.split_first() {
        Some((&tag, rest)) if tag == Tag::String as u8 => rest.into(),
        Some((&tag, rest)) if tag == Tag::Positive as u8 => number("", rest.into()),
        Some((&tag, rest)) if tag == Tag::Negative as u8 => {
            number("-", rest.iter().map(|byte| !byte).collect())
        }
        other => other
            .and_then(|(&tag, _)| names.get(usize::from(tag)))
            .map_or(Vec::new(), |name| name.as_bytes().into()),
    }
}

fn write_tag(out: &mut Vec<u8>, tag: Tag) -> bool {
    out.extend([tag as u8, 0]);
    true
}

#[inline]
fn write_bytes(out: &mut Vec<u8>, tag: Tag, bytes: &[u8]) {
    out.push(tag as u8);
    if bytes.iter().fold(true, |is_plain, &byte| is_plain & (byte > 1)) {
        out.extend_from_slice(bytes);
    } else {
        bytes.iter().for_each(|&byte| if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) });
    }
    out.push(0);
}

fn write_json(out: &mut Vec<u8>, json: Json<'_>) -> Result<()> {
    match json.kind() {
        JsonKind::Null => _ = write_tag(out, Tag::Null),
        JsonKind::Boolean => _ = write_tag(out, if json.bytes() == b"true" { Tag::True } else { Tag::False }),
        JsonKind::Number => _ = write_number(out, json.bytes()),
        JsonKind::String => write_bytes(out, Tag::String, &json.text()?),
        JsonKind::Array => {
            let mut items = Vec::new();
            Json::for_items(json.bytes(), |item| write_json(&mut items, item))?;
            write_bytes(out, Tag::Array, &items);
        }
        JsonKind::Object => {
            let mut members = Vec::new();
            Json::for_members(json.bytes(), |name, value| {
                let mut member = Vec::new();
                write_json(&mut member, name).and_then(|()| write_json(&mut member, value))?;
                members.push(member);
                Ok(())
            })?;
            members.sort_unstable();
            write_bytes(out, Tag::Object, &members.concat());
        }
    }
    Ok(())
}

/// Exact at any size: the exponent, then the digits in pairs.
#[inline(always)]
fn write_number(out: &mut Vec<u8>, text: &[u8]) -> bool {
    write_short_integer(out, text) || write_any_number(out, text)
}

/// The usual number, of up to 16 digits and nothing else, with no branch for each digit.
#[inline(always)]
fn write_short_integer(out: &mut Vec<u8>, text: &[u8]) -> bool {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
    let len = text.len();
    // The first digit is the lowest byte.
    let written = match (text.first_chunk(), text.last_chunk()) {
        _ if len > 16 || !matches!(text, [b'1'..=b'9', ..]) => return false,
        (Some(&front), Some(&back)) => {
            u128::from(u64::from_le_bytes(front)) | u128::from(u64::from_le_bytes(back)) << (8 * (len - 8))
        }
        _ => text.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
    };
    let digits = written ^ (EACH_BYTE * 0x30) >> (128 - 8 * len);
    if (digits | digits.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80) != 0 {
        return false;
    }
    let paired = |eight: u64| {
        let pairs = (eight * 10 + (eight >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
        (fours | fours >> 16) & 0xffff_ffff
    };
    let pairs = paired(digits as u64) | paired((digits >> 64) as u64) << 32;
    let end = out.len() + 10 - pairs.leading_zeros() as usize / 8;
    out.extend_from_slice(&[Tag::Positive as u8, 128 + len as u8]);
    out.extend_from_slice(&(pairs + EACH_BYTE as u64).to_le_bytes());
    out.truncate(end);
    out.push(0);
    true
}

fn write_any_number(out: &mut Vec<u8>, text: &[u8]) -> bool {
    let Some(number) = Number::parse(text) else {
        return match str::from_utf8(text).map(str::parse::<f64>) {
            Ok(Ok(f64::INFINITY)) => write_tag(out, Tag::Infinity),
            Ok(Ok(f64::NEG_INFINITY)) => write_tag(out, Tag::MinusInfinity),
            Ok(Ok(_)) => write_tag(out, Tag::NotANumber),
            _ => false,
        };
    };
    if number.precision() == 0 {
        return write_tag(out, Tag::Zero);
    }
    out.push(if number.is_negative { Tag::Negative } else { Tag::Positive } as u8);
    let start = out.len();
    match number.exponent {
        near @ -100..=100 => out.push((128 + near) as u8),
        far => {
            out.push(if far < 0 { 2 } else { 254 });
            out.extend((0..6).rev().map(|place| 1 + ((far + (1 << 40)) >> (7 * place) & 127) as u8));
        }
    }
    let mut digits = number.digits();
    while let Some(high) = digits.next() {
        out.push(1 + 10 * high + digits.next().unwrap_or(0));
    }
    if number.is_negative {
        out.push(0);
        reverse(&mut out[start..]);
    }
    out.push(0);
    true
}

/// ISO text sorts as time does, once fractions of different lengths agree.
fn write_time(out: &mut Vec<u8>, text: &[u8]) {
    let mut text = text.strip_suffix(b"Z").unwrap_or(text);
    while text.contains(&b'.')
        && let [front @ .., b'0' | b'.'] = text
    {
        text = front;
    }
    write_bytes(out, Tag::String, text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_shown_as_its_values() {
        let (numbers, mut key) = (["1200", "-3.25", "0.007", "0", "12345678901234567891"], Vec::new());
        for (index, number) in numbers.iter().enumerate() {
            let start = key.len();
            write_number(&mut key, number.as_bytes());
            key[start..].iter_mut().filter(|_| index % 2 == 1).for_each(|byte| *byte = !*byte);
        }
        write_bytes(&mut key, Tag::String, "é".as_bytes());
        write_tag(&mut key, Tag::Null);
        assert_eq!(text(&key, 7), format!("{}, é, null", numbers.join(", ")).as_bytes());
        assert_eq!(text(&key, 1), b"1200");
    }

    fn key(value: Value<'_>, reading: Reading) -> Vec<u8> {
        let mut key = Vec::new();
        write_value(&mut key, &[], value, reading).unwrap();
        assert_eq!(key.iter().position(|&byte| byte == 0), Some(key.len() - 1));
        key
    }

    fn of_json(text: &str) -> Vec<u8> {
        key(Value::Json(Json::parse(text.as_bytes()).unwrap()), Reading::Text)
    }

    #[test]
    fn values_ascend_by_type_and_then_by_size() {
        let values = r#"null false true -Infinity -1e400 -9007199254740993 -9007199254740992 -1.5 -1 -1e-400 0 1e-400
            0.1 1 1.0001 9 10 9007199254740992 9007199254740993 1e400 Infinity NaN "" "\u0000" "\u0001" "10" "9" "é"
            [] [null] [2] [2,1] [10] {} {"a":1}"#;
        let mut keys: Vec<_> = values.split_whitespace().map(of_json).collect();
        assert!(keys.is_sorted_by(|a, b| a < b));
        keys.iter_mut().for_each(|key| reverse(key));
        assert!(keys.is_sorted_by(|a, b| a > b));
    }

    #[test]
    fn spellings_of_one_value_agree() {
        for (a, b) in [
            ("100", "1.0e2"),
            ("0", "-0.0"),
            (r#""é""#, r#""\u00e9""#),
            (r#"{"a":1,"b":2}"#, r#"{"b": 2, "a": 1}"#),
        ] {
            assert_eq!(of_json(a), of_json(b));
        }
    }

    #[test]
    fn random_numbers_sort_as_floats_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            format!(
                "{}.{}e{}",
                random.i32(-120..120),
                random.u8(..12),
                random.i32(-130..130) / random.i32(1..60)
            )
        };
        for _ in 0..20_000 {
            let (a, b) = (draw(), draw());
            let [x, y] = [&a, &b].map(|text| key(Value::Text(text.as_bytes()), Reading::Number));
            assert_eq!(
                Some(x.cmp(&y)),
                a.parse::<f64>().unwrap().partial_cmp(&b.parse().unwrap()),
                "{a} {b}"
            );
        }
    }

    #[test]
    fn short_integers_have_the_bytes_of_any_number() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text: Vec<u8> = (0..random.usize(..19))
                .map(|_| *random.choice(b"000000123456789999/:.\xff").unwrap())
                .collect();
            let (mut quick, mut slow) = (Vec::new(), Vec::new());
            assert_eq!((write_number(&mut quick, &text), quick), (write_any_number(&mut slow, &text), slow));
        }
    }

    #[test]
    fn only_the_first_values_decide_the_hash() {
        for len in 0..20 {
            let group = [of_json("1"), of_json(&format!("\"{}\"", "x".repeat(len)))].concat();
            let with = |value| [&group[..], &of_json(value)].concat();
            assert_eq!(hash(&group, 2), hash(&with("12345"), 2));
            assert_ne!(hash(&with("1"), 3), hash(&with("2"), 3));
        }
    }

    #[test]
    fn times_ascend() {
        let times = r#"-9000000 -800000 "0000-01-01" "2000-12-31T00:00:00Z" "2000-12-31T00:00:00.05Z"
            "2000-12-31T00:00:00.500Z" "2000-12-31T00:00:10.000Z" "2010-01-01" 3000000 20000000"#;
        let of_time = |text: &str| key(Value::Json(Json::parse(text.as_bytes()).unwrap()), Reading::Time);
        assert!(times.split_whitespace().map(of_time).is_sorted_by(|a, b| a < b));
    }
}
