//! The plugins that core itself brings.

use crate::Result;
use crate::registry::{PluginCrate, Registry};

impl Registry {
    /// Holds only what core brings: the split strategies, the committers and the partitioners.
    pub fn new() -> Self {
        let mut registry = Self::empty();
        registry.add_keys(crate::keys::OWN);
        let core = PluginCrate::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), register);
        registry.add_crate(&core).expect("core's own names are distinct");
        registry
    }

    /// Also holds what every linked crate announced with [`register_plugins!`](crate::register_plugins).
    pub fn linked() -> Result<Self> {
        // The loader of glibc 2.17, when run by name, runs constructors twice, which closes the list into a ring.
        let mut seen = std::collections::BTreeSet::new();
        let is_new = |linked: &&PluginCrate| seen.insert(std::ptr::from_ref(*linked));
        let mut crates: Vec<&PluginCrate> = inventory::iter::<PluginCrate>().take_while(is_new).collect();
        crates.sort_by_key(|linked| linked.name);
        let mut registry = Self::new();
        crates.into_iter().try_for_each(|linked| registry.add_crate(linked))?;
        Ok(registry)
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

fn register(registry: &mut Registry) -> Result<()> {
    crate::format::register(registry)?;
    crate::committers::register(registry)?;
    crate::diagnosis::probe::register(registry)?;
    crate::shuffle::ordering::register(registry)
}
