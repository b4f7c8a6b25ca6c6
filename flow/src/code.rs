//! Finds the files and variables that a step's code may read. When in doubt, one counts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use howdah_core::fs::{FileKind, FileStatus, FsPath};
use howdah_core::{Context, Result, ResultExt, bail};
use howdah_streaming::command_ingredients;

use crate::digest;
use crate::files::{Stamped, content_digest, stamp_all};
use crate::settings::Parts;

/// A larger file is known by its stamp. A smaller one is read, so that touching or copying it runs nothing again.
const LARGEST_READ: u64 = 64 << 20;
const LARGEST_SCRIPT: u64 = 1 << 20;
const MOST_SCRIPTS: usize = 2000;
/// A word in a script that names such a file counts as code too.
const SCRIPT_ENDINGS: [&str; 11] = ["R", "awk", "bash", "jq", "js", "lua", "pl", "py", "rb", "sed", "sh"];
/// Variables that change what common programs do, without being named.
const USUAL_VARIABLES: [&str; 13] = [
    "AWKPATH",
    "CLASSPATH",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "LD_PRELOAD",
    "PYTHONHASHSEED",
    "PYTHONPATH",
    "TZ",
    "VIRTUAL_ENV",
];
/// Variables that differ from one shell or worker to the next, however little has changed.
const FLEETING_VARIABLES: [&str; 8] =
    ["_", "HOSTNAME", "HOWDAH_WORKER", "OLDPWD", "PATH", "PWD", "SHLVL", "TMPDIR"];

/// Some code as it is now.
#[derive(Clone, Default, PartialEq)]
pub struct Code {
    pub parts: Parts,
    /// The files behind them, by the same words. Their stamps also show an edit that was taken back.
    pub files: BTreeMap<String, Vec<Stamped>>,
}

/// Gathers a [`Code`].
pub struct Search<'a> {
    context: &'a Context,
    code: Code,
    /// The names under which tasks see shipped files, which hide local ones.
    shipped: BTreeSet<String>,
    variables: BTreeSet<String>,
    /// The local files that were found by their relative names.
    pub relative: BTreeSet<String>,
}

/// The words of `command` that may name what it reads. What it writes with `>` is no part of its code.
pub fn words_of(command: &str) -> BTreeSet<String> {
    let mut pieces = command.split('>');
    let first = pieces.next().unwrap_or_default();
    let after_target = |piece: &'_ str| {
        let piece = piece.trim_start();
        piece
            .find(|c: char| c.is_whitespace() || ";|&()<".contains(c))
            .map_or(String::new(), |end| piece[end..].to_owned())
    };
    command_ingredients(&pieces.map(after_target).fold(first.to_owned(), |text, rest| text + " " + &rest))
        .flatten()
        .collect()
}

fn is_stored(file: &Path) -> bool {
    // The kernel's own files differ at each reading.
    file.is_file()
        && file.canonicalize().is_ok_and(|real| !real.starts_with("/proc") && !real.starts_with("/sys"))
}

fn plain(word: &str) -> &str {
    word.trim_start_matches("./")
}

/// Whether one of `words` is the shipped file `name`, or lies inside it.
pub fn names_shipped(words: &BTreeSet<String>, name: &str) -> bool {
    words.iter().any(|word| Path::new(plain(word)).starts_with(name))
}

impl<'a> Search<'a> {
    pub fn new(context: &'a Context) -> Self {
        let variables = USUAL_VARIABLES.map(String::from).into();
        Self {
            context,
            code: Code::default(),
            shipped: BTreeSet::new(),
            variables,
            relative: BTreeSet::new(),
        }
    }

    /// A file or folder that tasks see as `name`.
    pub fn add_shipped(&mut self, name: &str, path: &FsPath) -> Result<()> {
        if !self.shipped.insert(name.into()) {
            return Ok(());
        }
        self.add_files(name, vec![self.context.storage().status(path).context(|| "cannot ship a file")?])
    }

    /// What the user has declared: files, folders or a glob.
    pub fn add_declared(&mut self, pattern: &str) -> Result<()> {
        let storage = self.context.storage();
        let found = match self.shipped.contains(plain(pattern).trim_end_matches('/')) {
            true => return Ok(()),
            false => storage.glob(&pattern.parse().or_else(|_| FsPath::local(pattern))?)?,
        };
        if found.is_empty() && !pattern.contains(['*', '?', '[', '{']) {
            bail!(NotFound, "it depends on {pattern}, which does not exist");
        }
        let here = FsPath::local(".")?;
        self.relative.extend(found.iter().filter_map(|own| own.path.relative_to(&here).map(String::from)));
        self.add_files(pattern, found)
    }

    pub fn add_variable(&mut self, name: &str) {
        self.variables.insert(name.into());
    }

    pub fn add_command(&mut self, command: &str) -> Result<()> {
        self.add_variables_in(command);
        let search = std::env::var_os("PATH").unwrap_or_default();
        for word in words_of(command) {
            self.add_word(&word)?;
            let mut programs = std::env::split_paths(&search).map(|folder| folder.join(&word));
            if let Some(program) = programs.find(|file| !word.contains('/') && is_stored(file)) {
                let stamped =
                    stamp_all(self.context, vec![self.context.storage().status(&FsPath::local(program)?)?])?;
                self.code.parts.insert(format!("the program {word}"), stamped[0].stamp.clone());
            }
        }
        Ok(())
    }

