//! The check of a job's output that comes before all else, and the list of what `-overwrite` must spare.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::ingredients::Ingredients;
use crate::contracts::committer::committer_for;
use crate::format::{Source, list_input};
use crate::fs::{FsPath, Spared, check_removable};
use crate::machine::home::{history_folder, home};
use crate::staging::area_below;
use crate::staging::folder::{CLIENT_FOLDER, point_at_originals};
use crate::staging::shipping::Shipped;
use crate::{Configuration, Context, Result, ResultExt, bail, keys};

/// Refuses an output that is taken, or that `-overwrite` must not replace.
pub(crate) fn check(context: &Context) -> Result<FsPath> {
    let Some(output) = context.conf().get(keys::OUTPUT_DIR)? else {
        bail!(Config, "the job has no output: {} is not set", keys::OUTPUT_DIR)
    };
    let output = context.storage().qualify(&output)?;
    // The committer's check clears what stopped jobs left, and a dry run changes nothing.
    if !context.conf().flag(keys::DRY_RUN, false)? {
        committer_for(context, &output)?.check(&output)?;
    }
    check_overwrite(context, &output).map(|()| output)
}

/// Refuses an output that `-overwrite` must not replace, or could not.
pub(crate) fn check_overwrite(context: &Context, output: &FsPath) -> Result<()> {
    if !context.conf().flag(keys::OUTPUT_OVERWRITE, false)? {
        return Ok(());
    }
    // The job itself may be about to make its home there, so an output that is not there yet counts too.
    let exists = context.storage().find(output)?.is_some();
    let spared = if exists { Spared::of_job(context)? } else { Spared::of_process(context)? };
    let real = output.link_target()?;
    if let Some(lost) = spared.lost_with(&real)? {
        bail!(Usage, "-overwrite would remove {lost}; choose another output");
    }
    check_removable(&real).context(|| format!("-overwrite cannot remove the old {output}"))
}

impl Spared {
    /// What every command rests on: its working folder, program, plugins, configuration and home.
    pub fn of_process(context: &Context) -> Result<Self> {
        let conf = context.conf();
        let started_in = started_in(conf)?;
        let mut spared = Self::new(context)?;
        spared.add_local("the working folder", &started_in);
        std::env::current_exe().iter().for_each(|program| spared.add_local("the program", program));
        context.registry().libraries().iter().for_each(|file| spared.add("the plugin", file.clone()));
        for file in configuration_files(conf)? {
            spared.add_local("the configuration", &started_in.join(file));
        }
        if let Some(home) = home() {
            spared.add_local("HOWDAH_HOME,", &home);
            spared.add_with_contents("the tracker's state", FsPath::local(home.join("tracker"))?);
        }
        if let Ok(folder) = history_folder(conf) {
            spared.add_with_contents("the history", FsPath::local(folder)?);
        }
        let staging = conf.require(keys::STAGING_ROOT)?;
        spared.add(
            "the staging area",
            area_below(context, &staging.parse().or_else(|_| FsPath::local(&staging))?),
        );
        for folder in conf.list(keys::LOCAL_DIR)? {
            spared.add_local("the scratch folder", Path::new(&folder));
        }
        Ok(spared)
    }

    /// Also the input and the code of the job that `context` describes.
    pub fn of_job(context: &Context) -> Result<Self> {
        let storage = context.storage();
        let mut spared = Self::of_process(context)?;
        // Planning reports an input that cannot be listed; at the commit it may be gone, having been read.
        for (_, file) in list_input(context).unwrap_or_default() {
            spared.add("the input", file.path);
        }
        for pattern in Source::all(context).unwrap_or_default().iter().flat_map(|source| &source.patterns) {
            spared.add("the input", storage.qualify(pattern)?);
        }
        spared.add("the working folder", storage.qualify(".")?);
        if context.conf().is_explicit(keys::STAGING_ROOT)? {
            let root = storage.qualify(&context.conf().require(keys::STAGING_ROOT)?)?;
            spared.add_with_contents("the staging area", area_below(context, &root));
        }
        spared.add_shipped(context)?;
        spared.add_named_files(context)?;
        Ok(spared)
    }

    /// No output can be named like a path that is not UTF-8, but it can be a folder above one.
    fn add_local(&mut self, role: &str, path: &Path) {
        if let Some(nameable) = path.ancestors().find_map(|above| FsPath::local(above).ok()) {
            self.add(role, nameable);
        }
    }

    /// A staged job lists both what the user shipped and the copies.
    fn add_shipped(&mut self, context: &Context) -> Result<()> {
        let mut originals = context.conf().clone();
        point_at_originals(&mut originals)?;
        for context in [context, &context.with_conf(originals)] {
            for key in [keys::FILES, keys::ARCHIVES, keys::LIBJARS, keys::CACHE_FILES, keys::CACHE_ARCHIVES] {
                for item in Shipped::list(context, key, false)? {
                    self.add_with_contents("the shipped file", item.path);
                }
            }
        }
        Ok(())
    }

    /// The files that a setting names, and those that a command may run or read.
    fn add_named_files(&mut self, context: &Context) -> Result<()> {
        let conf = context.conf();
        let started_in = started_in(conf)?;
        let ingredients = match conf.get_raw(keys::PROGRAM)? {
            // A committer may be used with no job that this program knows.
            Some(_) => Ingredients::of(context).unwrap_or_default(),
            None => Ingredients::default(),
        };
        let commands = ingredients.map_commands.iter().chain(&ingredients.reduce_commands);
        // `-fscript.awk` names a file too.
        let attached = |word: &String| Some(word.strip_prefix('-')?.get(1..)?.to_owned());
        let words: BTreeSet<String> =
            commands.flatten().flat_map(|word| attached(word).into_iter().chain([word.clone()])).collect();

        // A command finds its files after a `cd`, on PATH, or on a list such as `-cmdenv PATH=…`.
        let mut folders: BTreeSet<PathBuf> = words.iter().map(|word| started_in.join(word)).collect();
        folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        folders.insert(started_in.clone());
        for key in conf.keys()? {
            let Ok(Some(value)) = conf.get_public(&key) else { continue };
            let named = started_in.join(value.strip_prefix("file:").unwrap_or(&value));
            if named.is_file() {
                self.add_local(&format!("the file of {key},"), &named);
            } else if key != keys::OUTPUT_DIR {
                folders.extend(std::env::split_paths(&value).map(|folder| started_in.join(folder)));
            }
        }
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            for file in words.iter().map(|word| folder.join(word)).filter(|file| file.is_file()) {
                self.add_local("the command's file", &file);
            }
        }
        Ok(())
    }
}

/// The client's folder, also in a process that only commits. A folder that was removed holds nothing to spare.
fn started_in(conf: &Configuration) -> Result<PathBuf> {
    let staged = conf.get_raw(CLIENT_FOLDER)?.map(PathBuf::from);
    Ok(staged.or_else(|| std::env::current_dir().ok()).unwrap_or_else(|| "/".into()))
}

/// `HADOOP_CONF_DIR`, and each file that sets a key. A staged job remembers them as its keys' sources.
fn configuration_files(conf: &Configuration) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for key in conf.keys()? {
        for layer in conf.explain(&key)?.layers.into_iter().filter(|layer| layer.line.is_some()) {
            files.extend(layer.sources.into_iter().chain([layer.origin]).map(PathBuf::from));
        }
    }
    let started_in = started_in(conf)?;
    files.retain(|file| started_in.join(file).is_file());
    files.extend(std::env::var_os("HADOOP_CONF_DIR").map(PathBuf::from).filter(|folder| folder.is_dir()));
    Ok(files)
}
