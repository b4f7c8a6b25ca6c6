//! Calls into Python, and remembers the record on which a call failed.

use std::sync::Mutex;

use pyo3::exceptions::{PyRuntimeError, PyStopIteration, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::Object;

static CULPRIT: Mutex<Option<(String, Py<PyAny>)>> = Mutex::new(None);

/// Notes that `error` arose in `operation` on `record`, unless it came from further up.
#[cold]
pub fn blame(error: PyErr, operation: &str, record: &Object<'_>) -> PyErr {
    if let Ok(mut culprit) = CULPRIT.lock() {
        culprit.get_or_insert_with(|| (operation.into(), record.clone().unbind()));
    }
    // Whoever iterates over the results would take it for their end.
    if !error.is_instance_of::<PyStopIteration>(record.py()) {
        return error;
    }
    let loud = PyRuntimeError::new_err(format!("the function of {operation} raised StopIteration"));
    loud.set_cause(record.py(), Some(error));
    loud
}

/// The operation and the record of the first failure since the last call.
#[pyfunction]
pub fn take_culprit() -> Option<(String, Py<PyAny>)> {
    CULPRIT.lock().ok()?.take()
}

/// `function(record)`, with a failure blamed on the record.
#[pyfunction]
#[inline]
pub fn call<'py>(operation: &str, function: &Object<'py>, record: &Object<'py>) -> PyResult<Object<'py>> {
    invoke(function, record, None).map_err(|error| blame(error, operation, record))
}

/// `function(first)`, or `function(first, second)`.
///
/// Under the stable ABI, the safe call makes a tuple of the arguments, which is a tenth of a word count's time.
#[inline]
#[allow(unsafe_code)]
pub fn invoke<'py>(
    function: &Object<'py>,
    first: &Object<'py>,
    second: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let end = std::ptr::null_mut::<ffi::PyObject>();
    // SAFETY: the thread is attached, the arguments are live objects that end with a null pointer, and the result
    // is a new reference, or null with an exception set.
    unsafe {
        let result = ffi::PyObject_CallFunctionObjArgs(
            function.as_ptr(),
            first.as_ptr(),
            second.map_or(end, Bound::as_ptr),
            end,
        );
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}

/// Calls a function of `howdah._rare`, which handles the types that are not worth Rust.
pub fn rare<'py>(name: &str, argument: &Object<'py>) -> PyResult<Object<'py>> {
    static MODULE: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    let py = argument.py();
    let module = MODULE.get_or_try_init(py, || py.import("howdah._rare").map(Bound::unbind))?;
    module.bind(py).call_method1(name, (argument,))
}

/// The key and the value of a record.
#[inline]
pub fn halves<'py>(operation: &str, record: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
    match record.cast_exact::<PyTuple>() {
        Ok(pair) if pair.len() == 2 => Ok((pair.get_item(0)?, pair.get_item(1)?)),
        _ => other_halves(operation, record).map_err(|error| blame(error, operation, record)),
    }
}

fn other_halves<'py>(operation: &str, record: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
    if (record.is_instance_of::<PyTuple>() || record.is_instance_of::<PyList>()) && record.len()? == 2 {
        return Ok((record.get_item(0)?, record.get_item(1)?));
    }
    Err(PyTypeError::new_err(format!("{operation} needs records that are pairs, (key, value)")))
}

#[inline]
pub fn pair<'py>(key: Object<'py>, value: Object<'py>) -> PyResult<Object<'py>> {
    Ok((&key, value).into_pyobject(key.py())?.into_any())
}
