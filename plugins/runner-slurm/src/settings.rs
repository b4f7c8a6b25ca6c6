//! What a job asks of Slurm: Hadoop's keys where one exists, else `howdah.slurm.*`.

use std::time::Duration;

use howdah_core::job::TaskKind;
use howdah_core::protocol::cluster::Step;
use howdah_core::{Configuration, Result, bail, keys, resources};

/// The account to charge, as `sbatch --account` takes it. By default the site's.
const ACCOUNT: &str = "howdah.slurm.account";
/// The cores of each worker, for `--cpus-per-task`. By default those of one task, times `howdah.threads` if that is
/// set.
const CORES: &str = "howdah.slurm.cores";
/// How workers are started: `sbatch` or `srun`. The default, `auto`, is `srun` inside an allocation and `sbatch`
/// elsewhere.
const LAUNCH: &str = "howdah.slurm.launch";
/// The memory of each worker, such as `16g`, for `--mem`. By default a task's `mapreduce.map.memory.mb` or
/// `mapreduce.reduce.memory.mb` times the tasks that run at once in it, or else the site's default.
const MEMORY: &str = "howdah.slurm.memory";
/// More options for `sbatch`, quoted as in a shell, such as `--qos=long`. They override what the other keys ask for.
const OPTIONS: &str = "howdah.slurm.options";
/// The first pause between calls of `squeue`, `2s` by default. The pause grows to 15 times that.
const POLL: &str = "howdah.slurm.poll";
/// Lines of bash that run before each worker, such as `module load R`. If one fails, the worker stops.
pub const SETUP: &str = "howdah.slurm.setup";
/// The time limit of each worker, as Slurm writes it: `30`, `4:00:00` or `2-0`. By default the site's.
const TIME: &str = "howdah.slurm.time";
/// The most workers for the maps, and for the reduces; 32 by default. `mapreduce.job.running.map.limit` and
/// `mapreduce.job.running.reduce.limit` can lower it.
const WORKERS: &str = "howdah.slurm.workers";

pub const KEYS: &[&str] = &[
    ACCOUNT,
    CORES,
    LAUNCH,
    MEMORY,
    OPTIONS,
    POLL,
    SETUP,
    TIME,
    WORKERS,
    // Like `howdah.slurm.options`, but only for the Slurm job that commits the output.
    "howdah.slurm.commit.options",
    // Like `howdah.slurm.options`, but only for the map workers, such as `--gres=gpu:1`.
    "howdah.slurm.map.options",
    // Like `howdah.slurm.options`, but only for the reduce workers.
    "howdah.slurm.reduce.options",
    // How many times workers are started for the tasks that are left, before the job fails; 3 by default.
    "howdah.slurm.rounds",
    // How long to wait for a file that another node wrote to become visible; `60s` by default.
    "howdah.slurm.storage-wait",
];

/// Options that would break the chain of jobs or hide it from `squeue`, with their short forms.
const RESERVED: [(&str, &str); 6] = [
    ("--array", "-a"),
    ("--clusters", "-M"),
    ("--job-name", "-J"),
    ("--test-only", "--test-only"),
    ("--wait", "-W"),
    ("--wrap", "--wrap"),
];
const SECOND: Duration = Duration::from_secs(1);

/// Reads the runner's keys from a job's configuration.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a Configuration);