    /// A word that counts if it names a local file.
    pub fn add_word(&mut self, word: &str) -> Result<()> {
        let name = plain(word.strip_prefix("file:").unwrap_or(word));
        let is_hidden = self.shipped.iter().any(|own| Path::new(name).starts_with(own));
        if is_hidden || self.code.files.contains_key(name) || !is_stored(Path::new(name)) {
            return Ok(());
        }
        if Path::new(name).is_relative() && !name.contains("../") {
            self.relative.insert(name.into());
        }
        self.add_files(name, vec![self.context.storage().status(&FsPath::local(name)?)?])
    }

    fn add_files(&mut self, name: &str, found: Vec<FileStatus>) -> Result<()> {
        let (storage, mut files, mut names) = (self.context.storage(), Vec::new(), Vec::new());
        let is_one = found.len() == 1;
        for own in found {
            let inside = match own.is_folder() {
                true => storage.list_files(&own.path, |name| name != "__pycache__")?,
                false => vec![own.clone()],
            };
            for file in inside.into_iter().filter(|file| file.kind == FileKind::File) {
                // A shipped copy lies elsewhere each time, and has the name that it was given.
                let above =
                    if is_one && !name.contains(['*', '?', '[', '{']) { "" } else { own.path.as_str() };
                names.push(format!("{above}/{}", file.path.relative_to(&own.path).unwrap_or_default()));
                files.push(file);
            }
        }
        let files = stamp_all(self.context, files)?;
        let sum = |Stamped { status, stamp, .. }: &Stamped| match status.path.scheme() == "file"
            && status.len <= LARGEST_READ
        {
            true => content_digest(self.context, &status.path),
            false => Ok(stamp.clone()),
        };
        self.code
            .parts
            .insert(name.into(), digest::of(&(names, files.iter().map(sum).collect::<Result<Vec<_>>>()?))?);
        self.code.files.insert(name.into(), files.clone());
        let scripts = files
            .iter()
            .filter(|file| file.status.path.scheme() == "file" && file.status.len <= LARGEST_SCRIPT);
        scripts
            .map(|file| Path::new(file.status.path.path()))
            .try_for_each(|script| self.read_script(name, script))
    }

    /// Adds the variables that a script names, and the scripts and Python modules near it.
    fn read_script(&mut self, name: &str, script: &Path) -> Result<()> {
        let has_ending = |file: &Path| {
            file.extension().is_some_and(|own| SCRIPT_ENDINGS.iter().any(|known| own == *known))
        };
        let text = String::from_utf8_lossy(&std::fs::read(script).context(|| script.display())?).into_owned();
        if !has_ending(script) && !text.starts_with("#!") || self.code.files.len() > MOST_SCRIPTS {
            return Ok(());
        }
        self.add_variables_in(&text);
        // A shipped script has only other shipped files beside it.
        let beside =
            Path::new(name).parent().filter(|_| !self.shipped.contains(name) && Path::new(name).is_file());
        let folders: Vec<PathBuf> = beside.into_iter().chain([Path::new("")]).map(Into::into).collect();
        let module_folders = std::env::split_paths(&std::env::var_os("PYTHONPATH").unwrap_or_default())
            .chain(folders.clone())
            .collect::<Vec<_>>();
        let mut near = BTreeSet::new();
        for line in text.lines() {
            let words = line
                .split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c))
                .filter(|word| !word.is_empty());
            // What follows a variable, as in `$DIR/lib.sh`, starts with a slash.
            let scripts = words
                .clone()
                .filter(|word| has_ending(Path::new(word)))
                .flat_map(|word| [word, word.trim_start_matches('/')]);
            near.extend(scripts.flat_map(|word| folders.iter().map(move |folder| folder.join(word))));
            if words.clone().any(|word| word == "import") {
                let packages = words.filter_map(|word| word.split('.').find(|part| !part.is_empty()));
                near.extend(packages.flat_map(|package| {
                    module_folders.iter().flat_map(move |folder| modules_of(&folder.join(package)))
                }));
            }
        }
        near.iter().filter_map(|file| file.to_str()).try_for_each(|file| self.add_word(file))
    }

    fn add_variables_in(&mut self, text: &str) {
        let words: BTreeSet<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let set = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let is_fleeting =
            |name: &String| FLEETING_VARIABLES.contains(&name.as_str()) || name.starts_with("SLURM");
        self.variables.extend(set.filter(|name| words.contains(name.as_str()) && !is_fleeting(name)));
    }

    pub fn finish(mut self) -> Result<Code> {
        for name in &self.variables {
            let Some(value) = std::env::var_os(name) else { continue };
            self.code.parts.insert(format!("${name}"), digest::of(&value.as_encoded_bytes())?);
        }
        Ok(self.code)
    }
}

/// `package.py`, and every Python file below the folder `package`.
fn modules_of(package: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending) = (vec![package.with_extension("py")], vec![package.to_owned()]);
    while let Some(folder) = pending.pop().filter(|_| files.len() < MOST_SCRIPTS) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.path() {
                below if entry.file_type().is_ok_and(|kind| kind.is_dir()) => pending.push(below),
                file => files
                    .extend(file.extension().is_some_and(|ending| ending == "py").then_some(file.clone())),
            }
        }
    }
    files
}
