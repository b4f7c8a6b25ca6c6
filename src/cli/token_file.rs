//! Puts `-tokenCacheFile` in the environment, where Hadoop's clients look for tokens.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;

use howdah_core::fs::FsPath;
use howdah_core::protocol::worker::{TOKEN_FILE_VARIABLE, again_with_tokens};
use howdah_core::{Result, ResultExt};

/// Starts this command afresh with the variable set.
pub fn export(file: &str) -> Result<()> {
    let file: FsPath = file.parse().or_else(|_| FsPath::local(file))?;
    if file.scheme() != "file" || env::var_os(TOKEN_FILE_VARIABLE).is_some_and(|set| set == file.path()) {
        return Ok(());
    }
    // A pipe can be read only once, which is left to the job's submission.
    if !Path::new(file.path()).metadata().context(|| format!("-tokenCacheFile {}", file.path()))?.is_file() {
        return Ok(());
    }
    Err(again_with_tokens(file.path())?.exec()).context(|| "cannot start again with the token file")
}
