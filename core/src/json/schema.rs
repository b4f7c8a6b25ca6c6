//! The names and types of a table's columns, and their form as text.

use std::fmt::{self, Display};
use std::str::FromStr;

use indexmap::IndexMap;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Json, JsonKind};
use crate::{Error, Result, ResultExt, bail, error};

const TYPE_NAMES: &str = "null, boolean, int8 to int64, uint8 to uint64, float32, float64, decimal(DIGITS,SCALE), \
    string, json, binary, binary(BYTES), uuid, date, time(UNIT), timestamp(UNIT), timestamp(UNIT,ZONE) and \
    duration(UNIT), where UNIT is ms, us or ns";

/// Columns in order. Any of them may hold null.
///
/// As text it is a JSON object such as `{"ts": "timestamp(ms)", "tags": ["string"], "client": {"os": "string"}}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Schema(IndexMap<String, ColumnType>);

/// What a column holds, and so how its values are written in a row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// Nothing but null.
    Null,
    /// `true` or `false`.
    Boolean,
    /// A signed integer of 8, 16, 32 or 64 bits.
    Int(u8),
    /// An unsigned one.
    UnsignedInt(u8),
    /// A float of 32 or 64 bits.
    Float(u8),
    /// A number of this many digits, and this many of them after the point.
    Decimal(u8, u8),
    /// UTF-8.
    String,
    /// Any JSON value.
    Json,
    /// Bytes, perhaps of one length, as a string of hexadecimal pairs.
    Binary(Option<u32>),
    /// A string such as `123e4567-e89b-12d3-a456-426614174000`.
    Uuid,
    /// A string such as `2026-03-01`.
    Date,
    /// A string such as `14:30:00.250`.
    Time(TimeUnit),
    /// A string such as `2026-03-01T14:30:00.250`. With a time zone it is in UTC, and ends in `Z`.
    Timestamp(TimeUnit, Option<String>),
    /// A number of units.
    Duration(TimeUnit),
    /// An array.
    List(Box<ColumnType>),
    /// An object whose names are values of the first type, and whose values are of the second.
    Map(Box<ColumnType>, Box<ColumnType>),
    /// An object with these members.
    Struct(Schema),
}

/// The step of a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum TimeUnit {
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl TimeUnit {
    const ALL: [Self; 3] = [Self::Millisecond, Self::Microsecond, Self::Nanosecond];

    fn name(self) -> &'static str {
        ["ms", "us", "ns"][self as usize]
    }
}

impl Schema {
    /// Adds a column. A name that is taken is an error.
    pub fn push(&mut self, name: impl Into<String>, column: ColumnType) -> Result<()> {
        let name = name.into();
        if self.0.contains_key(&name) {
            bail!(Corrupt, "two columns are called `{}`", name.escape_debug());
        }
        self.0.insert(name, column);
        Ok(())
    }

    /// Each column's name and type.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &ColumnType)> {
        self.0.iter().map(|(name, column)| (name.as_str(), column))
    }

    /// The place of the column called `name`. It is quickest if that is `guess`.
    #[inline]
    pub fn position(&self, name: &[u8], guess: usize) -> Option<usize> {
        match self.0.get_index(guess) {
            Some((known, _)) if known.as_bytes() == name => Some(guess),
            _ => self.0.get_index_of(str::from_utf8(name).ok()?),
        }
    }

    /// The type of the field that [`find_fields`](super::find_fields) finds under `name`.
    pub fn field(&self, name: &str) -> Option<&ColumnType> {
        let inside = |(dot, _)| match self.0.get(&name[..dot])? {
            ColumnType::Struct(inner) => inner.field(&name[dot + 1..]),
            ColumnType::Map(_, value) if !name[dot + 1..].contains('.') => Some(&**value),
            ColumnType::Map(..) | ColumnType::Json => Some(&ColumnType::Json),
            _ => None,
        };
        self.0.get(name).or_else(|| name.match_indices('.').find_map(inside))
    }

    /// The schema that holds the rows of both, if their types agree.
    pub fn union(mut self, other: &Self) -> Option<Self> {
        for (name, theirs) in &other.0 {
            let own = self.0.entry(name.clone()).or_insert(ColumnType::Null);
            *own = own.union(theirs)?;
        }
        Some(self)
    }
}

