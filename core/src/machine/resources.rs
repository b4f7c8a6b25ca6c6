//! How many cores and how much memory this process may use.

use std::path::Path;
use std::sync::LazyLock;

use crate::{Configuration, Result, bail, keys};

const MAX_THREADS: usize = 4096;
const MIN_MEMORY: u64 = 1 << 20;
const TRANSFER_PER_THREAD: u64 = 64 << 20;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// A quarter of what there is: children and the page cache need the rest.
static DEFAULT_MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let machine = memory_of_machine().unwrap_or(4 << 30);
    limit_of_container().map_or(machine, |limit| limit.min(machine)) / 4
});

/// `howdah.threads`; by default the cores that the machine or container grants.
pub fn threads(conf: &Configuration) -> Result<usize> {
    match conf.parse(keys::THREADS)?.unwrap_or_else(|| *CORES) {
        threads @ 1..=MAX_THREADS => Ok(threads),
        _ => bail!(Config, "{} must lie between 1 and {MAX_THREADS}", keys::THREADS),
    }
}

/// `howdah.memory` in bytes; by default a quarter of the machine's memory or the container's limit.
pub fn memory(conf: &Configuration) -> Result<u64> {
    match conf.size(keys::MEMORY)? {
        Some(bytes @ ..MIN_MEMORY) => {
            bail!(Config, "{} is {bytes} bytes; give it a unit, as in 256m", keys::MEMORY)
        }
        bytes => Ok(bytes.unwrap_or_else(|| *DEFAULT_MEMORY)),
    }
}

/// The share of [`memory`] for storage on other machines to read ahead and upload in.
///
/// The shuffle leaves it free in a job that uses such storage.
pub fn transfer_memory(conf: &Configuration) -> Result<u64> {
    Ok((memory(conf)? / 8).min(threads(conf)? as u64 * TRANSFER_PER_THREAD))
}

fn memory_of_machine() -> Option<u64> {
    let report = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes: u64 = report.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// The least limit on this process's control group or any above it, in either version of cgroups.
fn limit_of_container() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let limit_files = groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some(("/sys/fs/cgroup", group, "memory.max")),
        [_, "memory", group] => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let paths = limit_files.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().map(move |group| format!("{root}{}/{file}", group.display()))
    });
    paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).min()
}
