//! Python processes. Each serves the tasks of one flow, one at a time.

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use howdah_core::{Result, Task, error, keys};
use howdah_streaming::Watched;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::settings::{EXECUTABLE, Interpreter};

/// Files in the working folder must not stand in for the modules that the worker itself needs.
const START: &str = "import sys
sys.path[:] = [*filter(None, sys.path), sys.argv.pop()]
from howdah._worker import main
main()";
/// How long a worker gets to flush the files that the user's code left open.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
const SOCKET_BYTES: usize = 1 << 20;

static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

pub struct Worker {
    pub child: Child,
    pub socket: UnixStream,
    /// Its stdout and its stderr, until they end.
    pub printed: [Option<PipeReader>; 2],
    pub executable: PathBuf,
    pub has_greeted: bool,
    flow: String,
    _watched: Watched,
}

impl Worker {
    /// One that is idle, or else a new one.
    pub fn take(task: &Task, interpreter: &Interpreter) -> Result<Self> {
        let flow = task.conf().get_or(keys::FLOW_ID, "")?;
        let mut idle = IDLE.lock();
        idle.retain_mut(|worker| worker.flow == flow && matches!(worker.child.try_wait(), Ok(None)));
        if let Some(worker) = idle.pop() {
            return Ok(worker);
        }
        drop(idle);
        // A container has its own, which must then greet with the client's version.
        let usual = || {
            if interpreter.executable.exists() { interpreter.executable.clone() } else { "python3".into() }
        };
        let executable = task.conf().get(EXECUTABLE)?.map_or_else(usual, PathBuf::from);
        // It may lie in an archive that the job ships.
        let shipped = task.work_folder().map(|folder| folder.join(&executable)).filter(|path| path.is_file());
        let executable = shipped.unwrap_or(executable);
        Self::start(executable.clone(), interpreter, flow).map_err(|cause| {
            let refusal = error!(
                Io,
                "cannot start {} on {}: {cause}; set {EXECUTABLE} to a Python that has Howdah there",
                executable.display(),
                howdah_core::host::host_name()
            );
            if cause.kind() == io::ErrorKind::NotFound { refusal.permanent() } else { refusal }
        })
    }

    fn start(executable: PathBuf, interpreter: &Interpreter, flow: String) -> io::Result<Self> {
        let (socket, far) = UnixStream::pair()?;
        let ((stdout, far_stdout), (stderr, far_stderr)) = (io::pipe()?, io::pipe()?);
        socket.set_nonblocking(true)?;
        [&stdout, &stderr].into_iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        [&socket, &far]
            .into_iter()
            .try_for_each(|end| rustix::net::sockopt::set_socket_send_buffer_size(end, SOCKET_BYTES))?;
        Watched::prepare();
        let mut command = Command::new(&executable);
        command.args(["-c", START]).arg(&interpreter.packages).process_group(0);
        // So a set has the same order in every attempt.
        command.env("PYTHONHASHSEED", "0");
        let child = command.stdin(OwnedFd::from(far)).stdout(far_stdout).stderr(far_stderr).spawn()?;
        let (_watched, printed) = (Watched::new(child.id()), [Some(stdout), Some(stderr)]);
        Ok(Self { child, socket, printed, executable, has_greeted: false, flow, _watched })
    }

    pub fn release(self) {
        IDLE.lock().push(self);
    }

    /// A call that kills it, and all that it has started.
    pub fn killer(&self) -> impl FnOnce() + Send + use<> {
        let group = Pid::from_child(&self.child);
        // It may have ended already.
        move || _ = kill_process_group(group, Signal::KILL)
    }

    /// Waits a while for it to end by itself.
    pub fn wait_from(&mut self, start: Instant) {
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < TIME_TO_LEAVE {
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    /// Ends those that are idle.
    pub fn dismiss_all() {
        let (mut idle, start) = (std::mem::take(&mut *IDLE.lock()), Instant::now());
        idle.iter().for_each(|worker| _ = worker.socket.shutdown(std::net::Shutdown::Both));
        idle.iter_mut().for_each(|worker| worker.wait_from(start));
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.killer()();
        drop(self.child.wait());
    }
}
