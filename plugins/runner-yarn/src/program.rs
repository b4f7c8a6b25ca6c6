//! The program that runs a job's tasks, kept on the cluster by its content, and the script that starts it.

use std::collections::BTreeMap;
use std::io::Read;

use howdah_core::fs::{CreateOptions, FsPath, ReadOptions};
use howdah_core::protocol::worker;
use howdah_core::{Context, ErrorKind, Result, keys};
use ring::digest::{self, SHA256};

use crate::cache::Cached;

const LINK: &str = "howdah-program";

fn digest_of(context: &Context, program: &FsPath) -> Result<String> {
    let mut source = context.storage().open(program, &ReadOptions::default())?;
    let (mut sum, mut buffer) = (digest::Context::new(&SHA256), vec![0; 256 << 10]);
    while let len @ 1.. = source.read(&mut buffer)? {
        sum.update(&buffer[..len]);
    }
    Ok(hex::encode(sum.finish()))
}

/// Uploads the program into `store` unless it is there. A node fetches it once, for all of the user's jobs.
pub fn keep(context: &Context, store: &FsPath, staging: &FsPath) -> Result<Option<Cached>> {
    let (conf, storage) = (context.conf(), context.storage());
    if conf.get_raw(keys::WORKER_BINARY)?.is_some() {
        return Ok(None);
    }
    let program = conf.get(keys::PROGRAM_PATH)?.map_or_else(std::env::current_exe, |path| Ok(path.into()))?;
    let program = storage.status(&FsPath::local(program)?)?;
    let folder = store.join(&digest_of(context, &program.path)?);
    // The folder's time says when the program was last used. The file's must not change, as nodes check it.
    let mark = folder.join(&format!("used-by-{}", staging.name()));
    storage.make_folder(&mark, None)?;
    storage.delete(&mark, true)?;
    let kept = folder.join("howdah");
    if storage.find(&kept)?.is_none() {
        let (draft, mut options) = (staging.join("job.bin"), CreateOptions::overwriting().with_mode(0o755));
        options.replication = conf.parse("mapreduce.client.submit.file.replication")?;
        storage.copy(&program, &draft, &options)?;
        match storage.rename(&draft, &kept) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            renamed => renamed?,
        }
    }
    Cached::file(context, &kept, LINK).map(Some)
}

/// Pipes passes no arguments, and waits for ever for a child that cannot start. This script makes up for both.
pub fn launcher(context: &Context, staging: &FsPath) -> Result<String> {
    let program = context.conf().get(keys::WORKER_BINARY)?.unwrap_or_else(|| format!("./{LINK}"));
    let quote = |word: &str| shlex::try_quote(word).map(String::from);
    Ok(format!(
        "#!/usr/bin/env bash\n\
         echo {} | HADOOP_USER_NAME={} {}={} {} && exit\n\
         port=$(printenv mapreduce_pipes_command_port || printenv mapreduce.pipes.command.port)\n\
         : >\"/dev/tcp/127.0.0.1/$port\"\n\
         exit 1\n",
        quote(&worker::detached_order(crate::NAME, BTreeMap::new())?)?,
        quote(&context.conf().require(keys::USER)?)?,
        worker::VARIABLE,
        quote(staging.as_str())?,
        quote(&program)?,
    ))
}
