//! A runner whose "cluster" is background processes of this machine. A job goes on when its client has left.
//!
//! ```text
//! howdah run wordcount -libjars libbackground_runner.so --runner background in out
//! ```
//!
//! A real one hands the same script to its scheduler, and asks that whether it still runs.

use std::fmt::Write;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use howdah_core::job::TaskKind;
use howdah_core::protocol::cluster::{self, Cluster, Liveness, PerKind, Round, Run, Step};
use howdah_core::protocol::worker;
use howdah_core::{Configuration, Registry, Result, error, keys};

const WORKERS: usize = 2;

howdah_dynamic::export_plugins!(register);

fn register(registry: &mut Registry) -> Result<()> {
    cluster::register(registry, "background", "processes that outlive the client", |_| Ok(Background))
}

struct Background;

impl Cluster for Background {
    fn check(&self, _: &Configuration) -> Result<usize> {
        Ok(WORKERS)
    }

    fn describe(&self, run: &Run, round: &Round) -> Result<String> {
        let mut script = String::new();
        for step in Step::ALL {
            for index in 0..if step == Step::Commit { 1 } else { WORKERS } {
                let (arguments, log) =
                    (run.arguments(round, step), format!("{}-{step}-{index}", round.number));
                writeln!(
                    script,
                    r#"printf %s "$ORDER" | "$PROGRAM" {arguments} {index} >"$LOGS/{log}" 2>&1 &"#
                )?;
            }
            script += "wait\n";
        }
        Ok(script)
    }

    fn start(&self, run: &Run, round: &Round) -> Result<()> {
        let folder = run.local_folder()?.ok_or_else(|| error!(Config, "staging must be on local disk"))?;
        fs::create_dir_all(run.log_folder()?)?;
        // The shell holds this lock as its stdin, and so for as long as it lives.
        let alive = File::create(folder.join("alive"))?;
        alive.lock_shared()?;
        let mut shell = Command::new("sh")
            .args(["-c", &self.describe(run, round)?])
            .env(worker::VARIABLE, run.folder().as_str())
            .env("ORDER", run.order()?)
            .env("PROGRAM", folder.join("job.bin"))
            .env("LOGS", run.log_folder()?)
            .stdin(alive)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        fs::write(folder.join("group"), shell.id().to_string())?;
        std::thread::spawn(move || shell.wait());
        run.open(round, PerKind { maps: WORKERS, reduces: WORKERS })
    }

    fn look(&self, run: &Run, _accepted: u64, _is_stopping: bool) -> Liveness {
        if is_alive(run) { Liveness::Alive(None) } else { Liveness::Gone { has_completed: false } }
    }

    fn stop(&self, run: &Run) -> Result<()> {
        if let Some(folder) = run.local_folder()?.filter(|_| is_alive(run)) {
            let group = fs::read_to_string(folder.join("group"))?;
            Command::new("sh").args(["-c", r#"kill -TERM "-$0""#, &group]).status()?;
        }
        Ok(())
    }

    fn fit(&self, conf: &mut Configuration, _: TaskKind) -> Result<()> {
        conf.set(keys::MEMORY_SHARERS, WORKERS);
        Ok(())
    }

    fn size(&self) -> Result<(usize, usize)> {
        Ok((1, WORKERS))
    }
}

fn is_alive(run: &Run) -> bool {
    let lock = run.local_folder().ok().flatten().and_then(|folder| File::open(folder.join("alive")).ok());
    lock.is_some_and(|file| file.try_lock().is_err())
}
