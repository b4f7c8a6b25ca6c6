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
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    limit_of_container(&groups, Path::new("/sys/fs/cgroup")).map_or(machine, |limit| limit.min(machine)) / 4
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

/// The least limit on these control groups or any above them, in either version of cgroups.
///
/// Above `memory.high` the kernel kills nothing, but slows a process until it all but stands.
fn limit_of_container(groups: &str, root: &Path) -> Option<u64> {
    let limit_files = groups.lines().flat_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => vec![("", group, "memory.max"), ("", group, "memory.high")],
        [_, "memory", group] => vec![("/memory", group, "memory.limit_in_bytes")],
        _ => Vec::new(),
    });
    let paths = limit_files.flat_map(|(controller, group, file)| {
        let path = move |group: &Path| format!("{}{controller}{}/{file}", root.display(), group.display());
        Path::new(group).ancestors().map(path)
    });
    paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_of_a_group_and_its_parents_holds() -> Result<()> {
        let root = tempfile::tempdir()?;
        std::fs::create_dir_all(root.path().join("user/job"))?;
        let limit_after = |file, text| {
            std::fs::write(root.path().join(file), text).unwrap();
            limit_of_container("0::/user/job\n", root.path())
        };
        assert_eq!(limit_after("user/job/memory.high", "max\n"), None);
        assert_eq!(limit_after("user/job/memory.max", "900\n"), Some(900));
        assert_eq!(limit_after("user/memory.high", "500\n"), Some(500));
        Ok(())
    }
}
