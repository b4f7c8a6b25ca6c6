//! A job's inputs as the configuration holds them: the plain one, and any tagged ones for a join.

use std::sync::Arc;

use super::InputFormat;
use crate::{Configuration, Context, Result, keys};

/// Some of a job's input patterns, with the format that reads them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Source {
    /// The name that picks its mapper. The plain input has none.
    pub tag: Option<String>,
    /// Its files, folders and globs.
    pub patterns: Vec<String>,
    /// Its format.
    pub format: Arc<dyn InputFormat>,
}

impl Source {
    /// The plain input, which may have no pattern, then the tagged ones.
    pub fn all(context: &Context) -> Result<Vec<Self>> {
        let tags = context.conf().list(keys::INPUT_TAGS)?;
        std::iter::once(None).chain(tags.into_iter().map(Some)).map(|tag| Self::read(context, tag)).collect()
    }

    fn read(context: &Context, tag: Option<String>) -> Result<Self> {
        let own_format = format!("howdah.input.format.{}", tag.as_deref().unwrap_or_default());
        let format = context.configured(&[&own_format, keys::INPUT_FORMAT, keys::OLD_INPUT_FORMAT])?;
        let format = format.map_or_else(|| context.plugin("text"), Ok)?;
        let patterns = split_patterns(&context.conf().get_or(&patterns_key(tag.as_deref()), "")?);
        Ok(Self { tag, patterns, format })
    }
}

pub(crate) fn patterns_key(tag: Option<&str>) -> String {
    tag.map_or_else(|| keys::INPUT_DIR.to_owned(), |tag| format!("howdah.input.paths.{tag}"))
}

/// Adds to a list in Hadoop's form, where a backslash protects a comma or itself.
pub(crate) fn append_patterns(conf: &mut Configuration, key: &str, patterns: &[String]) -> Result<()> {
    let protected = patterns.iter().map(|pattern| pattern.replace('\\', r"\\").replace(',', r"\,"));
    let list: Vec<String> = conf.get_raw(key)?.into_iter().chain(protected).collect();
    conf.set(key, list.join(","));
    Ok(())
}

pub(super) fn split_patterns(list: &str) -> Vec<String> {
    let (mut patterns, mut pattern) = (Vec::new(), String::new());
    let mut chars = list.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            ',' => patterns.push(std::mem::take(&mut pattern)),
            '\\' => pattern.push(chars.next_if(|next| matches!(next, ',' | '\\')).unwrap_or(c)),
            _ => pattern.push(c),
        }
    }
    patterns.push(pattern);
    patterns.retain(|pattern| !pattern.is_empty());
    patterns
}
