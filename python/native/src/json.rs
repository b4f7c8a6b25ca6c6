//! Python values as JSON.

use std::collections::BTreeSet;

use jiter::JsonWriter;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::Object;
use crate::calls::rare;

/// As many lists and dicts inside each other as the engine reads.
const DEEPEST: u32 = 128;

/// The way from a value up to its row, by field names and None for a list, and the type that its text stands for.
pub type Hint = (Vec<Option<String>>, String);

#[derive(Default)]
pub struct Json {
    /// Those of the row at hand.
    pending: Vec<Hint>,
    pub hints: BTreeSet<Hint>,
}

#[inline]
fn write_scalar<E>(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut JsonWriter<'_>) -> Result<(), E>,
) -> PyResult<()> {
    let mut writer = JsonWriter::new(out);
    write(&mut writer).map_err(|_| PyMemoryError::new_err("there is no room for a record's JSON"))?;
    writer.finish();
    Ok(())
}

fn write_text(out: &mut Vec<u8>, text: &Bound<'_, PyString>) -> PyResult<()> {
    match text.to_str() {
        Ok(text) => {
            write_scalar(out, |writer| writer.write_str(text))?;
        }
        Err(_) => out.extend_from_slice(rare("escaped_json", text)?.extract::<&str>()?.as_bytes()),
    }
    Ok(())
}

/// A record as `write_jsonl` writes it.
#[pyfunction]
pub fn to_json(record: &Object<'_>) -> PyResult<Vec<u8>> {
    let mut out = Vec::new();
    Json::default().write(&mut out, record).map(|()| out)
}

impl Json {
    pub fn write(&mut self, out: &mut Vec<u8>, row: &Object<'_>) -> PyResult<()> {
        self.write_within(out, row, DEEPEST + 1).map(|()| self.hints.extend(self.pending.drain(..)))
    }

    fn write_list<'py>(
        &mut self,
        out: &mut Vec<u8>,
        items: impl Iterator<Item = Object<'py>>,
        depth: u32,
    ) -> PyResult<()> {
        let before = self.pending.len();
        out.push(b'[');
        for (index, item) in items.enumerate() {
            out.extend((index > 0).then_some(b','));
            self.write_within(out, &item, depth)?;
        }
        out.push(b']');
        self.pending[before..].iter_mut().for_each(|(way, _)| way.push(None));
        Ok(())
    }

    fn write_object(&mut self, out: &mut Vec<u8>, dict: &Bound<'_, PyDict>, depth: u32) -> PyResult<()> {
        out.push(b'{');
        for (index, (name, item)) in dict.iter().enumerate() {
            let name = if name.is_instance_of::<PyString>() { name } else { rare("json_name", &name)? };
            let (name, before) = (name.cast::<PyString>()?, self.pending.len());
            out.extend((index > 0).then_some(b','));
            write_text(out, name)?;
            out.push(b':');
            self.write_within(out, &item, depth)?;
            self.pending[before..]
                .iter_mut()
                .for_each(|(way, _)| way.push(Some(name.to_string_lossy().into())));
        }
        out.push(b'}');
        Ok(())
    }

    fn write_within(&mut self, out: &mut Vec<u8>, value: &Object<'_>, depth: u32) -> PyResult<()> {
        let Some(depth) = depth.checked_sub(1) else {
            return Err(PyValueError::new_err(format!(
                "the record contains itself, or is nested more than {DEEPEST} deep"
            )));
        };
        if let Ok(text) = value.cast_exact::<PyString>() {
            write_text(out, text)?;
        } else if value.is_exact_instance_of::<PyInt>()
            && let Ok(number) = value.extract()
        {
            write_scalar(out, |writer| writer.write_i64(number))?;
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.write_object(out, dict, depth)?;
        } else if let Ok(number) = value.cast_exact::<PyFloat>()
            && number.value().is_finite()
        {
            write_scalar(out, |writer| writer.write_f64(number.value()))?;
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            self.write_list(out, list.iter(), depth)?;
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            self.write_list(out, tuple.iter(), depth)?;
        } else if value.is_none() {
            out.extend_from_slice(b"null");
        } else if let Ok(truth) = value.cast_exact::<PyBool>() {
            out.extend_from_slice(if truth.is_true() { b"true" } else { b"false" });
        } else {
            let (stand_in, is_json, column): (Object<'_>, bool, Option<String>) =
                rare("json_stand_in", value)?.extract()?;
            self.pending.extend(column.map(|column| (Vec::new(), column)));
            match is_json {
                true => out.extend_from_slice(stand_in.extract::<&str>()?.as_bytes()),
                false => self.write_within(out, &stand_in, depth)?,
            }
        }
        Ok(())
    }
}
