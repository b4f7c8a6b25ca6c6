//! The kernel's mounts, which can hide another disk inside a folder, and show one folder under several paths.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

struct Mount {
    device: Vec<u8>,
    /// The folder of the device that is shown.
    root: PathBuf,
    point: PathBuf,
}

pub(super) struct KernelMounts(Vec<Mount>);

impl KernelMounts {
    /// Without `/proc` there are none to be seen.
    pub fn read() -> Self {
        let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        let parse = |line: &[u8]| {
            let mut fields = line.split(|&byte| byte == b' ').skip(2);
            Some(Mount {
                device: fields.next()?.to_vec(),
                root: unescape(fields.next()?),
                point: unescape(fields.next()?),
            })
        };
        Self(table.split(|&byte| byte == b'\n').filter_map(parse).collect())
    }

    /// A mount point that is `real` or lies inside it.
    pub fn point_within(&self, real: &Path) -> Option<&Path> {
        let mut points = self.0.iter().map(|mount| mount.point.as_path());
        points.find(|point| point.starts_with(real) && point.symlink_metadata().is_ok())
    }

    /// The other paths under which `real`, or a part of it, is seen through a bind mount.
    pub fn aliases(&self, real: &Path) -> Vec<PathBuf> {
        let covering = self.0.iter().filter_map(|mount| Some((mount, real.strip_prefix(&mount.point).ok()?)));
        let Some((own, rest)) = covering.max_by_key(|(mount, _)| mount.point.as_os_str().len()) else {
            return Vec::new();
        };
        let on_device = own.root.join(rest);
        let alias = |other: &Mount| match on_device.strip_prefix(&other.root) {
            Ok(rest) => Some(other.point.join(rest)).filter(|alias| is_same_file(alias, real)),
            Err(_) => {
                let part = real.join(other.root.strip_prefix(&on_device).ok()?);
                is_same_file(&other.point, &part).then(|| other.point.clone())
            }
        };
        let others = self.0.iter().filter(|other| other.device == own.device && other.point != own.point);
        others.filter_map(alias).collect()
    }
}

/// A later mount may cover what the table promises.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some_and(|first| identity(b) == Some(first))
}

/// The table writes a space, a tab, a line end and a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}
