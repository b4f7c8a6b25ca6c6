//! Absolute paths on any file system.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, bail, error};

/// An absolute path with its scheme, written as Hadoop writes it: `file:/data/in`, `hdfs://nn:8020/a b`.
///
/// Nothing in it is percent-encoded. [`Storage::qualify`](crate::fs::Storage::qualify) makes one from a user's text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FsPath {
    text: Arc<str>,
    path_start: usize,
}

impl FsPath {
    /// Builds a path. Repeated slashes, `.` and `..` are resolved.
    pub fn new(scheme: &str, authority: &str, path: &str) -> Self {
        let mut text = scheme.to_ascii_lowercase();
        text.push_str(if authority.is_empty() { ":" } else { "://" });
        text.push_str(authority);
        let path_start = text.len();
        Self::extended(text, path_start, path)
    }

    /// The `file:` path of a file on this machine, relative to the working folder.
    ///
    /// `..` after a link means what it means to the kernel.
    pub fn local(path: impl AsRef<Path>) -> Result<Self> {
        let absolute = super::links::without_parent_steps(&std::path::absolute(path)?)?;
        match absolute.to_str() {
            Some(text) => Ok(Self::new("file", "", text)),
            None => bail!(Usage, "{} has a name that is not UTF-8; rename it", absolute.display()),
        }
    }

    fn extended(mut text: String, path_start: usize, relative: &str) -> Self {
        for part in relative.split('/') {
            match part {
                "" | "." => {}
                ".." => text.truncate(path_start + text[path_start..].rfind('/').unwrap_or(0)),
                name => text.extend(["/", name]),
            }
        }
        if text.len() == path_start {
            text.push('/');
        }
        Self { text: text.into(), path_start }
    }

    /// The scheme, such as `file`.
    pub fn scheme(&self) -> &str {
        self.text.split_once(':').map_or("", |(scheme, _)| scheme)
    }

    /// The host or bucket; empty when there is none.
    pub fn authority(&self) -> &str {
        self.text[..self.path_start].split_once("://").map_or("", |(_, authority)| authority)
    }

    /// The part from the first slash on.
    pub fn path(&self) -> &str {
        &self.text[self.path_start..]
    }

    /// The last component; empty for the root.
    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or("")
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The folder above, unless this is the root.
    pub fn parent(&self) -> Option<Self> {
        (self.path() != "/").then(|| self.join(".."))
    }

    /// Appends components. A leading slash does not restart at the root.
    #[must_use]
    pub fn join(&self, relative: &str) -> Self {
        let mut text = String::with_capacity(self.text.len() + relative.len() + 1);
        text.push_str(self.text.strip_suffix('/').unwrap_or(&self.text));
        Self::extended(text, self.path_start, relative)
    }

    /// The components below `folder`, if this path is `folder` or lies inside it.
    pub fn relative_to(&self, folder: &Self) -> Option<&str> {
        let rest = self.text.strip_prefix(folder.text.trim_end_matches('/'))?;
        let same_storage = self.path_start == folder.path_start;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }.filter(|_| same_storage)
    }

    /// Cuts `scheme:/path` or `scheme://authority/path` into those three. Other text has no scheme.
    pub(crate) fn split_uri(text: &str) -> Option<(&str, &str, &str)> {
        let (scheme, rest) = text.split_once(':')?;
        let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        if !is_scheme || !rest.starts_with('/') {
            return None;
        }
        let Some(rest) = rest.strip_prefix("//") else { return Some((scheme, "", rest)) };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Some((scheme, authority, path))
    }
}

impl FromStr for FsPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts =
            Self::split_uri(text).ok_or_else(|| error!(Usage, "`{text}` is not a URI such as file:/data"))?;
        Ok(Self::new(parts.0, parts.1, parts.2))
    }
}

impl TryFrom<String> for FsPath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FsPath> for String {
    fn from(path: FsPath) -> Self {
        path.as_str().to_owned()
    }
}

impl Display for FsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for FsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> FsPath {
        text.parse().unwrap()
    }

    #[test]
    fn paths_are_normalised_and_never_encoded() {
        assert_eq!(path("file:///a//b/./c/../d e%20#/").as_str(), "file:/a/b/d e%20#");
        assert_eq!(path("HDFS://nn:8020").as_str(), "hdfs://nn:8020/");
        assert_eq!(path("s3://b/../..").as_str(), "s3://b/");
        let parts = path("hdfs://nn:8020/a/b:c");
        assert_eq!((parts.scheme(), parts.authority(), parts.path()), ("hdfs", "nn:8020", "/a/b:c"));
        assert_eq!(parts.name(), "b:c");
        assert!("12:30/x".parse::<FsPath>().is_err());
    }

    #[test]
    fn containment_goes_by_whole_components() {
        assert_eq!(path("file:/a/b/c").relative_to(&path("file:/a")), Some("b/c"));
        assert_eq!(path("file:/a").relative_to(&path("file:/a")), Some(""));
        assert_eq!(path("file:/a").relative_to(&path("file:/")), Some("a"));
        assert_eq!(path("file:/ab").relative_to(&path("file:/a")), None);
        assert_eq!(path("s3://b/a").relative_to(&path("s3:/")), None);
        assert_eq!(path("file:/a").parent(), Some(path("file:/")));
        assert_eq!(path("file:/").parent(), None);
    }
}
