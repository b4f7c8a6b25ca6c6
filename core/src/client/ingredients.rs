//! The code that a job runs, summed up so that a change to it can be seen.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::program::JobProgram;
use crate::fs::{FileStatus, FsPath, ReadOptions};
use crate::journal::fingerprint::{Code, Piece};
use crate::staging::folder::{CLIENT_FOLDER, SEES_NO_DISK};
use crate::staging::shipping::Shipped;
use crate::{Context, Result, keys, staging};

/// A larger file, or one on other storage, is known by its length and version instead of its bytes.
const LARGEST_READ: u64 = 256 << 20;
/// Stands for the job's own program among the files.
pub(crate) const PROGRAM: &str = "the program";
pub(crate) const IMAGE: &str = "the image or its environment";

/// What a job's stages are made of. The default says that they are part of the running program.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ingredients {
    /// The stages are other programs, so a new build of this one changes nothing.
    pub is_external: bool,
    /// Words that may name a file that the mapper or combiner runs or reads. The first may name one on `PATH`.
    pub map_commands: Vec<Vec<String>>,
    /// The same for the reducer.
    pub reduce_commands: Vec<Vec<String>>,
    /// Keys that only reducers read. A final `*` stands for any ending.
    pub reduce_keys: Vec<String>,
}

impl Ingredients {
    /// Those of the job that `context` describes.
    pub fn of(context: &Context) -> Result<Self> {
        context.plugin::<dyn JobProgram>(context.conf().require(keys::PROGRAM)?.trim())?.ingredients(context)
    }
}

impl Code {
    pub fn of(context: &Context) -> Result<Self> {
        let (conf, ingredients) = (context.conf(), Ingredients::of(context)?);
        // The staged copies of shipped files say nothing of what the user has edited since.
        let mut original = conf.clone();
        staging::point_at_originals(&mut original)?;
        let mut files: BTreeMap<String, FsPath> = Shipped::of_job(&context.with_conf(original))?
            .into_iter()
            .map(|item| (item.name, item.path))
            .collect();
        let folder = conf.get_raw(CLIENT_FOLDER)?.map(PathBuf::from).unwrap_or_default();
        // Such tasks run this machine's programs only if they are shipped.
        let sees_no_disk = conf.flag(SEES_NO_DISK, false)?;
        let commands = ingredients.map_commands.iter().chain(&ingredients.reduce_commands);
        for command in commands.filter(|_| !sees_no_disk) {
            for (index, word) in command.iter().enumerate() {
                let is_shipped = files.keys().any(|name| names(word, name));
                if let Some(file) = locate(&folder, word, index == 0).filter(|_| !is_shipped) {
                    files.insert(word.clone(), FsPath::local(file)?);
                }
            }
        }
        let libraries = context.registry().libraries().iter();
        files.extend(libraries.map(|file| (format!("the plugin {}", file.name()), file.clone())));
        if !ingredients.is_external && (!sees_no_disk || conf.get_raw(keys::PROGRAM_BINARY)?.is_some()) {
            let chosen = conf.get(keys::WORKER_BINARY)?.or(conf.get(keys::PROGRAM_PATH)?);
            let program = chosen.map_or_else(std::env::current_exe, |path| Ok(folder.join(path)))?;
            files.insert(PROGRAM.into(), FsPath::local(program)?);
        }
        let uses =
            |commands: &[Vec<String>], name: &str| commands.iter().flatten().any(|word| names(word, name));
        let mut code = Self::default();
        if let Some(image) = conf.get_raw(keys::TASK_IMAGE)? {
            code.0.insert(IMAGE.into(), Piece { digest: image, is_for_reducers_only: false });
        }
        for (name, path) in files {
            let is_for_reducers_only =
                uses(&ingredients.reduce_commands, &name) && !uses(&ingredients.map_commands, &name);
            let digest = context.storage().find(&path)?.map(|found| digest(context, &found)).transpose()?;
            code.0.insert(name, Piece { digest: digest.unwrap_or_default(), is_for_reducers_only });
        }
        Ok(code)
    }

    /// The files of `self` that `other` lacks or has in another form, and whether only reducers use each.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a str, bool)> {
        let differs =
            |name, own: &Piece| other.0.get(name).is_none_or(|theirs: &Piece| theirs.digest != own.digest);
        let changed = self.0.iter().filter(move |&(name, own)| differs(name, own));
        changed.map(|(name, own)| (name.as_str(), own.is_for_reducers_only))
    }

    /// Leaves out what `earlier` lacks and is not shipped: a file that a task made, such as a log.
    pub fn without_newcomers(mut self, earlier: &Self, is_shipped: impl Fn(&str) -> bool) -> Self {
        self.0
            .retain(|name, own| own.is_for_reducers_only || is_shipped(name) || earlier.0.contains_key(name));
        self
    }
}

/// Whether `word` is the file `name`, or lies inside it.
fn names(word: &str, name: &str) -> bool {
    Path::new(word.trim_start_matches("./")).starts_with(name.trim_start_matches("./"))
}

fn locate(folder: &Path, word: &str, is_program: bool) -> Option<PathBuf> {
    let search = std::env::var_os("PATH").filter(|_| is_program && !word.contains('/')).unwrap_or_default();
    let folders = std::iter::once(PathBuf::new()).chain(std::env::split_paths(&search));
    // The kernel's own files differ at each reading.
    let is_stored = |file: &PathBuf| {
        file.is_file()
            && file.canonicalize().is_ok_and(|real| !real.starts_with("/proc") && !real.starts_with("/sys"))
    };
    folders.map(|other| folder.join(other).join(word)).find(is_stored)
}

fn digest(context: &Context, found: &FileStatus) -> Result<String> {
    let (storage, mut sum) = (context.storage(), crc32fast::Hasher::new());
    let files = match found.is_folder() {
        true => storage.list_files(&found.path, |name| name != "__pycache__")?,
        false => vec![found.clone()],
    };
    let mut buffer = vec![0; 256 << 10];
    for file in &files {
        sum.update(file.path.relative_to(&found.path).unwrap_or_default().as_bytes());
        if file.path.scheme() != "file" || !(1..=LARGEST_READ).contains(&file.len) {
            sum.update(file.version.as_deref().filter(|_| file.len > 0).unwrap_or_default().as_bytes());
            continue;
        }
        let mut source = storage.open(&file.path, &ReadOptions::default())?;
        while let count @ 1.. = source.read(&mut buffer)? {
            sum.update(&buffer[..count]);
        }
    }
    Ok(format!("{:x}-{:08x}", files.iter().map(|file| file.len).sum::<u64>(), sum.finalize()))
}
