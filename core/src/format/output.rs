//! The output side of a format.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::fs::ByteWriter;
use crate::record::{Record, RecordSink, RecordTypes};
use crate::registry::PluginKind;

/// Writes records into a file. The host names the file and commits it.
///
#[doc = include_str!("../../doc/output_format.md")]
pub trait OutputFormat: Send + Sync {
    /// What follows `part-00000` in a file's name, such as `.gz`.
    fn suffix(&self) -> &str {
        ""
    }

    /// The suffix of a file that starts with this record.
    #[doc(hidden)]
    fn suffix_for(&self, _first: Record<'_>) -> &str {
        self.suffix()
    }

    /// What it must know of all rows before it writes the first. `howdah mr` then finds one schema for all parts.
    ///
    /// A format that needs any writes through [`row_writer`](crate::table::row_writer).
    fn needs_schema(&self) -> Option<SchemaNeed> {
        None
    }

    /// Whether tasks make files at all. If not, records are counted and dropped.
    fn writes_files(&self) -> bool {
        true
    }

    /// Starts a file of records of these types. It may get no record.
    fn writer(&self, file: Box<dyn ByteWriter>, types: RecordTypes) -> Result<Box<dyn RecordWriter>>;
}

impl PluginKind for dyn OutputFormat {
    const KIND: &'static str = "output format";
}

/// How much of a schema an output format uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SchemaNeed {
    /// The names of the columns, as for a header.
    Names,
    /// Their names and types.
    #[default]
    Types,
}

/// One output file being written.
///
#[doc = include_str!("../../doc/output_format.md")]
pub trait RecordWriter: RecordSink {
    /// Writes what is pending, and finishes the file.
    fn close(self: Box<Self>) -> Result<()>;
}
