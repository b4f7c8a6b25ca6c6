//! Keys as bytes that sort as the keys do, and that are the same for keys that are equal in Python.
//!
//! No key's bytes are the front of another's. So more may follow them, and inverting them reverses their order.

use howdah_python_packing::keys::{float_of, tags::*};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple};
use twox_hash::XxHash3_64;

use crate::Object;
use crate::calls::rare;
use crate::values::{damaged, take, take_byte};

const DEEPEST: u32 = 100;

#[inline]
pub fn hash(key: &[u8]) -> u32 {
    XxHash3_64::oneshot(key) as u32
}

/// True if [`take_key`] gives back the very key, and false if only one that is equal to it, or a stand-in.
#[inline]
pub fn write(out: &mut Vec<u8>, key: &Object<'_>) -> PyResult<bool> {
    if let Ok(text) = key.cast_exact::<PyString>()
        && let Ok(text) = text.to_str()
    {
        write_ended(out, TEXT, text.as_bytes());
        return Ok(true);
    }
    write_within(out, key, DEEPEST + 1)
}

#[inline]
fn write_ended(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag);
    if bytes.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > ESCAPE {
        out.extend_from_slice(bytes);
    } else {
        for &byte in bytes {
            if byte > ESCAPE { out.push(byte) } else { out.extend([ESCAPE, byte + 1]) }
        }
    }
    out.push(END);
}

fn write_floor(out: &mut Vec<u8>, floor: i64) {
    let count = 8 - (floor ^ (floor >> 63)).leading_zeros() as u8 / 8;
    out.push(if floor < 0 { MINUS_ONE - count } else { ZERO + count });
    out.extend_from_slice(&floor.to_be_bytes()[8 - usize::from(count)..]);
}

