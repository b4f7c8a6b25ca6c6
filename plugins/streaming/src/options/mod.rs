//! From a streaming command line to a submitted job, under the keys that Hadoop would set.

mod parse;
mod unused;

use std::io::Write;
use std::path::Path;

use howdah_core::format::InputFormat;
use howdah_core::job::{JobClient, warn};
use howdah_core::task::Stage;
use howdah_core::{Configuration, Context, Job, Result, bail, keys};

use self::parse::Options;
use crate::command::doubts::{self, Surroundings};
use crate::keys::{ENV_PREFIX, IGNORE_KEY, Role};
use crate::program::Search;

const AGGREGATE: &str = "org.apache.hadoop.mapred.lib.aggregate.ValueAggregator";

pub fn run(mut job: Job, arguments: &[String]) -> Result<()> {
    let options = Options::parse(arguments)?;
    if options.has("help") || options.has("info") {
        return Ok(std::io::stdout().write_all(parse::usage().as_bytes())?);
    }
    let (inputs, output) = (options.all("input"), options.one("output"));
    let Some(output) = output.filter(|_| !inputs.is_empty()) else {
        bail!(Usage, "streaming needs -input and -output; see howdah streaming -help");
    };
    job.configure(|conf| apply_settings(conf, &options))?.add_inputs(&inputs)?.set_output(output)?;
    for file in options.all("file") {
        job.add_file(file)?;
    }
    let context = job.context().clone();
    job.configure(|conf| {
        if conf.get_raw(howdah_core::keys::JOB_NAME)?.is_none() {
            conf.set(howdah_core::keys::JOB_NAME, usual_name(options.one("mapper"), output));
        }
        choose_formats(&context, conf, &options)?;
        choose_stages(&context, conf, &options)
    })?;
    unused::settings(job.context())?.iter().for_each(warn);
    if options.has("verbose") {
        let conf = job.context().conf();
        for key in conf.keys()? {
            writeln!(
                std::io::stdout(),
                "STREAM: {key}={}",
                conf.get_public(&key)?.as_deref().unwrap_or("(secret)")
            )?;
        }
    }
    if options.has("background") {
        if JobClient::new(job.context())?.is_detached() {
            return Ok(writeln!(std::io::stdout(), "{}", job.submit()?)?);
        }
        warn("this runner works inside the command's own process, so -background still waits");
    }
    job.wait_for_completion(true)
}

/// Tells jobs apart in a list, as `streaming map.py → words` does.
fn usual_name(mapper: Option<&str>, output: &str) -> String {
    let last =
        |path: &str| path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().replace('$', "");
    let is_program = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c));
    // The words after an interpreter's script may be anything, a password too.
    let words: Vec<_> = mapper.unwrap_or_default().split_whitespace().take(2).collect();
    let script = words.get(1).filter(|word| word.contains('.') && !word.starts_with('-')).or(words.first());
    let program =
        script.copied().filter(is_program).map_or(String::new(), |word| format!(" {:.40}", last(word)));
    format!("streaming{program} → {:.40}", last(output))
}

/// Applies the options of `howdah resume ID`, such as a new `-reducer`. Resuming judges what they change.
pub fn amend(job: &mut Job, arguments: &[String]) -> Result<()> {
    let (options, context) = (Options::parse(arguments)?, job.context().clone());
    let fixed = ["input", "output", "file", "inputreader", "lazyOutput", "background"];
    if let Some(option) = fixed.iter().find(|option| options.has(option)) {
        bail!(Usage, "-{option} cannot be given to a job that is resumed");
    }
    job.configure(|conf| {
        apply_settings(conf, &options).and_then(|()| choose_stages(&context, conf, &options))
    })?;
    Ok(())
}

fn pair<'a>(option: &str, text: &'a str) -> Result<(&'a str, &'a str)> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name, value)),
        // The text is left out, as it may be a secret.
        _ => bail!(Usage, "-{option} takes NAME=VALUE"),
    }
}

fn apply_settings(conf: &mut Configuration, options: &Options<'_>) -> Result<()> {
    conf.set("mapred.mapper.new-api", false);
    options.all("additionalconfspec").into_iter().for_each(|file| conf.add_resource(file));
    for setting in options.all("jobconf") {
        let (key, value) = pair("jobconf", setting)?;
        conf.set_from(key, value, "-jobconf");
    }
    for variable in options.all("cmdenv") {
        let (name, value) = pair("cmdenv", variable)?;
        conf.set_from(&format!("{ENV_PREFIX}{name}"), value, "-cmdenv");
    }
    let plain = [
        ("dfs", keys::DEFAULT_FS),
        ("numReduceTasks", keys::REDUCES),
        ("inputformat", keys::OLD_INPUT_FORMAT),
        ("outputformat", keys::OLD_OUTPUT_FORMAT),
        ("partitioner", keys::OLD_PARTITIONER),
        ("mapdebug", "mapreduce.map.debug.script"),
        ("reducedebug", "mapreduce.reduce.debug.script"),
        ("io", "stream.map.input"),
        ("io", "stream.map.output"),
        ("io", "stream.reduce.input"),
        ("io", "stream.reduce.output"),
    ];
    for (option, key) in plain {
        options.one(option).into_iter().for_each(|value| conf.set_from(key, value, &format!("-{option}")));
    }
    if options.has("overwrite") {
        conf.set(keys::OUTPUT_OVERWRITE, true);
    }
    let mut names = Vec::new();
    for (option, key) in [("cacheArchive", keys::CACHE_ARCHIVES), ("cacheFile", keys::CACHE_FILES)] {
        for uri in options.all(option).into_iter().flat_map(|list| list.split(',')) {
            let name = uri.rsplit_once('#').map(|(_, name)| name.to_lowercase());
            if name.is_some() && names.contains(&name) {
                bail!(Usage, "-{option} {uri}: another file has the same name after its `#`");
            }
            names.push(name);
            conf.set(key, conf.get_raw(key)?.map_or_else(|| uri.to_owned(), |list| format!("{list},{uri}")));
        }
    }
    Ok(())
}

