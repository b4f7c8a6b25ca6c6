//! Plugins by kind and name.
//!
//! A [`Registry`] is an ordinary value: [`Registry::linked`] fills one from the crates in the binary,
//! and a test can fill one by hand.

pub(crate) mod context;
mod loader;
pub(crate) mod suggest;

use std::any::Any;
use std::sync::Arc;

pub use loader::LibraryLoader;
use serde::Serialize;
pub(crate) use suggest::nearest;

use crate::base::path::FsPath;
use crate::conf::{idle_settings, key_meant};
use crate::{Configuration, Context, Error, Result, bail, error};

/// Marks a trait object as something that a [`Registry`] can hold. Any crate may add a kind.
///
#[doc = include_str!("../../doc/plugin_kind.md")]
pub trait PluginKind: Send + Sync + 'static {
    /// The kind's name as users read it, such as `input format`.
    const KIND: &'static str;
}

type Factory<K> = Box<dyn Fn(&Context) -> Result<Arc<K>> + Send + Sync>;

/// One registered plugin.
#[derive(Clone, Serialize)]
pub struct Plugin {
    kind: &'static str,
    name: String,
    aliases: Vec<String>,
    #[serde(skip)]
    yielded: Vec<String>,
    summary: String,
    version: String,
    origin: String,
    #[serde(skip)]
    factory: Arc<dyn Any + Send + Sync>,
}

impl Plugin {
    /// Describes a plugin of kind `K`. `make` runs only when a job uses it.
    pub fn new<K: PluginKind + ?Sized>(
        name: &str,
        summary: &str,
        make: impl Fn(&Context) -> Result<Arc<K>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind: K::KIND,
            name: name.to_owned(),
            aliases: Vec::new(),
            yielded: Vec::new(),
            summary: summary.to_owned(),
            version: String::new(),
            origin: String::new(),
            factory: Arc::new(Box::new(make) as Factory<K>),
        }
    }

    /// Adds other names, such as Hadoop's classes. A class also answers to its name without the package.
    #[must_use]
    pub fn also(mut self, aliases: &[&str]) -> Self {
        self.aliases.extend(aliases.iter().map(|&alias| alias.to_owned()));
        self
    }

    /// Lets another plugin have these of its names, as one written before this one had them may.
    #[doc(hidden)]
    #[must_use]
    pub fn yielding(mut self, names: &[&str]) -> Self {
        self.yielded.extend(names.iter().map(|&name| name.to_owned()));
        self
    }

    /// Says where a plugin that is not linked came from.
    #[must_use]
    pub fn with_origin(self, origin: &str, version: &str) -> Self {
        Self { origin: origin.to_owned(), version: version.to_owned(), ..self }
    }

    /// The [`PluginKind::KIND`].
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// The short name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its other names.
    pub fn aliases(&self) -> &[String] {
        &self.aliases
    }

    /// What it does, in a line.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The version of the crate that registered it.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The crate that registered it, or the library that it was loaded from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    fn firm_names(&self) -> impl Iterator<Item = &str> {
        self.names().filter(|&name| !self.yielded.iter().any(|yielded| yielded == name))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.aliases.iter().map(String::as_str))
    }
}

/// The plugins and the `howdah.` keys that a program knows.
#[derive(Clone)]
pub struct Registry {
    plugins: Vec<Plugin>,
    keys: Vec<String>,
    libraries: Vec<FsPath>,
}

impl Registry {
    /// Holds nothing at all.
    pub fn empty() -> Self {
        Self { plugins: Vec::new(), keys: Vec::new(), libraries: Vec::new() }
    }

    #[doc(hidden)]
    pub fn add_crate(&mut self, source: &PluginCrate) -> Result<()> {
        let first = self.plugins.len();
        (source.register)(self).map_err(|error| error.context(source.name))?;
        for plugin in &mut self.plugins[first..] {
            plugin.origin = source.name.to_owned();
            plugin.version = source.version.to_owned();
        }
        Ok(())
    }

    /// Adds a plugin. A name that its kind already has is refused.
    pub fn add(&mut self, plugin: Plugin) -> Result<()> {
        for other in self.plugins.iter().filter(|other| other.kind == plugin.kind) {
            if let Some(name) =
                plugin.firm_names().find(|&name| other.firm_names().any(|taken| taken == name))
            {
                let owner = if other.origin.is_empty() { "the same crate" } else { &other.origin };
                bail!(AlreadyExists, "the {} `{name}` is already registered, by {owner}", plugin.kind);
            }
        }
        self.plugins.push(plugin);
        Ok(())
    }

    /// Declares `howdah.` keys, so that a mistyped one gets a suggestion. A final `*` stands for any ending.
    pub fn add_keys(&mut self, keys: &[&str]) {
        self.keys.extend(keys.iter().map(|&key| key.to_owned()));
    }

    /// The declared keys.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Records that plugins were loaded from `file`, which from now on travels with each job.
    pub fn note_library(&mut self, file: FsPath) {
        self.libraries.push(file);
    }

