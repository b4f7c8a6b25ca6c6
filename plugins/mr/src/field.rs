//! Naming a record's fields, and finding them.

use std::fmt::{self, Display};
use std::str::FromStr;

use howdah_core::Result;
use howdah_core::table::{FieldFinder, Json};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Field {
    /// From 1, between tabs.
    Numbered(usize),
    /// In a line of JSON.
    Named(String),
}

impl Field {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Numbered(_) => None,
            Self::Named(name) => Some(name),
        }
    }
}

impl FromStr for Field {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.trim(), text.trim().parse()) {
            ("", _) => Err("a field needs a name or a number"),
            (_, Ok(0)) => Err("fields count from 1"),
            (plain, Ok(number)) if !plain.starts_with(['0', '+']) => Ok(Self::Numbered(number)),
            (name, _) => Ok(Self::Named(name.into())),
        }
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(number) => number.fmt(f),
            Self::Named(name) => name.fmt(f),
        }
    }
}

/// How a field's text compares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    Text,
    Number,
    /// As a date or a time in ISO form.
    Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyField {
    pub field: Field,
    pub reading: Reading,
    pub is_reversed: bool,
}

impl FromStr for KeyField {
    type Err = &'static str;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let (mut reading, mut is_reversed) = (Reading::Text, false);
        // A name may hold a colon too.
        while let Some((front, flags @ ("n" | "r" | "nr" | "rn"))) = text.rsplit_once(':') {
            reading = if flags.contains('n') { Reading::Number } else { reading };
            is_reversed |= flags.contains('r');
            text = front;
        }
        Ok(Self { field: text.parse()?, reading, is_reversed })
    }
}

/// What a record has in a field.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Missing,
    Text(&'a [u8]),
    Json(Json<'a>),
}

/// Finds several fields in one pass over a line.
#[derive(Default)]
pub struct Picker {
    fields: Vec<Field>,
    finder: FieldFinder,
    /// The place among `fields` of each of the finder's.
    named: Vec<usize>,
    /// Each numbered field with its place, ascending.
    numbered: Vec<(usize, usize)>,
}

/// The fields of one line, at the places that [`Picker::add`] gave.
pub struct Picked<'a> {
    pub values: Vec<Value<'a>>,
    found: Vec<Option<Json<'a>>>,
}

impl Picker {
    pub fn add(&mut self, field: &Field) -> usize {
        if let Some(place) = self.fields.iter().position(|known| known == field) {
            return place;
        }
        let place = self.fields.len();
        self.fields.push(field.clone());
        match field {
            &Field::Numbered(number) => {
                self.numbered.push((number, place));
                self.numbered.sort_unstable();
            }
            Field::Named(name) => {
                self.finder.add(name);
                self.named.push(place);
            }
        }
        place
    }

    #[inline(always)]
    pub fn has_names(&self) -> bool {
        !self.named.is_empty()
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn blank<'a>(&self) -> Picked<'a> {
        Picked { values: vec![Value::Missing; self.fields.len()], found: vec![None; self.named.len()] }
    }

    #[inline(always)]
    pub fn pick<'a>(&mut self, line: &'a [u8], picked: &mut Picked<'a>) -> Result<()> {
        if self.has_names() {
            self.finder.find(line, &mut picked.found)?;
            for (&place, found) in self.named.iter().zip(&picked.found) {
                picked.values[place] = found.map_or(Value::Missing, Value::Json);
            }
        }
        let (mut rest, mut passed) = (Some(line), 0);
        for &(number, place) in &self.numbered {
            picked.values[place] = Value::Missing;
            while passed < number
                && let Some(text) = rest
            {
                let end = memchr::memchr(b'\t', text).unwrap_or(text.len());
                (rest, passed) = (text.get(end + 1..), passed + 1);
                if passed == number {
                    picked.values[place] = Value::Text(&text[..end]);
                }
            }
        }
        Ok(())
    }
}
