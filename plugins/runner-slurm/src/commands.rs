//! Slurm's commands: how each is called, and what its answer means.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use howdah_core::{Result, ResultExt, error};

/// One job of the user's, or one element of an array, as `squeue` lists it.
#[derive(Clone)]
pub struct Entry {
    pub id: String,
    /// The number that `SLURM_JOB_ID` holds inside it.
    pub number: String,
    pub state: String,
    pub exit_code: Option<u32>,
    pub nodes: String,
    /// While it is pending, all that it may run in, with commas between.
    pub partitions: String,
    pub name: String,
    pub reason: String,
}

impl Entry {
    /// A state that a later Slurm adds counts as active, which at worst delays the report of a failure.
    pub fn is_active(&self) -> bool {
        const ENDED: [&str; 9] = [
            "BOOT_FAIL",
            "CANCELLED",
            "COMPLETED",
            "DEADLINE",
            "FAILED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "PREEMPTED",
            "TIMEOUT",
        ];
        !ENDED.contains(&self.state.as_str())
    }
}

/// A command that Ctrl-C does not reach, and that does not get the variables for which `is_dropped` holds.
pub fn command(program: &str, is_dropped: impl Fn(&str) -> bool) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(&is_dropped)) {
        command.env_remove(name);
    }
    command.env_remove(howdah_core::protocol::worker::VARIABLE).process_group(0);
    command
}

/// Gives what a command prints. If it fails, the error is in its own words.
pub fn call(command: &mut Command, input: &str) -> Result<String> {
    answer(command, input)?.map_err(|words| error!(Other, "{words}"))
}

/// What a command prints, or its words of refusal.
fn answer(command: &mut Command, input: &str) -> Result<Result<String, String>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.context(|| format!("cannot run Slurm's {program}"))?;
    // One that refuses its options reads nothing.
    drop(child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Ok(Err(format!("{program} failed ({}):\n{}", output.status, said.trim_end())));
    }
    Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned()))
}

fn own_jobs() -> String {
    format!("--user={}", rustix::process::getuid().as_raw())
}

pub enum Submitted {
    /// Its id.
    Job(String),
    /// The user has too many jobs, in `sbatch`'s words.
    OverLimit(String),
}

/// Submits `script` with one more variable in its environment.
pub fn sbatch(options: &[String], script: &str, (name, value): (&str, &str)) -> Result<Submitted> {
    // What describes the job that this process is in must not pass for the new job's.
    let is_dropped = |name: &str| match name.strip_prefix("SLURM_") {
        Some(rest) => !rest.starts_with("CONF") && !["CLUSTERS", "JWT"].contains(&rest),
        None => ["SBATCH_ARRAY_INX", "SBATCH_WAIT"].contains(&name),
    };
    let printed = match answer(command("sbatch", is_dropped).args(options).env(name, value), script)? {
        Ok(printed) => printed,
        // Only accounting knows a user's submit limits, and `sbatch` names the one that was hit.
        Err(words) if words.contains("MaxSubmit") || words.contains("GrpSubmit") => {
            return Ok(Submitted::OverLimit(words));
        }
        Err(words) => return Err(error!(Other, "{words}")),
    };
    // A site's wrapper may print more than `ID` or `ID;CLUSTER`.
    let id = printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse::<u64>().ok());
    id.map(|id| Submitted::Job(id.to_string()))
        .ok_or_else(|| error!(Other, "sbatch gave no job id: {}", printed.trim()))
}

/// Cancels the jobs that `filters` pick: ids, `--name=…` or `--state=…`.
pub fn scancel(filters: &[String]) -> Result<()> {
    call(command("scancel", |name| name.starts_with("SCANCEL_")).arg(own_jobs()).args(filters), "").map(drop)
}

/// All of the user's jobs that the controller remembers, in one call that needs no accounting.
pub fn squeue() -> Result<Vec<Entry>> {
    let format = "--Format=JobArrayID:|,JobID:|,State:|,exit_code:|,NodeList:|,Partition:|,Name:|,Reason:|";
    let mut squeue = command("squeue", |name| name.starts_with("SQUEUE_"));
    let printed =
        call(squeue.args(["--noheader", "--all", "--states=all", "--sort=i", &own_jobs(), format]), "")?;
    let entry = |line: &str| {
        let mut fields = line.split('|').map(|field| field.trim().to_owned());
        let [id, number, state, status, nodes, partitions, name, reason] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        Entry { id, number, state, exit_code: exit_code(&status), nodes, partitions, name, reason }
    };
    Ok(printed.lines().map(entry).collect())
}

/// Slurm prints `CODE:SIGNAL` from 23.02 on, and before that the status as `wait` gives it.
fn exit_code(status: &str) -> Option<u32> {
    match status.split_once(':') {
        Some((code, signal)) => code.parse().ok().filter(|_| signal == "0"),
        None => status.parse::<u32>().ok().filter(|status| status & 0x7f == 0).map(|status| status >> 8),
    }
}

/// How many elements an array may have. Zero means that the site has no arrays.
pub fn array_limit() -> Result<usize> {
    Ok(array_limit_in(&call(command("scontrol", |_| false).args(["show", "config"]), "")?))
}

fn array_limit_in(config: &str) -> usize {
    let settings = config.lines().flat_map(|line| match line.split_once('=') {
        Some((name, list)) if name.trim() == "SchedulerParameters" => list.split(',').collect(),
        _ => vec![line],
    });
    let limits = settings.filter_map(|setting| setting.split_once('=')).filter_map(|(name, value)| {
        ["MaxArraySize", "max_array_tasks"].contains(&name.trim()).then(|| value.trim().parse().ok())?
    });
    limits.min().unwrap_or(usize::MAX)
}

/// The cluster's nodes and their cores.
pub fn size_of_cluster() -> Result<(usize, usize)> {
    let mut sinfo = command("sinfo", |name| name.starts_with("SINFO_"));
    let printed = call(sinfo.args(["--noheader", "--Node", "--format=%N %c"]), "")?;
    // A node is listed once for each of its partitions.
    let nodes: std::collections::BTreeMap<&str, usize> = printed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(node, cores)| (node, cores.trim().parse().unwrap_or(0)))
        .collect();
    Ok((nodes.len(), nodes.values().sum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_code_is_read_in_both_of_slurms_forms() {
        assert_eq!(["78:0", "19968", "0:0", "0"].map(exit_code), [Some(78), Some(78), Some(0), Some(0)]);
        assert_eq!(["0:9", "9", ""].map(exit_code), [None; 3]);
    }

    #[test]
    fn the_lower_of_two_array_limits_holds() {
        let config = |more| format!("MaxArraySize            = 1001\nSchedulerParameters     = {more}\n");
        assert_eq!(array_limit_in(&config("(null)")), 1001);
        assert_eq!(array_limit_in(&config("max_array_tasks=50,defer")), 50);
        assert_eq!(array_limit_in(&config("bf_window=60,max_array_tasks=5000")), 1001);
    }
}
