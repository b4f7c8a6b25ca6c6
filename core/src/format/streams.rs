//! Input that can be read only once, or whose length is unknown: it is copied to a file before it is planned.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::source::{append_patterns, patterns_key, split_patterns};
use crate::fs::{FsPath, escape_glob};
use crate::machine::scratch::scratch_folder;
use crate::{Cancel, Configuration, Context, Error, Result, ResultExt, bail, keys};

const STDIN: &str = "/dev/stdin";

/// The pattern for `-`, or for a name of one of this process's descriptors, whatever the default file system is.
pub(crate) fn descriptor(context: &Context, text: &str) -> Result<Option<FsPath>> {
    if text == "-" && context.storage().find(&context.storage().qualify(text)?)?.is_some() {
        bail!(Usage, "the input `-` could be stdin or the file of that name; write {STDIN} or ./-");
    }
    let path = if text == "-" { STDIN } else { text };
    Ok(is_descriptor(path).then(|| FsPath::new("file", "", path)))
}

fn is_descriptor(path: &str) -> bool {
    path == STDIN || matches!(path.rsplit_once('/'), Some(("/dev/fd" | "/proc/self/fd", _)))
}

/// Other devices may never end, so they are left for the listing to refuse.
fn is_stream(path: &str) -> bool {
    let is_made_on_reading = path.starts_with("/proc/") || path.starts_with("/sys/");
    fs::metadata(path).is_ok_and(|found| {
        found.file_type().is_fifo()
            || path == "/dev/null"
            || is_descriptor(path) && !found.is_dir()
            || is_made_on_reading && found.is_file()
    })
}

/// The streams among a job's input patterns.
pub(crate) struct Streams {
    /// Each key that lists patterns, with them.
    sources: Vec<(String, Vec<String>)>,
    /// The index of each one's source and pattern, and its path.
    found: Vec<(usize, usize, FsPath)>,
}

impl Streams {
    pub fn of(conf: &Configuration) -> Result<Self> {
        let mut sources = Vec::new();
        for tag in std::iter::once(None).chain(conf.list(keys::INPUT_TAGS)?.into_iter().map(Some)) {
            let key = patterns_key(tag.as_deref());
            let patterns = split_patterns(&conf.get_or(&key, "")?);
            sources.push((key, patterns));
        }
        let mut found = Vec::new();
        for (source, (_, patterns)) in sources.iter().enumerate() {
            for (index, pattern) in patterns.iter().enumerate() {
                let path = pattern.parse::<FsPath>().ok().filter(|path| path.scheme() == "file");
                let path = path.map(|path| FsPath::new("file", "", &path.path().replace('\\', "")));
                found.extend(path.filter(|path| is_stream(path.path())).map(|path| (source, index, path)));
            }
        }
        Ok(Self { sources, found })
    }

    pub fn first(&self) -> Option<&FsPath> {
        self.found.first().map(|(_, _, path)| path)
    }

    /// Copies each, and makes `conf` name the copies. They last as long as the folder that is returned.
    pub fn copy(mut self, conf: &mut Configuration) -> Result<TempDir> {
        let folder = scratch_folder(conf)?;
        let copies: Vec<PathBuf> = (0..)
            .zip(&self.found)
            .map(|(number, (_, _, path))| folder.path().join(format!("{number}/{}", path.name())))
            .collect();
        // All at once, as one program may be writing to several, as `tee` does.
        std::thread::scope(|scope| {
            let copiers: Vec<_> = (self.found.iter().zip(&copies))
                .map(|((_, _, path), to)| scope.spawn(move || copy(path.path(), to)))
                .collect();
            copiers
                .into_iter()
                .try_for_each(|copier| copier.join().map_err(|panic| Error::from_panic(&*panic))?)
        })?;
        for ((source, index, _), copy) in self.found.iter().zip(copies) {
            let pattern = FsPath::new("file", "", &escape_glob(FsPath::local(copy)?.path()));
            self.sources[*source].1[*index] = pattern.into();
        }
        for (key, patterns) in self.sources.iter().filter(|(_, patterns)| !patterns.is_empty()) {
            conf.unset(key);
            append_patterns(conf, key, patterns)?;
        }
        Ok(folder)
    }
}

fn copy(from: &str, to: &Path) -> Result<()> {
    let reading = || format!("cannot read the input {from}");
    let writing = || format!("cannot copy the input {from} to {} ({})", to.display(), keys::LOCAL_DIR);
    let mut source: Box<dyn Read> = match from {
        // A socket cannot be opened by this name, and a file would be read from its start again.
        STDIN => Box::new(io::stdin()),
        _ => Box::new(File::open(from).context(reading)?),
    };
    to.parent().map_or(Ok(()), fs::create_dir).context(writing)?;
    let mut target = File::create(to).context(writing)?;
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = source.read(&mut buffer).context(reading)? {
        Cancel::interrupt().check()?;
        target.write_all(&buffer[..count]).context(writing)?;
    }
    Ok(())
}
