//! Stores the records of `from_items` as files that tasks can read.

use howdah_core::for_flows::shipped_items;
use howdah_core::format::OutputFormat;
use howdah_core::fs::{CreateOptions, FsPath};
use howdah_core::record::{Batch, DataType, RecordTypes};
use howdah_core::{Context, Result, bail};

use crate::frames;

/// The format and the types of all that one step leaves for another.
pub const FORMAT: &str = "sequence";
pub const TYPES: RecordTypes = RecordTypes::new(DataType::Bytes, DataType::Bytes);

/// Spreads the records of the shipped file called `name` over up to `parts` files in `folder`.
pub fn store(context: &Context, name: &str, folder: &FsPath, parts: usize) -> Result<()> {
    let Some((_, path)) = shipped_items(context)?.into_iter().find(|(own, _)| own == name) else {
        bail!(NotFound, "the job has no file called {name}");
    };
    let pack = context.storage().read(&path)?;
    let records = frames::records(&pack).collect::<Result<Vec<_>>>()?;
    let (format, parts) = (context.plugin::<dyn OutputFormat>(FORMAT)?, parts.min(records.len()).max(1));
    for part in 0..parts {
        let file = context
            .storage()
            .create(&folder.join(&format!("part-{part:05}")), &CreateOptions::overwriting())?;
        let (mut writer, mut batch) = (format.writer(file, TYPES)?, Batch::of(TYPES));
        let own = &records[part * records.len() / parts..(part + 1) * records.len() / parts];
        own.iter().for_each(|record| batch.push(record.key, record.value));
        writer.write(&mut batch)?;
        writer.close()?;
    }
    Ok(())
}
