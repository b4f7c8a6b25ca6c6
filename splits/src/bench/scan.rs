//! Sums of hashes, which do not depend on how records are shared among tasks: the default job, and an output's digest.

use howdah_core::format::{FileRange, SplitReader};
use howdah_core::fs::FsPath;
use howdah_core::record::{Batch, RecordSource};
use howdah_core::typed::{Emitter, Mapper, Reducer, Values};
use howdah_core::{Configuration, Context, Pipeline, Record, Result};
use twox_hash::XxHash3_64;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Digest {
    records: u64,
    sum: u64,
}

impl Digest {
    fn add(&mut self, record: Record) {
        let is_position = record.key() == record.position().to_be_bytes();
        let key = if is_position { 0 } else { XxHash3_64::oneshot(record.key()) };
        let hash = XxHash3_64::oneshot(record.value()).wrapping_mul(key | 1);
        self.records += 1;
        self.sum = self.sum.wrapping_add(hash);
    }

    /// Of the lines or SequenceFile records of a job's output, decompressed.
    pub fn of_output(context: &Context, folder: &FsPath) -> Result<Self> {
        let plain = context.with_conf(Configuration::defaults());
        let mut batch = Batch::default();
        let files = plain.storage().list_files(folder, |name| !name.starts_with(['_', '.']))?;
        let ranges = files.iter().map(|file| FileRange::of(file, 0, file.len)).collect();
        let mut reader = SplitReader::new(&plain, plain.plugin("auto")?, ranges);
        let mut digest = Self::default();
        while reader.refill(&mut batch)? {
            batch.records().for_each(|record| digest.add(record));
        }
        Ok(digest)
    }
}

pub fn pipeline(_: &Context) -> Result<Pipeline> {
    Ok(Pipeline::map(|_| Ok(Digest::default())).reduce(|_| Ok(Sum)))
}

impl Mapper for Digest {
    type Key = String;
    type Value = u64;

    fn map(&mut self, record: Record, _: &mut Emitter<String, u64>) -> Result<()> {
        self.add(record);
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<String, u64>) -> Result<()> {
        out.emit("records", self.records);
        out.emit("sum", self.sum);
        Ok(())
    }
}

struct Sum;

impl Reducer<String, u64> for Sum {
    type Key = String;
    type Value = u64;

    fn reduce(
        &mut self,
        name: &str,
        parts: &mut Values<String, u64>,
        out: &mut Emitter<String, u64>,
    ) -> Result<()> {
        out.emit(name, parts.fold(0, u64::wrapping_add));
        Ok(())
    }
}
