//! What `_SUCCESS` holds: nothing, as in Hadoop, unless the job labels its output.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::contracts::committer::SUCCESS;
use crate::fs::{FsPath, Storage};
use crate::{Configuration, Context, Result, bail, keys, stored};

const VERSION: u32 = 1;

/// Says who wrote an output, and which files. It appears with the output, so no crash can part the two.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// The job's `howdah.output.label`.
    label: String,
    /// The names below the output folder, without `_SUCCESS` itself.
    files: BTreeSet<String>,
}

impl Mark {
    pub(super) fn bytes<'a>(
        conf: &Configuration,
        files: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<u8>> {
        let Some(label) = conf.get_raw(keys::OUTPUT_LABEL)? else { return Ok(Vec::new()) };
        stored::to_json(VERSION, &Self { label, files: files.cloned().collect() })
    }

    /// Refuses to replace the folder `output` unless all that it holds was written under `label`.
    pub fn check(storage: Storage<'_>, output: &FsPath, label: &str) -> Result<()> {
        let files = storage.list_files(output, |_| true)?;
        let mut names = files.iter().filter_map(|file| file.path.relative_to(output));
        let bytes = if names.clone().any(|name| name == SUCCESS) {
            storage.read(&output.join(SUCCESS))?
        } else {
            Vec::new()
        };
        let remedy = "move it away, or add --overwrite";
        match stored::from_json::<Self>(VERSION, &bytes) {
            Err(_) if files.is_empty() => Ok(()),
            Err(_) => bail!(
                AlreadyExists,
                "the output {output} already exists, and this flow did not write it; {remedy}"
            ),
            Ok(mark) if mark.label != label => {
                bail!(AlreadyExists, "the output {output} belongs to {}; {remedy}", mark.label.escape_debug())
            }
            // A command of two jobs adds the records that its first left out.
            Ok(mark) => match names.find(|&name| {
                name != SUCCESS && !name.starts_with("_skipped/first-") && !mark.files.contains(name)
            }) {
                Some(name) => bail!(
                    AlreadyExists,
                    "the output {output} holds {name}, which this flow did not write; {remedy}"
                ),
                None => Ok(()),
            },
        }
    }

    /// The same at the commit, if the job asks for it. A file may have been put there while it ran.
    pub(super) fn check_again(context: &Context, output: &FsPath) -> Result<()> {
        match context.conf().flag(keys::OUTPUT_SPARES_OTHERS, false)? {
            true => Self::check(
                context.storage(),
                output,
                &context.conf().get_raw(keys::OUTPUT_LABEL)?.unwrap_or_default(),
            ),
            false => Ok(()),
        }
    }
}
