//! The script that runs a command in `bash`.
//!
//! A failure early in a pipeline loses records, so it counts, unless it is a broken pipe or an empty search.

use super::syntax::{self, Simple, Word, base_name};

/// Programs whose status 1 only says that nothing matched.
const SEARCHERS: [&str; 12] = [
    "ack", "ag", "bzgrep", "egrep", "fgrep", "grep", "pcregrep", "rg", "xzgrep", "zegrep", "zgrep",
    "zstdgrep",
];
/// Programs that run the one that follows their own options, and pass on its status.
const WRAPPERS: [&str; 8] = ["busybox", "command", "env", "exec", "nice", "nohup", "stdbuf", "timeout"];
/// Words that are part of a compound command, which cannot be a function's argument.
const KEYWORDS: [&str; 8] = ["}", "coproc", "done", "esac", "fi", "for", "function", "select"];

/// A search at a pipeline's end that finds nothing must still be false to `&&`, `||` and `if`. So it gets a status
/// of its own, 213, which is forgiven only at the end of the script. 141 is that of a broken pipe.
const FUNCTIONS: &str = r#"howdah_feed() { "$@" || { set -- $?; [ $1 = 141 ] || return $1; }; }; howdah_filter() { "$@" || { set -- $?; [ $1 = 141 ] || [ $1 = 1 ] || return $1; }; }; howdah_search() { "$@" || { set -- $?; [ $1 = 1 ] && return 213; return $1; }; }"#;

pub fn of(command: &str) -> String {
    let simples = syntax::parse(command).unwrap_or_default();
    if !simples.iter().any(|simple| is_pipe(simple.operator_after)) {
        return format!("set -o pipefail\n{command}");
    }
    // After `&&`, a broken pipe that is not forgiven at once has kept a command from running.
    let is_conditional = simples.iter().any(|simple| ["&&", "||"].contains(&simple.operator_after));
    let forgiven = if is_conditional { "213" } else { "141|213" };
    format!(
        "set -o pipefail; {FUNCTIONS}\n{}\n\
         set -- $? \"${{PIPESTATUS[@]}}\"; [ $1 = 0 ] && exit; whole=$1; shift\n\
         for status; do case $status in 0) ;; {forgiven}) whole=0;; *) exit $status;; esac; done; exit $whole",
        with_functions(command, &simples)
    )
}

/// As [`of`], where a search that stands alone may find nothing too.
pub fn forgiving_searches(command: &str) -> String {
    match &syntax::parse(command).unwrap_or_default()[..] {
        [only] if searches(only.invocation()) => format!("{command}\nset -- $?; [ $1 = 1 ] || exit $1"),
        _ => of(command),
    }
}

fn is_pipe(operator: &str) -> bool {
    ["|", "|&"].contains(&operator)
}

/// Puts one of the [`FUNCTIONS`] before each program of a pipeline that needs one.
fn with_functions(command: &str, simples: &[Simple<'_>]) -> String {
    let mut text = String::new();
    let mut copied = 0;
    let mut depth = 0;
    // In these a bar may be no pipe.
    let mut is_in_test = false;
    for simple in simples {
        let has = |text: &str| simple.words.iter().any(|word| word.text == text);
        let is_arithmetic =
            simple.words.is_empty() && [simple.operator_before, simple.operator_after] == ["("; 2];
        let has_document =
            simple.words.iter().any(|word| word.text.starts_with("<<") && !word.text.starts_with("<<<"));
        let first = simple.invocation().first();
        is_in_test |=
            has("[[") || is_arithmetic || has_document || first.is_some_and(|word| word.text == "case");
        let function = match (is_pipe(simple.operator_after), searches(simple.invocation())) {
            (true, true) => Some("howdah_filter "),
            (true, false) => Some("howdah_feed "),
            // A subshell has one status, in which this one could hide a failure.
            (false, true) if is_pipe(simple.operator_before) && depth == 0 => Some("howdah_search "),
            (false, _) => None,
        };
        let program = first
            .filter(|word| !is_in_test && simple.operator_before != ")" && !KEYWORDS.contains(&word.text));
        if let Some((function, program)) = function.zip(program) {
            text.extend([&command[copied..program.start], function]);
            copied = program.start;
        }
        is_in_test &= !has("]]") && !has("esac");
        depth += i32::from(simple.operator_after == "(") - i32::from(simple.operator_after == ")");
    }
    text + &command[copied..]
}

fn searches(invocation: &[Word<'_>]) -> bool {
    let is_one_of = |names: &[&str], word: &str| names.contains(&base_name(word));
    let belongs_to_wrapper = |word: &String| {
        is_one_of(&WRAPPERS, word)
            || syntax::is_assignment(word)
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    };
    let mut words = invocation.iter().filter(|word| word.redirection.is_none()).map(Word::unquoted);
    words.find(|word| !belongs_to_wrapper(word)).is_some_and(|program| is_one_of(&SEARCHERS, &program))
}
