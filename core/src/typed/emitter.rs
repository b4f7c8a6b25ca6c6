//! Where a typed job writes.

use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Data, Encode, Role};
use crate::engine::handle::Task;
use crate::engine::parts::PartFile;
use crate::engine::pulse::Pulse;
use crate::record::{Batch, DataType, RecordSink, RecordTypes};
use crate::{Error, Result, bail};

/// Offsets in a batch have 32 bits.
const MAX_BATCH_BYTES: usize = 1 << 30;

pub(super) const fn output_types<K: Data, V: Data>() -> RecordTypes {
    RecordTypes::new(K::OUTPUT_TYPE, V::OUTPUT_TYPE)
}

#[inline(always)]
fn append<K, V>(
    batch: &mut Batch,
    input: &[u8],
    is_output: bool,
    key: &impl Encode<K>,
    value: &impl Encode<V>,
) -> Result<()> {
    let data = batch.data_mut();
    let start = data.len();
    key.encode_from(input, if is_output { Role::Output } else { Role::Key }, data)?;
    let middle = data.len();
    value.encode_from(input, if is_output { Role::Output } else { Role::Value }, data)?;
    let end = data.len();
    if end > MAX_BATCH_BYTES {
        bail!(Limit, "the job wrote a record of {} bytes; the most is 1 GiB", end - start);
    }
    batch.mark(0, start..middle, middle..end);
    Ok(())
}

/// Takes a mapper's or reducer's records.
pub struct Emitter<'a, K, V> {
    batch: Batch,
    sink: &'a mut dyn RecordSink,
    pulse: &'a Pulse,
    /// The buffer of the records that are being mapped, in which most keys and values lie.
    input: &'a [u8],
    is_output: bool,
    failure: Option<Error>,
    types: PhantomData<fn(K, V)>,
}

impl<'a, K: Data, V: Data> Emitter<'a, K, V> {
    pub(super) fn new(sink: &'a mut dyn RecordSink, pulse: &'a Pulse, is_output: bool) -> Self {
        Self {
            batch: Batch::default(),
            sink,
            pulse,
            input: &[],
            is_output,
            failure: None,
            types: PhantomData,
        }
    }

    /// Lends itself to `work`, which maps the records in `input`.
    #[inline(always)]
    pub(super) fn mapping<T>(&mut self, input: &[u8], work: impl FnOnce(&mut Emitter<'_, K, V>) -> T) -> T {
        let (batch, failure) = (std::mem::take(&mut self.batch), self.failure.take());
        let mut lent =
            Emitter { batch, failure, input, ..Emitter::new(&mut *self.sink, self.pulse, self.is_output) };
        let result = work(&mut lent);
        (self.batch, self.failure) = (lent.batch, lent.failure);
        result
    }

    /// Writes a record. If that fails, the attempt fails once the present call returns.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Encode<K>, value: impl Encode<V>) {
        if let Err(error) = append(&mut self.batch, self.input, self.is_output, &key, &value) {
            self.failure.get_or_insert(error);
        }
        self.pulse.beat();
        if self.batch.is_full() {
            self.pass_on();
        }
    }

    #[inline(never)]
    fn pass_on(&mut self) {
        let shuffled = RecordTypes::new(K::HASHED_AS, DataType::Bytes);
        self.batch.set_types(if self.is_output { output_types::<K, V>() } else { shuffled });
        if self.failure.is_none() && !self.batch.is_empty() {
            self.failure = self.sink.write(&mut self.batch).err();
        }
        self.batch.clear();
    }

    #[inline(always)]
    pub(super) fn check(&mut self) -> Result<()> {
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.pass_on();
        self.check()
    }
}

/// One more file of a task, from [`Task::named_output`].
pub struct NamedOutput<K, V> {
    file: Arc<Mutex<PartFile>>,
    types: PhantomData<fn(K, V)>,
}

impl<K: Data, V: Data> NamedOutput<K, V> {
    /// Writes a record.
    pub fn write(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        self.file.lock().append(output_types::<K, V>(), |batch| append(batch, &[], true, &key, &value))
    }
}

impl Task {
    /// The output `NAME-m-00000` or `NAME-r-00000`, committed with the parts. It is made on its first record.
    ///
    /// The name may hold slashes. `howdah.output.format.NAME` gives it a format other than the job's.
    pub fn named_output<K: Data, V: Data>(&self, name: &str) -> Result<NamedOutput<K, V>> {
        if self.parts.is_shared.load(std::sync::atomic::Ordering::Relaxed) {
            bail!(
                Usage,
                "a stateless reducer cannot write to `{name}`, as the records would have no set order"
            );
        }
        Ok(NamedOutput { file: self.parts.named(name)?, types: PhantomData })
    }
}