    /// The files that plugins were loaded from.
    pub fn libraries(&self) -> &[FsPath] {
        &self.libraries
    }

    /// Every plugin, by kind and then name.
    pub fn plugins(&self) -> Vec<&Plugin> {
        let mut sorted: Vec<&Plugin> = self.plugins.iter().collect();
        sorted.sort_by_key(|plugin| (plugin.kind, &plugin.name));
        sorted
    }

    /// The plugin of kind `K` that answers to `name`.
    pub fn find<K: PluginKind + ?Sized>(&self, name: &str) -> Option<&Plugin> {
        let is_class_called = |alias: &str| simple_name(alias) == name;
        let named = self.of_kind::<K>().filter(|plugin| plugin.names().any(|known| known == name));
        let exact = named.min_by_key(|plugin| !plugin.firm_names().any(|known| known == name));
        if exact.is_some() || !name.starts_with(char::is_uppercase) {
            return exact;
        }
        self.of_kind::<K>().find(|plugin| plugin.names().any(is_class_called))
    }

    pub(crate) fn factory<K: PluginKind + ?Sized>(&self, name: &str) -> Result<&Factory<K>> {
        let found = self.find::<K>(name).and_then(|plugin| plugin.factory.downcast_ref());
        found.ok_or_else(|| self.unknown::<K>(name))
    }

    fn of_kind<K: PluginKind + ?Sized>(&self) -> impl Iterator<Item = &Plugin> {
        self.plugins.iter().filter(|plugin| plugin.kind == K::KIND)
    }

    fn unknown<K: PluginKind + ?Sized>(&self, name: &str) -> Error {
        let mut known: Vec<&str> = self.of_kind::<K>().map(Plugin::name).collect();
        known.sort_unstable();
        let (kind, known) = (K::KIND, known.join(", "));
        let names =
            self.of_kind::<K>().flat_map(|plugin| plugin.names().map(move |n| (simple_name(n), plugin)));
        let is_java_class = name.contains('.') && simple_name(name).starts_with(char::is_uppercase);
        let near = nearest(simple_name(name), names, if is_java_class { 0.0 } else { suggest::TYPO });
        let hint = near.map(|plugin| format!("the nearest is `{}` ({}); ", plugin.name, plugin.summary));
        let hint = hint.unwrap_or_default();
        if is_java_class {
            error!(Config, "Howdah has no {kind} for the Java class {name}: {hint}the choices are {known}")
        } else {
            error!(Config, "no {kind} is called `{name}`: {hint}the choices are {known}")
        }
    }

    /// A sentence for each setting of `conf` that has no effect, though it was meant to.
    pub fn check_keys(&self, conf: &Configuration) -> Result<Vec<String>> {
        let mut sentences = idle_settings(conf)?;
        for key in conf.keys()? {
            // A site's files hold hundreds of keys for Hadoop's servers, which are not ours to judge.
            let is_for_jobs = ["howdah.", "mapred", "stream."].iter().any(|family| key.starts_with(family));
            if conf.is_overlaid(&key) || is_for_jobs && conf.is_explicit(&key)? {
                sentences.extend(self.check_key(&key));
            }
        }
        Ok(sentences)
    }

    /// A sentence that suggests the right spelling, for a `howdah.` key that nothing reads or a near miss of another.
    pub fn check_key(&self, key: &str) -> Option<String> {
        let Some(tail) = key.strip_prefix("howdah.") else {
            let meant = key_meant(key, &self.keys)?;
            return Some(format!("Howdah does not read the key {key}; did you mean {meant}?"));
        };
        let covers =
            |known: &String| known.strip_suffix('*').map_or(known == key, |stem| key.starts_with(stem));
        if self.keys.iter().any(covers) {
            return None;
        }
        let tails = self.keys.iter().map(|known| (known.trim_start_matches("howdah."), known));
        Some(match nearest(tail, tails, suggest::TYPO) {
            Some(near) => format!("nothing reads the key {key}; did you mean {near}?"),
            None => format!("nothing reads the key {key}"),
        })
    }
}

fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// A linked crate's registration function.
#[doc(hidden)]
pub struct PluginCrate {
    pub(crate) name: &'static str,
    version: &'static str,
    register: fn(&mut Registry) -> Result<()>,
}

impl PluginCrate {
    pub const fn new(
        name: &'static str,
        version: &'static str,
        register: fn(&mut Registry) -> Result<()>,
    ) -> Self {
        Self { name, version, register }
    }
}

inventory::collect!(PluginCrate);

/// Announces a crate's `fn(&mut Registry) -> Result<()>` to [`Registry::linked`].
///
/// The linker drops a crate that nothing names, so the binary needs `use the_plugin as _;`.
#[macro_export]
macro_rules! register_plugins {
    ($register:expr) => {
        $crate::inventory::submit! {
            $crate::registry::PluginCrate::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), $register)
        }
    };
}
