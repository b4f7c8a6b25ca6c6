//! What is left to do once a job has ended. The job carries it, so that `howdah resume` can finish the command.

use std::collections::BTreeMap;

use howdah_core::conf::is_secret;
use howdah_core::fs::FsPath;
use howdah_core::{Configuration, Context, Result, keys};
use serde::{Deserialize, Serialize};

use crate::{Options, step};

const SEQUEL: &str = "howdah.mr.sequel";

/// One command, or what remains of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub options: Options,
    /// An earlier job's output, which is the input in place of the options' own, and is removed at the end.
    pub interim: Option<FsPath>,
    /// The fields that name its folders, which the output gets too.
    pub mirrored: Vec<String>,
    /// Whether its lines come of columns, and so have their escapes.
    pub is_escaped: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Next {
    #[default]
    Nothing,
    /// Print the job's output, or this many lines of it.
    Print(Option<u64>),
    Run(Box<Request>),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sequel {
    pub next: Next,
    /// The job's input, if an earlier job wrote it.
    pub spent: Option<FsPath>,
    /// What the command line had set, for the next job.
    settings: BTreeMap<String, String>,
}

impl Sequel {
    pub fn new(command: &Configuration, next: Next, spent: Option<FsPath>) -> Result<Self> {
        let mut settings = BTreeMap::new();
        for key in command.keys()?.into_iter().filter(|_| matches!(next, Next::Run(_))) {
            if command.is_overlaid(&key) && !is_secret(&key) && key != keys::REPORT_JSON {
                settings.extend(command.get_raw(&key)?.map(|value| (key, value)));
            }
        }
        Ok(Self { next, spent, settings })
    }

    pub fn of(conf: &Configuration) -> Result<Option<Self>> {
        step::load(conf, SEQUEL)
    }

    pub fn store(&self, conf: &mut Configuration) -> Result<()> {
        step::store(conf, SEQUEL, self)
    }

    /// The first command's settings, below those of `now`.
    pub fn context(&self, now: &Context) -> Context {
        let mut conf = now.conf().clone();
        for (key, value) in self.settings.iter().filter(|(key, _)| !now.conf().is_overlaid(key)) {
            conf.set(key, value);
        }
        now.with_conf(conf)
    }
}
