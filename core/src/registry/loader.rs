//! The plugin that brings more plugins.

use super::{PluginKind, Registry};
use crate::base::path::FsPath;
use crate::{Context, Result};

/// Opens libraries of plugins while the program runs. Core uses the one called `dynamic`.
///
#[doc = include_str!("../../doc/loader.md")]
pub trait LibraryLoader: Send + Sync {
    /// Adds the plugins in `file` to `registry`.
    fn load(&self, context: &Context, file: &FsPath, registry: &mut Registry) -> Result<()>;
}

impl PluginKind for dyn LibraryLoader {
    const KIND: &'static str = "loader";
}
