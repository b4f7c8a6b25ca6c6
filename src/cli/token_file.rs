//! Puts `-tokenCacheFile` in the environment, where Hadoop's clients look for tokens.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use howdah_core::fs::FsPath;
use howdah_core::{Result, ResultExt};

const VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

/// Starts this command afresh with the variable set, since a process cannot safely change its own environment.
pub fn export(file: &str) -> Result<()> {
    let file: FsPath = file.parse().or_else(|_| FsPath::local(file))?;
    if file.scheme() != "file" || env::var_os(VARIABLE).is_some_and(|set| set == file.path()) {
        return Ok(());
    }
    // A pipe can be read only once, which is left to the job's submission.
    if !Path::new(file.path()).metadata().context(|| format!("-tokenCacheFile {}", file.path()))?.is_file() {
        return Ok(());
    }
    let mut words = env::args_os();
    let mut command = Command::new(env::current_exe()?);
    command.arg0(words.next().unwrap_or_default()).args(words).env(VARIABLE, file.path());
    Err(command.exec()).context(|| "cannot start again with the token file")
}
