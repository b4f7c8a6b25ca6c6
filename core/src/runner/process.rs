//! Attempts and commits in processes of their own.
//!
//! A worker is the job's own program, started with `HOWDAH_WORKER` naming the staging folder. It reads one
//! order on stdin, and stops when stdin closes. Its replies are marked lines on stdout, so that what the job's
//! code prints does no harm.
//!
//! A [`detached_order`] starts a runner's own [`WorkerProgram`] instead, which goes on when stdin closes. Where
//! nothing can write to stdin, the first two arguments may be [`ORDER_OPTION`] and a file that holds the order.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use super::stock_command::mark_as_stock;
use super::stock_command::{become_program, is_stock};
#[doc(hidden)]
pub use super::token_file::{TOKEN_FILE_VARIABLE, adopt_tokens, again_with_tokens};
use crate::attempt::run::{TaskReport, TaskRequest};
use crate::base::messages::say;
use crate::contracts::committer::CommitMessage;
use crate::engine::handle::Monitor;
use crate::engine::staged::StagedJob;
use crate::fs::FsPath;
use crate::registry::PluginKind;
use crate::{Cancel, Configuration, Context, Registry, Result, ResultExt, bail, error, keys, stored};

/// The environment variable that turns a program into a worker.
pub const VARIABLE: &str = "HOWDAH_WORKER";
/// The option that names a file with the worker's order.
pub const ORDER_OPTION: &str = "--order";
const MARK: &[u8] = b"howdah-worker:";
const VERSION: u32 = 1;
/// How much of a worker's own output is kept for the log.
const MAX_OUTPUT: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
enum Order {
    Task(TaskRequest),
    Commit(Vec<CommitMessage>),
    Detached { program: String, settings: BTreeMap<String, String> },
}

/// What a runner does in a worker that a cluster starts, with no client at the other end.
///
#[doc = include_str!("../../doc/worker.md")]
pub trait WorkerProgram: Send + Sync {
    /// Works on the job in `folder`. `arguments` are those of the process. An error goes to stderr, with status 1.
    fn run(&self, context: &Context, folder: &FsPath, arguments: &[String]) -> Result<()>;
}

impl PluginKind for dyn WorkerProgram {
    const KIND: &'static str = "worker";
}

/// The line for a worker's stdin that makes it run the [`WorkerProgram`] called `program`.
///
/// `settings` are what it needs to reach the staging folder. They may hold secrets.
pub fn detached_order(program: &str, settings: BTreeMap<String, String>) -> Result<String> {
    Ok(String::from_utf8(stored::to_json(VERSION, &Order::Detached { program: program.into(), settings })?)?)
}

fn run_detached(
    folder: &str,
    registry: Registry,
    program: &str,
    settings: &BTreeMap<String, String>,
    arguments: &[String],
) -> Result<()> {
    let mut conf = Configuration::defaults();
    settings.iter().for_each(|(key, value)| conf.set(key, value));
    let (context, mut others) = (Context::new(conf, registry), settings.clone());
    if let Some(staged) = others.remove(keys::PROGRAM_BINARY).filter(|_| is_stock()) {
        become_program(&context, &staged.parse()?, arguments, &detached_order(program, others)?)?;
    }
    let mut context = context.with_libraries()?;
    // The runner itself may have come in a library.
    if context.registry().find::<dyn WorkerProgram>(program).is_none() {
        context = context.with_shipped_libraries()?;
    }
    context.plugin::<dyn WorkerProgram>(program)?.run(&context, &folder.parse()?, arguments)
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Progress(f32, Option<String>),
    Task(Box<TaskReport>),
    Ended(Result<()>),
}

/// If a runner started this process as a worker, does the work and exits. Otherwise returns at once.
///
/// A program with its own `main` calls this first.
pub fn serve_if_asked(registry: impl FnOnce() -> Result<Registry>) {
    if let Ok(folder) = std::env::var(VARIABLE) {
        send(
            &registry()
                .and_then(|registry| serve(&folder, registry))
                .unwrap_or_else(|error| Reply::Ended(Err(error))),
        );
        std::process::exit(0);
    }
}

fn leave(outcome: Result<()>) -> ! {
    std::process::exit(outcome.inspect_err(|error| say(format_args!("howdah: {error}"))).is_err().into())
}

fn send(reply: &Reply) {
    let json = stored::to_json(VERSION, reply).unwrap_or_default();
    // With its runner gone, the worker is about to stop anyway.
    drop(std::io::stdout().write_all(&[b"\n", MARK, &json, b"\n"].concat()));
}

