//! From operands to files, each of which is shown in the style that its operand was typed in.

use std::os::unix::fs::MetadataExt;

use howdah_core::fs::{FileStatus, FsPath, Storage};
use howdah_core::{Cancel, Error, Result, bail, error};

use crate::session::Session;

/// Where an operand with no scheme is looked for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Side {
    #[default]
    Default,
    Local,
}

/// A path that may not exist.
#[derive(Clone)]
pub struct Place {
    pub shown: String,
    /// The last component as the user knows it, which for a mount point is not that of `path`.
    pub name: String,
    pub path: FsPath,
    pub status: Option<FileStatus>,
}

/// A path that exists.
#[derive(Clone)]
pub struct Entry {
    pub shown: String,
    pub name: String,
    pub status: FileStatus,
}

// Scripts match these texts, so they are Hadoop's.
pub fn missing(shown: impl std::fmt::Display) -> Error {
    error!(NotFound, "`{shown}': No such file or directory")
}

pub fn exists(shown: &str) -> Error {
    error!(AlreadyExists, "`{shown}': File exists")
}

pub fn is_a_folder(shown: &str) -> Error {
    error!(Usage, "`{shown}': Is a directory")
}

pub fn not_a_folder(shown: &str) -> Error {
    error!(Usage, "`{shown}': Is not a directory")
}

pub fn shown_below(folder: &str, name: &str) -> String {
    if folder == "." { name.into() } else { format!("{}/{name}", folder.strip_suffix('/').unwrap_or(folder)) }
}

impl Place {
    pub fn is_folder(&self) -> bool {
        self.status.as_ref().is_some_and(FileStatus::is_folder)
    }

    pub fn existing(self) -> Result<Entry> {
        let status = self.status.ok_or_else(|| missing(&self.shown))?;
        Ok(Entry { shown: self.shown, name: self.name, status })
    }
}

impl Entry {
    pub fn path(&self) -> &FsPath {
        &self.status.path
    }

    pub fn is_folder(&self) -> bool {
        self.status.is_folder()
    }

    pub fn file(&self) -> Result<&FileStatus> {
        if self.is_folder() { Err(is_a_folder(&self.shown)) } else { Ok(&self.status) }
    }
}

