//! Where a local path really leads: through symbolic links and `..`, as the kernel walks it.

use std::path::{Component, Path, PathBuf};

use super::path::FsPath;
use crate::{Result, bail};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// The way to a file.
pub(crate) struct Trail {
    /// The links that were followed, each by its own real path.
    pub links: Vec<PathBuf>,
    pub end: PathBuf,
}

impl Trail {
    /// Unlike `canonicalize`, it goes on where nothing exists yet, also behind a link.
    pub fn of(path: &Path) -> Result<Self> {
        let mut trail = Self { links: Vec::new(), end: PathBuf::new() };
        trail.walk(&std::path::absolute(path)?)?;
        Ok(trail)
    }

    fn walk(&mut self, path: &Path) -> Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                name => {
                    self.end.push(name);
                    let Ok(target) = self.end.read_link() else { continue };
                    if self.links.len() == MAX_LINKS {
                        bail!(Usage, "the link {} leads in a circle", self.end.display());
                    }
                    self.links.push(self.end.clone());
                    self.end.pop();
                    self.walk(&target)?;
                }
            }
        }
        Ok(())
    }
}

/// Spells `path` without `..`, which after a link leads to the folder above the link's target.
pub(crate) fn without_parent_steps(path: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir {
            plain.push(component);
            continue;
        }
        if plain.is_symlink() {
            plain = Trail::of(&plain)?.end;
        }
        plain.pop();
    }
    Ok(plain)
}

impl FsPath {
    pub(crate) fn on_disk(&self) -> Option<&Path> {
        (self.scheme() == "file").then(|| Path::new(self.path()))
    }

    /// What a write to this path reaches: on local disk, every link is followed.
    #[doc(hidden)]
    pub fn resolved(&self) -> Result<Self> {
        self.on_disk().map_or_else(|| Ok(self.clone()), |path| Self::local(Trail::of(path)?.end))
    }

    /// What removing this path reaches: a link in the last place is not followed.
    #[doc(hidden)]
    pub fn with_parent_resolved(&self) -> Result<Self> {
        self.parent().map_or_else(|| Ok(self.clone()), |parent| Ok(parent.resolved()?.join(self.name())))
    }

    /// This path or, if it is a link on local disk, the place that it leads to.
    pub(crate) fn link_target(&self) -> Result<Self> {
        if self.on_disk().is_some_and(Path::is_symlink) { self.resolved() } else { Ok(self.clone()) }
    }
}