impl Settings<'_> {
    /// Hadoop's site files say 0 or -1 for "not set".
    fn positive(self, key: &str) -> Result<Option<usize>> {
        Ok(self.0.parse::<i64>(key)?.and_then(|number| number.try_into().ok()).filter(|&number| number > 0))
    }

    fn text(self, key: &str) -> Result<Option<String>> {
        Ok(self.0.get_public(key)?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn has_role(self, role: &str) -> Result<bool> {
        Ok(self.0.get_raw(keys::ROLE)?.as_deref() == Some(role))
    }

    /// Finds a wrong value at submission, before a worker would.
    pub fn check(self) -> Result<()> {
        Step::ALL.into_iter().try_for_each(|step| self.sbatch_options(step).map(drop))
    }

    /// The allocation that this process is in, if its workers are to run there.
    pub fn allocation(self) -> Result<Option<String>> {
        let present = std::env::var("SLURM_JOB_ID").ok().filter(|id| !id.is_empty());
        match self.text(LAUNCH)?.as_deref().unwrap_or("auto") {
            _ if self.has_role("guest")? && present.is_some() => Ok(present),
            "sbatch" => Ok(None),
            "srun" if present.is_none() => {
                bail!(Config, "{LAUNCH} is srun, and this is not inside an allocation")
            }
            "srun" | "auto" => Ok(present),
            other => bail!(Config, "{LAUNCH} is {other:?}, but must be auto, sbatch or srun"),
        }
    }

    /// The first pause between two calls of `squeue`.
    pub fn poll(self) -> Result<Duration> {
        Ok(self.0.duration(POLL, SECOND)?.unwrap_or(2 * SECOND).clamp(SECOND / 10, 3600 * SECOND))
    }

    pub fn setup(self) -> Result<Option<String>> {
        self.text(SETUP)
    }

    fn cores_per_task(self, kind: TaskKind) -> Result<usize> {
        Ok(self.positive(&format!("mapreduce.{}.cpu.vcores", Step::Tasks(kind)))?.unwrap_or(1))
    }

    fn cores_per_worker(self, kind: TaskKind) -> Result<usize> {
        let per_task = self.cores_per_task(kind)?;
        let usual = per_task.saturating_mul(self.positive(keys::THREADS)?.unwrap_or(1));
        Ok(self.positive(CORES)?.unwrap_or(usual).max(per_task))
    }

    fn tasks_per_worker(self, kind: TaskKind) -> Result<usize> {
        Ok(self.cores_per_worker(kind)? / self.cores_per_task(kind)?)
    }

    /// How many workers `tasks` get, before the site's limits.
    pub fn workers(self, kind: TaskKind, tasks: usize) -> Result<usize> {
        let slots = self.tasks_per_worker(kind)?;
        let running = format!("mapreduce.job.running.{}.limit", Step::Tasks(kind));
        let allowed = self.positive(&running)?.map_or(usize::MAX, |tasks| (tasks / slots).max(1));
        Ok(tasks.div_ceil(slots).min(allowed).min(self.positive(WORKERS)?.unwrap_or(32)))
    }

    /// How many tasks run at once if every worker starts.
    pub fn slots(self, kind: TaskKind) -> Result<usize> {
        Ok(self.workers(kind, usize::MAX)?.saturating_mul(self.tasks_per_worker(kind)?))
    }

    /// The resources of a step, and then the user's own options, which so beat them.
    pub fn sbatch_options(self, step: Step) -> Result<Vec<String>> {
        let hosts_jobs = step != Step::Commit && self.has_role("host")?;
        let mut options = match hosts_jobs {
            true => vec![format!("--ntasks={}", self.hosted_workers()?)],
            false => vec!["--nodes=1".to_owned(), "--ntasks=1".into()],
        };
        options.push("--requeue".into());
        let queue = self.text(keys::QUEUE)?.filter(|queue| queue != "default");
        for (name, value) in
            [("partition", queue), ("account", self.text(ACCOUNT)?), ("time", self.text(TIME)?)]
        {
            options.extend(value.map(|value| format!("--{name}={value}")));
        }
        let mut own = Vec::new();
        for key in [OPTIONS.to_owned(), format!("howdah.slurm.{step}.options")] {
            own.extend(self.own_options(&key)?);
        }
        if let Step::Tasks(kind) = step {
            options.push(format!("--cpus-per-task={}", self.cores_per_worker(kind)?));
            // Slurm refuses two ways of asking for memory.
            let is_asked = own.iter().any(|option| option.starts_with("--mem-per-"));
            let cores = self.cores_per_worker(kind)? as u64;
            options.extend(self.megabytes(kind)?.filter(|_| !is_asked).map(|size| match hosts_jobs {
                // Several workers may share a node.
                true => format!("--mem-per-cpu={}M", size.div_ceil(cores)),
                false => format!("--mem={size}M"),
            }));
        }
        Ok([options, own].concat())
    }

    /// A host's workers must all start at once, so by default they are no more than the cluster can hold.
    fn hosted_workers(self) -> Result<usize> {
        let (wanted, cores) =
            (self.workers(TaskKind::Map, usize::MAX)?, self.cores_per_worker(TaskKind::Map)?);
        let size =
            self.positive(WORKERS)?.is_none().then(crate::commands::size_of_cluster).and_then(Result::ok);
        Ok(size.map_or(wanted, |(nodes, all)| wanted.min(all / nodes.max(1) / cores * nodes).max(1)))
    }

    fn megabytes(self, kind: TaskKind) -> Result<Option<u64>> {
        match self.0.size(MEMORY)? {
            Some(bytes @ ..0x10_0000) => bail!(Config, "{MEMORY} is {bytes} bytes; give it a unit, as in 8g"),
            Some(bytes) => Ok(Some(bytes.div_ceil(1 << 20))),
            None => {
                let slots = self.tasks_per_worker(kind)?;
                let per_task = self.positive(&format!("mapreduce.{}.memory.mb", Step::Tasks(kind)))?;
                Ok(per_task.map(|megabytes| megabytes.saturating_mul(slots) as u64))
            }
        }
    }

    fn own_options(self, key: &str) -> Result<Vec<String>> {
        let Some(words) = shlex::split(&self.text(key)?.unwrap_or_default()) else {
            bail!(Config, "{key} has a quote that is not closed")
        };
        for word in &words {
            let is_it = |(long, short): &&(&str, &str)| {
                word.split('=').next() == Some(long) || word.starts_with(short)
            };
            if let Some((long, _)) = RESERVED.iter().find(is_it) {
                bail!(
                    Config,
                    "{key} holds {long}, which would keep Howdah from running or following the job"
                );
            }
        }
        Ok(words)
    }
}

/// Gives a job the cores, memory and disk that Slurm gave this worker, unless the job names its own.
pub fn fit_to_node(conf: &mut Configuration, kind: TaskKind) -> Result<()> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let number = |name| variable(name)?.parse::<u64>().ok().filter(|&number| number > 0);
    let cores = number("SLURM_CPUS_ON_NODE").unwrap_or(1);
    if !conf.is_explicit(keys::THREADS)? {
        conf.set(keys::THREADS, (cores / Settings(conf).cores_per_task(kind)? as u64).max(1));
    }
    let megabytes = number("SLURM_MEM_PER_NODE").or_else(|| Some(number("SLURM_MEM_PER_CPU")? * cores));
    if let (Some(megabytes), false) = (megabytes, conf.is_explicit(keys::MEMORY)?) {
        // A quarter, as on a machine of one's own: children and the page cache need the rest.
        conf.set(keys::MEMORY, resources::memory(conf)?.min((megabytes / 4).max(1) << 20));
    }
    let is_disk_chosen = conf.is_explicit(keys::LOCAL_DIR)? || conf.is_explicit("hadoop.tmp.dir")?;
    if let Some(disk) = variable("SLURM_TMPDIR").or(variable("TMPDIR")).filter(|_| !is_disk_chosen) {
        conf.set(keys::LOCAL_DIR, format!("{disk}/howdah-{}", howdah_core::host::user_name()));
    }
    Ok(())
}
