//! What a reducer makes of its sorted records.

use howdah_python_packing::Packed;
use howdah_python_packing::keys::{COPY, HASH_BYTES, LEFT, RIGHT};
use pyo3::prelude::*;

use crate::Object;
use crate::calls::{blame, invoke, pair};
use crate::held::{Group, Held, Room};
use crate::keys::take_key;
use crate::sources::Packs;
use crate::stream::Records;
use crate::values::{self, damaged, split_key};

/// Goes through sorted records key by key.
pub struct ByKey {
    packs: Packs,
    /// The hash and the key at hand. All its records start with these bytes.
    front: Vec<u8>,
    /// The last byte of the key of the record that was looked at last.
    last_byte: u8,
}

/// The record's key, and how many of its bytes that takes.
fn key_of<'py>(py: Python<'py>, record: Packed<'_>) -> PyResult<(Object<'py>, usize)> {
    let mut rest = record.key.get(HASH_BYTES..).ok_or_else(damaged)?;
    let key = take_key(py, &mut rest)?;
    let key = split_key(record.value)?.0.map_or(Ok(key), |original| values::read(py, original))?;
    Ok((key, record.key.len() - rest.len()))
}

impl ByKey {
    pub fn new(packs: Packs) -> Self {
        Self { packs, front: Vec::new(), last_byte: 0 }
    }

    /// Call it when the key at hand has no values left.
    fn next_key<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let mut found = None;
        self.packs.take_if(py, |record| {
            let (key, length) = key_of(py, record)?;
            record.key[..length].clone_into(&mut self.front);
            (found, self.last_byte) = (Some(key), record.key[record.key.len() - 1]);
            Ok(None::<()>)
        })?;
        Ok(found)
    }

    /// Visits the next record, if it has the key at hand, and is of the side `after` of a join.
    #[inline]
    fn next_value<T>(
        &mut self,
        py: Python<'_>,
        after: Option<u8>,
        visit: impl FnOnce(Packed<'_>, &[u8]) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        self.packs.take_if(py, |record| match record.key.strip_prefix(&*self.front) {
            Some(rest) if after.is_none() || rest.last().map(|side| side & !COPY) == after => {
                self.last_byte = rest.last().copied().unwrap_or_default();
                visit(record, split_key(record.value)?.1).map(Some)
            }
            _ => Ok(None),
        })
    }

    /// Whether a join's record has gone to other slices of its key too, where it has a partner.
    fn is_at_copy(&self) -> bool {
        self.last_byte & COPY != 0
    }

    fn hold(&mut self, py: Python<'_>, after: Option<u8>, held: &mut Held, room: &Room) -> PyResult<()> {
        while self.next_value(py, after, |_, value| Ok(held.push(value, room)?))?.is_some() {}
        Ok(())
    }
}

pub struct Distinct(pub ByKey);

impl Records for Distinct {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let key = self.0.next_key(py)?;
        while key.is_some() && self.0.next_value(py, None, |_, _| Ok(()))?.is_some() {}
        Ok(key)
    }
}

pub struct Reduced(pub ByKey, pub Py<PyAny>);

impl Records for Reduced {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let Some(key) = self.0.next_key(py)? else { return Ok(None) };
        let mut next = || self.0.next_value(py, None, |_, value| values::read(py, value));
        let mut so_far = next()?.ok_or_else(damaged)?;
        while let Some(value) = next()? {
            so_far = match invoke(self.1.bind(py), &so_far, Some(&value)) {
                Ok(folded) => folded,
                Err(error) => return Err(blame(error, "reduce_by_key", &pair(key, value)?)),
            };
        }
        pair(key, so_far).map(Some)
    }
}

pub struct Grouped(pub ByKey, pub Room);

impl Records for Grouped {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let Some(key) = self.0.next_key(py)? else { return Ok(None) };
        // With a copy of its own, a group stays right however long the user's code keeps it.
        let mut held = Held::default();
        self.0.hold(py, None, &mut held, &self.1)?;
        pair(key, Bound::new(py, Group(held))?.into_any()).map(Some)
    }
}

pub struct Joined {
    records: ByKey,
    room: Room,
    /// Whether a record of that side is given even if the other side has none with its key.
    keeps_left: bool,
    keeps_right: bool,
    rights: Held,
    stand: Stand,
}

enum Stand {
    BetweenKeys,
    BetweenLefts,
    /// A key and a left value, as bytes so that each pair gets its own, which are to meet the rest of the rights.
    Pairing(Py<PyAny>, Option<Vec<u8>>),
}

impl Joined {
    pub fn new(records: ByKey, room: Room, keeps_left: bool, keeps_right: bool) -> Self {
        Self { records, room, keeps_left, keeps_right, rights: Held::default(), stand: Stand::BetweenKeys }
    }

    /// Takes the next left record of the key at hand.
    fn next_left(&mut self, py: Python<'_>) -> PyResult<Option<Stand>> {
        self.rights.rewind();
        self.records.next_value(py, Some(LEFT), |record, value| {
            Ok(Stand::Pairing(key_of(py, record)?.0.unbind(), Some(value.into())))
        })
    }
}

impl Records for Joined {
    fn next<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let read = |bytes: Option<&[u8]>| {
            bytes.map_or(Ok(py.None().into_bound(py)), |bytes| values::read(py, bytes))
        };
        loop {
            self.stand = match &self.stand {
                Stand::BetweenKeys => {
                    let Some(key) = self.records.next_key(py)? else { return Ok(None) };
                    self.rights.clear();
                    self.records.hold(py, Some(RIGHT), &mut self.rights, &self.room)?;
                    match self.next_left(py)? {
                        Some(pairing) => pairing,
                        None if self.rights.is_empty() => return Err(damaged()),
                        None if self.keeps_right && !self.records.is_at_copy() => {
                            Stand::Pairing(key.unbind(), None)
                        }
                        None => Stand::BetweenKeys,
                    }
                }
                Stand::BetweenLefts => self.next_left(py)?.unwrap_or(Stand::BetweenKeys),
                Stand::Pairing(key, left) => {
                    let is_alone = self.rights.is_empty();
                    let right = self.rights.next()?;
                    if right.is_none() && !(is_alone && self.keeps_left && !self.records.is_at_copy()) {
                        Stand::BetweenLefts
                    } else {
                        let joined = pair(key.bind(py).clone(), pair(read(left.as_deref())?, read(right)?)?);
                        if is_alone {
                            self.stand = Stand::BetweenLefts;
                        }
                        return joined.map(Some);
                    }
                }
            };
        }
    }
}
