//! What `_SUCCESS` holds: nothing, as in Hadoop, unless the job labels its output.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Configuration, Result, keys, stored};

const VERSION: u32 = 1;

/// Says who wrote an output, and which files. It appears with the output, so no crash can part the two.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// The job's `howdah.output.label`.
    pub label: String,
    /// The names below the output folder, without `_SUCCESS` itself.
    pub files: BTreeSet<String>,
}

impl Mark {
    pub(super) fn bytes<'a>(
        conf: &Configuration,
        files: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<u8>> {
        let Some(label) = conf.get_raw(keys::OUTPUT_LABEL)? else { return Ok(Vec::new()) };
        stored::to_json(VERSION, &Self { label, files: files.cloned().collect() })
    }

    /// None if the output has no label.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        stored::from_json(VERSION, bytes).ok()
    }
}
