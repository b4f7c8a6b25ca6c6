//! A step once it is checked: the form in which it travels to the process that drives the flow.

use std::collections::BTreeMap;

use clap::{CommandFactory, Parser};
use howdah_core::conf::is_secret;
use howdah_core::for_flows::{TYPO, nearest};
use howdah_core::format::OutputFormat;
use howdah_core::fs::FsPath;
use howdah_core::job::JobProgram;
use howdah_core::{Context, Error, Result, ResultExt, bail, error};
use howdah_mr::{Options, Side};
use serde::{Deserialize, Serialize};

use crate::graph::shipped_name;
use crate::{Input, Keeping, Step};

const JOB_OPTIONS: [&str; 4] = ["from", "overwrite", "parts", "to"];
pub const INPUT_OPTIONS: [&str; 5] = ["columns", "from", "group-by", "map", "tag"];
/// Options of `howdah mr` that a step has in another form, or that belong to the whole flow.
const NOT_OPTIONS: [&str; 9] =
    ["depends", "env", "file", "force", "help", "output", "reuse", "runner", "verbose"];
pub const ENV_PREFIX: &str = "howdah.streaming.env.";
/// Starts the name of a shipped file that the step's settings already sum up. It may be all the step's input.
#[doc(hidden)]
pub const CARGO: &str = "__howdah_";
const LONGEST_NAME: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// How a message names it, with its line if it has one.
    pub place: String,
    pub job: Option<JobCall>,
    /// Those that its sides do not hold.
    pub options: Options,
    pub feeds: Vec<Feed>,
    pub conf: BTreeMap<String, String>,
    pub files: Vec<String>,
    pub depends: Vec<String>,
    /// The nodes whose outputs its code reads by itself.
    pub awaited: Vec<usize>,
    pub variables: Vec<String>,
    pub output: Option<FsPath>,
    pub overwrite: bool,
    pub keeping: Keeping,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobCall {
    pub name: String,
    pub arguments: Vec<String>,
}

/// One input, and how it is read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Feed {
    pub origin: Origin,
    pub side: Side,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Files(String),
    /// The result of the node at this place in the graph, which is an earlier one.
    Step(usize),
}

impl Feed {
    pub fn step(&self) -> Option<usize> {
        if let Origin::Step(index) = self.origin { Some(index) } else { None }
    }
}

/// The options that a step of commands takes, and whether each has a value.
pub fn command_options() -> BTreeMap<String, bool> {
    let command = Options::command();
    let named =
        command.get_arguments().filter_map(|own| Some((own.get_long()?, own.get_action().takes_values())));
    named
        .filter(|(name, _)| !NOT_OPTIONS.contains(name))
        .map(|(name, has_value)| (name.into(), has_value))
        .collect()
}

/// The error for a `thing` called `name` that is none of `known`.
pub fn unknown<'a>(thing: &str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let hint = match nearest(name, known.clone().map(|own| (own, own)), TYPO) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("there are {}", known.take(40).collect::<Vec<_>>().join(", ")),
    };
    error!(Usage, "there is no {thing} `{}`; {hint}", name.escape_debug())
}

fn check_keys<'a>(
    given: &BTreeMap<String, String>,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<()> {
    let odd = given.keys().find(|key| !known.clone().any(|own| own == *key));
    odd.map_or(Ok(()), |key| Err(unknown("key", key, known)))
}

pub fn parse_options(options: &BTreeMap<String, String>, known: &BTreeMap<String, bool>) -> Result<Options> {
    let mut words = vec!["mr".to_owned()];
    for (name, value) in options {
        match (known.get(name), value.as_str()) {
            (Some(false), "true") => words.push(format!("--{name}")),
            (Some(false), "false") | (None, _) => {}
            (Some(false), _) => bail!(Usage, "`{name}` is true or false"),
            (Some(true), _) if value.trim().is_empty() => bail!(Usage, "`{name}` is empty"),
            (Some(true), _) => words.push(format!("--{name}={value}")),
        }
    }
    Options::try_parse_from(words).map_err(|refusal| {
        let text = refusal.to_string();
        let reason = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        error!(Usage, "{}", reason.split_whitespace().collect::<Vec<_>>().join(" "))
    })
}

/// The settings that `NAME=VALUE` stand for, and the names that are only declared.
pub fn split_variables(variables: &[String]) -> Result<(BTreeMap<String, String>, Vec<String>)> {
    let (mut conf, mut declared) = (BTreeMap::new(), Vec::new());
    for variable in variables {
        match variable.split_once('=') {
            _ if variable.is_empty() || variable.starts_with('=') => {
                bail!(Usage, "`env` takes NAME or NAME=VALUE")
            }
            Some((name, value)) => drop(conf.insert(format!("{ENV_PREFIX}{name}"), value.to_owned())),
            None => declared.push(variable.clone()),
        }
    }
    Ok((conf, declared))
}

fn check_name(role: &str, name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
    if !(1..=LONGEST_NAME).contains(&name.len()) || name.starts_with('-') || !name.chars().all(is_plain) {
        bail!(
            Usage,
            "`{}` cannot be {role}: use up to {LONGEST_NAME} letters, digits, `-` and `_`",
            name.escape_debug()
        );
    }
    Ok(())
}

impl Step {
    pub(crate) fn place(&self) -> String {
        self.place_of(&self.place)
    }

