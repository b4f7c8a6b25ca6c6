//! A chain of operations, which Python puts together and Rust runs.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::Object;
use crate::held::Room;
use crate::narrow::{Applied, Filter, FlatMap, Iterated, Map, MapValues};
use crate::shuffled::{ByKey, Distinct, Grouped, Joined, Reduced};
use crate::sources::{Decoded, Form, Packs};

pub trait Records: Send + Sync {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>>;
}

struct Spent;

impl Records for Spent {
    fn next<'py>(&mut self, _: Python<'py>) -> PyResult<Option<Object<'py>>> {
        Err(PyValueError::new_err("another stream has taken this one's records"))
    }
}

/// An iterator over records. A method that gives a new stream uses this one up.
#[pyclass]
pub struct Stream(pub Box<dyn Records>);

fn stream(records: impl Records + 'static) -> Stream {
    Stream(Box::new(records))
}

impl Stream {
    fn apply(&mut self, function: Py<PyAny>) -> Applied {
        Applied { records: std::mem::replace(&mut self.0, Box::new(Spent)), function }
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(records: &Object<'_>) -> PyResult<Self> {
        Ok(stream(Iterated(records.try_iter()?.unbind())))
    }

    #[staticmethod]
    fn decoded(packs: &Object<'_>, form: &str) -> PyResult<Self> {
        let form = match form {
            "json" => Form::Json,
            "raw" => Form::Raw,
            "value" => Form::Value,
            "result" => Form::Result,
            _ => return Err(PyValueError::new_err(format!("records have no form {form}"))),
        };
        Ok(stream(Decoded { packs: Packs::new(packs)?, form }))
    }

    #[staticmethod]
    fn lines(packs: &Object<'_>, errors: String) -> PyResult<Self> {
        Ok(stream(Decoded { packs: Packs::new(packs)?, form: Form::Text(errors) }))
    }

    #[staticmethod]
    fn distinct(packs: &Object<'_>) -> PyResult<Self> {
        Ok(stream(Distinct(ByKey::new(Packs::new(packs)?))))
    }

    #[staticmethod]
    fn reduced(packs: &Object<'_>, function: Py<PyAny>) -> PyResult<Self> {
        Ok(stream(Reduced(ByKey::new(Packs::new(packs)?), function)))
    }

    #[staticmethod]
    fn grouped(packs: &Object<'_>, room: Room) -> PyResult<Self> {
        Ok(stream(Grouped(ByKey::new(Packs::new(packs)?), room)))
    }

    #[staticmethod]
    fn joined(packs: &Object<'_>, room: Room, keeps_left: bool, keeps_right: bool) -> PyResult<Self> {
        Ok(stream(Joined::new(ByKey::new(Packs::new(packs)?), room, keeps_left, keeps_right)))
    }

    fn map(&mut self, function: Py<PyAny>, operation: String) -> Self {
        stream(Map(self.apply(function), operation))
    }

    fn map_values(&mut self, function: Py<PyAny>) -> Self {
        stream(MapValues(self.apply(function)))
    }

    fn filter(&mut self, function: Py<PyAny>) -> Self {
        stream(Filter(self.apply(function)))
    }

    fn flat_map(&mut self, function: Py<PyAny>) -> Self {
        stream(FlatMap(self.apply(function), None))
    }

    fn count(&mut self, py: Python<'_>) -> PyResult<u64> {
        std::iter::from_fn(|| self.0.next(py).transpose())
            .try_fold(0, |count, record| record.map(|_| count + 1))
    }

    fn __iter__(own: Bound<'_, Self>) -> Bound<'_, Self> {
        own
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.0.next(py)
    }
}
