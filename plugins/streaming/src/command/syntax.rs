//! A command as a shell would read it: simple commands, and the operators between them.

/// Words that come before a command, and are none themselves.
const OPENERS: [&str; 10] = ["!", "{", "do", "elif", "else", "if", "then", "time", "until", "while"];
/// The longer of two that start alike comes first.
const OPERATORS: [&str; 9] = ["&&", "||", "|&", "|", ";", "\n", "&", "(", ")"];

pub struct Word<'a> {
    /// Its offset in the command.
    pub start: usize,
    /// With its quotes.
    pub text: &'a str,
    /// The offset in `text` of the first `<` or `>` outside quotes.
    pub redirection: Option<usize>,
    /// What follows the first `$(`, `<(`, `>(` or backquote outside quotes.
    pub substitution: Option<&'a str>,
}

impl Word<'_> {
    pub fn unquoted(&self) -> String {
        self.text.replace(['\'', '"', '\\'], "")
    }
}

#[derive(Default)]
pub struct Simple<'a> {
    /// Empty at the start.
    pub operator_before: &'a str,
    pub words: Vec<Word<'a>>,
    /// Empty at the end.
    pub operator_after: &'a str,
}

impl<'a> Simple<'a> {
    /// The program and its arguments.
    pub fn invocation(&self) -> &[Word<'a>] {
        let comes_first = |word: &&Word<'_>| OPENERS.contains(&word.text) || is_assignment(word.text);
        &self.words[self.words.iter().take_while(comes_first).count()..]
    }
}

pub fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// None if a quote or a substitution is never closed.
pub fn parse(command: &str) -> Option<Vec<Simple<'_>>> {
    let mut done = Vec::new();
    let mut simple = Simple::default();
    let mut at = 0;
    while at < command.len() {
        let rest = &command[at..];
        let is_line_continued = simple.words.is_empty() && rest.starts_with('\n');
        if rest.starts_with([' ', '\t']) || is_line_continued {
            at += 1;
        } else if rest.starts_with("\\\n") {
            at += 2;
        } else if rest.starts_with('#') {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if let Some(operator) = operator_at(command.as_bytes(), at) {
            let next = Simple { operator_before: operator, ..Simple::default() };
            done.push(Simple { operator_after: operator, ..std::mem::replace(&mut simple, next) });
            at += operator.len();
        } else {
            let word = word_at(command, at)?;
            at += word.text.len();
            simple.words.push(word);
        }
    }
    done.push(simple);
    Some(done)
}

fn operator_at(bytes: &[u8], at: usize) -> Option<&'static str> {
    let is_in_redirection = bytes[at..].starts_with(b"&>")
        || bytes[at] == b'&' && matches!(bytes[..at].last(), Some(b'<' | b'>'));
    OPERATORS.into_iter().find(|operator| bytes[at..].starts_with(operator.as_bytes()) && !is_in_redirection)
}

fn word_at(command: &str, start: usize) -> Option<Word<'_>> {
    let bytes = command.as_bytes();
    let mut word = Word { start, text: "", redirection: None, substitution: None };
    // What closes each quote and substitution that is open.
    let mut closers = Vec::new();
    let mut at = start;
    while let Some(&byte) = bytes.get(at) {
        let opens_substitution = b"$<>".contains(&byte) && bytes.get(at + 1) == Some(&b'(');
        match (closers.last(), byte) {
            (Some(&closer), _) if closer == byte => _ = closers.pop(),
            (Some(b'\''), _) => {}
            (_, b'\\') => at += 1,
            (Some(b'"'), _) if byte != b'`' && !bytes[at..].starts_with(b"$(") => {}
            (open, _) if opens_substitution || byte == b'`' => {
                at += usize::from(opens_substitution);
                if open.is_none() {
                    word.substitution.get_or_insert(&command[at + 1..]);
                }
                closers.push(if opens_substitution { b')' } else { b'`' });
            }
            (_, b'\'' | b'"') => closers.push(byte),
            (Some(b')'), b'(') => closers.push(b')'),
            (None, b' ' | b'\t') => break,
            (None, _) if operator_at(bytes, at).is_some() => break,
            (None, b'<' | b'>') => _ = word.redirection.get_or_insert(at - start),
            _ => {}
        }
        at += 1;
    }
    closers.is_empty().then(|| Word { text: &command[start..at.min(command.len())], ..word })
}
