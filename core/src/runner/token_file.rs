//! Gives a worker, and the programs that it runs, the job's tokens where Hadoop's clients look for them.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Result, ResultExt, keys};

/// Where Hadoop's clients look for the name of a token file.
pub const TOKEN_FILE_VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

/// This very command with the token file at `path`, since a process cannot safely change its own environment.
pub fn again_with_tokens(path: &str) -> Result<Command> {
    let (mut command, mut words) = (Command::new(env::current_exe()?), env::args_os());
    command.arg0(words.next().unwrap_or_default()).args(words).env(TOKEN_FILE_VARIABLE, path);
    Ok(command)
}

/// In memory, so that no secret is left on a node's disk.
pub(super) fn file_of(content: &[u8], flags: MemfdFlags) -> Result<File> {
    let mut file = File::from(memfd_create("howdah", flags)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// If `settings` hold tokens, starts this process afresh with them.
///
/// `order` is what it has read on stdin, and will find there again.
pub fn adopt_tokens(settings: &BTreeMap<String, String>, order: &[u8]) -> Result<()> {
    let Some(tokens) = settings.get(keys::TOKENS).map(hex::decode).transpose()? else { return Ok(()) };
    let own_files = format!("/proc/{}/fd/", std::process::id());
    // The variable may be inherited from a worker on another node.
    let holds_them = |path: &str| {
        path.starts_with(&own_files)
            && fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() == tokens.len() as u64)
            && fs::read(path).is_ok_and(|content| content == tokens)
    };
    if env::var(TOKEN_FILE_VARIABLE).is_ok_and(|path| holds_them(&path)) {
        return Ok(());
    }
    let file = file_of(&tokens, MemfdFlags::empty())?;
    let mut command = again_with_tokens(&format!("{own_files}{}", file.as_raw_fd()))?;
    Err(command.stdin(file_of(order, MemfdFlags::CLOEXEC)?).exec())
        .context(|| "cannot start again with the job's tokens")
}
