//! Hadoop's path patterns: `*`, `?`, `[a-z]`, `[!a]`, nested `{a,b}` and `\x`.

use super::{FileStatus, FsPath, Storage};
use crate::{ErrorKind, Result, ResultExt, bail};

const SPECIAL: &str = "\\*?[]{}";
/// The most patterns that the braces of one may stand for.
const MAX_ALTERNATIVES: usize = 100_000;

impl Storage<'_> {
    /// Resolves a pattern as [`qualify`](Self::qualify) resolves a path. The working folder's name stays literal.
    pub fn qualify_pattern(&self, pattern: &str) -> Result<FsPath> {
        let unmounted = self.qualify_against(pattern, || {
            let base = self.working_folder()?;
            Ok(FsPath::new(base.scheme(), base.authority(), &escape(base.path())))
        })?;
        self.mounts()?.for_text(pattern).resolve_pattern(unmounted)
    }

    /// What a qualified pattern matches, by path. One that matches nothing is also tried as a plain name.
    ///
    /// It is refused if it matches something, and gives something else with a part of it taken as a plain name.
    pub fn glob(&self, pattern: &FsPath) -> Result<Vec<FileStatus>> {
        let matched = self.matches(pattern);
        let is_miss = matched.as_ref().map_or_else(|error| error.kind() == ErrorKind::Usage, Vec::is_empty);
        for plain in plain_readings(pattern) {
            // A name that the storage refuses is not the one that was meant.
            let Ok(Some(named)) = self.find(&plain.name) else { continue };
            let escaped = FsPath::new(pattern.scheme(), pattern.authority(), &escape(named.path.path()));
            let others = self.matches(&escaped.join(plain.rest)).unwrap_or_default();
            let is_among_others = |file: &&FileStatus| others.iter().any(|other| other.path == file.path);
            let mut matches = matched.iter().flatten();
            let stranger = matches.find(|file| !is_among_others(file));
            match stranger {
                _ if others.is_empty() => {}
                _ if is_miss => return Ok(others),
                Some(stranger) => bail!(
                    Usage,
                    "`{0}` could be the name of {1}, or a pattern that matches {2}; write '{3}' for the name, or \
                     '{{{0}}}' for the pattern",
                    named.path.name(),
                    named.path,
                    stranger.path,
                    escaped.name().replace(',', r"\,")
                ),
                None => {}
            }
        }
        if is_miss && pattern.path().contains(|c| SPECIAL.contains(c)) {
            let unescaped = FsPath::new(pattern.scheme(), pattern.authority(), &unescape(pattern.path()));
            for literal in [pattern, &unescaped] {
                if let Some(file) = self.find(literal)? {
                    return Ok(vec![file]);
                }
            }
        }
        matched
    }

    fn matches(&self, pattern: &FsPath) -> Result<Vec<FileStatus>> {
        let in_pattern = || format!("the pattern {pattern}");
        let mut found = Vec::new();
        for alternative in expand_braces(pattern.path()).context(in_pattern)? {
            let components = alternative.split('/').filter(|part| !part.is_empty()).map(compile);
            let components = components.collect::<Result<Vec<_>>>().context(in_pattern)?;
            self.descend(FsPath::new(pattern.scheme(), pattern.authority(), "/"), &components, &mut found)?;
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        found.dedup_by(|a, b| a.path == b.path);
        Ok(found)
    }

    fn descend(
        &self,
        mut path: FsPath,
        mut components: &[Vec<Token>],
        found: &mut Vec<FileStatus>,
    ) -> Result<()> {
        while let Some(name) = components.first().and_then(|tokens| literal(tokens)) {
            path = path.join(&name);
            components = &components[1..];
        }
        let Some((tokens, rest)) = components.split_first() else {
            found.extend(self.find(&path)?);
            return Ok(());
        };
        let children = match self.list(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            children => children?,
        };
        for child in children.into_iter().filter(|child| is_match(tokens, child.path.name())) {
            if rest.is_empty() {
                found.push(child);
            } else if child.is_folder() {
                self.descend(child.path, rest, found)?;
            }
        }
        Ok(())
    }
}

/// A pattern with one of its components taken as a plain name.
struct PlainReading<'a> {
    name: FsPath,
    rest: &'a str,
}

fn plain_readings(pattern: &FsPath) -> impl Iterator<Item = PlainReading<'_>> {
    let path = pattern.path();
    path.match_indices('/').filter_map(move |(slash, _)| {
        let (component, rest) = path[slash + 1..].split_once('/').unwrap_or((&path[slash + 1..], ""));
        let is_doubtful = component.contains(|c| SPECIAL.contains(c));
        let folder = || FsPath::new(pattern.scheme(), pattern.authority(), &unescape(&path[..slash]));
        is_doubtful.then(|| PlainReading { name: folder().join(component), rest })
    })
}

/// Whether a pattern in Hadoop's syntax matches all of one name.
pub fn name_matches(pattern: &str, name: &str) -> Result<bool> {
    let alternatives = expand_braces(pattern)?;
    alternatives.iter().try_fold(false, |found, choice| Ok(is_match(&compile(choice)?, name) || found))
}

/// Whether `pattern` could match `path` or something below it.
pub(super) fn may_reach(pattern: &str, path: &str) -> bool {
    expand_braces(pattern).unwrap_or_default().iter().any(|alternative| {
        let mut components = alternative.split('/').filter(|part| !part.is_empty()).map(compile);
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.all(|name| matches!(components.next(), Some(Ok(tokens)) if is_match(&tokens, name)))
    })
}

