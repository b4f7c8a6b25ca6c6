//! Finds a command's program, and says exactly why one cannot be started.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use howdah_core::{Result, bail};
use rustix::fs::{Access, access};

/// Where programs are sought: the task's working folder, then the child's `PATH`.
pub struct Search<'a> {
    pub folder: &'a Path,
    pub path: &'a OsStr,
}

fn is_executable(file: &Path) -> bool {
    file.is_file() && access(file, Access::EXEC_OK).is_ok()
}

impl Search<'_> {
    fn on_path(&self, name: &OsStr) -> Option<PathBuf> {
        std::env::split_paths(self.path)
            .map(|folder| self.folder.join(folder).join(name))
            .find(|file| is_executable(file))
    }

    /// The file to run for `name`, if it can run.
    pub fn find(&self, name: &str) -> Result<PathBuf> {
        let near = self.folder.join(name);
        let elsewhere = || self.on_path(name.as_ref()).filter(|_| !name.contains('/'));
        let program = match is_executable(&near).then(|| near.clone()).or_else(elsewhere) {
            Some(program) => program,
            None if near.is_file() => {
                bail!(PermissionDenied, "{name} lacks its execute bit; run: chmod +x {name}")
            }
            None if near.is_dir() => bail!(NotFound, "{name} is a folder, not a program"),
            None if name.starts_with('/') => {
                bail!(NotFound, "the program {name} was not found{}", self.hint(name.as_ref()))
            }
            None => bail!(
                NotFound,
                "the program {name} was not found in the task's folder{}; check its name, or ship it with -files{}",
                if name.contains('/') { "" } else { " or on PATH" },
                self.hint(name.as_ref())
            ),
        };
        self.check_interpreter(name, &program)?;
        Ok(program)
    }

    /// The kernel reports all of these as a missing file, if at all.
    fn check_interpreter(&self, name: &str, program: &Path) -> Result<()> {
        let mut head = Vec::with_capacity(256);
        // A program may be run without being readable.
        drop(File::open(program).and_then(|file| file.take(256).read_to_end(&mut head)));
        if head.starts_with(b"\xef\xbb\xbf#!") {
            bail!(Config, "{name} has a byte order mark before its #! line; save it as UTF-8 without one");
        }
        let Some(line) = head.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next())
        else {
            return Ok(());
        };
        if line.ends_with(b"\r") {
            bail!(
                Config,
                "{name} has Windows line ends (CRLF), so its #! line names no interpreter; run: dos2unix {name}"
            );
        }
        let mut words =
            line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(OsStr::from_bytes);
        let Some(first) = words.next() else { return Ok(()) };
        let is_name = |word: &&OsStr| !word.as_bytes().starts_with(b"-") && !word.as_bytes().contains(&b'=');
        let argument = words.next().and_then(|word| if word == "-S" { words.next() } else { Some(word) });
        let missing = match argument.filter(is_name) {
            _ if !is_executable(&self.folder.join(first)) => first,
            Some(sought) if Path::new(first).ends_with("env") && self.lacks(sought) => sought,
            _ => return Ok(()),
        };
        bail!(
            NotFound,
            "the interpreter {} that the #! line of {name} names was not found{}",
            missing.display(),
            self.hint(missing)
        )
    }

    /// Names the program on `PATH` that differs from a missing one only in its folder or its version.
    fn hint(&self, missing: &OsStr) -> String {
        let name = Path::new(missing).file_name().unwrap_or_default().to_string_lossy();
        let is_version = |c: char| c.is_ascii_digit() || c == '.';
        let stem = name.trim_end_matches(is_version);
        let usual = [name.to_string(), format!("{stem}3"), stem.to_owned()];
        let other_versions = || {
            let entries =
                std::env::split_paths(self.path).filter_map(|folder| folder.read_dir().ok()).flatten();
            let is_version_of_it = |file: &PathBuf| {
                file.file_name()
                    .is_some_and(|other| other.to_string_lossy().trim_end_matches(is_version) == stem)
            };
            entries
                .flatten()
                .map(|entry| entry.path())
                .filter(|file| is_version_of_it(file) && is_executable(file))
                .max()
        };
        let present = usual.iter().find_map(|name| self.on_path(name.as_ref())).or_else(other_versions);
        present.map(|program| format!("; this machine has {}", program.display())).unwrap_or_default()
    }

    pub fn lacks(&self, name: &OsStr) -> bool {
        !is_executable(&self.folder.join(name)) && self.on_path(name).is_none()
    }
}
