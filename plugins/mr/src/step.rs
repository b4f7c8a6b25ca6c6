//! What the tasks of one job do, as its configuration holds it.

use howdah_core::for_flows::HotKeys;
use howdah_core::format::SchemaNeed;
use howdah_core::fs::FsPath;
use howdah_core::{Configuration, Result, ResultExt, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::field::{Field, KeyField};
use crate::sides::Command;
use crate::spread::Spread;

/// The version of what is stored under `howdah.mr`, and of the keys in the job's map output.
const VERSION: (&str, u32) = ("howdah.mr.version", 1);
const STEP: &str = "howdah.mr.step";
/// It has a key of its own, as a job that is resumed may get another.
pub const REDUCE: &str = "howdah.mr.reduce";
/// The columns that the mappers get, where a number stood for a name that only the input could tell.
pub const READS: &str = "howdah.mr.reads";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub columns: Vec<Field>,
    /// Whether the columns make a JSON object, and not a line with tabs.
    pub keeps_names: bool,
    pub map: Option<String>,
    /// In a flow: all the commands of the mapper, which ends with `map`.
    pub commands: Vec<Command>,
    /// In a join: how each input is read and keyed.
    pub sides: Vec<Step>,
    /// In one of those: its name for messages, and what stands in front of its lines.
    pub side: Option<String>,
    pub tag: Option<String>,
    pub combine: Option<String>,
    #[serde(skip)]
    pub reduce: Option<String>,
    /// Whether one mapper, or one reducer, gets all that the user means it to, and so may stop reading.
    pub is_map_whole: bool,
    pub is_reduce_whole: bool,
    /// A key is the folder that these name, then `groups`, then `order`.
    pub folders: Vec<(String, Field)>,
    pub groups: Vec<KeyField>,
    pub order: Vec<KeyField>,
    pub spread: Spread,
    /// The keys of a whole order that lie in several parts.
    #[serde(default, skip_serializing_if = "HotKeys::is_empty")]
    pub hot_keys: HotKeys,
    pub has_shuffle: bool,
    pub limit: Option<u64>,
    /// Whether the input's schema has shown that its fields exist.
    pub are_fields_stated: bool,
    /// Whether records keep their offsets, for a writer of rows to name in its errors.
    pub keeps_offsets: bool,
    /// Each record goes into the folder in which its file lies below this one.
    pub mirrors: Option<FsPath>,
    /// Tasks write what they infer of their rows' schema, in place of the rows.
    pub surveys: Option<SchemaNeed>,
}

impl Step {
    pub fn of(conf: &Configuration) -> Result<Self> {
        let Some(step) = load::<Self>(conf, STEP)? else {
            bail!(Config, "only `howdah mr` makes such a job")
        };
        Ok(Self { reduce: load(conf, REDUCE)?, ..step })
    }

    pub fn store(&self, conf: &mut Configuration) -> Result<()> {
        self.reduce.iter().try_for_each(|command| store(conf, REDUCE, command))?;
        store(conf, READS, &self.sides.iter().chain([self]).map(|own| &own.columns).collect::<Vec<_>>())?;
        store(conf, STEP, self)
    }

    /// This step as the mapper of one of its sides does it.
    pub fn for_side(&self, side: &Self) -> Self {
        let Self { columns, map, commands, side, tag, folders, groups, order, are_fields_stated, .. } =
            side.clone();
        Self {
            columns,
            map,
            commands,
            side,
            tag,
            folders,
            groups,
            order,
            are_fields_stated,
            sides: Vec::new(),
            ..self.clone()
        }
    }

    pub fn has_key_fields(&self) -> bool {
        !(self.folders.is_empty() && self.groups.is_empty() && self.order.is_empty())
    }

    /// Whether keys come from the input's records, and not from the lines that the first command prints or reads.
    pub fn keys_the_input(&self) -> bool {
        self.map.is_none() && (self.combine.is_none() || self.columns.is_empty())
    }
}

/// As JSON, which holds any command. With no dollar sign in it, nothing is taken for a variable of Hadoop's.
pub fn store(conf: &mut Configuration, key: &str, value: &impl Serialize) -> Result<()> {
    conf.set(VERSION.0, VERSION.1);
    conf.set(key, serde_json::to_string(value)?.replace('$', "\\u0024"));
    Ok(())
}

pub fn load<T: DeserializeOwned>(conf: &Configuration, key: &str) -> Result<Option<T>> {
    if conf.parse::<u32>(VERSION.0)?.is_some_and(|version| version > VERSION.1) {
        bail!(VersionMismatch, "a later release of Howdah made this job");
    }
    conf.get_raw(key)?.map(|text| serde_json::from_str(&text)).transpose().context(|| key)
}
