//! The mount table: prefixes of paths that stand for other places.
//!
//! It applies once, where a user's text becomes a path, so tasks and file systems see only real places.

use super::FsPath;
use super::glob::{escape, may_reach};
use crate::{Configuration, Result, ResultExt, bail, keys};

const ANY_AUTHORITY: &str = "*";
const LOCAL: &str = "file";

struct Mount {
    from: FsPath,
    to: FsPath,
}

impl Mount {
    fn parse(entry: &str, qualify: impl Fn(&str) -> FsPath) -> Result<Self> {
        let is_absolute = |text: &str| text.starts_with('/') || FsPath::split_uri(text).is_some();
        // Either side may hold an `=` of its own, as in `day=1`.
        let mut cuts = entry.match_indices('=').map(|(at, _)| (entry[..at].trim(), entry[at + 1..].trim()));
        let Some((from, to)) = cuts.find(|(from, to)| is_absolute(from) && is_absolute(to)) else {
            bail!(Config, "`{entry}` is not FROM=TO with a URI or an absolute path on each side");
        };
        if FsPath::split_uri(from).is_some_and(|(scheme, ..)| scheme.eq_ignore_ascii_case(LOCAL)) {
            bail!(Config, "`{entry}`: a file: URI always means local disk; mount the path with no scheme");
        }
        let to = if to.starts_with('/') { FsPath::local(to)? } else { qualify(to) };
        Ok(Self { from: qualify(from), to })
    }

    /// How closely the authority fits, if `path` is on the mount's storage at all.
    fn fit(&self, path: &FsPath) -> Option<u8> {
        let host = path.authority().rsplit_once(':').map(|(host, _)| host);
        match self.from.authority() {
            _ if path.scheme() != self.from.scheme() => None,
            same if same.eq_ignore_ascii_case(path.authority()) => Some(2),
            portless if host.is_some_and(|host| host.eq_ignore_ascii_case(portless)) => Some(1),
            ANY_AUTHORITY => Some(0),
            _ => None,
        }
    }

    /// The components of `path` below the mount point. A pattern may spell that point with escapes.
    fn rest<'a>(&self, path: &'a FsPath) -> Option<&'a str> {
        self.fit(path)?;
        let below = |point: &str| path.relative_to(&FsPath::new(path.scheme(), path.authority(), point));
        below(self.from.path()).or_else(|| below(&escape(self.from.path())))
    }
}

pub(super) struct Mounts(Vec<Mount>);

impl Mounts {
    /// `qualify` completes an absolute path or a URI from the default file system.
    pub fn read(conf: &Configuration, qualify: impl Fn(&str) -> FsPath) -> Result<Self> {
        let entries = conf.list(keys::MOUNTS)?;
        let mounts = entries.iter().map(|entry| Mount::parse(entry, &qualify)).collect::<Result<_>>();
        mounts.map(Self).and_then(Self::checked).context(|| keys::MOUNTS)
    }

    /// A path that was resolved is often stored and resolved again, which must change nothing.
    fn checked(self) -> Result<Self> {
        for (index, mount) in self.0.iter().enumerate() {
            if self.0[..index].iter().any(|earlier| earlier.from == mount.from) {
                bail!(Config, "{} is mounted twice", mount.from);
            }
            let overlaps = |other: &&Mount| {
                let point = FsPath::new(mount.to.scheme(), mount.to.authority(), other.from.path());
                other.fit(&mount.to).is_some()
                    && mount.to.relative_to(&point).or(point.relative_to(&mount.to)).is_some()
            };
            if let Some(other) = self.0.iter().filter(|other| other.from.scheme() != LOCAL).find(overlaps) {
                bail!(
                    Config,
                    "the target {} overlaps the mount point {}; mounts do not chain",
                    mount.to,
                    other.from
                );
            }
        }
        Ok(self)
    }

    /// The mounts that apply to `text`. On local disk only a path that starts with a slash is mounted, so that
    /// the working folder, staging and spills stay where they are.
    pub fn for_text(mut self, text: &str) -> Self {
        self.0.retain(|mount| mount.from.scheme() != LOCAL || text.starts_with('/'));
        self
    }

