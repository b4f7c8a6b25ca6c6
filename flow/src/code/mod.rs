//! Finds the files and variables that a step's code may read. When in doubt, one counts.

mod of_step;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Once;

use howdah_core::fs::{FileKind, FileStatus, FsPath};
use howdah_core::job::warn;
use howdah_core::{Context, Result, ResultExt, bail};

pub use self::of_step::Halves;
use self::words::{Names, has_script_ending};
use crate::digest;
use crate::files::{Stamped, content_digest, stamp_all};
use crate::node::ENV_PREFIX;
use crate::settings::Parts;

/// A larger file is known by its stamp. A smaller one is read, so that touching or copying it runs nothing again.
const LARGEST_READ: u64 = 64 << 20;
const LARGEST_SCRIPT: u64 = 1 << 20;
const MOST_SCRIPTS: usize = 2000;
const MODULE_ENDINGS: [&str; 5] = ["js", "lua", "pm", "py", "rb"];
/// A script in these, or below a hidden folder, was installed, and its insides are not searched.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/opt", "/sbin", "/usr"];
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
#[derive(Clone, Default)]
pub struct Code {
    pub parts: Parts,
    /// The files behind them, by the same words. Their stamps also show an edit that was taken back.
    pub files: BTreeMap<String, Vec<Stamped>>,
}

/// An output of the flow, which may change while it runs.
pub struct Written<'a> {
    pub step: &'a str,
    pub folder: &'a FsPath,
    /// Whether the step at hand waits for it, and so rests on its name in place of its files.
    pub is_awaited: bool,
}

/// Gathers a [`Code`].
pub struct Search<'a> {
    context: &'a Context,
    written: &'a [Written<'a>],
    code: Code,
    /// The names under which tasks see shipped files, which hide local ones.
    shipped: BTreeSet<String>,
    /// The variables that the step sets for its commands.
    chosen: BTreeMap<String, String>,
    /// Where a name may be looked for, beside the working folder.
    folders: BTreeSet<PathBuf>,
    /// Every word of its commands and scripts that could be a variable or a module.
    words: BTreeSet<String>,
    /// The local files that were found by their relative names.
    pub relative: BTreeSet<String>,
}

fn is_stored(file: &Path) -> bool {
    // The kernel's own files differ at each reading.
    let is_kernels = |path: &Path| {
        ["/dev", "/proc", "/sys"]
            .iter()
            .any(|folder| path.starts_with(folder) && !path.starts_with("/dev/shm"))
    };
    file.is_file() && !is_kernels(file) && file.canonicalize().is_ok_and(|real| !is_kernels(&real))
}

fn is_script(file: &Path) -> bool {
    let mut front = [0; 2];
    has_script_ending(file)
        || std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut front)).is_ok()
            && front == *b"#!"
}

fn plain(word: &str) -> &str {
    word.trim_start_matches("./")
}

