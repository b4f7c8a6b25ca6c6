//! Values as bytes. Python's plain types have short forms of their own, and all others are pickled.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::Object;
use crate::calls::rare;
use crate::held::Group;

const NONE: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const TUPLE: u8 = 7;
const LIST: u8 = 8;
const DICT: u8 = 9;
const PICKLED: u8 = 10;
const GROUP: u8 = 11;
/// In front of a shuffled value: its key as it was given, where the key's own bytes stand for another that is equal.
const KEYED: u8 = 12;
/// A value that is deeper may contain itself, which only pickle can write.
const DEEPEST: u32 = 64;

#[inline]
pub fn write_count(out: &mut Vec<u8>, mut count: u64) {
    while count >= 0x80 {
        out.push(count as u8 | 0x80);
        count >>= 7;
    }
    out.push(count as u8);
}

#[inline]
fn write_tagged(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag);
    write_count(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn write(out: &mut Vec<u8>, value: &Object<'_>) -> PyResult<()> {
    let start = out.len();
    if !write_within(out, value, DEEPEST)? {
        out.truncate(start);
        write_pickled(out, value)?;
    }
    Ok(())
}

/// Writes what [`split_key`] finds.
pub fn write_original_key(out: &mut Vec<u8>, key: &Object<'_>) -> PyResult<()> {
    let mut bytes = Vec::new();
    write(&mut bytes, key).map(|()| write_tagged(out, KEYED, &bytes))
}

fn write_pickled(out: &mut Vec<u8>, value: &Object<'_>) -> PyResult<()> {
    write_tagged(out, PICKLED, rare("pickle_value", value)?.cast::<PyBytes>()?.as_bytes());
    Ok(())
}

fn write_items<'py>(
    out: &mut Vec<u8>,
    (tag, count): (u8, usize),
    items: impl Iterator<Item = Object<'py>>,
    depth: u32,
) -> PyResult<bool> {
    out.push(tag);
    write_count(out, count as u64);
    for item in items {
        if depth == 0 || !write_within(out, &item, depth - 1)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// False if the value is deeper than `depth`.
fn write_within(out: &mut Vec<u8>, value: &Object<'_>, depth: u32) -> PyResult<bool> {
    if let Ok(text) = value.cast_exact::<PyString>()
        && let Ok(text) = text.to_str()
    {
        write_tagged(out, TEXT, text.as_bytes());
    } else if value.is_exact_instance_of::<PyInt>()
        && let Ok(number) = value.extract::<i64>()
    {
        out.push(INT);
        write_count(out, ((number << 1) ^ (number >> 63)) as u64);
    } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
        return write_items(out, (TUPLE, tuple.len()), tuple.iter(), depth);
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        out.push(FLOAT);
        out.extend_from_slice(&number.value().to_le_bytes());
    } else if let Ok(dict) = value.cast_exact::<PyDict>() {
        return write_items(out, (DICT, dict.len()), dict.iter().flat_map(|(key, item)| [key, item]), depth);
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        return write_items(out, (LIST, list.len()), list.iter(), depth);
    } else if value.is_none() {
        out.push(NONE);
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        out.push(if truth.is_true() { TRUE } else { FALSE });
    } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
        write_tagged(out, BYTES, bytes.as_bytes());
    } else if let Ok(group) = value.cast_exact::<Group>() {
        write_tagged(out, GROUP, &group.try_borrow_mut()?.0.rest()?);
    } else {
        write_pickled(out, value)?;
    }
    Ok(true)
}

#[cold]
pub fn damaged() -> PyErr {
    PyValueError::new_err("a record that an earlier step wrote is damaged")
}

#[inline]
pub fn take<'a>(bytes: &mut &'a [u8], count: usize) -> PyResult<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(damaged)
}

#[inline]
pub fn take_byte(bytes: &mut &[u8]) -> PyResult<u8> {
    bytes.split_off_first().copied().ok_or_else(damaged)
}

#[inline]
fn take_count(bytes: &mut &[u8]) -> PyResult<u64> {
    let mut count = 0;
    for shift in (0..64).step_by(7) {
        let byte = take_byte(bytes)?;
        count |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(count);
        }
    }
    Err(damaged())
}

#[inline]
pub fn take_counted<'a>(bytes: &mut &'a [u8]) -> PyResult<&'a [u8]> {
    let count = take_count(bytes)?;
    take(bytes, count as usize)
}

/// A shuffled value's original key, if it has one, and the value itself.
#[inline]
pub fn split_key(value: &[u8]) -> PyResult<(Option<&[u8]>, &[u8])> {
    match value {
        [KEYED, rest @ ..] => {
            let mut rest = rest;
            Ok((Some(take_counted(&mut rest)?), rest))
        }
        _ => Ok((None, value)),
    }
}

#[inline]
pub fn read<'py>(py: Python<'py>, mut bytes: &[u8]) -> PyResult<Object<'py>> {
    take_value(py, &mut bytes, false)
}

/// As [`read`], with each group as a list.
pub fn read_result<'py>(py: Python<'py>, mut bytes: &[u8]) -> PyResult<Object<'py>> {
    take_value(py, &mut bytes, true)
}

fn take_value<'py>(py: Python<'py>, bytes: &mut &[u8], lists_groups: bool) -> PyResult<Object<'py>> {
    let inner = |bytes: &mut &[u8]| take_value(py, bytes, lists_groups);
    Ok(match take_byte(bytes)? {
        TEXT => PyString::from_bytes(py, take_counted(bytes)?)?.into_any(),
        INT => {
            let folded = take_count(bytes)?;
            PyInt::new(py, (folded >> 1) as i64 ^ -((folded & 1) as i64)).into_any()
        }
        TUPLE => match take_count(bytes)? {
            2 => (inner(bytes)?, inner(bytes)?).into_pyobject(py)?.into_any(),
            3 => (inner(bytes)?, inner(bytes)?, inner(bytes)?).into_pyobject(py)?.into_any(),
            count => {
                PyTuple::new(py, (0..count).map(|_| inner(bytes)).collect::<PyResult<Vec<_>>>()?)?.into_any()
            }
        },
        LIST => {
            let list = PyList::empty(py);
            (0..take_count(bytes)?).try_for_each(|_| list.append(inner(bytes)?))?;
            list.into_any()
        }
        DICT => {
            let dict = PyDict::new(py);
            (0..take_count(bytes)?).try_for_each(|_| dict.set_item(inner(bytes)?, inner(bytes)?))?;
            dict.into_any()
        }
        FLOAT => PyFloat::new(py, f64::from_le_bytes(take(bytes, 8)?.try_into()?)).into_any(),
        NONE => py.None().into_bound(py),
        truth @ (FALSE | TRUE) => PyBool::new(py, truth == TRUE).to_owned().into_any(),
        BYTES => PyBytes::new(py, take_counted(bytes)?).into_any(),
        PICKLED => rare("unpickle_value", &PyBytes::new(py, take_counted(bytes)?))?,
        GROUP if lists_groups => {
            let (list, mut rest) = (PyList::empty(py), take_counted(bytes)?);
            while !rest.is_empty() {
                list.append(read_result(py, take_counted(&mut rest)?)?)?;
            }
            list.into_any()
        }
        GROUP => Bound::new(py, Group::of(take_counted(bytes)?))?.into_any(),
        _ => return Err(damaged()),
    })
}
