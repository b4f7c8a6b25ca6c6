//! Finds what a mistyped name probably meant.

/// The least likeness, from 0 to 1, that passes for a slip of the hand.
pub const TYPO: f64 = 0.6;

/// The item whose name is most like `name`, if it is at least `least` alike.
pub fn nearest<'a, T>(name: &str, items: impl Iterator<Item = (&'a str, T)>, least: f64) -> Option<T> {
    let name: String = name.chars().take(200).flat_map(char::to_lowercase).collect();
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&name, &known.to_lowercase());
    let scored = items.map(|(known, item)| (likeness(known), item)).filter(|(score, _)| *score >= least);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, item)| item)
}
