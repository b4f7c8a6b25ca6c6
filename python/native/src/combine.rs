//! Reduces the values of each key before the shuffle, as far as a budget allows.

use hashbrown::HashTable;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::Object;
use crate::calls::{invoke, rare};
use crate::keys;
use crate::values::write_original_key;

/// About what an entry and a small value take, with the table's spare room.
const ENTRY_BYTES: usize = 96;
const OBJECT_BYTES: usize = 48;
const DEEPEST: u32 = 4;
/// Of a larger collection, so many items are weighed for all.
const WEIGHED_ITEMS: usize = 16;

/// A key and what its values come to. Entries lie in the order in which they came, as do their keys and most of
/// their values, so the common ones share a few lines of the cache, and emptying the table reads memory in order.
struct Entry {
    /// Where its key starts in the table's bytes. The original key, if there is one, follows it.
    start: u32,
    key_len: u32,
    value: Py<PyAny>,
}

#[derive(Default)]
pub struct Table {
    /// The hash and the number of each entry.
    index: HashTable<(u32, u32)>,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    /// A guess at its memory. It rests on the records alone, so the same input is always combined alike.
    pub weight: usize,
}

#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash) * 0x1_0000_0001
}

impl Table {
    /// Without a `function`, a key keeps its first value.
    #[inline]
    pub fn add<'py>(
        &mut self,
        key: &Object<'py>,
        value: &Object<'py>,
        function: Option<&Object<'py>>,
    ) -> PyResult<()> {
        let (py, start) = (key.py(), self.bytes.len());
        let is_exact = keys::write(&mut self.bytes, key)?;
        let (known, new) = self.bytes.split_at(start);
        let (hash, key_len) = (keys::hash(new), new.len());
        let is_it = |&(own, number): &(u32, u32)| {
            own == hash && {
                let Entry { start, key_len, .. } = self.entries[number as usize];
                known[start as usize..][..key_len as usize] == *new
            }
        };
        if let Some(&(_, number)) = self.index.find(widened(hash), is_it) {
            self.bytes.truncate(start);
            let (Some(function), so_far) = (function, &mut self.entries[number as usize].value) else {
                return Ok(());
            };
            let folded = invoke(function, so_far.bind(py), Some(value))?;
            // The result may hold all of the value.
            if !is_small(&folded) {
                self.weight += weight(value, DEEPEST)?;
            }
            std::mem::replace(so_far, folded.unbind()).drop_ref(py);
            return Ok(());
        }
        if !is_exact {
            write_original_key(&mut self.bytes, key)?;
        }
        self.weight += ENTRY_BYTES + self.bytes.len() - start
            + if is_small(value) { 0 } else { weight(value, DEEPEST)? };
        self.index
            .insert_unique(widened(hash), (hash, self.entries.len().try_into()?), |&(own, _)| widened(own));
        self.entries.push(Entry {
            start: start.try_into()?,
            key_len: key_len.try_into()?,
            value: value.clone().unbind(),
        });
        Ok(())
    }

    /// Empties it. `visit` gets each key's hash and bytes, those that go before its value, and the value.
    pub fn drain<'py>(
        &mut self,
        py: Python<'py>,
        mut visit: impl FnMut(u32, &[u8], &[u8], &Object<'py>) -> PyResult<()>,
    ) -> PyResult<()> {
        let mut entries = self.entries.drain(..).peekable();
        while let Some(Entry { start, key_len, value }) = entries.next() {
            let end = entries.peek().map_or(self.bytes.len(), |next| next.start as usize);
            let (key, original) = self.bytes[start as usize..end].split_at(key_len as usize);
            visit(keys::hash(key), key, original, &value.into_bound(py))?;
        }
        self.index.clear();
        self.bytes.clear();
        self.weight = 0;
        Ok(())
    }
}

/// Whether a value is of a kind that does not grow, such as a sum and a count.
#[inline]
fn is_small(value: &Object<'_>) -> bool {
    let is_number =
        |own: &Object<'_>| own.is_exact_instance_of::<PyInt>() || own.is_exact_instance_of::<PyFloat>();
    is_number(value)
        || value.is_none()
        || value
            .cast_exact::<PyTuple>()
            .is_ok_and(|tuple| tuple.len() <= 4 && tuple.iter_borrowed().all(|own| is_number(&own)))
}

fn weight(value: &Object<'_>, depth: u32) -> PyResult<usize> {
    fn of_items<'py>(items: impl ExactSizeIterator<Item = Object<'py>>, depth: u32) -> PyResult<usize> {
        let count = items.len();
        let weighed =
            items.take(WEIGHED_ITEMS).map(|item| weight(&item, depth - 1)).sum::<PyResult<usize>>()?;
        Ok(weighed * count / count.clamp(1, WEIGHED_ITEMS))
    }
    Ok(OBJECT_BYTES
        + if value.is_exact_instance_of::<PyString>() || value.is_exact_instance_of::<PyBytes>() {
            value.len()?
        } else if depth == 0 || is_small(value) {
            0
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            of_items(tuple.iter(), depth)?
        } else if let Ok(list) = value.cast::<PyList>() {
            of_items(list.iter(), depth)?
        } else if let Ok(dict) = value.cast::<PyDict>() {
            2 * OBJECT_BYTES * dict.len() + of_items(dict.iter().map(|(_, item)| item), depth)?
        } else {
            let (own, parts): (usize, Bound<'_, PyList>) = rare("size_and_parts", value)?.extract()?;
            own + of_items(parts.iter(), depth)?
        })
}
