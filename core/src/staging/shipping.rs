//! The files, archives and program that travel with a job.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::folder::{ORIGINAL_ARCHIVES, ORIGINAL_FILES, SEES_NO_DISK, point_at_originals, widely_read};
use crate::base::messages::warn;
use crate::contracts::submission::Needs;
use crate::fs::{FileStatus, FsPath};
use crate::{Configuration, Context, Result, bail, error, keys};

/// What a path may hold and a URI in one of Hadoop's comma lists may not.
const RESERVED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b',')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Starts the name of a shipped file that is a library of plugins.
const LIBRARY: &str = "__howdah_plugin_";

/// One shipped file, folder or archive.
#[derive(Clone)]
pub(crate) struct Shipped {
    pub path: FsPath,
    /// Its name in the tasks' working folder.
    pub name: String,
    pub is_archive: bool,
}

impl Shipped {
    /// What a staged job ships for its tasks to see.
    pub fn of_job(context: &Context) -> Result<Vec<Self>> {
        let archives = Self::list(context, keys::CACHE_ARCHIVES, true)?;
        let files = Self::list(context, keys::CACHE_FILES, false)?;
        Ok(archives.into_iter().chain(files.into_iter().filter(|item| !item.is_library())).collect())
    }

    /// The libraries of plugins that a staged job ships.
    pub fn libraries(context: &Context) -> Result<Vec<FsPath>> {
        let files = Self::list(context, keys::CACHE_FILES, false)?;
        Ok(files.into_iter().filter(Self::is_library).map(|item| item.path).collect())
    }

    fn is_library(&self) -> bool {
        self.name.starts_with(LIBRARY)
    }

    /// What `key` asks to ship. The loaded libraries stand for `-libjars` that name them, and for earlier copies.
    fn asked_by(context: &Context, key: &str, is_archive: bool) -> Result<Vec<Self>> {
        let (mut items, libraries) = (Self::list(context, key, is_archive)?, context.registry().libraries());
        items.retain(|item| !item.is_library());
        if key == keys::LIBJARS {
            items.retain(|item| !libraries.contains(&item.path));
            items.extend(libraries.iter().enumerate().map(|(index, path)| Self {
                path: path.clone(),
                name: format!("{LIBRARY}{index}"),
                is_archive,
            }));
        }
        Ok(items)
    }

    /// With no scheme, an item of `-files` is local and one that is already in the cache is on the default storage.
    pub fn list(context: &Context, key: &str, is_archive: bool) -> Result<Vec<Self>> {
        let decode =
            |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.into(), String::from);
        let parse = |item: String| {
            let (path, name) = item.rsplit_once('#').unwrap_or((&item, ""));
            let path = match (decode(path), key) {
                (cached, keys::CACHE_FILES | keys::CACHE_ARCHIVES) => context.storage().qualify(&cached)?,
                (uri, _) if FsPath::split_uri(&uri).is_some() => context.storage().qualify(&uri)?,
                _ if Path::new(path).exists() => FsPath::local(path)?,
                (local, _) => FsPath::local(local)?,
            };
            let name = if name.is_empty() { path.name().to_owned() } else { decode(name) };
            if name.is_empty()
                || !Path::new(&name).components().all(|part| matches!(part, Component::Normal(_)))
            {
                bail!(Usage, "cannot ship {item}: the name `{name}` does not lie inside the task's folder");
            }
            Ok(Self { path, name, is_archive })
        };
        context.conf().list(key)?.into_iter().map(parse).collect()
    }

    fn uri(&self) -> String {
        format!(
            "{}#{}",
            utf8_percent_encode(self.path.as_str(), RESERVED),
            utf8_percent_encode(&self.name, RESERVED)
        )
    }
}

/// Where the file that tasks see as `name` is stored, for a plugin that needs it before any task runs.
pub fn shipped_file(context: &Context, name: &str) -> Result<Option<FsPath>> {
    let files =
        [Shipped::list(context, keys::CACHE_FILES, false)?, Shipped::list(context, keys::FILES, false)?];
    Ok(files.into_iter().flatten().find(|file| file.name == name).map(|file| file.path))
}

pub(crate) fn append(conf: &mut Configuration, key: &str, item: &str) -> Result<()> {
    conf.set(key, conf.get_raw(key)?.map_or_else(|| item.to_owned(), |list| format!("{list},{item}")));
    Ok(())
}

/// Readies a job that was staged before for [`ship`]. Its staged files are now in `moved_to`, if that is given.
pub(crate) fn take_up(context: &Context, conf: &mut Configuration, moved_to: Option<&FsPath>) -> Result<()> {
    // What these name is under the cache keys already.
    [keys::FILES, keys::ARCHIVES, keys::LIBJARS].iter().for_each(|key| conf.unset(key));
    let Some(new) = moved_to else { return Ok(()) };
    let old: FsPath = conf.require(keys::JOB_DIR)?.parse()?;
    for key in [keys::CACHE_FILES, keys::CACHE_ARCHIVES] {
        let mut items = Shipped::list(context, key, key == keys::CACHE_ARCHIVES)?;
        for item in &mut items {
            item.path = item.path.relative_to(&old).map_or_else(|| item.path.clone(), |name| new.join(name));
        }
        if !items.is_empty() {
            conf.set(key, items.iter().map(Shipped::uri).collect::<Vec<_>>().join(","));
        }
    }
    Ok(())
}

