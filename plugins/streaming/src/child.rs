//! A child in a process group of its own, which never outlives its task.

use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use howdah_core::protocol::worker;
use howdah_core::{Cancel, CancelGuard, Result, ResultExt};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::environment::Variables;
use crate::watchdog::Watched;

/// Lets either side run on for a while without waking the other.
#[cfg(target_os = "linux")]
const PIPE_SIZE: usize = 1 << 20;

/// All that it takes to start a child.
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    pub variables: Variables,
}

/// This process's ends of a child's pipes. Each becomes `None` once it is closed.
pub struct Pipes {
    pub stdin: Option<PipeWriter>,
    /// The child's end too, to measure what it left unread.
    pub unread: PipeReader,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
    /// Closes when the child exits, so that one `poll` waits for everything.
    pub running: Option<PipeReader>,
    pub are_large: bool,
}

impl Pipes {
    /// Makes stdin so narrow that it has room only when the child has read all of it, or wide again.
    pub fn narrow_stdin(&mut self, is_narrow: bool) {
        #[cfg(target_os = "linux")]
        {
            let resized =
                rustix::pipe::fcntl_setpipe_size(&self.unread, if is_narrow { 1 } else { PIPE_SIZE });
            self.are_large = resized.is_ok() && !is_narrow;
        }
    }
}

pub struct Child {
    process: std::process::Child,
    /// Dropped before the child is reaped, after which its id may be given to another process.
    guards: Option<(CancelGuard, Watched)>,
    /// Whether it names no interpreter, and so was given to the shell.
    pub is_bare_script: bool,
}

impl Child {
    pub fn spawn(launch: &Launch, cancel: &Cancel) -> Result<(Self, Pipes)> {
        Watched::prepare();
        let started = Self::try_spawn(launch, cancel, Command::new(&launch.program)).or_else(|error| {
            if Errno::from_io_error(&error) != Some(Errno::NOEXEC) {
                return Err(error);
            }
            // As in a shell and in Java, a script with no #! line is the shell's.
            let mut shell = Command::new("/bin/sh");
            shell.arg(&launch.program);
            let (mut child, pipes) = Self::try_spawn(launch, cancel, shell)?;
            child.is_bare_script = true;
            Ok((child, pipes))
        });
        started.context(|| format!("cannot start {}", launch.program.display()))
    }

    fn try_spawn(launch: &Launch, cancel: &Cancel, mut command: Command) -> io::Result<(Self, Pipes)> {
        let ((unread, stdin), (stdout, its_stdout)) = (io::pipe()?, io::pipe()?);
        let ((stderr, its_stderr), (running, alive)) = (io::pipe()?, io::pipe()?);
        // Past the user's allowance for pipes, the usual size has to do.
        #[cfg(target_os = "linux")]
        let are_large =
            [&unread, &stdout].iter().all(|pipe| rustix::pipe::fcntl_setpipe_size(pipe, PIPE_SIZE).is_ok());
        #[cfg(not(target_os = "linux"))]
        let are_large = false;
        rustix::io::ioctl_fionbio(&stdin, true)?;
        command.args(&launch.arguments).current_dir(&launch.folder).env("PWD", &launch.folder);
        command.envs(&launch.variables).env_remove(worker::VARIABLE).process_group(0);
        let process = command.stdin(unread.try_clone()?).stdout(its_stdout).stderr(its_stderr).spawn()?;
        let pid = Pid::from_child(&process);
        let guards = Some((cancel.on_request(move || kill(pid)), Watched::new(process.id())));
        let child = Self { process, guards, is_bare_script: false };
        std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
            _ = await_exit(pid);
            drop(alive);
        })?;
        let (stdin, stdout, stderr, running) = (Some(stdin), Some(stdout), Some(stderr), Some(running));
        Ok((child, Pipes { stdin, unread, stdout, stderr, running, are_large }))
    }

    /// Whether the child, which has exited, did so with status 0.
    pub fn has_succeeded(&self) -> bool {
        await_exit(Pid::from_child(&self.process)).is_ok_and(|status| status == Some(0))
    }

    /// Ends whatever is left of the group.
    pub fn kill(&self) {
        kill(Pid::from_child(&self.process));
    }

    /// Ends whatever is left of the group, and gives the child's own status.
    pub fn reap(&mut self) -> io::Result<ExitStatus> {
        if let Some(guards) = self.guards.take() {
            self.kill();
            drop(guards);
        }
        self.process.wait()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        drop(self.reap());
    }
}

fn kill(group: Pid) {
    // It fails only when the group is already gone.
    _ = kill_process_group(group, Signal::KILL);
}

/// Waits without reaping, so that the group's id stays ours.
fn await_exit(pid: Pid) -> rustix::io::Result<Option<i32>> {
    let status = rustix::io::retry_on_intr(|| {
        waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
    })?;
    Ok(status.and_then(|status| status.exit_status()))
}

/// Says how a child ended, after its name.
pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(126), _) => {
            "exited with status 126, which means that a program it runs is not executable".into()
        }
        (Some(127), _) => "exited with status 127, which means that a program it runs was not found; one in this folder needs ./".into(),
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(9)) => "was killed by signal 9 (SIGKILL), which often means that memory ran out".into(),
        (_, signal) => {
            let signal = signal.unwrap_or_default();
            let name = signal_hook::low_level::signal_name(signal).map(|name| format!(" ({name})"));
            format!("was killed by signal {signal}{}", name.unwrap_or_default())
        }
    }
}
