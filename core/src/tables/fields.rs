//! The rule that a field which no record has fails the job. Only all tasks together can tell, so they count.

use crate::base::counters::Counters;
use crate::registry::nearest;
use crate::{Error, Result, error};

/// The group that counts, under each field's name, the records that have it. A task with no record adds nothing.
pub const FOUND: &str = "Records with each field";
/// The group in which a task that never found a field counts `FIELD<TAB>the nearest that it saw`.
pub const NEAREST: &str = "Nearest to missing fields";

/// The one of `others` that is most like `field`.
pub fn nearest_to<'a>(field: &str, others: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // The last of equals wins, and `os` is as near to `client.os` as a name can be.
    let spellings =
        others.flat_map(|other| [(other, other), (other.rsplit('.').next().unwrap_or(other), other)]);
    nearest(field, spellings, 0.0)
}

/// The error for a field that no record has, where they have `others`.
pub fn missing<'a>(field: &str, others: impl Iterator<Item = &'a str>) -> Error {
    let hint = nearest_to(field, others).map(|near| format!("; the nearest is `{}`", near.escape_debug()));
    let rule = match (field.parse::<usize>(), &hint) {
        (Ok(_), _) => ". Numbered fields lie between tabs",
        _ if field.ends_with(":desc") => ". To reverse an order, write `:r`",
        (_, None) => ". Only JSON, Parquet and CSV have names; number the fields between tabs from 1",
        _ => "",
    };
    error!(Usage, "no record has the field `{field}`{}{rule}", hint.unwrap_or_default())
}

/// Refuses the counters of a job that looked for a field in vain.
pub fn check(counters: &Counters) -> Result<()> {
    let Some((_, field, _)) = counters.iter().find(|&(group, _, total)| group == FOUND && total == 0) else {
        return Ok(());
    };
    let hints = counters.iter().filter(|&(group, ..)| group == NEAREST);
    Err(missing(field, hints.filter_map(|(_, hint, _)| hint.strip_prefix(field)?.strip_prefix('\t'))))
}
