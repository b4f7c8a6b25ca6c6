//! Libraries of plugins: which ones a configuration or a staged job asks for, and when they are loaded.

use std::path::Path;

use super::shipping::Shipped;
use crate::fs::{FileStatus, FsPath};
use crate::registry::LibraryLoader;
use crate::{Context, Result, ResultExt, bail, keys};

const LOADER: &str = "dynamic";

impl Context {
    /// Also knows the plugins in the libraries that `howdah.plugin.path` and `-libjars` name.
    ///
    /// The command and [`Job::submit`](crate::Job::submit) call it. A library that is loaded is passed over.
    pub fn with_libraries(&self) -> Result<Self> {
        let mut context = self.clone();
        for entry in self.conf().list(keys::PLUGIN_PATH)?.iter().filter(|entry| !entry.is_empty()) {
            let files = context.libraries_at(entry).context(|| keys::PLUGIN_PATH)?;
            context = files.iter().try_fold(context, |context, file| context.with_library(&file.path))?;
        }
        for item in Shipped::list(self, keys::LIBJARS, false)? {
            let is_for_java = has_suffix(&item.path, &[".jar", ".zip"]);
            // Shipping reports a file that is missing.
            if !is_for_java && context.storage().find(&item.path)?.is_some_and(|found| !found.is_folder()) {
                context = context.with_library(&item.path)?;
            }
        }
        Ok(context)
    }

    /// Also knows the plugins that came with the staged job that this context configures.
    pub(crate) fn with_shipped_libraries(&self) -> Result<Self> {
        Shipped::libraries(self)?.iter().try_fold(self.clone(), |context, file| {
            if context.has_copy_of(file)? { Ok(context) } else { context.with_library(file) }
        })
    }

    /// The file that `entry` names, or the libraries directly inside that folder.
    fn libraries_at(&self, entry: &str) -> Result<Vec<FileStatus>> {
        let (storage, is_uri) = (self.storage(), FsPath::split_uri(entry).is_some());
        if !is_uri && Path::new(entry).is_relative() && !self.conf().is_overlaid(keys::PLUGIN_PATH) {
            bail!(
                Config,
                "`{entry}` would load code from whichever folder a command starts in; make it absolute"
            );
        }
        let found = storage.status(&if is_uri { storage.qualify(entry)? } else { FsPath::local(entry)? })?;
        if !found.is_folder() {
            return Ok(vec![found]);
        }
        let mut files = storage.list(&found.path)?;
        files.retain(|file| has_suffix(&file.path, &[".so", ".dylib"]) && !file.path.name().starts_with('.'));
        Ok(files)
    }

    fn has_copy_of(&self, file: &FsPath) -> Result<bool> {
        let loaded = self.registry().libraries();
        if loaded.is_empty() || loaded.contains(file) {
            return Ok(!loaded.is_empty());
        }
        let content = self.storage().read(file)?;
        Ok(loaded.iter().any(|other| self.storage().read(other).is_ok_and(|known| known == content)))
    }

    fn with_library(&self, file: &FsPath) -> Result<Self> {
        if self.registry().libraries().contains(file) {
            return Ok(self.clone());
        }
        if self.registry().find::<dyn LibraryLoader>(LOADER).is_none() {
            bail!(Unsupported, "cannot load {file}: this program was built without the feature `{LOADER}`");
        }
        let mut registry = self.registry().clone();
        let loaded = self.plugin::<dyn LibraryLoader>(LOADER)?.load(self, file, &mut registry);
        loaded.context(|| format!("cannot load {file}"))?;
        registry.note_library(file.clone());
        Ok(self.with_registry(registry))
    }
}

fn has_suffix(file: &FsPath, suffixes: &[&str]) -> bool {
    let name = file.name().to_lowercase();
    suffixes.iter().any(|suffix| name.ends_with(suffix))
}
