//! Hadoop's `TotalOrderPartitioner`: a file lists the keys at which each reducer but the first starts.

use std::cell::RefCell;
use std::io::Read;
use std::sync::Arc;

use howdah_core::format::{FileRange, SplitReader};
use howdah_core::fs::{FsPath, ReadOptions};
use howdah_core::job::shipped_file;
use howdah_core::record::{Batch, DataType, RecordSource, RecordTypes};
use howdah_core::task::{Partitioner, SortOrder};
use howdah_core::{Configuration, Context, Result, ResultExt, bail, keys};

/// The file of keys at which the partitioner `total-order` starts a new part: the name of a shipped file, or else a
/// path. By default `_partition.lst`.
const PATH: &str = "mapreduce.totalorderpartitioner.path";
/// Whether `total-order` ignores the job's comparator, and compares keys in their natural order. By default `false`.
const NATURAL_ORDER: &str = "mapreduce.totalorderpartitioner.naturalorder";

pub struct TotalOrder {
    /// Sort keys, ascending.
    cuts: Vec<Vec<u8>>,
    key_type: DataType,
    order: Option<Arc<dyn SortOrder>>,
}

impl TotalOrder {
    pub fn new(context: &Context) -> Result<Self> {
        let conf = context.conf();
        let order =
            if conf.flag(NATURAL_ORDER, false)? { None } else { context.configured(&[keys::COMPARATOR])? };
        let mut this = Self { cuts: Vec::new(), key_type: DataType::Text, order };
        let reduces = conf.parse(keys::REDUCES)?.unwrap_or(1);
        if reduces > 1 {
            let name = conf.get_or(PATH, "_partition.lst")?;
            let path = shipped_file(context, &name)?.map_or_else(|| context.storage().qualify(&name), Ok)?;
            this.read_cuts(context, &path, reduces)
                .context(|| format!("the partition file {name} ({PATH})"))?;
        }
        Ok(this)
    }

    fn read_cuts(&mut self, context: &Context, path: &FsPath, reduces: usize) -> Result<()> {
        let (file, mut magic) = (context.storage().status(path)?, Vec::new());
        context.storage().open(path, &ReadOptions::default())?.take(4).read_to_end(&mut magic)?;
        let is_sequence = matches!(magic[..], [b'S', b'E', b'Q', 1..=6]);
        // The job's own settings, such as its record delimiter, are not meant for this file.
        let plain = context.with_conf(Configuration::defaults());
        let format = plain.plugin(if is_sequence { "sequence" } else { "text" })?;
        let mut reader = SplitReader::new(context, format, vec![FileRange::of(&file, 0, file.len)]);
        let mut batch = Batch::default();
        while self.cuts.len() < reduces && reader.refill(&mut batch)? {
            for record in batch.records() {
                let key;
                (self.key_type, key) = if is_sequence {
                    (record.types().key, record.key())
                } else {
                    (DataType::Text, record.value())
                };
                let mut cut = Vec::new();
                self.write_sort_key(&mut cut, key)?;
                if self.cuts.last().is_some_and(|last| *last >= cut) {
                    bail!(Config, "key {} does not sort after the one before it", self.cuts.len() + 1);
                }
                self.cuts.push(cut);
            }
        }
        let (found, wanted) = (self.cuts.len(), reduces - 1);
        if found != wanted {
            let found = if found > wanted { "more".into() } else { found.to_string() };
            bail!(Config, "{reduces} reducers need {wanted} keys, and it holds {found}");
        }
        Ok(())
    }

    fn write_sort_key(&self, out: &mut Vec<u8>, key: &[u8]) -> Result<()> {
        match &self.order {
            Some(order) => order.write_sort_key(out, self.key_type, key),
            None => self.key_type.write_sort_key(out, key),
        }
    }

    fn place(&self, sort_key: &[u8]) -> usize {
        self.cuts.partition_point(|cut| cut[..] <= *sort_key)
    }
}

impl Partitioner for TotalOrder {
    fn partition(&self, types: RecordTypes, key: &[u8], _: &[u8], _: usize) -> Result<usize> {
        thread_local!(static SORT_KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        match (types.key, self.key_type) {
            _ if self.cuts.is_empty() => return Ok(0),
            (DataType::Text | DataType::Bytes, DataType::Text | DataType::Bytes) if self.order.is_none() => {
                return Ok(self.place(key));
            }
            (DataType::UnsignedLong, DataType::Long) => {}
            (found, listed) if found == listed => {}
            (found, listed) => {
                let (found, listed) = (found.class_name(), listed.class_name());
                bail!(Config, "the mapper's keys are {found}, and those of the partition file {listed}");
            }
        }
        SORT_KEY.with_borrow_mut(|sort_key| {
            sort_key.clear();
            self.write_sort_key(sort_key, key).map(|()| self.place(sort_key))
        })
    }
}