/// False if it needs more than 64 bits.
fn write_any_floor(out: &mut Vec<u8>, floor: &Object<'_>) -> PyResult<bool> {
    if let Ok(small) = floor.extract() {
        write_floor(out, small);
        return Ok(true);
    }
    let (is_negative, size): (bool, Bound<'_, PyBytes>) = rare("sign_and_size", floor)?.extract()?;
    out.push(if is_negative { BIG_NEGATIVE } else { BIG_POSITIVE });
    let counted =
        (size.as_bytes().len() as u64).to_be_bytes().into_iter().chain(size.as_bytes().iter().copied());
    out.extend(counted.map(|byte| if is_negative { !byte } else { byte }));
    Ok(false)
}

fn write_fraction(out: &mut Vec<u8>, below: f64, digits: &[u8]) {
    let bits = below.to_bits();
    out.push(FRACTION);
    out.extend_from_slice(&(if below.is_sign_negative() { !bits } else { bits | 1 << 63 }).to_be_bytes());
    out.extend_from_slice(digits);
    out.push(END);
}

fn write_float(out: &mut Vec<u8>, key: &Bound<'_, PyFloat>) -> PyResult<bool> {
    let number = key.value();
    if !number.is_finite() {
        out.push(if number.is_nan() {
            NAN
        } else if number > 0.0 {
            INFINITY
        } else {
            MINUS_INFINITY
        });
        return Ok(true);
    }
    if number.abs() < i64::MAX as f64 {
        write_floor(out, number.floor() as i64);
    } else {
        write_any_floor(out, &key.call_method0("__int__")?)?;
    }
    let is_whole = number.floor() == number;
    if is_whole {
        out.push(END)
    } else {
        write_fraction(out, number, &[])
    }
    Ok(!is_whole)
}

fn write_within(out: &mut Vec<u8>, key: &Object<'_>, depth: u32) -> PyResult<bool> {
    let Some(depth) = depth.checked_sub(1) else {
        return Err(PyValueError::new_err(format!("a key is nested more than {DEEPEST} deep")));
    };
    if key.is_exact_instance_of::<PyInt>() || key.is_exact_instance_of::<PyBool>() {
        let is_small = write_any_floor(out, key)?;
        out.push(END);
        return Ok(is_small && key.is_exact_instance_of::<PyInt>());
    }
    if let Ok(text) = key.cast_exact::<PyString>() {
        let Ok(text) = text.to_str() else {
            let bytes = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
            write_ended(out, TEXT, bytes.cast::<PyBytes>()?.as_bytes());
            return Ok(false);
        };
        write_ended(out, TEXT, text.as_bytes());
    } else if let Ok(tuple) = key.cast_exact::<PyTuple>() {
        out.push(TUPLE);
        let mut is_exact = true;
        for item in tuple.iter_borrowed() {
            is_exact &= write_within(out, &item, depth)?;
        }
        out.push(END);
        return Ok(is_exact);
    } else if let Ok(number) = key.cast_exact::<PyFloat>() {
        return write_float(out, number);
    } else if let Ok(bytes) = key.cast_exact::<PyBytes>() {
        write_ended(out, BYTES, bytes.as_bytes());
    } else if key.is_none() {
        out.push(NONE);
    } else {
        return write_rare(out, key, depth).map(|()| false);
    }
    Ok(true)
}

fn write_rare(out: &mut Vec<u8>, key: &Object<'_>, depth: u32) -> PyResult<()> {
    let (kind, stand_in): (String, Object<'_>) = rare("key_stand_in", key)?.extract()?;
    if kind == "decimal" {
        let (floor, below, digits): (Object<'_>, f64, String) = stand_in.extract()?;
        return write_any_floor(out, &floor).map(|_| write_fraction(out, below, digits.as_bytes()));
    }
    out.extend((kind == "other").then_some(OTHER));
    write_within(out, &stand_in, depth).map(drop)
}

fn take_ended<'a>(bytes: &mut &'a [u8]) -> PyResult<&'a [u8]> {
    let end = bytes.iter().position(|&byte| byte == END).ok_or_else(damaged)?;
    Ok(&take(bytes, end + 1)?[..end])
}

fn with_unescaped<T>(escaped: &[u8], make: impl FnOnce(&[u8]) -> T) -> T {
    if !escaped.contains(&ESCAPE) {
        return make(escaped);
    }
    let mut bytes = escaped.iter().copied();
    let unescape = || {
        bytes.next().and_then(|byte| if byte == ESCAPE { bytes.next()?.checked_sub(1) } else { Some(byte) })
    };
    make(&std::iter::from_fn(unescape).collect::<Vec<_>>())
}

/// Reads one key. What it gives is of no use if [`write`] returned false.
pub fn take_key<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Object<'py>> {
    let (float, none) = (|number| PyFloat::new(py, number).into_any(), || py.None().into_bound(py));
    let floor = match take_byte(bytes)? {
        TEXT => {
            let text = with_unescaped(take_ended(bytes)?, |text| PyString::from_bytes(py, text));
            return Ok(text.map_or_else(|_| none(), Bound::into_any));
        }
        BYTES => return Ok(with_unescaped(take_ended(bytes)?, |plain| PyBytes::new(py, plain)).into_any()),
        TUPLE => {
            let mut items = Vec::new();
            while bytes.first() != Some(&END) {
                items.push(take_key(py, bytes)?);
            }
            return take_byte(bytes).and_then(|_| PyTuple::new(py, items)).map(Bound::into_any);
        }
        OTHER => return take_key(py, bytes),
        NONE => return Ok(none()),
        MINUS_INFINITY => return Ok(float(f64::NEG_INFINITY)),
        INFINITY => return Ok(float(f64::INFINITY)),
        NAN => return Ok(float(f64::NAN)),
        tag @ (BIG_NEGATIVE | BIG_POSITIVE) => {
            let count = u64::from_be_bytes(take(bytes, 8)?.try_into()?);
            take(bytes, if tag == BIG_NEGATIVE { !count } else { count } as usize).map(|_| 0)?
        }
        tag if (BIG_NEGATIVE..BIG_POSITIVE).contains(&tag) => {
            let (sign, count) = if tag < ZERO { (-1, MINUS_ONE - tag) } else { (0, tag - ZERO) };
            take(bytes, count.into())?.iter().fold(sign, |high: i64, &byte| high << 8 | i64::from(byte))
        }
        _ => return Err(damaged()),
    };
    if take_byte(bytes)? == END {
        return Ok(PyInt::new(py, floor).into_any());
    }
    let number = float_of(take(bytes, 8)?.try_into()?);
    take_ended(bytes).map(|_| float(number))
}
