//! Runs a stream to its end, and packs its records for the engine.

use howdah_python_packing::Open;
use howdah_python_packing::keys::{HASH_BYTES, LEFT, RIGHT};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};

use crate::Object;
use crate::calls::{blame, call, halves, invoke, rare};
use crate::combine::Table;
use crate::held::{Group, Room};
use crate::json::{Hint, Json};
use crate::keys;
use crate::stream::Stream;
use crate::values;

/// A pack fits a socket's buffer and the processor's cache.
const PACK_BYTES: usize = 96 << 10;

/// Hands packs to the function that it is made with.
#[pyclass]
pub struct Sink {
    pack: Vec<u8>,
    send: Py<PyAny>,
}

impl Sink {
    /// `write` writes a record's value, after its key if it has one.
    #[inline]
    fn push(
        &mut self,
        py: Python<'_>,
        write: impl FnOnce(&mut Vec<u8>, &mut Open) -> PyResult<()>,
    ) -> PyResult<()> {
        let mut open = Open::new(&mut self.pack);
        write(&mut self.pack, &mut open)?;
        open.close(&mut self.pack, 0).ok_or_else(|| PyValueError::new_err("a record takes 4 GiB or more"))?;
        if self.pack.len() >= PACK_BYTES { self.flush(py) } else { Ok(()) }
    }

    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        if !self.pack.is_empty() {
            self.send.call1(py, (PyBytes::new(py, &self.pack),))?;
            self.pack.clear();
        }
        Ok(())
    }

    #[inline]
    fn push_all<'py>(
        &mut self,
        py: Python<'py>,
        (records, operation): (&mut Stream, &str),
        mut write: impl FnMut(&mut Vec<u8>, &mut Open, &Object<'py>) -> PyResult<()>,
    ) -> PyResult<()> {
        while let Some(record) = records.0.next(py)? {
            self.push(py, |out, open| write(out, open, &record))
                .map_err(|error| blame(error, operation, &record))?;
        }
        self.flush(py)
    }

    /// Writes pairs for a shuffle. `after_key` adds what orders the values of a key.
    fn push_pairs<'py>(
        &mut self,
        py: Python<'py>,
        (records, operation): (&mut Stream, &str),
        after_key: impl Fn(&mut Vec<u8>, &Object<'py>) -> PyResult<()>,
    ) -> PyResult<()> {
        self.push_all(py, (records, operation), |out, open, record| {
            let (key, value) = halves(operation, record)?;
            out.extend_from_slice(&[0; HASH_BYTES]);
            let start = out.len();
            let is_exact = keys::write(out, &key)?;
            let front = keys::hash(&out[start..]).to_be_bytes();
            out[start - HASH_BYTES..start].copy_from_slice(&front);
            after_key(out, &value)?;
            open.end_key(out);
            if !is_exact {
                values::write_original_key(out, &key)?;
            }
            values::write(out, &value)
        })
    }

    fn push_table(&mut self, py: Python<'_>, table: &mut Table) -> PyResult<()> {
        table.drain(py, |hash, key, original, value| {
            self.push(py, |out, open| {
                out.extend_from_slice(&hash.to_be_bytes());
                out.extend_from_slice(key);
                open.end_key(out);
                out.extend_from_slice(original);
                values::write(out, value).map_err(|error| blame(error, "reduce_by_key", value))
            })
        })
    }
}

#[pymethods]
impl Sink {
    #[new]
    fn new(send: Py<PyAny>) -> Self {
        Self { pack: Vec::new(), send }
    }

    fn values(&mut self, py: Python<'_>, records: &mut Stream, operation: &str) -> PyResult<()> {
        self.push_all(py, (records, operation), |out, _, record| values::write(out, record))
    }

    /// Records that are pairs of bytes already.
    fn raw(&mut self, py: Python<'_>, records: &mut Stream, operation: &str) -> PyResult<()> {
        self.push_all(py, (records, operation), |out, open, record| {
            let (key, value) = halves(operation, record)?;
            out.extend_from_slice(key.extract()?);
            open.end_key(out);
            value.extract().map(|value| out.extend_from_slice(value)).map_err(Into::into)
        })
    }

    fn text(&mut self, py: Python<'_>, records: &mut Stream) -> PyResult<()> {
        self.push_all(py, (records, "write_text"), |out, _, record| {
            match record.cast_exact::<PyString>().map(|text| text.to_str()) {
                Ok(Ok(text)) => out.extend_from_slice(text.as_bytes()),
                _ => out.extend_from_slice(rare("line", record)?.extract()?),
            }
            Ok(())
        })
    }

    /// With `as_rows`, each record becomes an object. It gives what JSON does not tell of the values' types.
    fn json(
        &mut self,
        py: Python<'_>,
        records: &mut Stream,
        operation: &str,
        as_rows: bool,
    ) -> PyResult<Vec<Hint>> {
        let mut json = Json::default();
        self.push_all(py, (records, operation), |out, _, record| {
            match as_rows && !record.is_exact_instance_of::<PyDict>() {
                true => json.write(out, &rare("row", record)?),
                false => json.write(out, record),
            }
        })?;
        Ok(json.hints.into_iter().collect())
    }

    fn for_groups<'py>(
        &mut self,
        py: Python<'py>,
        records: &mut Stream,
        sort_by: Option<&Object<'py>>,
    ) -> PyResult<()> {
        self.push_pairs(py, (records, "group_by_key"), |out, value| {
            sort_by.map_or(Ok(()), |function| keys::write(out, &invoke(function, value, None)?).map(drop))
        })
    }

    fn for_join(&mut self, py: Python<'_>, records: &mut Stream, is_left: bool) -> PyResult<()> {
        self.push_pairs(py, (records, "join"), |out, _| {
            out.push(if is_left { LEFT } else { RIGHT });
            Ok(())
        })
    }

    fn for_sort<'py>(
        &mut self,
        py: Python<'py>,
        records: &mut Stream,
        key: &Object<'py>,
        reverse: bool,
    ) -> PyResult<()> {
        self.push_all(py, (records, "sort_by"), |out, open, record| {
            let start = out.len();
            keys::write(out, &Group::sparing(record, || call("sort_by", key, record))?)?;
            if reverse {
                out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
            open.end_key(out);
            values::write(out, record)
        })
    }

    /// Without a `function`, each record is a key, and is passed on once.
    fn combined<'py>(
        &mut self,
        py: Python<'py>,
        records: &mut Stream,
        room: Room,
        function: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let mut table = Table::default();
        while let Some(record) = records.0.next(py)? {
            if function.is_some() {
                let added = match record.cast_exact::<PyTuple>() {
                    Ok(pair) if pair.len() == 2 => {
                        table.add(&*pair.get_borrowed_item(0)?, &*pair.get_borrowed_item(1)?, function)
                    }
                    _ => halves("reduce_by_key", &record)
                        .and_then(|(key, value)| table.add(&key, &value, function)),
                };
                added.map_err(|error| blame(error, "reduce_by_key", &record))?;
            } else {
                table
                    .add(&record, py.None().bind(py), None)
                    .map_err(|error| blame(error, "distinct", &record))?;
            }
            if table.weight > room.bytes {
                self.push_table(py, &mut table)?;
            }
        }
        self.push_table(py, &mut table).and_then(|()| self.flush(py))
    }
}
