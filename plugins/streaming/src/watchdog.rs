//! Ends the children even if this process gets `kill -9`.
//!
//! A shell holds the list of their process groups, and kills them when its stdin closes. A parent-death signal
//! would reach only the child itself, and needs a `fork` of a process that may hold gigabytes.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

const SCRIPT: &str = r#"trap '' HUP INT TERM
groups=' '
while read -r change id; do
  case $change in
    +) groups="$groups$id ";;
    *) groups="${groups%% $id *} ${groups#* $id }";;
  esac
done
for id in $groups; do kill -s KILL -- "-$id"; done"#;

/// None on a machine with no shell, where children only see their pipes close.
static ORDERS: LazyLock<Option<ChildStdin>> = LazyLock::new(|| {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "howdah-watchdog"]).env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?.stdin
});

/// A process group on the watchdog's list.
pub struct Watched(u32);

impl Watched {
    /// Starts the watchdog, so that it is there before the first child.
    pub fn prepare() {
        LazyLock::force(&ORDERS);
    }

    /// The group is killed if this process ends before the guard is dropped.
    pub fn new(group: u32) -> Self {
        send('+', group);
        Self(group)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        send('-', self.0);
    }
}

fn send(change: char, group: u32) {
    // A short write to a pipe is atomic, so threads need no lock. A lost watchdog is no reason to fail the job.
    drop(ORDERS.as_ref().map(|mut orders| orders.write_all(format!("{change} {group}\n").as_bytes())));
}
