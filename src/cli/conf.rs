//! `howdah conf`.

use std::collections::BTreeMap;

use howdah_core::format::max_record_bytes;
use howdah_core::job::warn;
use howdah_core::{Configuration, Context, Result, error, keys, resources};

use super::output::Output;

const HIDDEN: &str = "(secret)";

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a key's value, with references expanded; fail if it has none
    Get { key: String },
    /// Show each layer that set a key, with its file and line, and which one won
    Explain { key: String },
    /// Print every key and value, but no secret
    Dump,
}

pub fn run(context: &Context, action: &Action, output: Output) -> Result<()> {
    let (conf, registry) = (context.conf(), context.registry());
    conf.warnings()?.iter().chain(&registry.check_keys(conf)?).for_each(warn);
    match action {
        Action::Get { key } => {
            let hint = registry.check_key(key).map(|hint| format!(", and {hint}")).unwrap_or_default();
            let value = value_in_force(conf, key)?.ok_or_else(|| error!(Config, "{key} is not set{hint}"))?;
            output.report(&value, &value)
        }
        Action::Explain { key } => {
            let explanation = conf.explain(key)?;
            registry.check_key(key).filter(|_| matches!(conf.get_raw(key), Ok(None))).iter().for_each(warn);
            output.report(&explanation, &explanation)
        }
        Action::Dump => {
            let all: BTreeMap<String, String> =
                conf.keys()?.into_iter().map(|key| (key.clone(), shown(conf, &key))).collect();
            output.report(
                &all,
                all.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("\n"),
            )
        }
    }
}

/// Some limits hold though no layer sets them.
fn value_in_force(conf: &Configuration, key: &str) -> Result<Option<String>> {
    Ok(match (conf.get(key)?, key) {
        (None, keys::MEMORY) => Some(resources::memory(conf)?.to_string()),
        (None, keys::THREADS) => Some(resources::threads(conf)?.to_string()),
        (None, keys::RECORD_MAX_SIZE) => Some(max_record_bytes(conf)?.to_string()),
        (value, _) => value,
    })
}

/// A value that cannot be expanded does not stop the dump.
fn shown(conf: &Configuration, key: &str) -> String {
    conf.get_public(key)
        .map_or_else(|error| format!("({error})"), |value| value.unwrap_or_else(|| HIDDEN.into()))
}
