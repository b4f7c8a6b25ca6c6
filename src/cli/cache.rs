//! `howdah cache`.

use howdah_core::job::warn;
use howdah_core::{Configuration, Context, Result, ResultExt};
use howdah_flow::{Cache, KeptResult};
use howdah_splits::counted;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::job::clock;
use super::output::{Output, table};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List what is kept, the least recently used first. This is the default
    List,
    /// Remove the least recently used results, until the rest fits. Running flows keep theirs
    Prune {
        /// Such as 500m. By default howdah.cache.max-size
        #[arg(long, value_name = "SIZE")]
        max_size: Option<String>,
    },
    /// Remove all that no running flow needs
    Clear,
}

pub fn run(context: &Context, arguments: &Arguments, output: Output) -> Result<()> {
    let (mut values, mut texts) = (Vec::new(), Vec::new());
    for (number, cache) in Cache::all(context)?.iter().enumerate() {
        let answer = match &arguments.action {
            None | Some(Action::List) => list(cache),
            Some(Action::Prune { max_size: Some(text) }) => prune(cache, size_of(text)?),
            Some(Action::Prune { max_size: None }) => prune(cache, cache.max_size()?),
            Some(Action::Clear) => prune(cache, 0),
        };
        match answer.context(|| &cache.root) {
            // Its storage may be out of reach from here, which is no reason to leave out the others.
            Err(error) if number > 0 => warn(error),
            answer => answer.map(|(value, text)| (values.push(value), texts.push(text))).map(drop)?,
        }
    }
    output.report(&values, texts.join("\n"))
}

fn size_of(text: &str) -> Result<u64> {
    let mut conf = Configuration::defaults();
    conf.set("--max-size", text);
    Ok(conf.size("--max-size")?.unwrap_or(0))
}

fn list(cache: &Cache) -> Result<(Value, String)> {
    let (kept, most) = (cache.kept()?, cache.max_size()?);
    let bytes: u64 = kept.iter().map(|own| own.bytes).sum();
    let row = |own: &KeptResult| {
        let used = if own.is_in_use {
            "in use".into()
        } else if own.used == 0 {
            "-".into()
        } else {
            clock(own.used)
        };
        [
            HumanBytes(own.bytes).to_string(),
            used,
            own.kind.into(),
            own.step.clone(),
            own.flow.escape_debug().to_string(),
        ]
    };
    let mut text = format!(
        "{}: {}, {} of {}",
        cache.root,
        counted(kept.len(), "result"),
        HumanBytes(bytes),
        HumanBytes(most)
    );
    if !kept.is_empty() {
        let heading = ["Size", "Last used", "Kind", "Step", "Flow"].map(String::from);
        text = format!("{text}\n{}", table([heading].into_iter().chain(kept.iter().map(row))));
    }
    Ok((json!({ "folder": cache.root, "bytes": bytes, "max_bytes": most, "results": kept }), text))
}

fn prune(cache: &Cache, most: u64) -> Result<(Value, String)> {
    let pruned = cache.prune(most)?;
    let mut text = format!(
        "{}: removed {} ({}); {} left",
        cache.root,
        counted(pruned.removed, "result"),
        HumanBytes(pruned.freed),
        HumanBytes(pruned.left)
    );
    if pruned.in_use > 0 {
        text += &format!("; running flows need {}", pruned.in_use);
    }
    Ok((json!({ "folder": cache.root, "pruned": pruned }), text))
}
