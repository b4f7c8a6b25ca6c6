//! What every plugin is made from: the configuration, the registry and the storage they imply.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::registry::{PluginKind, Registry};
use crate::{Configuration, Result};

/// A configuration and a registry, with the file systems opened from them so far. Cheap to clone.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    conf: Configuration,
    registry: Arc<Registry>,
    made: Mutex<Vec<Made>>,
    /// What a higher layer passes on to every context that is made from this one.
    attachment: Option<Arc<dyn Any + Send + Sync>>,
}

/// A plugin with its name.
type Made = (String, Box<dyn Any + Send + Sync>);

impl Context {
    /// Joins a configuration and a registry.
    pub fn new(conf: Configuration, registry: impl Into<Arc<Registry>>) -> Self {
        Self(Arc::new(Shared { conf, registry: registry.into(), made: Mutex::default(), attachment: None }))
    }

    /// The same plugins under another configuration.
    #[must_use]
    pub fn with_conf(&self, conf: Configuration) -> Self {
        Self::remade(conf, self.0.registry.clone(), self.0.attachment.clone())
    }

    pub(crate) fn with_registry(&self, registry: Registry) -> Self {
        Self::remade(self.conf().clone(), registry.into(), self.0.attachment.clone())
    }

    pub(crate) fn with_attachment(&self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        Self::remade(self.conf().clone(), self.0.registry.clone(), Some(attachment))
    }

    pub(crate) fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachment.as_ref()?.downcast_ref()
    }

    fn remade(
        conf: Configuration,
        registry: Arc<Registry>,
        attachment: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Self {
        Self(Arc::new(Shared { conf, registry, made: Mutex::default(), attachment }))
    }

    /// The configuration.
    pub fn conf(&self) -> &Configuration {
        &self.0.conf
    }

    /// The registered plugins.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// Makes the plugin of kind `K` called `name`. An unknown name lists the known ones.
    pub fn plugin<K: PluginKind + ?Sized>(&self, name: &str) -> Result<Arc<K>> {
        self.0.registry.factory::<K>(name)?(self)
    }

    /// Makes the plugin that the first set key of `keys` names, if any is set.
    pub fn configured<K: PluginKind + ?Sized>(&self, keys: &[&str]) -> Result<Option<Arc<K>>> {
        for key in keys {
            if let Some(name) = self.conf().parse::<String>(key)?.filter(|name| !name.is_empty()) {
                return self.plugin(&name).map(Some);
            }
        }
        Ok(None)
    }

    /// As [`plugin`](Self::plugin), but made once for this context and its clones.
    pub(crate) fn shared_plugin<K: PluginKind + ?Sized>(&self, name: &str) -> Result<Arc<K>> {
        let find = |all: &[Made]| {
            all.iter()
                .filter(|(known, _)| known == name)
                .find_map(|(_, made)| made.downcast_ref::<Arc<K>>().cloned())
        };
        if let Some(known) = find(&self.0.made.lock()) {
            return Ok(known);
        }
        // Made outside the lock, since one plugin may wrap another.
        let new = self.plugin::<K>(name)?;
        let mut all = self.0.made.lock();
        Ok(find(&all).unwrap_or_else(|| {
            all.push((name.to_owned(), Box::new(new.clone())));
            new
        }))
    }
}
