//! Hadoop's generic options, which every subcommand takes in any place.

use howdah_core::{Configuration, Result, bail, keys};

pub const HELP: &str = "\
Generic options, anywhere before a `--`:
  --runner NAME          where jobs run: local, kubernetes, slurm, yarn, or a tracker's HOST:PORT
  --dry-run              print the plan, or what a cluster would be handed, and stop
  --json                 report as JSON
  -D KEY=VALUE           set a key

Hadoop's other generic options:
  -conf FILE             add a configuration file
  -fs URI                the default file system
  -jt local|HOST:PORT    the same as --runner
  -files A,B#NAME        ship files or folders to the tasks
  -archives A,B#NAME     ship archives, which the tasks see unpacked
  -libjars A,DIR/*       ship libraries
  -tokenCacheFile FILE   use these delegation tokens";

pub const RUNNER: &str = "--runner";

pub struct Parsed {
    pub conf: Configuration,
    pub json: bool,
    pub token_file: Option<String>,
    /// The words that are left for the subcommand.
    pub rest: Vec<String>,
}

pub fn parse(words: Vec<String>) -> Result<Parsed> {
    let mut parsed = Parsed { conf: Configuration::new(), json: false, token_file: None, rest: Vec::new() };
    let (mut words, mut settings, mut lists) = (words.into_iter(), Vec::new(), Vec::new());
    let mut runner = None;
    while let Some(word) = words.next() {
        // A tracker has an option of that name, and so may a registered job.
        let may_name_runner =
            parsed.rest.get(1).is_none_or(|name| !["run", "tracker"].contains(&name.as_str()));
        let option = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default();
        let mut value = || words.next().map_or_else(|| bail!(Usage, "{word} needs a value"), Ok);
        match option {
            "D" => settings.push(value()?),
            "conf" => parsed.conf.add_resource(value()?),
            "fs" => parsed.conf.set_from(keys::DEFAULT_FS, value()?, "-fs"),
            "jt" => parsed.conf.set_from(keys::TRACKER, value()?, "-jt"),
            "tokenCacheFile" => {
                parsed.conf.set_from(keys::TOKEN_FILE, parsed.token_file.insert(value()?), "-tokenCacheFile")
            }
            "dry-run" => parsed.conf.set_from(keys::DRY_RUN, true, "--dry-run"),
            "files" => lists.push((keys::FILES, value()?)),
            "archives" => lists.push((keys::ARCHIVES, value()?)),
            "libjars" => lists.push((keys::LIBJARS, with_folders_listed(&value()?)?)),
            "runner" if word == RUNNER && may_name_runner => runner = Some(value()?),
            _ if word.starts_with("--runner=") && may_name_runner => {
                runner = Some(word[RUNNER.len() + 1..].into())
            }
            "json" if word == "--json" => parsed.json = true,
            _ if word.starts_with("-D") => settings.push(word[2..].to_owned()),
            _ if word == "--" => parsed.rest.extend([word].into_iter().chain(words.by_ref())),
            _ => parsed.rest.push(word),
        }
    }
    for setting in settings {
        match setting.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => parsed.conf.set_from(key, value, "-D"),
            _ => bail!(Usage, "-D takes KEY=VALUE, and got `{setting}`"),
        }
    }
    runner.iter().for_each(|name| howdah_mr::choose_runner(&mut parsed.conf, name));
    for key in [keys::FILES, keys::ARCHIVES, keys::LIBJARS] {
        let given: Vec<&str> =
            lists.iter().filter(|(known, _)| *known == key).map(|(_, list)| &**list).collect();
        if !given.is_empty() {
            parsed.conf.set_from(key, given.join(","), "the command line");
        }
    }
    Ok(parsed)
}

/// `DIR/*` stands for the jars in that folder.
fn with_folders_listed(list: &str) -> Result<String> {
    let mut items = Vec::new();
    for item in list.split(',') {
        let Some(folder) = item.strip_suffix('*').filter(|folder| folder.is_empty() || folder.ends_with('/'))
        else {
            items.push(item.to_owned());
            continue;
        };
        let Ok(entries) = std::fs::read_dir(if folder.is_empty() { "." } else { folder }) else {
            bail!(Usage, "-libjars: cannot list {folder}")
        };
        let paths = entries.flatten().map(|entry| entry.path().to_string_lossy().into_owned());
        items.extend(
            paths
                .filter(|path| path.to_lowercase().ends_with(".jar"))
                .collect::<std::collections::BTreeSet<_>>(),
        );
    }
    Ok(items.join(","))
}
