//! From the patterns that a user gave to the files that a job reads.

use rustix::fs::{Mode, OFlags};

use super::Source;
use crate::fs::{FileKind, FileStatus, FsPath};
use crate::{Context, Result, bail, keys};

fn is_visible(name: &str) -> bool {
    !name.starts_with(['_', '.'])
}

/// The job's input files in input order, each with the index of its [`Source`].
///
/// Names that start with `_` or `.` are passed over. A pattern that matches nothing is an error.
#[doc(hidden)]
pub fn list_input(context: &Context) -> Result<Vec<(usize, FileStatus)>> {
    let sources = Source::all(context)?.into_iter().enumerate();
    let patterns: Vec<_> =
        sources.flat_map(|(i, source)| source.patterns.into_iter().map(move |p| (i, p))).collect();
    if patterns.is_empty() {
        bail!(Config, "the job has no input: {} is not set", keys::INPUT_DIR);
    }
    let (mut files, mut missing) = (Vec::new(), Vec::new());
    for (index, text) in patterns {
        let pattern = context.storage().qualify_pattern(&text)?;
        let mut matches = context.storage().glob(&pattern)?;
        // A hidden name that is spelled out in full is meant.
        matches.retain(|found| is_visible(found.path.name()) || found.path.name() == pattern.name());
        if matches.is_empty() {
            let is_glob = text.contains(['*', '?', '[', '{']);
            missing.push(format!(
                "the input {pattern} {}",
                if is_glob { "matches no file" } else { "does not exist" }
            ));
        }
        for found in matches {
            let inside = if found.is_folder() { list_folder(context, &found.path)? } else { vec![found] };
            files.extend(inside.into_iter().map(|file| (index, file)));
        }
    }
    if !missing.is_empty() {
        bail!(NotFound, "{}", missing.join("; "));
    }
    if let Some((_, odd)) = files.iter().find(|(_, file)| file.kind != FileKind::File) {
        bail!(
            Unsupported,
            "the input {} is a pipe, a device or a broken link, not a regular file; a job reads a pipe that is \
             named by itself, and `-` for its stdin",
            odd.path
        );
    }
    if let Some((_, file)) = files.iter().find(|(_, file)| hides_content(file)) {
        bail!(
            Unsupported,
            "the input {} has content, though its length reads 0; copy it to a regular file, or pipe it to `-`",
            file.path
        );
    }
    Ok(files)
}

/// Whether the file is one that the kernel makes as it is read. It would be planned as one of no records.
fn hides_content(file: &FileStatus) -> bool {
    let first_byte = || {
        // Some such files wait for content to come.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::io::read(rustix::fs::open(file.path.path(), flags, Mode::empty())?, &mut [0_u8; 1])
    };
    file.len == 0 && file.path.scheme() == "file" && first_byte() == Ok(1)
}

fn list_folder(context: &Context, folder: &FsPath) -> Result<Vec<FileStatus>> {
    let conf = context.conf();
    let ignores_folders = conf.flag(keys::INPUT_IGNORE_FOLDERS, false)?;
    if conf.flag(keys::INPUT_RECURSIVE, !ignores_folders)? {
        return context.storage().list_files(folder, is_visible);
    }
    let mut children = context.storage().list(folder)?;
    children.retain(|child| is_visible(child.path.name()) && !(ignores_folders && child.is_folder()));
    if let Some(nested) = children.iter().find(|child| child.is_folder()) {
        bail!(Config, "the input holds the folder {}, and {} is false", nested.path, keys::INPUT_RECURSIVE);
    }
    Ok(children)
}
