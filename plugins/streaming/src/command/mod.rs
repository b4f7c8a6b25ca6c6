//! From a command's text to its words. Hadoop uses no shell, so one is used only where Hadoop could not run it.

pub mod doubts;
mod names;
mod script;
mod syntax;

pub use names::names;

struct Word {
    text: String,
    /// No quote touches it, so it may be one of the shell's operators.
    is_bare: bool,
}

/// Only spaces separate words. Quotes protect spaces and each other, and each one also ends a word.
fn split(command: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut text = String::new();
    let mut quote = None;
    let mut is_bare = true;
    for c in command.chars() {
        let is_quote = quote.map_or(matches!(c, '\'' | '"'), |open| open == c);
        if !is_quote && (c != ' ' || quote.is_some()) {
            text.push(c);
            continue;
        }
        words.push(Word { text: std::mem::take(&mut text), is_bare: is_bare && !is_quote });
        is_bare = !is_quote;
        if is_quote {
            quote = quote.xor(Some(c));
        }
    }
    words.push(Word { text, is_bare });
    words.retain(|word| !word.text.is_empty());
    words
}

/// A command as the configuration holds it.
pub fn decode(encoded: &str) -> String {
    form_urlencoded::parse(format!("={encoded}").as_bytes()).map(|(_, text)| text).collect()
}

/// The program and its arguments.
pub fn words(command: &str) -> Vec<String> {
    if needs_shell(command) {
        return vec!["bash".into(), "-c".into(), script::of(command)];
    }
    split(command).into_iter().map(|word| word.text).collect()
}

/// The words that run `command` in a shell whatever it holds. A search that finds nothing is no failure.
pub fn in_shell(command: &str) -> Vec<String> {
    vec!["bash".into(), "-c".into(), script::forgiving_searches(command)]
}

fn needs_shell(command: &str) -> bool {
    let words = split(command);
    // `cut -d | -f 1` and `tr | ,` are plain commands: what follows an operator must look like a program.
    let is_program = |word: &Word| word.text.starts_with(|c: char| c.is_alphabetic() || "./_({$".contains(c));
    let joins = |pair: &[Word]| {
        pair[0].is_bare && ["|", "&&", "||", ";"].contains(&&*pair[0].text) && is_program(&pair[1])
    };
    words.windows(2).any(joins)
        || words.iter().any(|word| word.is_bare && word.text.starts_with("2>"))
        || words.first().is_some_and(|word| syntax::is_assignment(&word.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_commands_are_split_as_hadoop_splits_them() {
        assert_eq!(
            words(r#"x  a"b c"d '' "it's" \t 'open end"#),
            ["x", "a", "b c", "d", "it's", r"\t", "open end"]
        );
        for plain in
            ["grep -E a|b", "cut -d | -f 1", "tr | ,", "tr '|' x", "tr ; ,", "awk -v a=1 '$1 > 2 || x'"]
        {
            assert_ne!(words(plain)[0], "bash", "{plain}");
        }
    }

    #[test]
    fn what_only_a_shell_can_run_gets_one() {
        for command in ["grep a | cut -f1", "cd x && ./m", "LC_ALL=C sort", "m.py 2>/dev/null"] {
            assert_eq!(words(command)[0], "bash", "{command}");
        }
    }
}
