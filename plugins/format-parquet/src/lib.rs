//! Parquet, in and out. Each row is a line of JSON on its way through a job.

mod batches;
mod build;
mod chunks;
mod footer;
mod input;
mod output;
mod render;
mod times;
mod types;

use std::sync::Arc;

use howdah_core::format::{InputFormat, OutputFormat};
use howdah_core::{Plugin, Registry, Result};

const BATCHES: &str = "howdah.arrow.parquet";
/// The codec inside Parquet output: `snappy`, `zstd`, `gzip`, `lz4`, `brotli` or `none`. `--compress` sets it. By
/// default it is the job's output codec, or else `snappy`.
const COMPRESSION: &str = "howdah.parquet.compression";
/// The unit in which Parquet's old INT96 timestamps are read: `ns`, or `us`, which reaches years that `ns` cannot. By
/// default `us` in Spark's files, and `ns` in others.
const INT96_UNIT: &str = "howdah.parquet.int96-unit";
/// The entry of a file's footer that holds the schema of the columns that only its folders name.
const FOLDER_SCHEMA: &str = "howdah.folder-schema.v1";

howdah_core::register_plugins!(register);

/// Adds the input and output formats `parquet`.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&[COMPRESSION, INT96_UNIT]);
    let input = Plugin::new::<dyn InputFormat>("parquet", "a row of JSON for each row of Parquet", |_| {
        Ok(Arc::new(input::ParquetInput))
    });
    registry
        .add(input.also(&[".parquet", ".parq", ".pq"]).yielding(&["parquet", ".parquet", ".parq", ".pq"]))?;
    registry.add(Plugin::new::<dyn InputFormat>(
        BATCHES,
        "for Python: Parquet as batches of Arrow",
        |_| Ok(Arc::new(batches::BatchInput)),
    ))?;
    registry.add(Plugin::new::<dyn OutputFormat>(
        BATCHES,
        "for Python: batches of Arrow as Parquet",
        |context| Ok(Arc::new(batches::BatchOutput(output::ParquetOutput::new(context)?))),
    ))?;
    let output = Plugin::new::<dyn OutputFormat>("parquet", "rows as Parquet", |context| {
        Ok(Arc::new(output::ParquetOutput::new(context)?))
    });
    registry.add(output.yielding(&["parquet"]))
}