    fn covering<'a>(&self, path: &'a FsPath) -> Option<(&Mount, &'a str)> {
        let candidates = self.0.iter().filter_map(|mount| Some((mount, mount.rest(path)?)));
        candidates.max_by_key(|(mount, _)| (mount.from.path().len(), mount.fit(path)))
    }

    pub fn resolve(&self, path: FsPath) -> FsPath {
        self.covering(&path).map(|(mount, rest)| mount.to.join(rest)).unwrap_or(path)
    }

    /// Each mount point, with the folder that it stands for.
    pub fn entries(&self) -> impl Iterator<Item = (&FsPath, &FsPath)> {
        self.0.iter().map(|mount| (&mount.from, &mount.to))
    }

    /// The places that `point` would name if it were not mounted. `near` gives an authority for `*`.
    pub fn covered_by(&self, point: &FsPath, near: &FsPath) -> Vec<FsPath> {
        let is_any = point.authority() == ANY_AUTHORITY;
        let on = |storage: &FsPath| match is_any {
            true => FsPath::new(point.scheme(), storage.authority(), point.path()),
            false => point.clone(),
        };
        let others = self.0.iter().filter(|mount| mount.from != *point);
        others
            .filter_map(|mount| Some(mount.to.join(mount.rest(&on(&mount.from))?)))
            .chain([on(near)])
            .collect()
    }

    /// A wildcard that could match a mount point is refused, as the files behind it would be left out.
    pub fn resolve_pattern(&self, pattern: FsPath) -> Result<FsPath> {
        let beside =
            self.0.iter().filter(|mount| mount.fit(&pattern).is_some() && mount.rest(&pattern).is_none());
        for Mount { from, .. } in beside {
            if may_reach(pattern.path(), from.path()) {
                bail!(
                    Usage,
                    "the pattern {pattern} could match the mount point {from}; name that path apart"
                );
            }
        }
        let resolved = self.covering(&pattern).map(|(Mount { to, .. }, rest)| {
            FsPath::new(to.scheme(), to.authority(), &escape(to.path())).join(rest)
        });
        Ok(resolved.unwrap_or(pattern))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Configuration, Context, Registry, keys};

    fn context(default: &str, mounts: &str) -> Context {
        let mut conf = Configuration::defaults();
        conf.set(keys::DEFAULT_FS, default);
        conf.set(keys::MOUNTS, mounts);
        Context::new(conf, Registry::new())
    }

    #[test]
    fn the_longest_prefix_of_whole_names_wins() {
        let table = "hdfs://nn/=/all, /data = s3a://b/day=1\n hdfs://*/data/x=/x, hdfs://nn:9/data=/nine";
        let context = context("hdfs://nn", table);
        for (text, expected) in [
            ("hdfs://nn", "file:/all"),
            ("/database", "file:/all/database"),
            ("hdfs:///data", "s3a://b/day=1"),
            ("hdfs://NN:8020/data/y", "s3a://b/day=1/y"),
            ("hdfs://nn:9/data/y", "file:/nine/y"),
            ("hdfs://nn/data/x/1", "file:/x/1"),
            ("hdfs://other/data/x/1", "file:/x/1"),
            ("hdfs://other/data", "hdfs://other/data"),
            ("../../data/x/../z", "s3a://b/day=1/z"),
            ("/../../etc", "file:/all/etc"),
            ("file:/data", "file:/data"),
        ] {
            assert_eq!(context.storage().qualify(text).unwrap().as_str(), expected, "{text}");
            assert_eq!(context.storage().qualify(expected).unwrap().as_str(), expected);
        }
    }

    #[test]
    fn a_pattern_keeps_its_target_literal_and_never_skips_a_mount() {
        let context = context("hdfs://nn", "/=/m[1],/a/logs=/logs");
        let resolved = |text| context.storage().qualify_pattern(text).map(String::from);
        assert_eq!(resolved("/b/*").unwrap(), r"file:/m\[1\]/b/*");
        assert_eq!(resolved("/a/logs/{x,y}").unwrap(), "file:/logs/{x,y}");
        assert_eq!(resolved("/a/x*").unwrap(), r"file:/m\[1\]/a/x*");
        for crossing in ["/a/*", "/*/logs/x", "/{b,a/logs}/x"] {
            assert!(resolved(crossing).unwrap_err().to_string().contains("hdfs://nn/a/logs"), "{crossing}");
        }
    }

    #[test]
    fn on_local_disk_only_a_path_from_the_root_is_mounted() {
        let context = context("file:///", "/=/srv");
        let resolved = |text| context.storage().qualify(text).unwrap();
        assert_eq!([resolved("/a").as_str(), resolved("file:/srv/a").as_str()], ["file:/srv/a"; 2]);
        assert_eq!(resolved("a"), super::FsPath::local("a").unwrap());
    }

    #[test]
    fn a_wrong_table_is_named() {
        for (table, cause) in [
            ("hdfs://nn", "is not FROM=TO"),
            ("hdfs://nn=relative", "is not FROM=TO"),
            ("hdfs://nn/a=/x,hdfs://nn/a/=/y", "mounted twice"),
            ("file:///data=/x", "always means local disk"),
            ("s3a://b/data=s3a://b/data/new", "do not chain"),
            ("hdfs://nn=s3a://b,s3a://b/old=/archive", "do not chain"),
        ] {
            let message = context("file:///", table).storage().qualify("/x").unwrap_err().to_string();
            assert!(message.contains(keys::MOUNTS) && message.contains(cause), "{message}");
        }
    }
}
