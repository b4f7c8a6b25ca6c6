//! A flow replaces only what it wrote. Each output's `_SUCCESS` says who did.

use howdah_core::commit::SUCCESS;
use howdah_core::for_flows::Mark;
use howdah_core::fs::FsPath;
use howdah_core::{Context, Result, bail};

use crate::files::unless_missing;

/// What `step` of the flow called `flow` signs `output` with. It stays the same when a project's folder is moved.
pub fn label(flow: &str, step: &str, output: &FsPath) -> String {
    let is_near = flow.starts_with('/') && output.scheme() == "file";
    let relative = pathdiff::diff_paths(flow, output.path()).filter(|_| is_near);
    format!("step {step} of {}", relative.map_or(flow.into(), |path| path.display().to_string()))
}

/// Whether there is an output to replace. One that is not the `label`'s alone is refused, unless `overwrite` is set.
pub fn check(context: &Context, output: &FsPath, label: &str, overwrite: bool) -> Result<bool> {
    let storage = context.storage();
    let Some(found) = storage.find(output)? else { return Ok(false) };
    if overwrite {
        return Ok(true);
    }
    let remedy = "move it away, or add --overwrite";
    if !found.is_folder() {
        bail!(AlreadyExists, "the output {output} already exists, as a file");
    }
    let mark = unless_missing(storage.read(&output.join(SUCCESS)))?.and_then(|bytes| Mark::read(&bytes));
    let files = storage.list_files(output, |_| true)?;
    let mut names = files.iter().filter_map(|file| file.path.relative_to(output));
    match mark {
        None if files.is_empty() => Ok(true),
        None => bail!(
            AlreadyExists,
            "the output {output} already exists, and this flow did not write it; {remedy}"
        ),
        Some(mark) if mark.label != label => {
            bail!(AlreadyExists, "the output {output} belongs to {}; {remedy}", mark.label.escape_debug())
        }
        Some(mark) => match names.find(|&name| name != SUCCESS && !mark.files.contains(name)) {
            Some(name) => bail!(
                AlreadyExists,
                "the output {output} holds {name}, which this flow did not write; {remedy}"
            ),
            None => Ok(true),
        },
    }
}
