//! Settings in layers, with Hadoop's keys, files and rules.
//!
//! ```
//! # fn main() -> howdah_core::Result<()> {
//! let mut conf = howdah_core::Configuration::defaults();
//! conf.set("mapred.reduce.tasks", 4);
//! conf.set("label", "${mapreduce.job.reduces} reducers");
//! assert_eq!(conf.parse::<u32>("mapreduce.job.reduces")?, Some(4));
//! assert_eq!(conf.require("label")?, "4 reducers");
//! # Ok(())
//! # }
//! ```

mod defaults;
mod entities;
mod expand;
mod explain;
mod layers;
mod mistakes;
mod names;
mod read;
mod secret;
mod typed;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{env, fmt};

pub use explain::{Explanation, Layer};
pub(crate) use mistakes::{idle_settings, key_meant};
pub use names::{current_name, old_names};
pub use secret::is_secret;
pub use typed::FromSetting;

use crate::{Result, ResultExt, error};
use expand::Secrets;
use layers::{Resource, Setting, Source, Table};

/// Settings in layers: built-in defaults, site files, added resources, then the overlay of [`set`] calls.
///
/// Files are read on first use, so any getter may report a bad one. A clone shares what has been read, and
/// changes on its own from then on.
///
/// [`set`]: Self::set
#[derive(Clone)]
pub struct Configuration {
    resources: Vec<Arc<Resource>>,
    table: Arc<OnceLock<Result<Table>>>,
    /// By current name, oldest first. A setting with no value records an `unset`.
    overlay: Arc<BTreeMap<String, Vec<Setting>>>,
}

impl Configuration {
    /// The built-in defaults, then the site files in `HADOOP_CONF_DIR`.
    pub fn new() -> Self {
        let mut conf = Self::defaults();
        if let Some(folder) = env::var_os("HADOOP_CONF_DIR").filter(|folder| !folder.is_empty()) {
            conf.add(Source::SiteFolder(folder.into()));
        }
        conf
    }

    /// The built-in defaults alone, whatever the environment says.
    pub fn defaults() -> Self {
        Self { resources: Vec::new(), table: Arc::default(), overlay: Arc::default() }
    }

    /// Adds a file above the earlier ones. It must exist by the time it is loaded.
    pub fn add_resource(&mut self, path: impl Into<PathBuf>) {
        self.add(Source::File(path.into()));
    }

    /// Adds a document that may hold no include and no DTD. `origin` names it in messages.
    pub fn add_xml(&mut self, origin: &str, xml: Vec<u8>) {
        self.add(Source::Xml { origin: origin.into(), xml: xml.into() });
    }

    fn add(&mut self, source: Source) {
        self.resources.push(Arc::new(Resource::new(source)));
        self.table = Arc::default();
    }

    /// Forgets what was read, so that the next use reads the files again. The overlay stays.
    pub fn reload(&mut self) {
        self.resources.iter_mut().for_each(|resource| *resource = Arc::new(resource.unread()));
        self.table = Arc::default();
    }

    /// Reads the files now, unless that has been done.
    pub fn load(&self) -> Result<()> {
        self.table().map(drop)
    }

