//! Dates and times as ISO 8601 strings. One outside the years 0 to 9999 is the number that is stored.

use std::fmt::Display;

use howdah_core::table::TimeUnit;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, date};
use jiff::fmt::temporal::Pieces;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const NANOS_A_DAY: i128 = 86_400_000_000_000;

/// The digits after the point.
fn digits(unit: TimeUnit) -> usize {
    3 * (1 + unit as usize)
}

fn nanos_in(unit: TimeUnit) -> i128 {
    10_i128.pow(9 - digits(unit) as u32)
}

fn after_epoch(nanos: i128) -> Option<DateTime> {
    let elapsed =
        SignedDuration::new((nanos / 1_000_000_000).try_into().ok()?, (nanos % 1_000_000_000) as i32);
    EPOCH.checked_add(elapsed).ok().filter(|moment| moment.year() >= 0)
}

fn write_or(out: &mut Vec<u8>, text: Option<String>, count: impl Display) {
    out.extend(text.unwrap_or_else(|| count.to_string()).bytes());
}

pub fn write_date(out: &mut Vec<u8>, days: i32) {
    write_or(out, after_epoch(i128::from(days) * NANOS_A_DAY).map(|day| format!("\"{}\"", day.date())), days);
}

pub fn write_time(out: &mut Vec<u8>, count: i64, unit: TimeUnit) {
    let moment =
        after_epoch(i128::from(count) * nanos_in(unit)).filter(|moment| moment.date() == EPOCH.date());
    write_or(out, moment.map(|moment| format!("\"{:.*}\"", digits(unit), moment.time())), count);
}

pub fn write_timestamp(out: &mut Vec<u8>, count: i64, unit: TimeUnit, is_utc: bool) {
    let zone = if is_utc { "Z" } else { "" };
    let moment = after_epoch(i128::from(count) * nanos_in(unit));
    write_or(out, moment.map(|moment| format!("\"{moment:.*}{zone}\"", digits(unit))), count);
}

/// The nanoseconds since 1970 of a date, with a time or without. With no offset it is taken to be in UTC.
fn parse_moment(text: &[u8]) -> Option<i128> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces
        .to_numeric_offset()
        .map_or(0, |offset| offset.duration_since(jiff::tz::Offset::UTC).as_nanos());
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::MIN));
    Some(local.duration_since(EPOCH).as_nanos() - offset)
}

/// None if that would round.
fn exactly(nanos: i128, step: i128) -> Option<i128> {
    (nanos % step == 0).then_some(nanos / step)
}

pub fn parse_date(text: &[u8]) -> Option<i128> {
    exactly(parse_moment(text)?, NANOS_A_DAY)
}

pub fn parse_time(text: &[u8], unit: TimeUnit) -> Option<i128> {
    let time: Time = str::from_utf8(text).ok()?.parse().ok()?;
    exactly(time.duration_since(Time::MIN).as_nanos(), nanos_in(unit))
}

pub fn parse_timestamp(text: &[u8], unit: TimeUnit) -> Option<i128> {
    exactly(parse_moment(text)?, nanos_in(unit))
}