impl ColumnType {
    fn union(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Self::Null, only) | (only, Self::Null) => only.clone(),
            (&Self::Int(a), &Self::Int(b)) => Self::Int(a.max(b)),
            (&Self::UnsignedInt(a), &Self::UnsignedInt(b)) => Self::UnsignedInt(a.max(b)),
            (Self::Int(_), Self::UnsignedInt(..64)) | (Self::UnsignedInt(..64), Self::Int(_)) => {
                Self::Int(64)
            }
            (Self::Float(_), Self::Float(_)) => Self::Float(64),
            (&Self::Decimal(a, a_scale), &Self::Decimal(b, b_scale)) => {
                let scale = a_scale.max(b_scale);
                let digits = a.saturating_sub(a_scale).max(b.saturating_sub(b_scale)).checked_add(scale)?;
                (digits <= 76).then_some(Self::Decimal(digits, scale))?
            }
            (Self::Binary(_), Self::Binary(_)) => Self::Binary(None),
            (&Self::Time(a), &Self::Time(b)) => Self::Time(a.max(b)),
            (Self::Timestamp(a, zone), Self::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
                Self::Timestamp(*a.max(b), zone.clone())
            }
            (Self::List(a), Self::List(b)) => Self::List(a.union(b)?.into()),
            (Self::Map(a, x), Self::Map(b, y)) => Self::Map(a.union(b)?.into(), x.union(y)?.into()),
            (Self::Struct(a), Self::Struct(b)) => Self::Struct(a.clone().union(b)?),
            _ => return None,
        })
    }

    fn of_json(value: Json<'_>) -> Result<Self> {
        match value.kind() {
            JsonKind::Object => Ok(Self::Struct(str::from_utf8(value.bytes())?.parse()?)),
            JsonKind::Array => {
                let mut items = Vec::new();
                Json::for_items(value.bytes(), |item| {
                    Self::of_json(item).map(|item| items.push(Box::new(item)))
                })?;
                match &items[..] {
                    [item] => Ok(Self::List(item.clone())),
                    [key, value] => Ok(Self::Map(key.clone(), value.clone())),
                    _ => bail!(Config, "{value} is no type: a list is [TYPE], and a map [KEY, VALUE]"),
                }
            }
            _ => Self::named(str::from_utf8(&value.text()?)?)
                .ok_or_else(|| error!(Config, "{value} is no type; there are {TYPE_NAMES}")),
        }
    }

    fn named(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.trim().trim_end_matches(')').split(['(', ',']).map(str::trim).collect();
        let unit = |name: &str| TimeUnit::ALL.into_iter().find(|unit| unit.name() == name);
        Some(match (&*words[0].to_lowercase(), &words[1..]) {
            ("null", []) => Self::Null,
            ("boolean" | "bool", []) => Self::Boolean,
            (name @ ("int8" | "int16" | "int32" | "int64"), []) => Self::Int(name[3..].parse().ok()?),
            (name @ ("uint8" | "uint16" | "uint32" | "uint64"), []) => {
                Self::UnsignedInt(name[4..].parse().ok()?)
            }
            ("float32", []) => Self::Float(32),
            ("float64" | "double", []) => Self::Float(64),
            ("decimal", [digits, scale]) => {
                let digits = digits.parse().ok().filter(|digits| (1..=76).contains(digits))?;
                Self::Decimal(digits, scale.parse().ok().filter(|&scale| scale <= digits)?)
            }
            ("string", []) => Self::String,
            ("json", []) => Self::Json,
            ("binary", []) => Self::Binary(None),
            ("binary", [len]) => {
                Self::Binary(Some(len.parse().ok().filter(|len| (1..=1 << 20).contains(len))?))
            }
            ("uuid", []) => Self::Uuid,
            ("date", []) => Self::Date,
            ("time", [step]) => Self::Time(unit(step)?),
            ("timestamp", []) => Self::Timestamp(TimeUnit::Microsecond, None),
            ("timestamp", [step]) => Self::Timestamp(unit(step)?, None),
            ("timestamp", [step, zone]) => Self::Timestamp(unit(step)?, Some((*zone).to_owned())),
            ("duration", [step]) => Self::Duration(unit(step)?),
            _ => return None,
        })
    }
}

impl FromStr for Schema {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut schema = Self::default();
        Json::for_members(text.trim_start_matches('\u{feff}').as_bytes(), |name, value| {
            schema.push(str::from_utf8(&name.text()?)?, ColumnType::of_json(value).context(|| name)?)
        })?;
        Ok(schema)
    }
}

impl Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let member = |(name, column)| format!("{}: {column}", serde_json::Value::from(name));
        write!(f, "{{{}}}", self.columns().map(member).collect::<Vec<_>>().join(", "))
    }
}

/// As it stands in a schema.
impl Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::List(item) => return write!(f, "[{item}]"),
            Self::Map(key, value) => return write!(f, "[{key}, {value}]"),
            Self::Struct(schema) => return schema.fmt(f),
            Self::Null => "null".into(),
            Self::Boolean => "boolean".into(),
            Self::Int(bits) => format!("int{bits}"),
            Self::UnsignedInt(bits) => format!("uint{bits}"),
            Self::Float(bits) => format!("float{bits}"),
            Self::Decimal(digits, scale) => format!("decimal({digits},{scale})"),
            Self::String => "string".into(),
            Self::Json => "json".into(),
            Self::Binary(None) => "binary".into(),
            Self::Binary(Some(len)) => format!("binary({len})"),
            Self::Uuid => "uuid".into(),
            Self::Date => "date".into(),
            Self::Time(unit) => format!("time({})", unit.name()),
            Self::Timestamp(unit, None) => format!("timestamp({})", unit.name()),
            Self::Timestamp(unit, Some(zone)) => format!("timestamp({},{zone})", unit.name()),
            Self::Duration(unit) => format!("duration({})", unit.name()),
        };
        serde_json::Value::from(name).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_reads_as_it_prints() {
        let text = r#"{"z": "uint64", "a\"": ["decimal(12,2)"], "m": ["int8", {"t": "timestamp(ns,Europe/Paris)"}]}"#;
        assert_eq!(text.parse::<Schema>().unwrap().to_string(), text);
        let error = r#"{"a": {"b": "int"}}"#.parse::<Schema>().unwrap_err().to_string();
        assert!(error.starts_with(r#""a": "b": "int" is no type"#), "{error}");
    }
}
