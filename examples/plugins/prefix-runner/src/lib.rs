//! A runner that starts each task as a process, behind a command prefix such as `ssh` or a container's.
//!
//! ```text
//! howdah run wordcount -libjars libprefix_runner.so -D mapreduce.framework.name=prefix \
//!     -D howdah.prefix.command='ssh {host}' -D howdah.prefix.hosts=node1,node2 in out
//! ```
//!
//! The input, the output and the staging folder must be at the same paths behind the prefix. Scheduling,
//! retries, races, resume, the commit, status and history all come from [`LaunchingRunner`].

use std::process::Command;
use std::sync::Arc;

use howdah_core::job::AttemptId;
use howdah_core::protocol::{LaunchingRunner, SubmissionProtocol, TaskLauncher, worker};
use howdah_core::task::{Monitor, StagedJob, TaskReport, TaskRequest};
use howdah_core::{Configuration, Plugin, Registry, Result, error};

/// The prefix, in a shell's words. It must pass stdin and stdout through. Empty, tasks run on this machine.
const COMMAND: &str = "howdah.prefix.command";
/// What `{host}` stands for, in turn.
const HOSTS: &str = "howdah.prefix.hosts";
/// How many tasks run at once; by default one for each host, or else for each core.
const SLOTS: &str = "howdah.prefix.slots";
/// Whether the prefix hands its arguments to a shell; by default, only if it is `ssh`.
const QUOTE: &str = "howdah.prefix.quote";

howdah_dynamic::export_plugins!(register);

fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(&[COMMAND, HOSTS, SLOTS, QUOTE]);
    let summary = "a process for each task, behind a command such as ssh";
    registry.add(Plugin::new::<dyn SubmissionProtocol>("prefix", summary, |context| {
        Ok(Arc::new(LaunchingRunner::new(context, Prefix::new(context.conf())?)?))
    }))
}

struct Prefix {
    words: Vec<String>,
    hosts: Vec<String>,
    slots: Option<usize>,
    quotes: bool,
}

impl Prefix {
    fn new(conf: &Configuration) -> Result<Self> {
        let words = shlex::split(&conf.get_or(COMMAND, "")?);
        let words = words.ok_or_else(|| error!(Config, "{COMMAND} has a quote that is not closed"))?;
        let hosts = conf.list(HOSTS)?;
        if hosts.is_empty() && words.iter().any(|word| word.contains("{host}")) {
            return Err(error!(Config, "{COMMAND} holds {{host}}, and {HOSTS} is empty"));
        }
        let is_ssh = words.first().is_some_and(|program| program.rsplit('/').next() == Some("ssh"));
        let slots = conf.parse(SLOTS)?.or((!hosts.is_empty()).then_some(hosts.len()));
        Ok(Self { words, hosts, slots, quotes: conf.flag(QUOTE, is_ssh)? })
    }

    fn command(&self, job: &StagedJob, attempt: &AttemptId) -> Result<Command> {
        // A retry moves on to the next host.
        let turn = attempt.task().index() + attempt.number() as usize;
        let host = self.hosts.get(turn % self.hosts.len().max(1)).map_or("", String::as_str);
        let mut words: Vec<String> = self.words.iter().map(|word| word.replace("{host}", host)).collect();
        for word in worker::command_words(job)? {
            words.push(if self.quotes { shlex::try_quote(&word)?.into() } else { word });
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        Ok(command)
    }
}

impl TaskLauncher for Prefix {
    fn is_remote(&self) -> bool {
        true
    }

    fn slots(&self, job: &StagedJob) -> usize {
        self.slots.unwrap_or(job.threads())
    }

    fn launch(&self, job: &StagedJob, request: &TaskRequest, monitor: &Monitor) -> TaskReport {
        match self.command(job, &request.attempt) {
            Ok(command) => worker::run_task(command, job, request, monitor),
            Err(cause) => job.failed(&request.attempt, cause, String::new()),
        }
    }
}
