//! A command as a stage of the job.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use howdah_core::conf::is_secret;
use howdah_core::job::CLIENT_FOLDER;
use howdah_core::record::{Batch, RecordSink, RecordSource, RecordTypes};
use howdah_core::task::{Operator, Stage};
use howdah_core::{Configuration, Result, ResultExt, Task, bail, keys};

use crate::child::Launch;
use crate::command;
use crate::environment::JobEnvironment;
use crate::exchange::{Exchange, Rules};
use crate::keys::{EXIT_IS_FAILURE, JOIN_DELAY, MAY_STOP_READING, Role};
use crate::program::Search;
use crate::protocol::{Decoder, Encoder};
use crate::unread::EarlyExit;
use crate::warnings::Warnings;

pub struct PipedStage {
    role: Role,
    name: String,
    words: Vec<String>,
    rules: Rules,
    encoder: Encoder,
    decoder: Decoder,
    drops_idle_output: bool,
    environment: OnceLock<Result<JobEnvironment>>,
}

impl PipedStage {
    pub fn new(conf: &Configuration, role: Role) -> Result<Self> {
        let command = command::decode(&conf.require(role.command_key())?);
        let words = command::words(&command);
        Self::of_words(conf, role, &command, words, (Encoder::new(conf, role)?, Decoder::new(conf, role)?))
    }

    /// A command for the shell that reads and prints lines. `is_whole` says that it alone gets all of the job's.
    pub fn of_lines(conf: &Configuration, role: Role, command: &str, is_whole: bool) -> Result<Self> {
        let mut conf = conf.clone();
        // With no groups to leave out, `head` is as plain as in a pipeline.
        if is_whole {
            conf.set(MAY_STOP_READING, 0);
        }
        let protocol = (Encoder::of_lines(), Decoder::of_lines(&conf)?);
        let mut stage = Self::of_words(&conf, role, command, command::in_shell(command), protocol)?;
        stage.rules.early_exit.has_groups = role == Role::Reducer && !is_whole;
        Ok(Self { drops_idle_output: stage.drops_idle_output && !is_whole, ..stage })
    }

    fn of_words(
        conf: &Configuration,
        role: Role,
        command: &str,
        words: Vec<String>,
        (encoder, decoder): (Encoder, Decoder),
    ) -> Result<Self> {
        if words.is_empty() || command.trim().is_empty() {
            bail!(Usage, "the {role} is an empty command");
        }
        let wait = |key| {
            Result::<_>::Ok(conf.duration(key, Duration::from_millis(1))?.filter(|wait| !wait.is_zero()))
        };
        let rules = Rules {
            timeout: wait(keys::TASK_TIMEOUT)?,
            join_delay: wait(JOIN_DELAY)?,
            exit_is_failure: conf.flag(EXIT_IS_FAILURE, true)?,
            early_exit: EarlyExit::new(conf, role, encoder.sends_whole_files())?,
            warnings: Warnings::default(),
        };
        let name = format!("the {role} `{command}`");
        let drops_idle_output = role == Role::Reducer;
        Ok(Self {
            role,
            name,
            words,
            rules,
            encoder,
            decoder,
            drops_idle_output,
            environment: OnceLock::new(),
        })
    }

    fn launch(&self, task: &Task) -> Result<Launch> {
        let side = if self.role == Role::Reducer { "reduce" } else { "map" };
        let environment = self.environment.get_or_init(|| JobEnvironment::new(task.conf(), side));
        let variables = environment.as_ref().map_err(Clone::clone)?.for_task(task)?;
        let started_in =
            task.conf().get_raw(CLIENT_FOLDER)?.map(PathBuf::from).filter(|folder| folder.is_dir());
        let folder =
            task.work_folder().map(Into::into).or(started_in).map_or_else(std::env::current_dir, Ok)?;
        let path = variables.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
        let search = Search { folder: &folder, path: &path.unwrap_or_else(|| "/usr/bin:/bin".into()) };
        let program = search.find(&self.words[0]).context(|| format!("the {} cannot start", self.role))?;
        Ok(Launch { program, arguments: self.words[1..].to_vec(), folder, variables })
    }
}

impl Stage for PipedStage {
    fn start<'a>(&'a self, task: &'a Task) -> Result<Box<dyn Operator + 'a>> {
        Ok(Box::new(Piping { stage: self, task, launch: self.launch(task)? }))
    }

    fn output_types(&self) -> Option<RecordTypes> {
        Some(self.decoder.types())
    }

    fn write_reproduction(&self, task: &Task, input: &mut dyn RecordSource, folder: &Path) -> Result<bool> {
        let (mut file, mut batch, mut bytes) =
            (File::create(folder.join("input"))?, Batch::default(), Vec::new());
        while input.refill(&mut batch)? {
            file.write_all(self.encoder.encode(&batch, &mut bytes)?)?;
        }
        let Launch { program, arguments, folder: work, variables } = self.launch(task)?;
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
        let mut script = format!(
            "#!/bin/sh\n# Runs the {} of {} on its input. Arguments replace the command, as in: ./run.sh python3 -m trace --trace map.py\n\
             [ $# -gt 0 ] || set -- {} {}\ncd {} || exit\nexec env",
            self.role,
            task.attempt().task(),
            quoted(&program)?,
            shlex::try_join(arguments.iter().map(String::as_str))?,
            quoted(&work)?,
        );
        for (name, value) in variables.iter().filter(|(name, _)| !is_secret(name)) {
            script += &format!(" \\\n  {}", shlex::try_quote(&format!("{name}={value}"))?);
        }
        script += &format!(" \\\n  \"$@\" < {}\n", quoted(&folder.join("input"))?);
        fs::write(folder.join("run.sh"), script)?;
        fs::set_permissions(folder.join("run.sh"), fs::Permissions::from_mode(0o700))?;
        Ok(true)
    }
}

struct Piping<'a> {
    stage: &'a PipedStage,
    task: &'a Task,
    launch: Launch,
}

impl Operator for Piping<'_> {
    fn process(&mut self, input: &mut dyn RecordSource, output: &mut dyn RecordSink) -> Result<()> {
        let PipedStage { name, rules, encoder, decoder, .. } = self.stage;
        let (mut batch, mut bytes) = (Batch::default(), Vec::new());
        let mut has_input = input.refill(&mut batch)?;
        let is_idle_reducer = self.stage.drops_idle_output && !has_input;
        let mut dropped = Dropped(self.task);
        let output: &mut dyn RecordSink = if is_idle_reducer { &mut dropped } else { &mut *output };
        let mut exchange = Exchange::start((name, rules, decoder), &self.launch, self.task, output)?;
        let mut is_first = true;
        while has_input {
            let encoded = encoder.encode(&batch, &mut bytes)?;
            let may_hide_records =
                std::mem::take(&mut is_first) && batch.len() > 1 && rules.early_exit.is_exact();
            let wants_more =
                if may_hide_records { exchange.send_in_step(encoded)? } else { exchange.send(encoded)? };
            has_input = wants_more && input.refill(&mut batch)?;
        }
        exchange.finish()
    }
}

/// Hadoop drops what a reducer writes when it got no record. So do we, but we count it.
struct Dropped<'a>(&'a Task);

impl RecordSink for Dropped<'_> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if !batch.is_empty() {
            self.0
                .counter("Streaming", "Records dropped from reducers that had no input")?
                .add(batch.len() as i64);
        }
        Ok(())
    }
}
