//! The signs that a file has another delimiter than the comma, when the user has named none.

use howdah_core::{Result, bail};

use crate::DELIMITER;

/// How many bytes at the front of a file are judged together.
pub const SAMPLE: usize = 4 << 10;
/// The last two are Hive's and ASCII's own.
const OTHERS: &[u8] = b";\t|\x01\x1f";

/// Refuses a first record that has more of another delimiter than of commas.
pub fn check_first(record: &[u8]) -> Result<()> {
    let bare = without_quoted(record);
    match OTHERS.iter().find(|&&other| count(&bare, other) > count(&bare, b',')) {
        Some(&other) => ask(other),
        None => Ok(()),
    }
}

/// Refuses records that another delimiter cuts into a table at least as well as the comma does.
pub fn check_sample(sample: &[u8], is_whole_file: bool) -> Result<()> {
    if !OTHERS.iter().any(|other| sample.contains(other)) || sample.starts_with(b"sep=") {
        return Ok(());
    }
    let bare = without_quoted(sample);
    let mut records: Vec<&[u8]> = bare.split(|byte| matches!(byte, b'\n' | b'\r')).collect();
    if !is_whole_file && records.len() > 1 {
        records.pop();
    }
    records.retain(|record| !record.iter().all(|&byte| byte == b' '));
    // A title above the table has no delimiter at all.
    let is_title = |record: &&&[u8]| !record.iter().any(|byte| *byte == b',' || OTHERS.contains(byte));
    let titles = records.iter().take_while(is_title).count();
    let table = if records.len() > titles + 1 { &records[titles..] } else { &records[..] };
    OTHERS.iter().find(|&&other| is_rival(table, other)).map_or(Ok(()), |&other| ask(other))
}

fn is_rival(table: &[&[u8]], other: u8) -> bool {
    // How often each record has a byte, if all agree.
    let in_each = |byte: u8| {
        let first = count(table.first()?, byte);
        table.iter().all(|record| count(record, byte) == first).then_some(first)
    };
    let Some(others @ 1..) = in_each(other) else { return false };
    let mut fields = table.iter().flat_map(|record| record.split(|&byte| byte == other));
    in_each(b',').is_none_or(|commas| commas <= others) || fields.all(has_only_commas_of_text)
}

/// As in `0,50`, `1,234,567` and `Lee, Ann`.
fn has_only_commas_of_text(field: &[u8]) -> bool {
    let mut after_commas = field.split(|&byte| byte == b',').skip(1);
    let is_thousands = |rest: &[u8]| rest.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3;
    let is_decimal = || field.windows(3).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']));
    count(field, b',') == 1 && is_decimal()
        || after_commas.all(|rest| rest.starts_with(b" ") || is_thousands(rest))
}

fn without_quoted(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|&byte| byte == b'"').step_by(2).collect::<Vec<_>>().join(&b'"')
}

fn count(bytes: &[u8], wanted: u8) -> usize {
    memchr::memchr_iter(wanted, bytes).count()
}

fn ask(other: u8) -> Result<()> {
    bail!(
        Config,
        "the fields could be separated by `{0}` or by `,`; name the delimiter with -D '{DELIMITER}={0}' or \
         -D '{DELIMITER}=,'",
        other.escape_ascii()
    )
}
