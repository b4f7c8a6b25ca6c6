//! From rows of JSON to columns. A value that its column could not give back is refused.

use arrow_buffer::{BooleanBufferBuilder, Buffer, MutableBuffer, NullBufferBuilder, i256};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use howdah_core::table::{ColumnType, Json, JsonKind, Number};
use howdah_core::{Result, ResultExt, bail};

use crate::{times, types};

pub struct Column {
    kind: ColumnType,
    data_type: DataType,
    /// Whether a string may stand for a number or the like, and any value for a string.
    converts: bool,
    nulls: NullBufferBuilder,
    values: MutableBuffer,
    booleans: BooleanBufferBuilder,
    /// Where each value of varying length ends, after a first 0.
    offsets: Vec<i32>,
    children: Vec<Column>,
}

impl Column {
    pub fn new(kind: &ColumnType, data_type: &DataType, converts: bool) -> Self {
        let fields = types::children(data_type).unwrap_or_default();
        let children = match kind {
            ColumnType::Struct(schema) => (schema.columns().zip(fields))
                .map(|((_, kind), field)| Self::new(kind, field.data_type(), converts))
                .collect(),
            ColumnType::List(item) => vec![Self::new(item, fields[0].data_type(), converts)],
            ColumnType::Map(key, value) => {
                let entry = types::children(fields[0].data_type()).unwrap_or_default();
                vec![
                    Self::new(key, entry[0].data_type(), true),
                    Self::new(value, entry[1].data_type(), converts),
                ]
            }
            _ => Vec::new(),
        };
        Self {
            kind: kind.clone(),
            data_type: data_type.clone(),
            converts,
            nulls: NullBufferBuilder::new(0),
            values: MutableBuffer::new(0),
            booleans: BooleanBufferBuilder::new(0),
            offsets: vec![0],
            children,
        }
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    /// The bytes of each value, where all have the same.
    fn width(&self) -> Option<usize> {
        match self.data_type {
            DataType::FixedSizeBinary(len) => Some(len as usize),
            ref other => other.primitive_width(),
        }
    }

    fn push_null(&mut self) {
        match (&self.kind, self.width()) {
            (_, Some(width)) => self.values.extend_zeros(width),
            (ColumnType::Null, _) => {}
            (ColumnType::Boolean, _) => self.booleans.append(false),
            (ColumnType::Struct(_), _) => self.children.iter_mut().for_each(Self::push_null),
            _ => self.offsets.push(self.offsets[self.offsets.len() - 1]),
        }
        self.nulls.append_null();
    }

    /// Appends the object in `text` to a column of structs.
    pub fn push_members(&mut self, text: &[u8]) -> Result<()> {
        let ColumnType::Struct(schema) = &self.kind else { bail!(Other, "the column holds no objects") };
        let row = self.nulls.len();
        let mut guess = 0;
        let mut count = 0;
        Json::for_members(text, |name, value| {
            let Some(index) = schema.position(&name.text()?, guess) else {
                bail!(Corrupt, "the schema has no column {name}")
            };
            let child = &mut self.children[index];
            if child.len() > row {
                bail!(Corrupt, "the row has the field {name} twice");
            }
            guess = index + 1;
            count += 1;
            child.push(value).context(|| name)
        })?;
        if count < self.children.len() {
            self.children.iter_mut().filter(|child| child.len() == row).for_each(Self::push_null);
        }
        self.nulls.append_non_null();
        Ok(())
    }

    #[inline]
    fn push(&mut self, value: Json<'_>) -> Result<()> {
        match (&self.kind, value.kind()) {
            (_, JsonKind::Null) => {
                self.push_null();
                return Ok(());
            }
            (ColumnType::Int(64), JsonKind::Number) => match short_integer(value.bytes()) {
                Some(integer) => self.values.push(integer),
                None => self.push_scalar(value, value.bytes())?,
            },
            (ColumnType::String, JsonKind::String) => self.push_text(&value.text()?)?,
            (ColumnType::Struct(_), JsonKind::Object) => return self.push_members(value.bytes()),
            _ => return self.push_other(value),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    fn push_other(&mut self, value: Json<'_>) -> Result<()> {
        let is_text = matches!(
            self.kind,
            ColumnType::Binary(_)
                | ColumnType::Uuid
                | ColumnType::Date
                | ColumnType::Time(_)
                | ColumnType::Timestamp(..)
        );
        match (&self.kind, value.kind()) {
            (ColumnType::Json, _) => self.push_text(value.bytes())?,
            (ColumnType::String, _) if self.converts => self.push_text(value.bytes())?,
            (ColumnType::List(_), JsonKind::Array) => {
                Json::for_items(value.bytes(), |item| self.children[0].push(item))?;
                self.offsets.push(self.children[0].len().try_into()?);
            }
            (ColumnType::Map(..), JsonKind::Object) => {
                Json::for_members(value.bytes(), |key, item| {
                    self.children[0].push(key).and(self.children[1].push(item))
                })?;
                self.offsets.push(self.children[0].len().try_into()?);
            }
            // A field of CSV is a string whatever it stands for, and null is an empty one.
            (_, JsonKind::String)
                if self.converts && value.bytes() == b"\"\"" && self.kind != ColumnType::Binary(None) =>
            {
                self.push_null();
                return Ok(());
            }
            (ColumnType::List(_) | ColumnType::Map(..) | ColumnType::Struct(_), JsonKind::String)
                if self.converts =>
            {
                return self.push(Json::parse(&value.text()?)?);
            }
            (_, JsonKind::String) if is_text || self.converts => {
                self.push_scalar(value, value.text()?.trim_ascii())?
            }
            (ColumnType::Binary(_) | ColumnType::Uuid, _) | (_, JsonKind::String) => {
                return self.refuse(value);
            }
            _ => self.push_scalar(value, value.bytes())?,
        }
        self.nulls.append_non_null();
        Ok(())
    }

    #[inline]
    fn push_text(&mut self, text: &[u8]) -> Result<()> {
        if !text.is_ascii() && str::from_utf8(text).is_err() {
            bail!(
                Corrupt,
                "the string is not UTF-8; if the file has another encoding, name it with --encoding"
            );
        }
        self.values.extend_from_slice(text);
        self.offsets.push(self.values.len().try_into()?);
        Ok(())
    }

    fn push_scalar(&mut self, value: Json<'_>, text: &[u8]) -> Result<()> {
        self.try_scalar(text).map_or_else(|| self.refuse(value), Ok)
    }

    #[cold]
    fn refuse(&self, value: Json<'_>) -> Result<()> {
        bail!(Corrupt, "{value} does not fit its column, which is {}", self.kind)
    }

    fn try_scalar(&mut self, text: &[u8]) -> Option<()> {
        let integer = || scaled(text, 0, 38)?.to_i128();
        let value = match self.kind {
            ColumnType::Boolean => {
                self.booleans.append(str::from_utf8(text).ok()?.to_lowercase().parse().ok()?);
                return Some(());
            }
            ColumnType::Float(32) => {
                let value: f32 = str::from_utf8(text).ok()?.parse().ok()?;
                (value.is_finite() || Number::parse(text).is_none()).then(|| self.values.push(value))?;
                return Some(());
            }
            ColumnType::Float(_) => {
                let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
                let is_shortest = || serde_json::to_vec(&value).is_ok_and(|shortest| shortest == text);
                let is_exact =
                    |number: Number<'_>| number.precision() > 15 && is_shortest() || number.fits_f64();
                // Whoever asks for floats wants fractions rounded, but no integer, which may be an id.
                let is_meant =
                    |number: Number<'_>| self.converts && !number.is_plain_integer && value.is_finite();
                Number::parse(text)
                    .is_none_or(|number| is_meant(number) || is_exact(number))
                    .then(|| self.values.push(value))?;
                return Some(());
            }
            ColumnType::Binary(_) | ColumnType::Uuid => {
                let is_uuid = self.kind == ColumnType::Uuid;
                let digits: Vec<u8> =
                    text.iter().copied().filter(|&digit| digit != b'-' || !is_uuid).collect();
                let bytes = hex::decode(digits)
                    .ok()
                    .filter(|bytes| self.width().is_none_or(|len| len == bytes.len()))?;
                self.values.extend_from_slice(&bytes);
                self.offsets.push(self.values.len().try_into().ok()?);
                return Some(());
            }
            ColumnType::Decimal(digits, scale) => {
                let bytes = scaled(text, scale, digits)?.to_le_bytes();
                self.values.extend_from_slice(&bytes[..self.width()?]);
                return Some(());
            }
            ColumnType::Int(_) | ColumnType::UnsignedInt(_) | ColumnType::Duration(_) => integer()?,
            ColumnType::Date => integer().or_else(|| times::parse_date(text))?,
            ColumnType::Time(unit) => integer().or_else(|| times::parse_time(text, unit))?,
            ColumnType::Timestamp(unit, _) => integer().or_else(|| times::parse_timestamp(text, unit))?,
            _ => return None,
        };
        let width = self.width()?;
        let least = if matches!(self.kind, ColumnType::UnsignedInt(_)) { 0 } else { -1 << (8 * width - 1) };
        let fits = (least..least + (1 << (8 * width))).contains(&value);
        fits.then(|| self.values.extend_from_slice(&value.to_le_bytes()[..width]))
    }

    /// Takes what was appended.
    pub fn finish(&mut self) -> Result<ArrayData> {
        let len = self.len();
        let nulls = self.nulls.finish();
        let room = MutableBuffer::new(self.values.len());
        let values = Buffer::from(std::mem::replace(&mut self.values, room));
        let offsets = Buffer::from_slice_ref(&self.offsets);
        self.offsets.truncate(1);
        let mut children = self.children.iter_mut().map(Self::finish).collect::<Result<Vec<_>>>()?;
        let buffers = match &self.data_type {
            DataType::Null => return Ok(ArrayData::new_null(&DataType::Null, len)),
            DataType::Boolean => vec![self.booleans.finish().into_inner()],
            DataType::Struct(_) => Vec::new(),
            DataType::List(_) => vec![offsets],
            DataType::Map(entries, _) => {
                let entries = ArrayData::builder(entries.data_type().clone()).len(children[0].len());
                children = vec![entries.child_data(children).build()?];
                vec![offsets]
            }
            DataType::Utf8 | DataType::Binary => vec![offsets, values],
            _ => vec![values],
        };
        Ok(ArrayData::builder(self.data_type.clone())
            .len(len)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children)
            .build()?)
    }
}

/// An integer of so few digits that it cannot overflow.
#[inline]
fn short_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let add = |size: i64, digit: &u8| digit.is_ascii_digit().then(|| size * 10 + i64::from(digit - b'0'));
    let size = (digits.len() <= 18).then(|| digits.iter().try_fold(0, add))??;
    Some(if digits.len() < text.len() { -size } else { size })
}

/// A number times ten to the `scale`, if that is an integer of at most `most_digits`.
fn scaled(text: &[u8], scale: u8, most_digits: u8) -> Option<i256> {
    let number = Number::parse(text)?;
    let digits = number.exponent + i64::from(scale);
    if number.scale() > scale.into() || digits > most_digits.into() {
        return None;
    }
    let padded = number.digits().chain(std::iter::repeat(0)).take(digits.max(0) as usize);
    let ten = i256::from_i128(10);
    let size = padded
        .fold(i256::ZERO, |size, digit| size.wrapping_mul(ten).wrapping_add(i256::from_i128(digit.into())));
    Some(if number.is_negative { size.wrapping_neg() } else { size })
}
