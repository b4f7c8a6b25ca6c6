//! Names a process so that a later one can prove it dead, and clean up after it.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, bail, error, host};

/// A process, on any machine. Its text is short, carries a version, and can be a file's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Owner {
    machine: u64,
    boot: u64,
    pid_namespace: u64,
    pid: u64,
    /// Tells the process from a later one with the same id.
    started: u64,
}

static CURRENT: LazyLock<Owner> = LazyLock::new(|| {
    let text_of = |path| std::fs::read_to_string(path).unwrap_or_default();
    let digest = |text: &str| u64::from(crc32fast::hash(text.as_bytes()));
    let pid = std::process::id().into();
    Owner {
        machine: digest(&host::host_name()) << 32 | digest(&text_of("/etc/machine-id")),
        boot: digest(&text_of("/proc/sys/kernel/random/boot_id")),
        pid_namespace: digest(&std::fs::read_link("/proc/self/ns/pid").unwrap_or_default().to_string_lossy()),
        pid,
        started: state_of(pid).map_or(0, |(_, started)| started),
    }
});

impl Owner {
    /// This process.
    pub fn current() -> &'static Self {
        &CURRENT
    }

    /// Stands for a job that no one process runs, and so is never dead.
    pub const CLUSTER: Self = Self { machine: 0, boot: 0, pid_namespace: 0, pid: 0, started: 1 };

    /// Stands for a job that has stopped, and so is dead on every machine.
    pub const NOBODY: Self = Self { started: 0, ..Self::CLUSTER };

    /// Whether the process has provably ended. One on another machine never has.
    pub fn is_dead(&self) -> bool {
        let here = Self::current();
        if *self == Self::NOBODY || self.machine == here.machine && self.boot != here.boot {
            return true;
        }
        self.local_pid().is_some_and(|pid| match state_of(self.pid) {
            Some((is_zombie, started)) => is_zombie || started != self.started,
            None => test_kill_process(pid) == Err(rustix::io::Errno::SRCH),
        })
    }

    /// Whether [`is_dead`](Self::is_dead) can tell from here.
    #[doc(hidden)]
    pub fn is_here(&self) -> bool {
        self.local_pid().is_some()
    }

    /// Asks the process to stop, as Ctrl-C would.
    pub(crate) fn terminate(&self) -> Result<()> {
        match self.local_pid() {
            Some(_) if self.is_dead() => Ok(()),
            Some(pid) => Ok(kill_process(pid, Signal::TERM).map_err(std::io::Error::from)?),
            None => bail!(Unsupported, "it runs on another machine or in another container; stop it there"),
        }
    }

    /// Says which process this is, for a message.
    pub fn describe(&self) -> String {
        if *self == Self::CLUSTER {
            return "on a cluster".into();
        }
        let place = if self.local_pid().is_some() { "this machine" } else { "another machine or container" };
        format!("process {} on {place}", self.pid)
    }

    fn local_pid(&self) -> Option<Pid> {
        let place = |owner: &Self| (owner.machine, owner.boot, owner.pid_namespace);
        Pid::from_raw(self.pid.try_into().ok()?).filter(|_| place(self) == place(Self::current()))
    }
}

/// Whether a process is a zombie, and when it started.
fn state_of(pid: u64) -> Option<(bool, u64)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut after_name = stat.rsplit_once(')')?.1.split_whitespace();
    Some((after_name.next()? == "Z", after_name.nth(18)?.parse().ok()?))
}

impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { machine, boot, pid_namespace, pid, started } = self;
        write!(f, "p1-{machine:x}-{boot:x}-{pid_namespace:x}-{pid:x}-{started:x}-end")
    }
}

impl FromStr for Owner {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fields = text.strip_prefix("p1-").and_then(|rest| rest.strip_suffix("-end")).unwrap_or_default();
        let numbers: Option<Vec<u64>> =
            fields.split('-').map(|field| u64::from_str_radix(field, 16).ok()).collect();
        match numbers.as_deref() {
            Some(&[machine, boot, pid_namespace, pid, started]) => {
                Ok(Self { machine, boot, pid_namespace, pid, started })
            }
            _ => Err(error!(Corrupt, "`{text}` does not name a process")),
        }
    }
}

impl TryFrom<String> for Owner {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Owner> for String {
    fn from(owner: Owner) -> Self {
        owner.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_provably_ended_process_is_dead() {
        let here: Owner = Owner::current().to_string().parse().unwrap();
        assert!(!here.is_dead());
        assert!(Owner { started: here.started + 1, ..here.clone() }.is_dead());
        assert!(Owner { boot: here.boot + 1, ..here.clone() }.is_dead());
        assert!(!Owner { machine: here.machine + 1, started: 0, ..here.clone() }.is_dead());
        assert!(!Owner { pid_namespace: here.pid_namespace + 1, started: 0, ..here.clone() }.is_dead());
        assert!(Owner::NOBODY.is_dead() && !Owner::CLUSTER.is_dead());
        let text = here.to_string();
        assert!((0..text.len()).all(|len| text[..len].parse::<Owner>().is_err()));
    }
}
