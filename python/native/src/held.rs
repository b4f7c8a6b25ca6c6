//! The values of one key. What passes the budget goes to a file with no name.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::Object;
use crate::values::{self, take_counted, write_count};

/// How many bytes of values a worker may hold, and the folder for the rest.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Room {
    pub bytes: usize,
    folder: PathBuf,
}

#[pymethods]
impl Room {
    #[new]
    fn new(bytes: usize, folder: PathBuf) -> Self {
        Self { bytes, folder }
    }
}

#[derive(Default)]
pub struct Held {
    file: Option<File>,
    /// Where each spilled run of values ends in the file.
    ends: Vec<u64>,
    /// The values after those.
    tail: Vec<u8>,
    /// The run that is being read, its bytes if it is a spilled one, and the place in it.
    run: usize,
    loaded: Vec<u8>,
    at: usize,
}

impl Held {
    #[inline]
    pub fn push(&mut self, value: &[u8], room: &Room) -> io::Result<()> {
        write_count(&mut self.tail, value.len() as u64);
        self.tail.extend_from_slice(value);
        // The tail and a loaded run are both in memory, and a vector may be twice its content.
        if self.tail.len() > room.bytes / 4 { self.spill(room) } else { Ok(()) }
    }

    fn spill(&mut self, room: &Room) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&room.folder)?),
        };
        file.write_all(&self.tail)?;
        self.ends.push(self.ends.last().unwrap_or(&0) + self.tail.len() as u64);
        self.tail.clear();
        Ok(())
    }

    pub fn clear(&mut self) {
        self.file = None;
        self.ends.clear();
        self.tail.clear();
        self.rewind();
    }

    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && self.ends.is_empty()
    }

    pub fn rewind(&mut self) {
        self.go_to((0, 0));
    }

    fn place(&self) -> (usize, usize) {
        (self.run, self.at)
    }

    fn go_to(&mut self, place: (usize, usize)) {
        (self.run, self.at) = place;
        self.loaded.clear();
    }

    /// Brings the run that has the next value into memory.
    fn load(&mut self) -> io::Result<()> {
        let start = self.run.checked_sub(1).map_or(0, |before| self.ends[before]);
        if start + self.at as u64 == self.ends[self.run] {
            (self.run, self.at) = (self.run + 1, 0);
            self.loaded.clear();
        }
        if let (Some(file), Some(end), true) = (&self.file, self.ends.get(self.run), self.loaded.is_empty()) {
            let start = self.run.checked_sub(1).map_or(0, |before| self.ends[before]);
            self.loaded.resize((end - start) as usize, 0);
            file.read_exact_at(&mut self.loaded, start)?;
        }
        Ok(())
    }

    #[inline]
    pub fn next(&mut self) -> PyResult<Option<&[u8]>> {
        if self.run < self.ends.len() {
            self.load()?;
        }
        let run = if self.run < self.ends.len() { &self.loaded } else { &self.tail };
        let mut rest = &run[self.at..];
        if rest.is_empty() {
            return Ok(None);
        }
        let value = take_counted(&mut rest)?;
        self.at = run.len() - rest.len();
        Ok(Some(value))
    }

    /// The values that have not been read, each after its length. They can still be read afterwards.
    pub fn rest(&mut self) -> PyResult<Vec<u8>> {
        let (place, mut rest) = (self.place(), Vec::new());
        while let Some(value) = self.next()? {
            write_count(&mut rest, value.len() as u64);
            rest.extend_from_slice(value);
        }
        self.go_to(place);
        Ok(rest)
    }
}

/// An iterator over the values of one key.
#[pyclass(module = "howdah._native")]
pub struct Group(pub Held);

impl Group {
    /// Runs a function that only judges `record`. If that is a key and a group, it gets back what was read of it.
    #[inline]
    pub fn sparing<T>(record: &Object<'_>, judge: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let value = record
            .cast_exact::<PyTuple>()
            .ok()
            .filter(|pair| pair.len() == 2)
            .and_then(|pair| pair.get_item(1).ok());
        let Some(group) = value.and_then(|value| value.cast_into_exact::<Self>().ok()) else {
            return judge();
        };
        let place = group.try_borrow()?.0.place();
        let verdict = judge()?;
        group.try_borrow_mut()?.0.go_to(place);
        Ok(verdict)
    }

    /// The values that have not been read. They can still be read afterwards.
    fn unread<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let (mut copy, list) = (Self::of(&self.0.rest()?), PyList::empty(py));
        std::iter::from_fn(|| copy.__next__(py).transpose())
            .try_for_each(|value| list.append(value?))
            .map(|()| list)
    }

    /// The group of what [`Held::rest`] gave.
    pub fn of(values: &[u8]) -> Self {
        Self(Held { tail: values.into(), ..Held::default() })
    }
}

#[pymethods]
impl Group {
    fn __iter__(own: Bound<'_, Self>) -> Bound<'_, Self> {
        own
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        self.0.next()?.map(|value| values::read(py, value)).transpose()
    }

    fn __reduce__<'py>(&mut self, py: Python<'py>) -> PyResult<(Object<'py>, (Bound<'py, PyList>,))> {
        Ok((py.import("builtins")?.getattr("iter")?, (self.unread(py)?,)))
    }

    /// As that of a list, so that a group that is written as text keeps its values.
    fn __repr__(&mut self, py: Python<'_>) -> PyResult<String> {
        self.unread(py)?.repr()?.extract()
    }
}
