//! Finds the narrowest schema that holds every row without loss.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::format::SchemaNeed;
use crate::json::{ColumnType, Json, JsonKind, Number, Schema};
use crate::record::Record;
use crate::{Context, Error, Result, bail, error};

/// The most fields at all levels together. More are likely the keys of a map.
const MAX_FIELDS: usize = 10_000;
/// What nests deeper is kept as JSON.
const MAX_DEPTH: usize = 24;
/// The digits of the widest decimal that other programs read.
const MAX_DIGITS: i64 = 38;

/// What some rows have shown of their schema.
#[derive(Serialize, Deserialize)]
pub struct Inference {
    need: SchemaNeed,
    root: Node,
    fields: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Node {
    shape: Shape,
    /// The last row that changed the shape.
    place: Place,
}

#[derive(Default, Serialize, Deserialize)]
enum Shape {
    #[default]
    Unknown,
    Boolean,
    Number(Numbers),
    String,
    Json,
    List(Box<Node>),
    Struct(IndexMap<String, Node>),
}

impl Shape {
    fn name(&self) -> &'static str {
        match self {
            Self::Boolean => "a boolean",
            Self::Number(_) => "a number",
            Self::String => "a string",
            Self::List(_) => "an array",
            Self::Struct(_) => "an object",
            Self::Unknown | Self::Json => "a value",
        }
    }
}

/// The types that hold all of some numbers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Numbers {
    fit_i64: bool,
    fit_u64: bool,
    fit_f64: bool,
    are_integers: bool,
    whole_digits: i64,
    scale: i64,
}

impl Numbers {
    fn of(text: &[u8]) -> Self {
        let Some(number) = Number::parse(text) else {
            let whole_digits = MAX_DIGITS + 1;
            return Self {
                fit_i64: false,
                fit_u64: false,
                fit_f64: true,
                are_integers: false,
                whole_digits,
                scale: 0,
            };
        };
        let integer =
            number.is_plain_integer.then(|| str::from_utf8(text).ok()?.parse::<i128>().ok()).flatten();
        Self {
            fit_i64: integer.is_some_and(|value| i64::try_from(value).is_ok()),
            fit_u64: integer.is_some_and(|value| u64::try_from(value).is_ok()),
            fit_f64: number.fits_f64(),
            are_integers: number.is_plain_integer,
            whole_digits: number.exponent.max(0),
            scale: number.scale(),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            fit_i64: self.fit_i64 && other.fit_i64,
            fit_u64: self.fit_u64 && other.fit_u64,
            fit_f64: self.fit_f64 && other.fit_f64,
            are_integers: self.are_integers && other.are_integers,
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
        }
    }

    fn column(self) -> Option<ColumnType> {
        let fit_decimal = self.whole_digits + self.scale <= MAX_DIGITS;
        match self {
            Self { fit_i64: true, .. } => Some(ColumnType::Int(64)),
            Self { fit_u64: true, .. } => Some(ColumnType::UnsignedInt(64)),
            Self { fit_f64: true, .. } if !(self.are_integers && fit_decimal) => Some(ColumnType::Float(64)),
            _ => fit_decimal.then_some(ColumnType::Decimal(MAX_DIGITS as u8, self.scale as u8)),
        }
    }
}

/// A walk down one row, or down another inference.
struct Walk<'a> {
    context: &'a Context,
    fields: &'a mut usize,
    /// How many more levels are looked into.
    levels: usize,
}

impl Inference {
    /// Knows of no row yet. If only names are needed, each column's type is `json`.
    pub fn new(need: SchemaNeed) -> Self {
        Self { need, root: Node::default(), fields: 0 }
    }

    /// Takes in `row`, the JSON object of `record`. One that no schema could hold with the others is `Corrupt`.
    pub fn add(&mut self, context: &Context, row: &[u8], record: Record<'_>) -> Result<()> {
        let row = Json::parse(row)?;
        if row.kind() != JsonKind::Object {
            bail!(Corrupt, "{row} is not a JSON object");
        }
        let levels = if self.need == SchemaNeed::Names { 1 } else { MAX_DEPTH };
        Walk { context, fields: &mut self.fields, levels }.add(&mut self.root, "", row, record)
    }

    /// Takes in what later rows have shown.
    pub fn merge(&mut self, context: &Context, later: Self) -> Result<()> {
        Walk { context, fields: &mut self.fields, levels: MAX_DEPTH }.merge(&mut self.root, "", later.root)
    }

    /// The schema of all that was taken in.
    pub fn schema(&self) -> Result<Schema> {
        match self.root.column()? {
            ColumnType::Struct(schema) => Ok(schema),
            _ => Ok(Schema::default()),
        }
    }
}

