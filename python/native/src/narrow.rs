//! The operations that take one record at a time.

use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::Object;
use crate::calls::{blame, call, halves, invoke, pair};
use crate::held::Group;
use crate::stream::Records;

pub struct Iterated(pub Py<PyIterator>);

impl Records for Iterated {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.0.bind(py).clone().next().transpose()
    }
}

pub struct Applied {
    pub records: Box<dyn Records>,
    pub function: Py<PyAny>,
}

/// With the name that a failure is blamed on.
pub struct Map(pub Applied, pub String);

impl Records for Map {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.0.records.next(py)?.map(|record| call(&self.1, self.0.function.bind(py), &record)).transpose()
    }
}

pub struct MapValues(pub Applied);

impl Records for MapValues {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let Some(record) = self.0.records.next(py)? else { return Ok(None) };
        let (key, value) = halves("map_values", &record)?;
        let mapped = invoke(self.0.function.bind(py), &value, None);
        pair(key, mapped.map_err(|error| blame(error, "map_values", &record))?).map(Some)
    }
}

pub struct Filter(pub Applied);

impl Records for Filter {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        while let Some(record) = self.0.records.next(py)? {
            let verdict = Group::sparing(&record, || call("filter", self.0.function.bind(py), &record))?;
            if verdict.is_truthy().map_err(|error| blame(error, "filter", &record))? {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// With the record at hand, and what is left of its results.
pub struct FlatMap(pub Applied, pub Option<(Py<PyAny>, Py<PyIterator>)>);

impl Records for FlatMap {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        loop {
            if let Some((record, results)) = &self.1
                && let Some(result) = results.bind(py).clone().next()
            {
                return result.map(Some).map_err(|error| blame(error, "flat_map", record.bind(py)));
            }
            if let Some((record, results)) = self.1.take() {
                record.drop_ref(py);
                results.drop_ref(py);
            }
            let Some(record) = self.0.records.next(py)? else { return Ok(None) };
            let results = call("flat_map", self.0.function.bind(py), &record)?.try_iter();
            let results = results.map_err(|error| blame(error, "flat_map", &record))?;
            self.1 = Some((record.unbind(), results.unbind()));
        }
    }
}
