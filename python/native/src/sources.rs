//! Records from the engine, as Python objects.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use howdah_python_packing::Packed;
use jiter::{PythonParse, StringCacheMode};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyString};

use crate::Object;
use crate::calls::{blame, pair, rare};
use crate::stream::Records;
use crate::values::{self, damaged};

static POSITION: AtomicU64 = AtomicU64::new(0);

/// Where in its file the last record that was read lies.
#[pyfunction]
pub fn position() -> u64 {
    POSITION.load(Relaxed)
}

/// The records of an iterator over packs.
pub struct Packs {
    packs: Py<PyIterator>,
    pack: Py<PyBytes>,
    at: usize,
}

impl Packs {
    pub fn new(packs: &Object<'_>) -> PyResult<Self> {
        Ok(Self { packs: packs.try_iter()?.unbind(), pack: PyBytes::new(packs.py(), &[]).unbind(), at: 0 })
    }

    /// Visits the next record, and goes past it unless `visit` gives None.
    #[inline]
    pub fn take_if<T>(
        &mut self,
        py: Python<'_>,
        visit: impl FnOnce(Packed<'_>) -> PyResult<Option<T>>,
    ) -> PyResult<Option<T>> {
        loop {
            let rest = &self.pack.as_bytes(py)[self.at..];
            if !rest.is_empty() {
                let record = Packed::first(rest).ok_or_else(damaged)?;
                let taken = visit(record)?;
                self.at += if taken.is_some() { record.size() } else { 0 };
                return Ok(taken);
            }
            let Some(pack) = self.packs.bind(py).clone().next() else { return Ok(None) };
            (self.pack, self.at) = (pack?.cast_into()?.unbind(), 0);
        }
    }
}

/// What a record becomes.
pub enum Form {
    /// With the name of Python's handler for bytes that are not UTF-8.
    Text(String),
    Json,
    /// Its key and its value, as bytes.
    Raw,
    Value,
    /// A value for the user's own program.
    Result,
}

pub struct Decoded {
    pub packs: Packs,
    pub form: Form,
}

fn parse<'py>(py: Python<'py>, json: &[u8]) -> PyResult<Object<'py>> {
    let parser =
        PythonParse { allow_inf_nan: true, cache_mode: StringCacheMode::Keys, ..PythonParse::default() };
    // Python's own parser takes a little more, such as huge integers, and its errors are those that users know.
    parser.python_parse(py, json).or_else(|_| rare("parse_json", &PyBytes::new(py, json)))
}

impl Records for Decoded {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.packs.take_if(py, |Packed { position, key, value }| {
            POSITION.store(position, Relaxed);
            let bytes = |bytes| PyBytes::new(py, bytes).into_any();
            match &self.form {
                Form::Text(errors) => PyString::from_bytes(py, value)
                    .map(Bound::into_any)
                    .or_else(|_| bytes(value).call_method1("decode", ("utf-8", errors)))
                    .map_err(|error| blame(error, "read_text", &bytes(value))),
                Form::Json => parse(py, value).map_err(|error| blame(error, "read_jsonl", &bytes(value))),
                Form::Raw => pair(bytes(key), bytes(value)),
                Form::Value => values::read(py, value),
                Form::Result => values::read_result(py, value),
            }
            .map(Some)
        })
    }
}
