//! A verb, and the flags and operands that follow it.

use std::ops::RangeInclusive;
use std::str::FromStr;

use howdah_core::Error;

use crate::session::Session;

/// Why a verb stopped. A mistake in its words has an exit status of its own.
pub enum Failure {
    Misuse(String),
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub type Outcome<T = ()> = Result<T, Failure>;

pub fn misuse<T>(cause: impl ToString) -> Outcome<T> {
    Err(Failure::Misuse(cause.to_string()))
}

pub struct Verb {
    pub name: &'static str,
    pub usage: &'static str,
    pub summary: &'static str,
    pub run: fn(&Session, &Words) -> Outcome,
    /// The newer spelling, whose last word is a flag that this verb implies.
    pub replacement: Option<&'static str>,
    operands: RangeInclusive<usize>,
}

impl Verb {
    pub const fn new(
        name: &'static str,
        usage: &'static str,
        operands: RangeInclusive<usize>,
        run: fn(&Session, &Words) -> Outcome,
        summary: &'static str,
    ) -> Self {
        Self { name, usage, summary, run, replacement: None, operands }
    }

    pub const fn replaced_by(self, newer: &'static str) -> Self {
        Self { replacement: Some(newer), ..self }
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.usage.contains(&format!("[{flag}]"))
    }

    fn has_option(&self, option: &str) -> bool {
        self.usage.contains(&format!("[{option} "))
    }

    /// An expression of `-find` and a mode such as `-w` look like flags.
    fn has_dashed_operands(&self) -> bool {
        ["find", "chmod"].contains(&self.name)
    }
}

pub struct Words {
    /// Each with its value, or an empty one.
    flags: Vec<(String, String)>,
    pub operands: Vec<String>,
}

impl Words {
    pub fn parse(verb: &Verb, words: &[String]) -> Outcome<Self> {
        let implied = verb.replacement.and_then(|newer| newer.rsplit(' ').next());
        let mut flags: Vec<_> = implied.map(|flag| (flag.to_owned(), String::new())).into_iter().collect();
        let mut operands = Vec::new();
        let mut words = words.iter().cloned();
        while let Some(word) = words.next() {
            let letters: Vec<String> = word.chars().skip(1).map(|letter| format!("-{letter}")).collect();
            let lists_attributes =
                word.strip_prefix("-p").is_some_and(|it| it.chars().all(|c| "topax".contains(c)));
            match word.as_str() {
                "--" => operands.extend(words.by_ref()),
                plain if plain == "-" || !plain.starts_with('-') => operands.push(word),
                flag if verb.has_flag(flag) => flags.push((word, String::new())),
                option if verb.has_option(option) => match words.next() {
                    Some(value) => flags.push((word, value)),
                    None => return misuse(format_args!("{option} needs a value")),
                },
                _ if lists_attributes && verb.name == "cp" => flags.push(("-p".into(), String::new())),
                _ if letters.iter().all(|flag| verb.has_flag(flag)) => {
                    flags.extend(letters.into_iter().map(|flag| (flag, String::new())));
                }
                _ if verb.has_dashed_operands() || !operands.is_empty() => operands.push(word),
                other => return misuse(format_args!("Illegal option {other}")),
            }
        }
        let least = *verb.operands.start();
        let most = *verb.operands.end();
        let count = operands.len();
        if count < least {
            return misuse(format_args!("Not enough arguments: expected {least} but got {count}"));
        }
        if count > most {
            return misuse(format_args!("Too many arguments: expected {most} but got {count}"));
        }
        Ok(Self { flags, operands })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    pub fn value(&self, option: &str) -> Option<&str> {
        self.flags.iter().rfind(|(known, _)| known == option).map(|(_, value)| value.as_str())
    }

    pub fn number<T: FromStr>(&self, option: &str) -> Outcome<Option<T>> {
        let parse = |text: &str| {
            text.parse().or_else(|_| misuse(format_args!("{option} takes a number, not `{text}'")))
        };
        self.value(option).map(parse).transpose()
    }
}
