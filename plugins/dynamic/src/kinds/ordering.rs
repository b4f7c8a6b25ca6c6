//! What the shuffle calls on single records: partitioners, orders and folds. No call allocates.

use std::cell::RefCell;
use std::sync::Arc;

use howdah_core::record::{DataType, RecordTypes};
use howdah_core::task::bridge::{Fold, Folded};
use howdah_core::task::{Partitioner, SortOrder};
use howdah_core::{Context, Result, error};

use super::Bridged;
use crate::object::{Call, Object, Serve};
use crate::value::{Value, args};

thread_local! {
    static SPARE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Lends this thread's buffer, empty. Calls may nest, as when one order wraps another.
#[inline]
fn with_spare(work: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    SPARE.with(|kept| {
        let mut spare = kept.take();
        spare.clear();
        work(&mut spare).map(|()| drop(kept.replace(spare)))
    })
}

impl Bridged for dyn Partitioner {
    fn export(plugin: Arc<Self>, _: &Context) -> Object {
        Object::hot(plugin)
    }

    fn import(object: Object, _: &Context) -> Result<Arc<Self>> {
        Ok(Arc::new(object))
    }
}

impl Serve for Arc<dyn Partitioner> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        if method != b"partition" {
            return call.unknown();
        }
        let types = RecordTypes::new(call.take().data_type()?, call.take().data_type()?);
        let (key, value, partitions) = (call.take().bytes()?, call.take().bytes()?, call.take().number()?);
        call.put(self.partition(types, key, value, partitions as usize)? as u64)
    }
}

#[allow(
    clippy::missing_trait_methods,
    reason = "the others only serve a profile, and are not part of the ABI"
)]
impl Partitioner for Object {
    fn partition(&self, types: RecordTypes, key: &[u8], value: &[u8], partitions: usize) -> Result<usize> {
        let (key_type, value_type) = (Value::of_type(types.key)?, Value::of_type(types.value)?);
        let arguments = [key_type, value_type, key.into(), value.into(), (partitions as u64).into()];
        self.ask("partition", &arguments, |chosen| Ok(chosen.number()? as usize))
    }
}

impl Bridged for dyn SortOrder {
    fn export(plugin: Arc<Self>, _: &Context) -> Object {
        Object::hot(plugin)
    }

    fn import(object: Object, _: &Context) -> Result<Arc<Self>> {
        Ok(Arc::new(object))
    }
}

impl Serve for Arc<dyn SortOrder> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        if method != b"sort-key" {
            return call.unknown();
        }
        with_spare(|sort_key| {
            self.write_sort_key(sort_key, call.take().data_type()?, call.take().bytes()?)?;
            call.put(&sort_key[..])
        })
    }
}

impl SortOrder for Object {
    fn write_sort_key(&self, out: &mut Vec<u8>, key_type: DataType, key: &[u8]) -> Result<()> {
        let append = |sort_key: Value<'_>| sort_key.bytes().map(|bytes| out.extend_from_slice(bytes));
        self.ask("sort-key", &[Value::of_type(key_type)?, key.into()], append)
    }
}

impl Serve for Arc<dyn Fold> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        with_spare(|spare| match method {
            b"width" => call.put(self.width().map(|width| width as u64)),
            b"fold" => match self.fold(call.take().bytes_mut()?, call.take().bytes()?, spare)? {
                Folded::InPlace => Ok(()),
                Folded::Resized => call.put(&spare[..]),
            },
            b"fold-all" => {
                let (totals, values) = (call.take().bytes_mut()?, call.take().bytes()?);
                let pairs = bytemuck::try_cast_slice(call.take().bytes()?);
                self.fold_all(
                    totals,
                    values,
                    pairs.map_err(|cause| error!(Usage, "the pairs: {cause}"))?,
                    spare,
                )
            }
            _ => call.unknown(),
        })
    }
}

pub struct FoldProxy {
    object: Object,
    width: Option<usize>,
}

impl FoldProxy {
    pub fn new(object: Object) -> Result<Self> {
        let width = object.try_ask("width", &[], |width| width.optional(Value::number))?.flatten();
        Ok(Self { object, width: width.map(|width| width as usize) })
    }
}

impl Fold for FoldProxy {
    fn fold(&self, total: &mut [u8], value: &[u8], resized: &mut Vec<u8>) -> Result<Folded> {
        self.object.ask("fold", args![Value::buffer(total), value], |result| {
            let Some(longer) = result.optional(Value::bytes)? else { return Ok(Folded::InPlace) };
            longer.clone_into(resized);
            Ok(Folded::Resized)
        })
    }

    fn width(&self) -> Option<usize> {
        self.width
    }

    fn fold_all(&self, totals: &mut [u8], values: &[u8], pairs: &[[u32; 2]], _: &mut Vec<u8>) -> Result<()> {
        self.object
            .tell("fold-all", args![Value::buffer(totals), values, bytemuck::cast_slice::<_, u8>(pairs)])
    }
}