/// Writes a name as the pattern that matches only it.
pub fn escape(name: &str) -> String {
    name.chars().flat_map(|c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn unescape(pattern: &str) -> String {
    let mut chars = pattern.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c }))
        .collect()
}

/// The characters of `text` that no backslash protects, with their offsets.
fn unprotected(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut protected = false;
    text.char_indices().filter(move |&(_, c)| {
        let counts = !protected && c != '\\';
        protected = !protected && c == '\\';
        counts
    })
}

/// Cuts at the commas that stand outside braces.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, c) in unprotected(list) {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => items.push(&list[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    items.push(&list[start..]);
    items
}

fn expand_braces(pattern: &str) -> Result<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(next) = pending.pop() {
        let Some((open, close)) = first_braces(&next)? else {
            done.push(next);
            continue;
        };
        let choices = split_list(&next[open + 1..close]);
        pending.extend(choices.iter().map(|choice| [&next[..open], choice, &next[close + 1..]].concat()));
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            bail!(Limit, "its braces stand for more than {MAX_ALTERNATIVES} paths");
        }
    }
    Ok(done)
}

fn first_braces(pattern: &str) -> Result<Option<(usize, usize)>> {
    let mut open = Vec::new();
    for (at, c) in unprotected(pattern) {
        match (c, open.as_slice()) {
            ('{', _) => open.push(at),
            ('}', &[first]) => return Ok(Some((first, at))),
            ('}', _) => drop(open.pop()),
            _ => {}
        }
    }
    if !open.is_empty() {
        bail!(Usage, "a `{{` is never closed");
    }
    Ok(None)
}

enum Token {
    Literal(char),
    AnyRun,
    OneOf { ranges: Vec<(char, char)>, negated: bool },
}

fn compile(component: &str) -> Result<Vec<Token>> {
    let mut chars = component.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(c) = chars.next() {
        tokens.push(match c {
            '*' => Token::AnyRun,
            '?' => Token::OneOf { ranges: Vec::new(), negated: true },
            '[' => compile_class(&mut chars)?,
            '\\' => match chars.next() {
                Some(protected) => Token::Literal(protected),
                None => bail!(Usage, "a name ends in a backslash"),
            },
            plain => Token::Literal(plain),
        });
    }
    Ok(tokens)
}

fn compile_class(chars: &mut std::iter::Peekable<std::str::Chars<'_>>) -> Result<Token> {
    let negated = chars.next_if(|c| matches!(c, '!' | '^')).is_some();
    let mut ranges: Vec<(char, char)> = Vec::new();
    loop {
        match (chars.next(), ranges.last_mut()) {
            (None, _) => bail!(Usage, "a `[` is never closed"),
            (Some(']'), Some(_)) => return Ok(Token::OneOf { ranges, negated }),
            (Some('-'), Some(range)) if chars.peek().is_some_and(|&c| c != ']') => {
                range.1 = chars.next().unwrap_or(range.1);
            }
            (Some('\\'), _) => ranges.extend(chars.next().map(|c| (c, c))),
            (Some(c), _) => ranges.push((c, c)),
        }
    }
}

fn literal(tokens: &[Token]) -> Option<String> {
    tokens.iter().map(|token| if let Token::Literal(c) = token { Some(*c) } else { None }).collect()
}

/// Only the latest `*` is ever retried, which keeps the time at tokens × characters.
fn is_match(tokens: &[Token], name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    let (mut token, mut at, mut retry) = (0, 0, None);
    while let Some(&c) = name.get(at) {
        let fits = match tokens.get(token) {
            Some(Token::AnyRun) => {
                token += 1;
                retry = Some((token, at + 1));
                continue;
            }
            Some(Token::Literal(wanted)) => *wanted == c,
            Some(Token::OneOf { ranges, negated }) => {
                ranges.iter().any(|r| (r.0..=r.1).contains(&c)) != *negated
            }
            None => false,
        };
        (token, at) = match (fits, retry) {
            (true, _) => (token + 1, at + 1),
            (false, Some((after_run, from))) => {
                retry = Some((after_run, from + 1));
                (after_run, from)
            }
            (false, None) => return false,
        };
    }
    tokens[token..].iter().all(|token| matches!(token, Token::AnyRun))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_in_hadoop() {
        let cases = [
            ("*.log", "a.b.log", true),
            ("*.log", "a.logs", false),
            ("a**b", "ab", true),
            ("?", "é", true),
            ("[a-c]x", "bx", true),
            ("[!a-c]x", "bx", false),
            ("[^a]", "b", true),
            ("[a-]", "-", true),
            (r"\*", "*", true),
            (r"\*", "a", false),
            ("*a*a*a*b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", false),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(is_match(&compile(pattern).unwrap(), name), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn braces_nest_and_span_folders() {
        let mut paths = expand_braces(r"/{a/b,c{1,2},}\{x").unwrap();
        paths.sort();
        assert_eq!(paths, [r"/\{x", r"/a/b\{x", r"/c1\{x", r"/c2\{x"]);
        assert_eq!(split_list(r"a,{b,c},d\,e"), ["a", "{b,c}", r"d\,e"]);
    }

    #[test]
    fn broken_and_endless_patterns_are_refused() {
        assert!(compile("[a").is_err() && compile("a\\").is_err() && expand_braces("{a").is_err());
        assert_eq!(expand_braces(&"{a,b}".repeat(40)).unwrap_err().kind(), ErrorKind::Limit);
    }
}
