//! Starts supervisors, and tells whether they live.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use howdah_core::job::JobProfile;
use howdah_core::protocol::RetryPolicy;
use howdah_core::{Error, Result, ResultExt, error, stored};
use howdah_runner_rpc::TOKEN_VARIABLE;
use rustix::process::{Pid, Signal, kill_process_group};

use super::account::Account;
use super::folder::JobFolder;
use super::messages::{Duty, Entry, JournalReader, SUPERVISE, VERSION};
use crate::User;
use crate::store::private_file;
use crate::tracker::Tracker;

const CHECK_LIMIT: Duration = Duration::from_secs(240);
const BUSY_LIMIT: Duration = Duration::from_secs(5);
const STDERR_SHOWN: u64 = 2000;

pub enum Supervisor {
    Own {
        pid: u32,
        exit: Receiver<io::Result<ExitStatus>>,
    },
    /// One that an earlier tracker started, and that may be dead or never have been.
    Adopted {
        pid: Option<u32>,
        journal: File,
    },
}

pub enum Life {
    Alive,
    /// With how it ended, if that is known.
    Gone(Option<ExitStatus>),
}

impl Supervisor {
    pub fn adopt(folder: &JobFolder, pid: Option<u32>) -> Result<Self> {
        Ok(Self::Adopted { pid, journal: private_file(&folder.journal())? })
    }

    pub fn start(
        tracker: &Tracker,
        folder: &JobFolder,
        user: &User,
        duty: &Duty,
        journal: File,
    ) -> Result<Self> {
        let program = Some(folder.program()).filter(|shipped| shipped.exists());
        let program = program.unwrap_or_else(|| tracker.own_program.clone());
        let mut command = Command::new(&program);
        command.arg(SUPERVISE).arg(String::from_utf8(stored::to_json(VERSION, duty)?)?);
        Account::of(user, &tracker.settings)?.inspect(|account| account.impose(&mut command));
        command.env("HADOOP_USER_NAME", &user.name).env_remove(TOKEN_VARIABLE).current_dir(folder.work());
        // The lock passes to the child with the file. Its own group keeps a Ctrl-C of the tracker from it.
        journal.lock()?;
        command
            .stdin(File::open(folder.order())?)
            .stdout(journal)
            .stderr(private_file(&folder.stderr())?)
            .process_group(0);
        // A program that has just been written is busy until each child that was forked meanwhile has started.
        let is_busy = |error: &io::Error, _| error.kind() == io::ErrorKind::ExecutableFileBusy;
        let started = RetryPolicy::lasting(BUSY_LIMIT).run_blocking_while(|| command.spawn(), is_busy);
        let mut child =
            started.context(|| format!("cannot start the job's program {}", program.display()))?;
        let (pid, (sender, exit)) = (child.id(), mpsc::channel());
        std::thread::Builder::new().stack_size(64 << 10).spawn(move || sender.send(child.wait()))?;
        Ok(Self::Own { pid, exit })
    }

    pub fn pid(&self) -> Option<u32> {
        match self {
            Self::Own { pid, .. } => Some(*pid),
            Self::Adopted { pid, .. } => *pid,
        }
    }

    /// Waits for its end, for at most `limit`.
    pub fn wait(&self, limit: Duration) -> Result<Life> {
        match self {
            Self::Own { exit, .. } => match exit.recv_timeout(limit) {
                Err(RecvTimeoutError::Timeout) => Ok(Life::Alive),
                ended => Ok(Life::Gone(Some(ended??))),
            },
            Self::Adopted { journal, .. } => match journal.try_lock() {
                Ok(()) => Ok(journal.unlock().map(|()| Life::Gone(None))?),
                Err(TryLockError::Error(error)) => Err(error.into()),
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(limit);
                    Ok(Life::Alive)
                }
            },
        }
    }

    /// Call it only right after [`wait`](Self::wait) has found it alive, as its id may go to another process.
    pub fn kill(&self) {
        if let Some(group) = self.pid().and_then(|pid| Pid::from_raw(pid.try_into().ok()?)) {
            // It fails only when the group is already gone.
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// The report on a supervisor that ended without one.
pub fn crash_report(folder: &JobFolder, exit: ExitStatus) -> Error {
    let mut tail = Vec::new();
    drop(File::open(folder.stderr()).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(STDERR_SHOWN)))?;
        file.take(STDERR_SHOWN).read_to_end(&mut tail)
    }));
    let printed: String =
        String::from_utf8_lossy(&tail).lines().map(|line| format!("\n  | {line}")).collect();
    error!(Task, "the job's process ended without a report ({exit}){printed}")
}

/// Has the job's own program, under the job's account, make the checks of a submission.
pub fn check(tracker: &Tracker, folder: &JobFolder, user: &User) -> Result<JobProfile> {
    let path = folder.root().join("verdict");
    let supervisor = Supervisor::start(tracker, folder, user, &Duty::Check, private_file(&path)?)?;
    let Life::Gone(Some(exit)) = supervisor.wait(CHECK_LIMIT)? else {
        supervisor.kill();
        return Err(error!(Limit, "checking the job took more than {CHECK_LIMIT:?}"));
    };
    match JournalReader::new(File::open(path)?).next()? {
        Some(Entry::Checked(verdict)) => verdict,
        _ => Err(crash_report(folder, exit)
            .context("the job's program must call howdah::main or howdah::context first")),
    }
}
