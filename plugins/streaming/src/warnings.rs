//! What a task has to tell the user. It travels in the counters, and the waiting client prints it.

use std::sync::{Mutex, PoisonError};

use howdah_core::Task;
use howdah_core::job::Counters;

/// Each text is a counter, so those of one stage are bounded.
const MOST_TEXTS: usize = 5;
const LONGEST_QUOTE: usize = 100;

#[derive(Default)]
pub struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    /// Counts `text`, or `summary` once there have been too many different texts.
    pub fn add(&self, task: &Task, text: &str, summary: &str) {
        let mut texts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_known = |texts: &[String]| texts.iter().any(|known| known == text);
        if texts.len() < MOST_TEXTS && !is_known(&texts) {
            texts.push(text.to_owned());
        }
        // A task that has no room for one more counter need not fail for a warning.
        if let Ok(counter) = task.counter(Counters::WARNINGS, if is_known(&texts) { text } else { summary }) {
            counter.add(1);
        }
    }
}

/// A user's text, short enough for a counter's name and safe for a terminal.
pub fn quote(text: &str) -> String {
    let shown = text.chars().take(LONGEST_QUOTE).map(|c| if c.is_control() { ' ' } else { c });
    shown.chain(text.chars().nth(LONGEST_QUOTE).map(|_| '…')).collect()
}
