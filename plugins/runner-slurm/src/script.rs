//! The script that starts a worker on a node.

use std::path::{Path, PathBuf};

use howdah_core::job::CLIENT_FOLDER;
use howdah_core::protocol::cluster::{Round, Run, Step};
use howdah_core::protocol::worker;
use howdah_core::{Result, error, keys};

use crate::settings::{SETUP, Settings};

/// Carries the worker's order, which may hold secrets and so stays out of the script.
///
/// Slurm passes on a variable whose name starts so, whatever `--export` says.
pub const ORDER: &str = "SLURM_HOWDAH_ORDER";
/// The exit status of a worker that cannot see what it needs: `EX_CONFIG`.
pub const BLIND: u32 = 78;

pub fn quote(text: &str) -> Result<String> {
    shlex::try_quote(text).map(Into::into).map_err(|_| error!(Config, "a script cannot hold {text:?}"))
}

fn quote_path(path: &Path) -> Result<String> {
    quote(&path.to_string_lossy())
}

/// The chosen build, else the staged copy. A shell cannot run a copy on other storage, so there it is this one,
/// or on a node that lacks it the node's own `howdah`.
fn program(run: &Run, started_in: &Path) -> Result<PathBuf> {
    let conf = run.conf();
    if let Some(chosen) = conf.get(keys::WORKER_BINARY)? {
        return Ok(started_in.join(chosen));
    }
    match (run.local_folder()?, conf.get(keys::PROGRAM_PATH)?) {
        (Some(folder), _) => Ok(folder.join("job.bin")),
        (None, Some(chosen)) => Ok(started_in.join(chosen)),
        (None, None) => Ok(std::env::current_exe()?),
    }
}

/// `index` is the shell's expression for the worker's number.
pub fn of(run: &Run, round: &Round, step: Step, index: &str) -> Result<String> {
    let started_in = PathBuf::from(run.conf().get_raw(CLIENT_FOLDER)?.unwrap_or("/".into()));
    let program = quote_path(&program(run, &started_in)?)?;
    let logs = quote_path(&run.log_folder()?)?;
    // Slurm's own `--output` would end a job without a word on a node that cannot see the file.
    let open_log = match run.local_folder()? {
        Some(_) => format!("howdah_await {logs}\n"),
        None => format!("[ -w {logs} ] && "),
    };
    let may_lack_program =
        run.local_folder()?.is_none() && run.conf().get_raw(keys::WORKER_BINARY)?.is_none();
    // The setup may be what puts it on the path.
    let (await_program, find_program, program) = match may_lack_program {
        true => (
            String::new(),
            format!(
                "howdah_program={program}\n\
                 [ -e {program} ] || ! command -v howdah >/dev/null || howdah_program=$(command -v howdah)\n\
                 howdah_await \"$howdah_program\"\n"
            ),
            "\"$howdah_program\"".into(),
        ),
        false => (format!("howdah_await {program}\n"), String::new(), program),
    };
    let setup = match Settings(run.conf()).setup()? {
        Some(lines) => format!(
            "trap 'echo \"howdah: {SETUP} failed with status $?\"' EXIT\nset -e\neval {}\nset +e\ntrap - EXIT\n",
            quote(&lines)?
        ),
        None => String::new(),
    };
    Ok(format!(
        r#"#!/bin/bash
# Howdah: {id}, {step}
howdah_order=${ORDER} howdah_index={index}
unset {ORDER}
howdah_await() {{
  until [ -e "$1" ]; do
    if [ $SECONDS -ge {patience} ]; then
      echo "howdah: the node $SLURMD_NODENAME cannot see $1" | tee -a {blind_log} >&2
      exit {BLIND}
    fi
    sleep 1
  done
}}
{open_log}exec >>{logs}/{round}-{step}-$howdah_index.log 2>&1
{await_program}cd {started_in} 2>/dev/null || cd "${{TMPDIR:-/tmp}}"
{setup}{find_program}{variable}={folder} exec {program} {arguments} "$howdah_index" <<<"$howdah_order"
"#,
        id = run.job(),
        arguments = run.arguments(round, step),
        round = round.number,
        patience = run.patience()?.as_secs(),
        blind_log = quote_path(&run.spare_log())?,
        started_in = quote_path(&started_in)?,
        variable = worker::VARIABLE,
        folder = quote(run.folder().as_str())?,
    ))
}
