//! Getters for numbers, flags, sizes, durations and lists.

use std::time::Duration;

use super::Configuration;
use super::layers::Setting;
use super::secret::MASK;
use crate::{Result, bail};

/// A type that [`Configuration::parse`] can read.
///
#[doc = include_str!("../../doc/from_setting.md")]
pub trait FromSetting: Sized {
    /// Reads a trimmed value, or says what it should have been, such as `a number`.
    fn from_setting(text: &str) -> Result<Self, String>;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl FromSetting for $type {
            fn from_setting(text: &str) -> Result<Self, String> {
                let number = integer(text).and_then(|number| number.try_into().ok());
                number.ok_or_else(|| format!("a whole number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}
integers!(i32 i64 u16 u32 u64 usize);

macro_rules! floats {
    ($($type:ty)*) => {$(
        impl FromSetting for $type {
            fn from_setting(text: &str) -> Result<Self, String> {
                // Java's parser takes `0.8f`, and site files hold such values.
                let without_suffix = || text.strip_suffix(['f', 'F', 'd', 'D'])?.parse().ok();
                text.parse().ok().or_else(without_suffix).ok_or_else(|| "a number".into())
            }
        }
    )*};
}
floats!(f32 f64);

impl FromSetting for bool {
    fn from_setting(text: &str) -> Result<Self, String> {
        text.to_ascii_lowercase().parse().map_err(|_| "true or false".into())
    }
}

impl FromSetting for String {
    fn from_setting(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

impl Configuration {
    /// The trimmed value as a `T`. Integers may be written in hexadecimal, after `0x`.
    pub fn parse<T: FromSetting>(&self, key: &str) -> Result<Option<T>> {
        self.convert(key, T::from_setting)
    }

    /// `true` or `false`, in any case. No value or an empty one gives `default`; anything else is an error.
    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        let flag =
            self.convert(key, |text| if text.is_empty() { Ok(default) } else { bool::from_setting(text) });
        Ok(flag?.unwrap_or(default))
    }

    /// A number of bytes, such as `4096`, `0x1000`, `128m`, `512MB`, `4Gi` or `1GiB`. Multiples are binary.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        self.convert(key, |text| size(text).ok_or_else(|| "a size such as 4096, 128m or 2g".into()))
    }

    /// A whole number of `ns`, `us`, `ms`, `s`, `m`, `h` or `d`; without a unit, of `bare_unit`.
    pub fn duration(&self, key: &str, bare_unit: Duration) -> Result<Option<Duration>> {
        self.convert(key, |text| {
            duration(text, bare_unit).ok_or_else(|| "a time such as 500ms, 30s or 2h".into())
        })
    }

    /// The items between commas or line ends, trimmed, without the empty ones.
    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        let text = self.get(key)?.unwrap_or_default();
        Ok(text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect())
    }

    fn convert<T>(&self, key: &str, read: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let Some(text) = self.get(key)? else { return Ok(None) };
        read(text.trim()).map(Some).or_else(|expected| {
            let shown = self.get_public(key)?.map_or(MASK.into(), |value| format!("{value:?}"));
            let winner = self.winner(key)?;
            let name = winner.map_or(key, |setting| &setting.name);
            let place = winner.map(Setting::place).unwrap_or_default();
            bail!(Config, "{name} is {shown}, but must be {expected} (source: {place})")
        })
    }
}

fn integer(text: &str) -> Option<i128> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    match unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        Some(hex) => Some(sign * i128::from(u64::from_str_radix(hex, 16).ok()?)),
        None => text.parse().ok(),
    }
}

fn number_and_unit(text: &str) -> Option<(u64, String)> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    Some((number.trim_end().parse().ok()?, text[number.len()..].to_ascii_lowercase()))
}

fn size(text: &str) -> Option<u64> {
    if let Some(bytes) = integer(text) {
        return bytes.try_into().ok();
    }
    let (number, unit) = number_and_unit(text)?;
    let power = match unit.as_bytes() {
        b"b" => 0,
        [prefix] | [prefix, b'b' | b'i'] | [prefix, b'i', b'b'] => {
            1 + b"kmgtpe".iter().position(|p| p == prefix)?
        }
        _ => return None,
    };
    number.checked_mul(1 << (10 * power))
}

fn duration(text: &str, bare_unit: Duration) -> Option<Duration> {
    const NANOS_PER_SECOND: u128 = 1_000_000_000;
    let (number, unit) = number_and_unit(text)?;
    let unit = match unit.as_str() {
        "" => bare_unit,
        "ns" => Duration::from_nanos(1),
        "us" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_secs(60),
        "h" => Duration::from_secs(60 * 60),
        "d" => Duration::from_secs(24 * 60 * 60),
        _ => return None,
    };
    let nanos = unit.as_nanos().checked_mul(number.into())?;
    Some(Duration::new((nanos / NANOS_PER_SECOND).try_into().ok()?, (nanos % NANOS_PER_SECOND) as u32))
}
