//! Sources and sinks of records. A batch is lent, and copied unless its sink can read it where it lies.

use std::ops::DerefMut;

use howdah_core::Result;
use howdah_core::format::RecordWriter;
use howdah_core::record::{Batch, RecordSink, RecordSource};
use parking_lot::Mutex;

use super::open;
use crate::object::{Call, Object, Serve};
use crate::value::{args, lend};

pub struct ServedSource<S>(Mutex<(S, Batch)>);

impl<S> ServedSource<S> {
    pub fn new(source: S) -> Self {
        Self(Mutex::new((source, Batch::default())))
    }
}

impl<S: DerefMut<Target: RecordSource> + Send> Serve for ServedSource<S> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        let (source, batch) = &mut *self.0.lock();
        match method {
            b"fill" if source.refill(batch)? => call.put(&lend(batch)?),
            b"fill" if batch.is_empty() => Ok(()),
            b"fill" => Err(howdah_core::error!(Other, "a reader gave records together with their end")),
            _ => call.unknown(),
        }
    }
}

#[allow(clippy::missing_trait_methods, reason = "the defaults rest on the other methods")]
impl RecordSource for Object {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let filled = self.ask("fill", &[], |result| {
            result.optional(|lent| {
                let (view, file) = lent.batch()?;
                batch.copy_from(view).map(|()| batch.set_file(file))
            })
        });
        Ok(filled?.is_some())
    }
}

pub struct ServedSink<S>(Mutex<(Option<S>, Batch)>);

impl<S: DerefMut<Target: RecordSink>> ServedSink<S> {
    pub fn new(sink: S) -> Self {
        Self(Mutex::new((Some(sink), Batch::default())))
    }

    fn write(&self, call: &mut Call<'_>) -> Result<()> {
        let (sink, spare) = &mut *self.0.lock();
        open(sink.as_mut())?.write_view(call.take().batch()?.0, spare)
    }
}

impl Serve for ServedSink<&mut dyn RecordSink> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"write" => self.write(call),
            _ => call.unknown(),
        }
    }
}

impl Serve for ServedSink<Box<dyn RecordWriter>> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"write" => self.write(call),
            b"finish" => open(self.0.lock().0.take())?.close(),
            _ => call.unknown(),
        }
    }
}

#[allow(clippy::missing_trait_methods, reason = "the defaults rest on the other methods")]
impl RecordSink for Object {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.tell("write", args![&lend(batch)?])
    }
}

impl RecordWriter for Object {
    fn close(self: Box<Self>) -> Result<()> {
        self.tell("finish", &[])
    }
}