/// The staged copies whose originals this machine lacks, if the job is one that any machine may carry on.
pub(crate) fn orphaned_copies(context: &Context) -> Result<Vec<Shipped>> {
    if !context.conf().flag(SEES_NO_DISK, false)? {
        return Ok(Vec::new());
    }
    let mut conf = context.conf().clone();
    point_at_originals(&mut conf)?;
    let mut lacking = Shipped::of_job(&context.with_conf(conf))?;
    lacking.retain(|item| item.path.scheme() == "file" && !Path::new(item.path.path()).exists());
    let copies = Shipped::of_job(context)?.into_iter();
    Ok(copies.filter(|copy| lacking.iter().any(|item| item.name == copy.name)).collect())
}

/// Removes the copies that [`ship`] made, but for the `spared`.
pub(crate) fn unship(context: &Context, folder: &FsPath, spared: &[Shipped]) -> Result<()> {
    let storage = context.storage();
    let mut places = Vec::from(["archives", "files", "job.bin"].map(|name| folder.join(name)));
    while let Some(place) = places.pop() {
        match spared.iter().find_map(|copy| copy.path.relative_to(&place)) {
            None => storage.delete(&place, true)?,
            Some("") => {}
            Some(_) => places.extend(storage.list(&place)?.into_iter().map(|child| child.path)),
        }
    }
    Ok(())
}

/// Has the files in the working folder that `words` name shipped, unless they are.
pub(crate) fn add_named<'a>(
    context: &Context,
    conf: &mut Configuration,
    words: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let shipped = shipped_items(context)?;
    for name in words.map(|word| word.trim_start_matches("./")).collect::<BTreeSet<_>>() {
        let path = Path::new(name);
        let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if is_inside && path.is_file() && !shipped.iter().any(|(other, _)| path.starts_with(other)) {
            append(
                conf,
                keys::FILES,
                &Shipped { path: FsPath::local(name)?, name: name.into(), is_archive: false }.uri(),
            )?;
        }
    }
    Ok(())
}

/// Copies what the runner cannot reach into the staging folder, and lists everything under Hadoop's cache keys.
///
/// The `copies` are there already, and stand for their originals.
pub(crate) fn ship(
    context: &Context,
    conf: &mut Configuration,
    folder: &FsPath,
    needs: Needs,
    copies: &[Shipped],
) -> Result<()> {
    let storage = context.storage();
    let kinds = [
        (keys::CACHE_ARCHIVES, &[keys::CACHE_ARCHIVES, keys::ARCHIVES][..], ORIGINAL_ARCHIVES, "archives"),
        (keys::CACHE_FILES, &[keys::CACHE_FILES, keys::FILES, keys::LIBJARS][..], ORIGINAL_FILES, "files"),
    ];
    let mut taken: Vec<Shipped> = Vec::new();
    for (cache_key, given_keys, originals_key, subfolder) in kinds {
        let (first, mut staged) = (taken.len(), Vec::<(Shipped, FileStatus)>::new());
        let given =
            given_keys.iter().map(|key| Shipped::asked_by(context, key, cache_key == keys::CACHE_ARCHIVES));
        for mut item in given.collect::<Result<Vec<_>>>()?.concat() {
            let source = &copies.iter().find(|copy| copy.name == item.name).unwrap_or(&item).path;
            let mut status =
                storage.status(source).map_err(|cause| error!(Usage, "cannot ship a file: {cause}"))?;
            let overlaps = |other: &&Shipped| {
                Path::new(&item.name).starts_with(&other.name)
                    || Path::new(&other.name).starts_with(&item.name)
            };
            if let Some(other) = taken.iter().find(overlaps) {
                if other.path != item.path {
                    warn(format!("{} is not shipped: {} has the name {}", item.path, other.path, other.name));
                }
                continue;
            }
            taken.push(item.clone());
            if let Some(copy) = copies.iter().find(|copy| copy.name == item.name) {
                item.path = copy.path.clone();
            } else if needs.ships_files && item.path.scheme() == "file" {
                item.path = folder.join(&format!("{subfolder}/{}/{}", staged.len(), item.path.name()));
                storage.copy(&status, &item.path, &widely_read(conf, 0o644)?)?;
                status = storage.status(&item.path)?;
            }
            staged.push((item, status));
        }
        if staged.is_empty() {
            continue;
        }
        let mut set_list = |suffix: &str, of: fn(&(Shipped, FileStatus)) -> String| {
            conf.set(&format!("{cache_key}{suffix}"), staged.iter().map(of).collect::<Vec<_>>().join(","));
        };
        set_list("", |(item, _)| item.uri());
        set_list(".timestamps", |(_, status)| status.modified.to_string());
        set_list(".filesizes", |(_, status)| status.len.to_string());
        set_list(".visibilities", |_| "false".into());
        conf.set(originals_key, taken[first..].iter().map(Shipped::uri).collect::<Vec<_>>().join(","));
    }
    if needs.ships_program {
        let program =
            conf.get(keys::PROGRAM_PATH)?.map_or_else(std::env::current_exe, |path| Ok(path.into()))?;
        let (program, copy) = (storage.status(&FsPath::local(program)?)?, folder.join("job.bin"));
        storage.copy(&program, &copy, &widely_read(conf, 0o755)?)?;
        conf.set(keys::PROGRAM_BINARY, copy);
    }
    Ok(())
}

/// The name and the place of each file and archive that a job would ship, but for its plugins.
pub fn shipped_items(context: &Context) -> Result<Vec<(String, FsPath)>> {
    let mut items = Vec::new();
    for key in [keys::CACHE_ARCHIVES, keys::ARCHIVES, keys::CACHE_FILES, keys::FILES] {
        items.extend(Shipped::asked_by(context, key, false)?.into_iter().map(|item| (item.name, item.path)));
    }
    Ok(items)
}