    /// Sets a key above every file, even one that made it final.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.set_from(key, value, defaults::PROGRAM);
    }

    /// As [`set`](Self::set), with the origin that `explain` and `job.xml` show, such as `-D`.
    pub fn set_from(&mut self, key: &str, value: impl ToString, origin: &str) {
        self.push_overlay(Setting::new(key, Some(value.to_string()), origin.into()));
    }

    /// Takes a key's value away, whichever layer gave it, until the key is set again.
    pub fn unset(&mut self, key: &str) {
        self.push_overlay(Setting::new(key, None, defaults::PROGRAM.into()));
    }

    /// Gives a key its built-in default again, or no value if it has none.
    pub fn reset(&mut self, key: &str) {
        self.push_overlay(defaults::setting_of(key));
    }

    fn push_overlay(&mut self, setting: Setting) {
        let history = Arc::make_mut(&mut self.overlay).entry(current_name(&setting.name).into()).or_default();
        // One entry per spelling and origin, so that setting a key in a loop takes no more memory.
        history.retain(|earlier| earlier.name != setting.name || earlier.origin != setting.origin);
        history.push(setting);
    }

    /// The value, with its `${references}` expanded. It is not trimmed.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        self.raw(key)?.map(|raw| self.expand(key, raw, Secrets::Expand)).transpose()
    }

    /// The value as it was written.
    pub fn get_raw(&self, key: &str) -> Result<Option<String>> {
        Ok(self.raw(key)?.map(String::from))
    }

    /// As [`get`](Self::get), with a default that is expanded too.
    pub fn get_or(&self, key: &str, default: &str) -> Result<String> {
        self.expand(key, self.raw(key)?.unwrap_or(default), Secrets::Expand)
    }

    /// As [`get`](Self::get), for a key that must have a value.
    pub fn require(&self, key: &str) -> Result<String> {
        self.get(key)?.ok_or_else(|| error!(Config, "{key} is not set"))
    }

    /// As [`get`](Self::get), but safe to show: a secret key has no value, and a reference to a secret key
    /// or variable stays as written.
    pub fn get_public(&self, key: &str) -> Result<Option<String>> {
        let raw = self.raw(key)?.filter(|_| !is_secret(key));
        raw.map(|raw| self.expand(key, raw, Secrets::Keep)).transpose()
    }

    /// Whether the value comes from above the built-in defaults. A trip through `job.xml` keeps the answer.
    pub fn is_explicit(&self, key: &str) -> Result<bool> {
        Ok(self.winner(key)?.is_some_and(|setting| !defaults::is_default(setting)))
    }

    /// Whether the value was given to [`set`](Self::set) or [`set_from`](Self::set_from).
    pub fn is_overlaid(&self, key: &str) -> bool {
        self.overlaid(key).last().is_some_and(|setting| setting.value.is_some())
    }

    /// Whether the two are clones, and neither has been changed since.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table) && Arc::ptr_eq(&self.overlay, &other.overlay)
    }

    /// The current name of every key that has a value, sorted.
    pub fn keys(&self) -> Result<Vec<String>> {
        Ok(self.winners()?.into_iter().map(|(key, _)| key.into()).collect())
    }

    /// What the files hold that has no effect, such as an attempt to override a final key.
    pub fn warnings(&self) -> Result<Vec<String>> {
        Ok(self.table()?.warnings.clone())
    }

    /// The keys that [`to_xml`](Self::to_xml) leaves out, with their raw values.
    pub fn secrets(&self) -> Result<BTreeMap<String, String>> {
        let secrets = self.winners()?.into_iter().filter(|(key, _)| is_secret(key));
        Ok(secrets.filter_map(|(key, setting)| Some((key.into(), setting.value.clone()?))).collect())
    }

    fn table(&self) -> Result<&Table> {
        self.table.get_or_init(|| Table::merge(&self.resources)).as_ref().map_err(Clone::clone)
    }

    fn overlaid(&self, key: &str) -> &[Setting] {
        self.overlay.get(current_name(key)).map_or(&[], Vec::as_slice)
    }

    /// The setting that gives the key its value.
    fn winner(&self, key: &str) -> Result<Option<&Setting>> {
        let (table, key) = (self.table()?, current_name(key));
        let overlaid = self.overlay.get(key).and_then(|history| history.last());
        let last = overlaid.or_else(|| table.keys.get(key)?.winner());
        Ok(last.filter(|setting| setting.value.is_some()))
    }

    fn winners(&self) -> Result<Vec<(&str, &Setting)>> {
        let in_files = self.table()?.keys.iter().filter_map(|(key, own)| Some((key.as_str(), own.winner()?)));
        let overlaid = self.overlay.iter().filter_map(|(key, history)| Some((key.as_str(), history.last()?)));
        let mut winners = BTreeMap::from_iter(in_files);
        winners.extend(overlaid);
        Ok(winners.into_iter().filter(|(_, setting)| setting.value.is_some()).collect())
    }

    fn raw(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.winner(key)?.and_then(|setting| setting.value.as_deref()))
    }

    fn expand(&self, key: &str, raw: &str, secrets: Secrets) -> Result<String> {
        expand::expand(self, raw, secrets).context(|| format!("cannot expand {key}"))
    }
}

impl Default for Configuration {
    fn default() -> Self {
        Self::new()
    }
}

/// Shows no value, and reads no file.
impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resources: Vec<String> = self.resources.iter().map(|resource| resource.origin()).collect();
        f.debug_struct("Configuration")
            .field("resources", &resources)
            .field("overlay", &self.overlay.keys())
            .finish()
    }
}