impl Node {
    fn column(&self) -> Result<ColumnType> {
        Ok(match &self.shape {
            Shape::Unknown => ColumnType::Null,
            Shape::Boolean => ColumnType::Boolean,
            Shape::Number(numbers) => numbers.column().unwrap_or(ColumnType::Json),
            Shape::String => ColumnType::String,
            Shape::List(item) => ColumnType::List(item.column()?.into()),
            // Parquet has no struct without members.
            Shape::Struct(members) if !members.is_empty() => {
                let mut schema = Schema::default();
                members.iter().try_for_each(|(name, node)| schema.push(name, node.column()?))?;
                ColumnType::Struct(schema)
            }
            Shape::Struct(_) | Shape::Json => ColumnType::Json,
        })
    }
}

impl Walk<'_> {
    fn add(&mut self, node: &mut Node, name: &str, value: Json<'_>, record: Record<'_>) -> Result<()> {
        let shape = match value.kind() {
            JsonKind::Null => return Ok(()),
            _ if self.levels == 0 => Shape::Json,
            JsonKind::Boolean => Shape::Boolean,
            JsonKind::Number => Shape::Number(Numbers::of(value.bytes())),
            JsonKind::String => Shape::String,
            JsonKind::Array => Shape::List(Box::default()),
            JsonKind::Object => Shape::Struct(IndexMap::default()),
        };
        if self.widen(node, name, &shape)? {
            node.place = Place::of(record);
        }
        let levels = self.levels;
        self.levels = levels.saturating_sub(1);
        match &mut node.shape {
            Shape::List(inner) => Json::for_items(value.bytes(), |item| self.add(inner, name, item, record))?,
            Shape::Struct(members) => Json::for_members(value.bytes(), |name, value| {
                let text = name.text()?;
                let name =
                    str::from_utf8(&text).map_err(|_| error!(Corrupt, "the name {name} is not UTF-8"))?;
                let member = self.member(members, name)?;
                self.add(member, name, value, record)
            })?,
            _ => {}
        }
        self.levels = levels;
        Ok(())
    }

    fn merge(&mut self, node: &mut Node, name: &str, later: Node) -> Result<()> {
        if self.widen(node, name, &later.shape).map_err(|error| later.place.blame(self.context, error))? {
            node.place = later.place;
        }
        match (&mut node.shape, later.shape) {
            (Shape::List(own), Shape::List(item)) => self.merge(own, name, *item),
            (Shape::Struct(own), Shape::Struct(members)) => {
                members.into_iter().try_for_each(|(name, later)| {
                    let member = self.member(own, &name)?;
                    self.merge(member, &name, later)
                })
            }
            _ => Ok(()),
        }
    }

    fn member<'m>(&mut self, members: &'m mut IndexMap<String, Node>, name: &str) -> Result<&'m mut Node> {
        if let Some(index) = members.get_index_of(name) {
            return Ok(&mut members[index]);
        }
        *self.fields += 1;
        if *self.fields > MAX_FIELDS {
            bail!(
                Limit,
                "the rows have more than {MAX_FIELDS} fields; give a schema that has a map for them"
            );
        }
        Ok(members.entry(name.to_owned()).or_default())
    }

    /// Makes room in `node` for `shape`, though not for what lies inside it. Says whether that changed it.
    fn widen(&self, node: &mut Node, name: &str, shape: &Shape) -> Result<bool> {
        node.shape = match (&node.shape, shape) {
            (_, Shape::Unknown) => return Ok(false),
            (Shape::Unknown | Shape::Number(_), &Shape::Number(new)) => {
                let known = if let Shape::Number(known) = node.shape { Some(known) } else { None };
                let all = known.map_or(new, |known| known.and(new));
                if known == Some(all) {
                    return Ok(false);
                }
                if all.column().is_none() {
                    return Err(self.refusal(
                        name,
                        "a number that no type holds exactly",
                        "the other numbers",
                        node,
                    ));
                }
                Shape::Number(all)
            }
            (Shape::Unknown, Shape::Boolean) => Shape::Boolean,
            (Shape::Unknown, Shape::String) => Shape::String,
            (Shape::Unknown, Shape::Json) => Shape::Json,
            (Shape::Unknown, Shape::List(_)) => Shape::List(Box::default()),
            (Shape::Unknown, Shape::Struct(_)) => Shape::Struct(IndexMap::default()),
            (known, new) if known.name() == new.name() => return Ok(false),
            (known, new) => return Err(self.refusal(name, new.name(), known.name(), node)),
        };
        Ok(true)
    }

    #[cold]
    fn refusal(&self, name: &str, new: &str, known: &str, node: &Node) -> Error {
        let place = node.place.describe(self.context).map(|place| format!(" ({place})")).unwrap_or_default();
        let beside = match node.shape {
            Shape::Unknown => String::new(),
            _ => format!(", which cannot share a column with {known}{place}"),
        };
        let name = name.escape_debug();
        error!(
            Corrupt,
            "the field `{name}` holds {new}{beside}; give a schema in which it is \"json\" or \"string\""
        )
    }
}
