//! How records pass between the engine and Python: each is a header, a key and a value.
#![doc(hidden)]

pub mod keys;

/// The key's length, the value's length and the position in the file.
const HEADER: usize = 16;

/// One record of a pack.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    /// Where it lies in its file.
    pub position: u64,
    /// Empty for a record with no key.
    pub key: &'a [u8],
    /// The rest of it.
    pub value: &'a [u8],
}

impl<'a> Packed<'a> {
    /// The record at the front of `pack`, if a whole one is there.
    #[inline]
    pub fn first(pack: &'a [u8]) -> Option<Self> {
        let (header, rest) = pack.split_first_chunk::<HEADER>()?;
        let header = u128::from_le_bytes(*header);
        let (key, rest) = rest.split_at_checked(header as u32 as usize)?;
        Some(Self {
            position: (header >> 64) as u64,
            key,
            value: rest.get(..(header >> 32) as u32 as usize)?,
        })
    }

    /// The bytes that it takes in a pack.
    #[inline]
    pub fn size(&self) -> usize {
        HEADER + self.key.len() + self.value.len()
    }
}

/// A record that is being written at the end of a pack: first its key, then its value.
pub struct Open {
    start: usize,
    key_end: usize,
}

impl Open {
    /// Makes room for the header.
    #[inline]
    pub fn new(pack: &mut Vec<u8>) -> Self {
        pack.extend_from_slice(&[0; HEADER]);
        Self { start: pack.len() - HEADER, key_end: pack.len() }
    }

    /// What has been written so far is the key.
    #[inline]
    pub fn end_key(&mut self, pack: &[u8]) {
        self.key_end = pack.len();
    }

    /// None if the key or the value has 4 GiB or more.
    #[inline]
    #[must_use]
    pub fn close(self, pack: &mut [u8], position: u64) -> Option<()> {
        let key = u32::try_from(self.key_end - self.start - HEADER).ok()?;
        let value = u32::try_from(pack.len() - self.key_end).ok()?;
        let header = u128::from(key) | u128::from(value) << 32 | u128::from(position) << 64;
        pack[self.start..self.start + HEADER].copy_from_slice(&header.to_le_bytes());
        Some(())
    }
}