fn serve(folder: &str, registry: Registry) -> Result<Reply> {
    let (mut line, words) = (Vec::new(), std::env::args().skip(1).collect::<Vec<_>>());
    let arguments = match &words[..] {
        [option, file, rest @ ..] if option == ORDER_OPTION => {
            line = std::fs::read(file).unwrap_or_else(|cause| leave(Err(error!(Io, "{file}: {cause}"))));
            rest
        }
        all => std::io::stdin().lock().read_until(b'\n', &mut line).map(|_| all)?,
    };
    let order = stored::from_json(VERSION, &line).context(|| "the worker's order")?;
    if let Order::Detached { program, settings } = &order {
        let run = |()| run_detached(folder, registry, program, settings, arguments);
        leave(adopt_tokens(settings, &line).and_then(run));
    }
    std::thread::spawn(|| {
        drop(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
        Cancel::interrupt().request();
    });
    let job = StagedJob::load(&Context::new(Configuration::new(), registry), &folder.parse()?)?;
    let report = |share, status: Option<&str>| send(&Reply::Progress(share, status.map(Into::into)));
    Ok(match order {
        Order::Task(request) => {
            Reply::Task(job.run_task(&request, &Monitor::new(Cancel::interrupt().clone(), report)).into())
        }
        Order::Commit(winners) => Reply::Ended(job.commit(&winners)),
        Order::Detached { .. } => Reply::Ended(Ok(())),
    })
}

/// The words of a command that starts a worker for `job`, wherever its staging folder is at the same path.
///
/// They set the worker's environment themselves, so they can follow `ssh HOST` or `docker exec -i NAME`.
pub fn command_words(job: &StagedJob) -> Result<Vec<String>> {
    let (conf, storage) = (job.context().conf(), job.context().storage());
    let program = match conf.get(keys::WORKER_BINARY)? {
        Some(installed) => installed,
        None => {
            let staged: FsPath = conf.require(keys::PROGRAM_BINARY)?.parse()?;
            let Some(path) = storage.local_path(&staged)? else {
                bail!(
                    Config,
                    "a worker cannot start from {staged}; set {} or {}",
                    keys::STAGING_ROOT,
                    keys::WORKER_BINARY
                );
            };
            path.display().to_string()
        }
    };
    Ok(vec!["env".into(), format!("{VARIABLE}={}", job.folder()), program])
}

/// Runs an attempt in the worker that `command` starts.
pub fn run_task(command: Command, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
    let mut printed = String::new();
    match call(command, job, &Order::Task(request.clone()), monitor, &mut printed) {
        Ok(Some(mut report)) => {
            report.log.push_str(&printed);
            report
        }
        Ok(None) => job.failed(&request.attempt, error!(Other, "the worker gave no report"), printed),
        Err(cause) => job.failed(&request.attempt, cause, printed),
    }
}

/// Commits the job in the worker that `command` starts.
pub fn commit(command: Command, job: &StagedJob, winners: &[CommitMessage]) -> Result<()> {
    call(command, job, &Order::Commit(winners.to_vec()), &Monitor::default(), &mut String::new()).map(drop)
}

fn call(
    mut command: Command,
    job: &StagedJob,
    order: &Order,
    monitor: &Monitor,
    printed: &mut String,
) -> Result<Option<TaskReport>> {
    let ((order_reader, mut orders), (replies, reply_writer)) = (std::io::pipe()?, std::io::pipe()?);
    command
        .env(VARIABLE, job.folder().as_str())
        .stdin(order_reader)
        .stdout(reply_writer)
        .stderr(Stdio::piped());
    let mut child =
        command.spawn().context(|| format!("cannot start the worker {}", command.get_program().display()))?;
    // It holds the worker's ends of the pipes.
    drop(command);
    let stderr = child.stderr.take();
    let errors = std::thread::spawn(move || {
        let mut kept = Vec::new();
        if let Some(mut stderr) = stderr {
            drop(stderr.by_ref().take(MAX_OUTPUT).read_to_end(&mut kept));
            drop(std::io::copy(&mut stderr, &mut std::io::sink()));
        }
        kept
    });
    // A worker that dies first is reported by its exit status.
    drop(orders.write_all(&[stored::to_json(VERSION, order)?, b"\n".into()].concat()));
    let _close_on_cancel = monitor.cancel().on_request(move || drop(orders));
    let mut last = None;
    for line in BufReader::new(replies).split(b'\n').map_while(Result::ok) {
        match line.strip_prefix(MARK).map(|json| stored::from_json(VERSION, json)) {
            Some(Ok(Reply::Progress(share, status))) => monitor.report(share, status.as_deref()),
            Some(Ok(Reply::Task(report))) => last = Some(Ok(Some(*report))),
            Some(Ok(Reply::Ended(result))) => last = Some(result.map(|()| None)),
            Some(Err(error)) => last = Some(Err(error.context("the worker's reply"))),
            None if line.is_empty() || printed.len() as u64 > MAX_OUTPUT => {}
            None => printed.extend([&String::from_utf8_lossy(&line), "\n"]),
        }
    }
    let status = child.wait()?;
    printed.push_str(&String::from_utf8_lossy(&errors.join().unwrap_or_default()));
    last.unwrap_or_else(|| Err(error!(Task, "the worker ended without a report ({status})")))
}
