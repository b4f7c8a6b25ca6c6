//! A flow replaces only what it wrote. Each output's `_SUCCESS` says who did.

use howdah_core::for_flows::Mark;
use howdah_core::fs::FsPath;
use howdah_core::{Context, Result, bail};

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
    if !found.is_folder() {
        bail!(AlreadyExists, "the output {output} already exists, as a file");
    }
    Mark::check(storage, output, label).map(|()| true)
}
