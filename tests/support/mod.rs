//! Runs the real binary in a fresh folder, as a user would.

#![allow(dead_code, reason = "each test file uses some of this")]

pub mod dying;
pub mod fixture;
pub mod flow;
pub mod mr;
pub mod proxy;
pub mod shell;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const HOWDAH: &str = env!("CARGO_BIN_EXE_howdah");

/// A working folder, with its own history, staging and spill folders beside it.
pub struct Sandbox {
    root: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { root: tempfile::tempdir().unwrap() };
        for folder in ["work", "conf", "tmp"] {
            fs::create_dir(sandbox.beside(folder)).unwrap();
        }
        let property =
            format!(r#"<property name="hadoop.tmp.dir" value="{}"/>"#, sandbox.beside("tmp").display());
        fs::write(sandbox.beside("conf/core-site.xml"), format!("<configuration>{property}</configuration>"))
            .unwrap();
        sandbox
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.beside("work").join(name)
    }

    /// A path beside it: `home`, `conf` or `tmp`.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes an executable file. A copy is made by another process, as a test that forks while this one holds
    /// the file open would leave it "busy".
    pub fn script(&self, name: &str, content: &str) -> &Self {
        self.write(name, "");
        fs::write(self.beside("draft"), content).unwrap();
        assert!(
            Command::new("cp").arg(self.beside("draft")).arg(self.path(name)).status().unwrap().success()
        );
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}")))
            .into()
    }

    /// The names in a folder, hidden ones too.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Every file below a folder, by its relative path.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        files_below(&self.path(folder))
    }

    /// Any program, set up to run here.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .stdin(Stdio::null())
            .env("LC_ALL", "C")
            .env_remove("RUST_BACKTRACE");
        command.env("HOWDAH_HOME", self.beside("home")).env("HADOOP_CONF_DIR", self.beside("conf"));
        command
    }

    /// The binary with a command line, whose words are quoted as in a shell.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(HOWDAH);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Runs a command line that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    /// Asserts that no staging folder, scratch file or unfinished output is left.
    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(files_below(&self.beside("tmp")).into_keys().collect::<Vec<_>>(), Vec::<PathBuf>::new());
        assert!(!self.names("").iter().any(|name| name.starts_with('.')), "{:?}", self.names(""));
    }
}

pub fn files_below(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(next) = pending.pop() {
        for entry in fs::read_dir(next).unwrap().map(Result::unwrap) {
            if entry.file_type().unwrap().is_dir() {
                pending.push(entry.path());
            } else {
                files.insert(
                    entry.path().strip_prefix(folder).unwrap().into(),
                    fs::read(entry.path()).unwrap_or_default(),
                );
            }
        }
    }
    files
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub command: String,
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into());
        Self { command: format!("{:?}", command.get_args()), status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}\n{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds each of the texts.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        texts.iter().for_each(|text| assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr));
        self
    }

    /// Asserts that stdout holds each of the texts.
    #[track_caller]
    pub fn prints(self, texts: &[&str]) -> Self {
        texts.iter().for_each(|text| assert!(self.stdout.contains(text), "no `{text}` in:\n{}", self.stdout));
        self
    }

    /// A counter from the closing report, by its title.
    #[track_caller]
    pub fn counter(&self, title: &str) -> i64 {
        let total = self.stderr.lines().find_map(|line| line.trim().strip_prefix(title)?.strip_prefix('='));
        total.unwrap_or_else(|| panic!("no counter `{title}` in:\n{}", self.stderr)).parse().unwrap()
    }
}

/// Waits until `is_so` holds. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
