//! The one rule for all that removes or replaces: resolve the target as the kernel would, and spare what the
//! command itself rests on, and every mount.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::FsPath;
use super::kernel_mounts::KernelMounts;
use super::mounts::Mounts;
use crate::base::links::Trail;
use crate::{Context, Result};

/// The files and folders that a command must leave alone.
#[doc(hidden)]
pub struct Spared {
    context: Context,
    items: Vec<Item>,
    mounts: Mounts,
    kernel_mounts: KernelMounts,
}

struct Item {
    /// Such as `the input`.
    role: String,
    path: FsPath,
    /// On local disk. Losing a link on the way loses the file to the command too.
    trail: Option<Trail>,
    spares_contents: bool,
}

/// What is to be removed, under every name that it has.
struct Target {
    path: FsPath,
    /// Empty unless it is on local disk.
    local_names: Vec<PathBuf>,
}

impl Target {
    fn holds(&self, path: &FsPath, trail: Option<&Trail>) -> bool {
        let Some(Trail { links, end }) = trail else { return path.relative_to(&self.path).is_some() };
        links.iter().chain([end]).any(|step| self.local_names.iter().any(|name| step.starts_with(name)))
    }

    fn lies_in(&self, item: &Item) -> bool {
        match &item.trail {
            Some(trail) => self.local_names.iter().any(|name| name.starts_with(&trail.end)),
            None => self.path.relative_to(&item.path).is_some(),
        }
    }
}

/// A path that leads in a circle names nothing that could be lost.
fn trail_of(path: &FsPath) -> Option<Trail> {
    Trail::of(path.on_disk()?).ok()
}

impl Spared {
    /// Spares the mounts, and nothing else yet.
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            items: Vec::new(),
            mounts: context.storage().mounts()?,
            kernel_mounts: KernelMounts::read(),
        })
    }

    /// Spares `path`, which need not exist yet, and so every folder above it.
    pub fn add(&mut self, role: &str, path: FsPath) {
        self.items.push(Item { role: role.into(), trail: trail_of(&path), path, spares_contents: false });
    }

    /// Also spares each thing inside `folder`.
    pub fn add_with_contents(&mut self, role: &str, folder: FsPath) {
        let trail = trail_of(&folder);
        self.items.push(Item { role: role.into(), trail, path: folder, spares_contents: true });
    }

    /// Forgets the local paths at which nothing is.
    pub fn retain_existing(&mut self) {
        self.items.retain(|item| item.path.on_disk().is_none_or(Path::exists));
    }

    /// Names something spared that would go with `path`, as in `the input file:/data/a`.
    ///
    /// A link is taken for itself. To ask about a write, pass the [resolved](FsPath::resolved) path.
    pub fn lost_with(&self, path: &FsPath) -> Result<Option<String>> {
        let target = self.target(path)?;
        for item in &self.items {
            if target.holds(&item.path, item.trail.as_ref()) {
                return Ok(Some(format!("{} {}", item.role, item.path)));
            }
            if item.spares_contents && target.lies_in(item) {
                return Ok(Some(format!("a part of {} {}", item.role, item.path)));
            }
        }
        if let Some(point) = target.local_names.iter().find_map(|name| self.kernel_mounts.point_within(name))
        {
            return Ok(Some(format!("the mount point {}", point.display())));
        }
        match self.mount_within(path, &target)? {
            Some(point) => Ok(Some(format!("the mount point {point}"))),
            None => self.lost_under_another_address(&target),
        }
    }

    /// Whether `inner` is `outer` or lies inside it, under any of their names. Links are followed.
    pub fn is_within(&self, inner: &FsPath, outer: &FsPath) -> Result<bool> {
        let inner = inner.resolved()?;
        Ok(self.target(&outer.resolved()?)?.holds(&inner, trail_of(&inner).as_ref()))
    }

    fn target(&self, path: &FsPath) -> Result<Target> {
        let path = path.with_parent_resolved()?;
        let names =
            |real: &Path| [real.to_owned()].into_iter().chain(self.kernel_mounts.aliases(real)).collect();
        Ok(Target { local_names: path.on_disk().map(names).unwrap_or_default(), path })
    }

    /// A mount of `howdah.fs.mounts` whose files lie in the target, or which is shown inside it.
    fn mount_within(&self, spelled: &FsPath, target: &Target) -> Result<Option<FsPath>> {
        for (point, folder) in self.mounts.entries() {
            // A mounted folder may be replaced as a whole, unless it stands for the root of a file system.
            let is_the_target = folder == spelled || folder.resolved().is_ok_and(|real| real == target.path);
            let holds_files = match is_the_target {
                true => point.parent().is_none(),
                false => target.holds(folder, trail_of(folder).as_ref()),
            };
            let holds_point = self.mounts.covered_by(point, spelled).iter().any(|covered| {
                point.parent().is_some()
                    && !is_the_target
                    && target.holds(covered, trail_of(covered).as_ref())
            });
            if holds_files || holds_point {
                return Ok(Some(point.clone()));
            }
        }
        Ok(None)
    }

    /// `s3://b/x` is `s3a://b/x`, and a port may be left out. Only the storage knows, so it is asked, once for
    /// each address.
    fn lost_under_another_address(&self, target: &Target) -> Result<Option<String>> {
        let storage = self.context.storage();
        let mut asked = BTreeSet::new();
        for Item { role, path, .. } in &self.items {
            let twin = FsPath::new(target.path.scheme(), target.path.authority(), path.path());
            let is_remote = path.on_disk().is_none() && twin.on_disk().is_none();
            if !is_remote || twin.relative_to(&target.path).is_none() || asked.contains(&address(path)) {
                continue;
            }
            let Some(own) = storage.find(path)?.filter(|own| own.modified > 0) else { continue };
            asked.insert(address(path));
            if storage
                .find(&twin)?
                .is_some_and(|other| (other.len, other.modified) == (own.len, own.modified))
            {
                return Ok(Some(format!("{role} {path}")));
            }
        }
        Ok(None)
    }
}

fn address(path: &FsPath) -> (&str, &str) {
    (path.scheme(), path.authority())
}