impl Session<'_> {
    fn resolver(&self, operand: &str, side: Side) -> Storage<'_> {
        if side == Side::Local && operand.parse::<FsPath>().is_err() {
            self.local.storage()
        } else {
            self.storage
        }
    }

    /// The path that an operand spells, wildcards or not.
    pub fn place(&self, operand: &str, side: Side) -> Result<Place> {
        let mut place = self.unchecked_place(operand, side)?;
        place.status = self.storage.find(&place.path)?;
        Ok(place)
    }

    fn unchecked_place(&self, operand: &str, side: Side) -> Result<Place> {
        let resolver = self.resolver(operand, side);
        let name = resolver.qualify_unmounted(operand)?.name().into();
        Ok(Place { shown: operand.into(), name, path: resolver.qualify(operand)?, status: None })
    }

    /// What an operand matches. A plain name gives one place, even if nothing is there.
    pub fn expand(&self, operand: &str, side: Side) -> Result<Vec<Place>> {
        let resolver = self.resolver(operand, side);
        let spelled = self.unchecked_place(operand, side)?;
        let is_pattern = operand.contains(['*', '?', '[', '{', '\\']);
        // The user's own shell has already expanded a local pattern, so a name that exists is meant.
        let is_literal = !is_pattern || side == Side::Local;
        let matches = match if is_literal { self.storage.find(&spelled.path)? } else { None } {
            Some(status) => vec![status],
            None if is_pattern => self.storage.glob(&resolver.qualify_pattern(operand)?)?,
            None => return Ok(vec![spelled]),
        };
        if matches.is_empty() {
            return Err(missing(operand));
        }
        let (known, real) = differing_prefixes(resolver.qualify_unmounted(operand)?, spelled.path);
        let style = Style::of(operand, resolver)?;
        let place = |status: FileStatus| {
            let named =
                status.path.relative_to(&real).map_or_else(|| status.path.clone(), |rest| known.join(rest));
            Place {
                shown: style.show(&named),
                name: named.name().into(),
                path: status.path.clone(),
                status: Some(status),
            }
        };
        Ok(matches.into_iter().map(place).collect())
    }

    /// Every operand is expanded before any is acted on, so that no pattern sees the verb's own changes.
    pub fn places(&self, operands: &[String], side: Side) -> Vec<Place> {
        operands.iter().filter_map(|operand| self.attempt(self.expand(operand, side))).flatten().collect()
    }

    /// Acts on each match, complaining of those that are missing or fail. No operand means `.`.
    pub fn each(&self, operands: &[String], mut act: impl FnMut(Entry) -> Result<()>) {
        let here = [".".to_owned()];
        for place in self.places(if operands.is_empty() { &here } else { operands }, Side::Default) {
            if self.is_reader_gone() {
                break;
            }
            self.attempt(place.existing().and_then(&mut act));
        }
    }

    pub fn children(&self, folder: &Entry) -> Result<Vec<Entry>> {
        let entry = |status: FileStatus| {
            let name = status.path.name().to_owned();
            Entry { shown: shown_below(&folder.shown, &name), name, status }
        };
        Ok(self.storage.list(folder.path())?.into_iter().map(entry).collect())
    }

    /// Visits `top` and all below it, each folder before what it holds. Tells whether nothing failed.
    pub fn walk(&self, top: Entry, mut visit: impl FnMut(&Entry) -> Result<()>) -> bool {
        let mut pending = vec![(0, top)];
        let mut above = Vec::new();
        let mut is_whole = true;
        while let Some((depth, entry)) = pending.pop().filter(|_| !self.is_reader_gone()) {
            let mut step = || {
                Cancel::interrupt().check()?;
                visit(&entry)?;
                if entry.is_folder() {
                    let identity = self.local_identity(entry.path())?;
                    above.truncate(depth);
                    if identity.is_some() && above.contains(&identity) {
                        bail!(Usage, "`{}': Is a link to a directory above it", entry.shown);
                    }
                    above.push(identity);
                    pending.extend(self.children(&entry)?.into_iter().rev().map(|child| (depth + 1, child)));
                }
                Ok(())
            };
            is_whole &= self.attempt(step()).is_some();
        }
        is_whole && !self.is_reader_gone()
    }

    /// Links can give one local file many paths.
    fn local_identity(&self, path: &FsPath) -> Result<Option<(u64, u64)>> {
        let metadata = self.storage.local_path(path)?.and_then(|path| path.metadata().ok());
        Ok(metadata.map(|metadata| (metadata.dev(), metadata.ino())))
    }

    /// Storage without real folders has every parent, and so has the root of a mount.
    pub fn has_parent(&self, place: &Place) -> Result<bool> {
        match place.path.parent() {
            Some(parent) if self.storage.capabilities(&parent)?.atomic_rename && !place.name.is_empty() => {
                Ok(self.storage.find(&parent)?.is_some_and(|status| status.is_folder()))
            }
            _ => Ok(true),
        }
    }

    pub fn require_parent(&self, place: &Place) -> Result<()> {
        if !self.has_parent(place)? {
            bail!(NotFound, "{}: `{}'", missing(&place.shown), place.path);
        }
        Ok(())
    }
}

/// Drops the ending that a path has both before and after the mount table.
fn differing_prefixes(mut known: FsPath, mut real: FsPath) -> (FsPath, FsPath) {
    while known.name() == real.name()
        && let (Some(known_parent), Some(real_parent)) = (known.parent(), real.parent())
    {
        known = known_parent;
        real = real_parent;
    }
    (known, real)
}

enum Style {
    Uri { authority: String },
    Absolute,
    RelativeTo(FsPath),
}

impl Style {
    fn of(operand: &str, resolver: Storage) -> Result<Self> {
        Ok(match operand.parse::<FsPath>() {
            Ok(uri) => Self::Uri { authority: uri.authority().into() },
            Err(_) if operand.starts_with('/') => Self::Absolute,
            Err(_) => Self::RelativeTo(resolver.working_folder()?),
        })
    }

    fn show(&self, path: &FsPath) -> String {
        match self {
            Self::Uri { authority } => format!("{}://{authority}{}", path.scheme(), path.path()),
            Self::Absolute => path.path().into(),
            Self::RelativeTo(start) => {
                let mut bases = std::iter::successors(Some(start.clone()), FsPath::parent).enumerate();
                match bases.find_map(|(ups, base)| Some((ups, path.relative_to(&base)?))) {
                    Some((0, "")) => ".".into(),
                    Some((ups, rest)) => ("../".repeat(ups) + rest).trim_end_matches('/').into(),
                    None => path.to_string(),
                }
            }
        }
    }
}