fn choose_formats(context: &Context, conf: &mut Configuration, options: &Options<'_>) -> Result<()> {
    if let Some(reader) = options.one("inputreader") {
        let mut words = reader.split(',');
        let class = words.next().unwrap_or_default();
        conf.set("stream.recordreader.class", class);
        conf.set(keys::OLD_INPUT_FORMAT, class);
        for setting in words {
            let (key, value) = pair("inputreader", setting)?;
            conf.set(&format!("stream.recordreader.{key}"), value);
        }
    }
    let named = conf.get_or(keys::OLD_INPUT_FORMAT, "text")?;
    let format = context.registry().find::<dyn InputFormat>(named.trim()).map_or("", |plugin| plugin.name());
    if conf.get_raw(IGNORE_KEY)?.is_none() {
        let gives_rows = || context.plugin::<dyn InputFormat>(format).is_ok_and(|format| format.gives_rows());
        conf.set(IGNORE_KEY, matches!(format, "text" | "csv" | "tsv") || gives_rows());
    }
    if format == "whole-file" && conf.get_raw("stream.map.input")?.is_none() {
        conf.set("stream.map.input", "valueonly");
    }
    if options.has("lazyOutput") {
        conf.set(keys::LAZY_OUTPUT_FORMAT, conf.get_or(keys::OLD_OUTPUT_FORMAT, "text")?);
        conf.set(keys::OLD_OUTPUT_FORMAT, "org.apache.hadoop.mapred.lib.LazyOutputFormat");
    }
    Ok(())
}

fn choose_stages(context: &Context, conf: &mut Configuration, options: &Options<'_>) -> Result<()> {
    for role in [Role::Mapper, Role::Combiner, Role::Reducer] {
        match options.one(&role.to_string()) {
            None => {}
            Some("NONE") if role == Role::Reducer => conf.set(keys::REDUCES, 0),
            Some(word) if role == Role::Reducer && word.eq_ignore_ascii_case("aggregate") => {
                conf.set(&Role::Combiner.class_key(), format!("{AGGREGATE}Combiner"));
                conf.set(&role.class_key(), format!("{AGGREGATE}Reducer"));
            }
            Some(class) if is_class(context, class) => conf.set(&role.class_key(), class),
            Some(command) => {
                let command = with_shipped_name(command, &options.all("file"));
                check_command(conf, role, &command)?;
                conf.set(&role.class_key(), role.pipe_class());
                conf.set(
                    role.command_key(),
                    form_urlencoded::byte_serialize(command.as_bytes()).collect::<String>(),
                );
            }
        }
    }
    Ok(())
}

fn check_command(conf: &Configuration, role: Role, command: &str) -> Result<()> {
    let mut shipped = Vec::new();
    for key in [keys::FILES, keys::ARCHIVES, keys::CACHE_FILES, keys::CACHE_ARCHIVES] {
        let items = conf.list(key)?;
        shipped.extend(
            items
                .iter()
                .filter_map(|item| item.trim_end_matches('/').rsplit(['#', '/']).next().map(String::from)),
        );
    }
    let mut variables: Vec<String> =
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    variables.extend(conf.keys()?.iter().filter_map(|key| key.strip_prefix(ENV_PREFIX).map(String::from)));
    let path = conf.get(&format!("{ENV_PREFIX}PATH"))?.map(Into::into).or_else(|| std::env::var_os("PATH"));
    let search = Search { folder: Path::new("."), path: &path.unwrap_or_default() };
    doubts::check(role, command, &Surroundings { search, shipped, variables })?.iter().for_each(warn);
    Ok(())
}

/// Whether a word names a Java class, which we may lack, and not a program such as `map.R`.
fn is_class(context: &Context, word: &str) -> bool {
    let (package, name) = word.rsplit_once('.').unwrap_or(("", word));
    let is_spelled_so = name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase)
        && word.chars().all(|c| c.is_alphanumeric() || "._$".contains(c));
    is_spelled_so
        && !Path::new(word).exists()
        && (package.contains('.')
            || context.registry().find::<dyn Stage>(word).is_some()
            || !package.is_empty() && name.len() > 4)
}

/// A command that starts with a path given to `-file` finds that file under its last component.
fn with_shipped_name(command: &str, shipped: &[&str]) -> String {
    let first = command.split(' ').next().unwrap_or_default();
    let real = |path: &str| std::fs::canonicalize(path).ok();
    match shipped.iter().find(|&&file| real(file).is_some() && real(file) == real(first)) {
        Some(file) => format!("{}{}", file.rsplit('/').next().unwrap_or(file), &command[first.len()..]),
        None => command.to_owned(),
    }
}