impl<'a> Search<'a> {
    pub fn new(context: &'a Context, written: &'a [Written<'a>]) -> Result<Self> {
        let mut chosen = BTreeMap::new();
        for key in context.conf().keys()? {
            let Some(name) = key.strip_prefix(ENV_PREFIX) else { continue };
            chosen.extend(context.conf().get_public(&key)?.map(|value| (name.to_owned(), value)));
        }
        let (code, shipped, folders, relative) = Default::default();
        let words = USUAL_VARIABLES.map(String::from).into();
        let mut search = Self { context, written, code, shipped, chosen, folders, words, relative };
        let lists = search
            .chosen
            .iter()
            .filter(|(name, _)| *name != "PATH")
            .map(|(_, value)| value.into())
            .chain(search.variable("PYTHONPATH"));
        search.folders = lists
            .flat_map(|list: OsString| std::env::split_paths(&list).collect::<Vec<_>>())
            .filter(|folder| folder.is_dir())
            .collect();
        Ok(search)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        self.chosen.get(name).map(Into::into).or_else(|| std::env::var_os(name))
    }

    /// Whether its commands or scripts may use the shipped file `name`.
    fn mentions(&self, name: &str) -> bool {
        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        stem.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .all(|word| word.is_empty() || self.words.contains(word))
    }

    /// A file or folder that tasks see as `name`.
    fn add_shipped(&mut self, name: &str, path: &FsPath) -> Result<()> {
        if self.is_awaited(name, path)? || !self.shipped.insert(name.into()) {
            return Ok(());
        }
        self.add_files(
            name,
            vec![self.context.storage().status(path).context(|| "cannot ship a file")?],
            true,
        )
    }

    /// What the user has declared: a file, a folder or a glob.
    pub fn add_declared(&mut self, pattern: &str) -> Result<()> {
        let path = pattern.parse().or_else(|_| FsPath::local(pattern))?;
        if self.shipped.contains(plain(pattern).trim_end_matches('/')) || self.is_awaited(pattern, &path)? {
            return Ok(());
        }
        match self.context.storage().glob(&path)? {
            found if found.is_empty() => {
                bail!(NotFound, "it depends on {pattern}, and there is no such file")
            }
            found => self.add_matches(pattern, found),
        }
    }

    fn add_matches(&mut self, pattern: &str, found: Vec<FileStatus>) -> Result<()> {
        let here = FsPath::local(".")?;
        let below =
            found.iter().filter_map(|own| own.path.relative_to(&here)).filter(|name| !name.is_empty());
        self.relative.extend(below.map(String::from));
        self.add_files(pattern, found, true)
    }

    fn add_command(&mut self, command: &str) -> Result<()> {
        self.add_names(Names::of_command(command))
    }

    fn add_names(&mut self, names: Names) -> Result<()> {
        self.words.extend(names.all);
        self.folders.extend(names.folders.iter().map(PathBuf::from).filter(|folder| folder.is_dir()));
        let folders: Vec<PathBuf> = [PathBuf::new()].into_iter().chain(self.folders.clone()).collect();
        for folder in &folders {
            let scripts = names
                .scripts
                .iter()
                .map(|word| folder.join(word))
                .filter(|file| file.is_file() && is_script(file));
            let modules = names.modules.iter().flat_map(|name| modules_of(&folder.join(name)));
            for file in names.files.iter().map(|word| folder.join(word)).chain(scripts).chain(modules) {
                file.to_str().map_or(Ok(()), |file| self.add_word(file))?;
            }
        }
        for pattern in &names.globs {
            // Most such words are patterns of another kind, which may not even be globs.
            let mut found = FsPath::local(pattern)
                .and_then(|path| self.context.storage().glob(&path))
                .unwrap_or_default();
            found.retain(|file| is_stored(Path::new(file.path.path())));
            if !found.is_empty() {
                self.add_matches(pattern, found)?;
            }
        }
        let search: Vec<_> = std::env::split_paths(&self.variable("PATH").unwrap_or_default()).collect();
        for word in names.programs.iter().filter(|word| !word.contains('/')) {
            let name = format!("the program {word}");
            let mut programs = search.iter().map(|folder| folder.join(word));
            let Some(program) = (!self.code.files.contains_key(&name))
                .then(|| programs.find(|file| is_stored(file)))
                .flatten()
            else {
                continue;
            };
            let is_installed = SYSTEM_FOLDERS.iter().any(|folder| program.starts_with(folder))
                || program.parent().is_some_and(|folder| {
                    folder.iter().any(|part| part.len() > 2 && part.as_encoded_bytes().starts_with(b"."))
                });
            self.add_files(
                &name,
                vec![self.context.storage().status(&FsPath::local(program)?)?],
                !is_installed,
            )?;
        }
        Ok(())
    }

    /// A word that counts if it names a local file.
    fn add_word(&mut self, word: &str) -> Result<()> {
        let name = plain(word.strip_prefix("file:").unwrap_or(word));
        // A part of an output counts before it exists. Any other word may only look like a path.
        let is_part =
            name.rsplit_once('/').is_some_and(|(_, last)| last.starts_with("part-") || last.starts_with('*'));
        if (is_part || is_stored(Path::new(name)))
            && FsPath::local(name).map_or(Ok(false), |path| self.is_awaited(name, &path))?
        {
            return Ok(());
        }
        let is_hidden = self.shipped.iter().any(|own| Path::new(name).starts_with(own));
        if is_hidden || self.code.files.contains_key(name) || !is_stored(Path::new(name)) {
            return Ok(());
        }
        if Path::new(name).is_relative() && !name.contains("../") {
            self.relative.insert(name.into());
        }
        self.add_files(name, vec![self.context.storage().status(&FsPath::local(name)?)?], true)
    }

    /// Whether `path` lies in an output that the step waits for. One in any other output is refused.
    fn is_awaited(&self, name: &str, path: &FsPath) -> Result<bool> {
        match self.written.iter().find(|own| path.relative_to(own.folder).is_some()) {
            Some(Written { step, is_awaited: false, .. }) => bail!(
                Usage,
                "its code reads {name}, which step {step} writes to; to wait for another step's output, add depends = \"@{step}\""
            ),
            found => Ok(found.is_some()),
        }
    }

    fn add_files(&mut self, name: &str, found: Vec<FileStatus>, searches_scripts: bool) -> Result<()> {
        let (storage, mut files, mut names) = (self.context.storage(), Vec::new(), Vec::new());
        let is_glob = found.len() > 1 || name.contains(['*', '?', '[', '{']);
        for own in found {
            let inside = match own.is_folder() {
                true => storage.list_files(&own.path, |name| name != "__pycache__")?,
                false => vec![own.clone()],
            };
            for file in inside.into_iter().filter(|file| file.kind == FileKind::File) {
                if !self.is_awaited(name, &file.path)? {
                    // A shipped copy lies elsewhere each time, and has the name that it was given.
                    let above = if is_glob { own.path.as_str() } else { "" };
                    names.push(format!("{above}/{}", file.path.relative_to(&own.path).unwrap_or_default()));
                    files.push(file);
                }
            }
        }
        if files.is_empty() {
            return Ok(());
        }
        let files = stamp_all(self.context, files)?;
        let is_local =
            |file: &Stamped, most: u64| file.status.path.scheme() == "file" && file.status.len <= most;
        let sum = |file: &Stamped| {
            if is_local(file, LARGEST_READ) {
                content_digest(self.context, &file.status.path)
            } else {
                Ok(file.stamp.clone())
            }
        };
        self.code
            .parts
            .insert(name.into(), digest::of(&(names, files.iter().map(sum).collect::<Result<Vec<_>>>()?))?);
        self.code.files.insert(name.into(), files.clone());
        for file in files.iter().filter(|file| searches_scripts && is_local(file, u64::MAX)) {
            match Path::new(file.status.path.path()) {
                other if !is_script(other) => {}
                script if file.status.len > LARGEST_SCRIPT || self.code.files.len() > MOST_SCRIPTS => {
                    warn_unsearched(script)
                }
                script => self.read_script(name, script)?,
            }
        }
        Ok(())
    }

    fn read_script(&mut self, name: &str, script: &Path) -> Result<()> {
        let text = String::from_utf8_lossy(&std::fs::read(script).context(|| script.display())?).into_owned();
        // A shipped script has only other shipped files beside it. Python looks beside what a link leads to.
        if !self.shipped.contains(name) {
            let here = std::env::current_dir()?;
            let beside = [script.to_owned(), script.canonicalize()?].map(|file| file.with_file_name(""));
            self.folders
                .extend(beside.iter().map(|folder| folder.strip_prefix(&here).unwrap_or(folder).into()));
        }
        let is_shell = script.extension().is_some_and(|ending| ending == "sh" || ending == "bash")
            || text.lines().next().is_some_and(|first| {
                first.starts_with("#!") && first.split_whitespace().any(|word| word.ends_with("sh"))
            });
        self.add_names(Names::of_script(&text, is_shell))
    }

    fn finish(mut self, declared: &[String]) -> Result<Code> {
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy().into_owned();
            let is_fleeting = FLEETING_VARIABLES.contains(&name.as_str()) || name.starts_with("SLURM");
            if declared.contains(&name)
                || self.words.contains(&name) && !is_fleeting && !self.chosen.contains_key(&name)
            {
                self.code.parts.insert(format!("${name}"), digest::of(&value.as_encoded_bytes())?);
            }
        }
        Ok(self.code)
    }
}

/// Code is searched several times in a run, so only the first such place is named.
fn warn_unsearched(place: &Path) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        warn(format_args!(
            "{} is not searched, as it is over 1 MiB or past the 2,000th file of a step's code; a change to what it \
             reads is seen only if you name that in `depends`",
            place.display()
        ))
    });
}

/// The module `name`, in any language, and every module below the folder `name`.
fn modules_of(name: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending) =
        (Vec::from(MODULE_ENDINGS.map(|ending| name.with_extension(ending))), vec![name.to_owned()]);
    while let Some(folder) = pending.pop() {
        if files.len() > MOST_SCRIPTS {
            warn_unsearched(&folder);
            break;
        }
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_module =
                entry.path().extension().is_some_and(|own| MODULE_ENDINGS.iter().any(|known| own == *known));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            } else if is_module {
                files.push(entry.path());
            }
        }
    }
    files
}