    pub(crate) fn place_of(&self, line: &Option<String>) -> String {
        let line = line.as_ref().or(self.place.as_ref());
        format!("{}step {}", line.map_or(String::new(), |line| format!("{line}: ")), self.name.escape_debug())
    }
}

impl Node {
    /// `index_of` finds the steps that it reads, and `known` are the [`command_options`].
    pub fn of(
        context: &Context,
        step: &Step,
        known: &BTreeMap<String, bool>,
        index_of: impl Fn(&str) -> usize,
    ) -> Result<Self> {
        let mut node = Self::without_feeds(context, step, known).context(|| step.place())?;
        for input in &step.inputs {
            let origin = input
                .path
                .strip_prefix('@')
                .map_or_else(|| Origin::Files(input.path.clone()), |name| Origin::Step(index_of(name)));
            let side = side_of(step, input, known).context(|| step.place_of(&input.place))?;
            node.feeds.push(Feed { origin, side });
        }
        node.awaited = step.depends.iter().filter_map(|own| own.strip_prefix('@')).map(index_of).collect();
        Ok(node)
    }

    fn without_feeds(context: &Context, step: &Step, known: &BTreeMap<String, bool>) -> Result<Self> {
        check_name("a step's name", &step.name)?;
        match &step.job {
            Some(name) => {
                context.plugin::<dyn JobProgram>(name)?;
                check_keys(&step.options, JOB_OPTIONS.into_iter()).context(|| "with `job`")?
            }
            None if !step.arguments.is_empty() => bail!(Usage, "only a `job` takes arguments"),
            None => check_keys(&step.options, known.keys().map(String::as_str))?,
        }
        if step.inputs.is_empty() && !step.files.iter().any(|item| shipped_name(item).starts_with(CARGO)) {
            bail!(Usage, "it needs an input");
        }
        let (mut conf, declared) = split_variables(&step.variables)?;
        conf.extend(step.conf.clone());
        let assigned = step.arguments.iter().filter_map(|word| Some(word.split_once('=')?.0));
        if let Some(key) = conf.keys().map(String::as_str).chain(assigned).find(|key| is_secret(key)) {
            bail!(
                Usage,
                "a flow's steps are stored with its job, so give the secret on the command line: -D {key}=…"
            );
        }
        if step.output.as_deref().is_some_and(|folder| ["", "-", "/dev/stdout"].contains(&folder)) {
            bail!(Usage, "its output must be a folder");
        }
        let mut options = parse_options(&step.options, known)?;
        options.to.iter().try_for_each(|name| context.plugin::<dyn OutputFormat>(name).map(drop))?;
        Ok(Self {
            name: step.name.clone(),
            place: step.place(),
            job: step.job.clone().map(|name| JobCall { name, arguments: step.arguments.clone() }),
            overwrite: std::mem::take(&mut options.overwrite),
            options: without_side(options),
            feeds: Vec::new(),
            conf,
            files: step.files.clone(),
            depends: step.depends.iter().filter(|own| !own.starts_with('@')).cloned().collect(),
            awaited: Vec::new(),
            variables: declared,
            keeping: step.keeping.clone(),
            output: step.output.as_ref().map(|folder| context.storage().qualify(folder)).transpose()?,
        })
    }

    /// Where it writes, if its result is not kept.
    pub fn passing_folder(&self) -> Option<FsPath> {
        let Keeping::PassingIn(folder) = &self.keeping else { return None };
        Some(self.output.clone().unwrap_or_else(|| folder.join(&self.name)))
    }

    pub fn is_passing(&self) -> bool {
        matches!(self.keeping, Keeping::PassingIn(_))
    }

    /// The settings of `flow` under its own.
    pub fn context(&self, flow: &Context) -> Context {
        let mut conf = flow.conf().clone();
        self.conf.iter().for_each(|(key, value)| conf.set_from(key, value, &self.place));
        flow.with_conf(conf)
    }

    /// Its options with its sides, which have no files yet.
    pub fn mr_options(&self) -> Options {
        let mut options = self.options.clone();
        options.sides = self.feeds.iter().map(|feed| feed.side.clone()).collect();
        options
    }

    /// The steps whose results it reads.
    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.feeds.iter().filter_map(Feed::step).chain(self.awaited.iter().copied())
    }

    /// The other steps whose mappers run inside its own.
    pub fn fused(&self) -> impl Iterator<Item = &str> {
        let commands = self.feeds.iter().flat_map(|feed| &feed.side.commands);
        commands.map(|command| command.step.as_str()).filter(|&step| step != self.name)
    }
}

/// A change to what a [`Side`] holds then shows in one place.
pub fn without_side(mut options: Options) -> Options {
    (options.from, options.map, options.columns, options.group_by) = Default::default();
    options
}

fn side_of(step: &Step, input: &Input, known: &BTreeMap<String, bool>) -> Result<Side> {
    let is_allowed = |key: &&str| step.job.is_none() || ["from", "tag"].contains(key);
    check_keys(&input.options, INPUT_OPTIONS.into_iter().filter(is_allowed))?;
    if ["", "-", "/dev/stdin"].contains(&input.path.as_str()) {
        bail!(Usage, "an input must be a path or @STEP, as what a pipe gave cannot be had again");
    }
    let all = step.options.clone().into_iter().chain(input.options.clone()).collect();
    let tag = input.options.get("tag").cloned();
    tag.iter().try_for_each(|tag| check_name("a tag", tag))?;
    Ok(Side { tag, ..Side::of(&parse_options(&all, known)?, &step.name) })
}
