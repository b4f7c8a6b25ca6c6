//! Reads a flow from TOML. Every mistake is reported with its line.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use howdah_core::{Context, Error, Result, ResultExt, bail, error};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::node::{INPUT_OPTIONS, command_options, parse_options, unknown};
use crate::{Flow, Input, Step};

const LONGEST_FILE: u64 = 16 << 20;
/// The keys of a step beside the options of `howdah mr`.
const STEP_KEYS: [&str; 8] = ["arguments", "conf", "depends", "env", "file", "input", "job", "output"];
/// The options whose values are lists.
const LISTS: [&str; 4] = ["columns", "group-by", "partition-by", "sort-by"];

type Value<'a> = Spanned<DeValue<'a>>;

impl Flow {
    /// The flow in a TOML file. Its relative paths start at the working folder, which `howdah flow` makes the file's.
    pub fn read(context: &Context, file: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(file)
            .and_then(|source| source.take(LONGEST_FILE + 1).read_to_end(&mut bytes));
        if read.context(|| format!("cannot read {}", file.display()))? as u64 > LONGEST_FILE {
            bail!(Limit, "{} is longer than a flow may be, 16 MiB", file.display());
        }
        let text = String::from_utf8(bytes)
            .map_err(|cause| error!(Usage, "{} is not UTF-8, as TOML must be: {cause}", file.display()))?
            // The parser would leave each CR in a command of several lines.
            .replace("\r\n", "\n");
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let reader = Reader { name: file.display().to_string(), line_ends, options: command_options() };
        let document = DeTable::parse(&text)
            .map_err(|cause| reader.wrong(cause.span().unwrap_or_default(), cause.message()))?;
        let mut flow = Self::new(context, &file.canonicalize()?.to_string_lossy());
        reader.steps(document.get_ref())?.into_iter().for_each(|step| _ = flow.add(step));
        Ok(flow)
    }
}

struct Reader {
    name: String,
    line_ends: Vec<usize>,
    options: BTreeMap<String, bool>,
}

impl Reader {
    fn place(&self, span: Range<usize>) -> String {
        format!("{}:{}", self.name, 1 + self.line_ends.partition_point(|&end| end < span.start))
    }

    fn wrong(&self, span: Range<usize>, text: impl Display) -> Error {
        error!(Usage, "{}: {text}", self.place(span))
    }

    fn table<'a>(&self, value: &'a Value<'a>, what: &str) -> Result<&'a DeTable<'a>> {
        value
            .get_ref()
            .as_table()
            .ok_or_else(|| self.wrong(value.span(), format_args!("{what} must be a table")))
    }

    fn text(&self, value: &Value<'_>, key: &str) -> Result<String> {
        match value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => {
                let parsed = i64::from_str_radix(number.as_str(), number.radix());
                parsed.map(|number| number.to_string()).map_err(|cause| self.wrong(value.span(), cause))
            }
            DeValue::Float(number) => Ok(number.as_str().into()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            _ => {
                Err(self
                    .wrong(value.span(), format_args!("`{key}` takes one text, number, or true or false")))
            }
        }
    }

    fn texts(&self, value: &Value<'_>, key: &str) -> Result<Vec<String>> {
        if value.get_ref().is_table() {
            return Err(self.wrong(value.span(), format_args!("`{key}` takes a list, not a table")));
        }
        items(value).iter().map(|item| self.text(item, key)).collect()
    }

    /// Its value is checked here, where its line is known.
    fn option(&self, key: &str, value: &Value<'_>) -> Result<String> {
        let text =
            if LISTS.contains(&key) { self.texts(value, key)?.join(",") } else { self.text(value, key)? };
        // These two need other options, which may come later.
        if !["combine", "schema"].contains(&key) {
            parse_options(&[(key.into(), text.clone())].into(), &self.options)
                .context(|| self.place(value.span()))?;
        }
        Ok(text)
    }

    fn steps(&self, document: &DeTable<'_>) -> Result<Vec<Step>> {
        let (mut steps, mut shared) = (Vec::new(), BTreeMap::new());
        for (key, value) in document {
            match &**key.get_ref() {
                "steps" => {
                    for (name, body) in self.table(value, "`steps`")? {
                        let step =
                            Step { place: Some(self.place(name.span())), ..Step::commands(name.get_ref()) };
                        steps.push(self.fill(step, self.table(body, "a step")?)?);
                    }
                }
                "conf" => self.settings("", value, &mut shared)?,
                other => {
                    return Err(self.wrong(key.span(), unknown("key", other, ["steps", "conf"].into_iter())));
                }
            }
        }
        if steps.is_empty() {
            bail!(Usage, "{} has no step; start one with [steps.NAME]", self.name);
        }
        steps.iter_mut().for_each(|step| {
            step.conf = shared.clone().into_iter().chain(std::mem::take(&mut step.conf)).collect()
        });
        Ok(steps)
    }

    /// A key with dots is one key, whether or not it stands in quotes.
    fn settings(&self, prefix: &str, value: &Value<'_>, conf: &mut BTreeMap<String, String>) -> Result<()> {
        for (key, value) in self.table(value, "`conf`")? {
            let key = format!("{prefix}{}", key.get_ref());
            match value.get_ref() {
                DeValue::Table(_) => self.settings(&format!("{key}."), value, conf)?,
                _ => drop(conf.insert(key.clone(), self.texts(value, &key)?.join(","))),
            }
        }
        Ok(())
    }

    fn fill(&self, mut step: Step, body: &DeTable<'_>) -> Result<Step> {
        for (spanned, value) in body {
            match &**spanned.get_ref() {
                "input" => {
                    step.inputs = items(value).iter().map(|item| self.input(item)).collect::<Result<_>>()?
                }
                "conf" => self.settings("", value, &mut step.conf)?,
                key @ "job" => step.job = Some(self.text(value, key)?),
                key @ "output" => {
                    (step.output, step.output_place) =
                        (Some(self.text(value, key)?), Some(self.place(value.span())))
                }
                key @ "arguments" => step.arguments = self.texts(value, key)?,
                key @ "depends" => step.depends = self.texts(value, key)?,
                key @ "env" => step.variables = self.texts(value, key)?,
                key @ "file" => step.files = self.texts(value, key)?,
                key if self.options.contains_key(key) => {
                    drop(step.options.insert(key.into(), self.option(key, value)?))
                }
                key @ ("runner" | "verbose") => {
                    return Err(self.wrong(
                        spanned.span(),
                        format_args!("`{key}` is for the whole flow; give --{key} to the command"),
                    ));
                }
                key @ ("force" | "reuse") => {
                    let text =
                        format!("a flow always reuses, so it has no `{key}`; the command takes --force STEP");
                    return Err(self.wrong(spanned.span(), text));
                }
                key => {
                    let known = STEP_KEYS.into_iter().chain(self.options.keys().map(String::as_str));
                    return Err(
                        unknown("key", key, known).context(step.place_of(&Some(self.place(spanned.span()))))
                    );
                }
            }
        }
        Ok(step)
    }

    fn input(&self, value: &Value<'_>) -> Result<Input> {
        let mut input = Input { place: Some(self.place(value.span())), ..Input::default() };
        let Some(table) = value.get_ref().as_table() else {
            return Ok(Input { path: self.text(value, "input")?, ..input });
        };
        for (spanned, value) in table {
            match &**spanned.get_ref() {
                key @ "path" => input.path = self.text(value, key)?,
                key if INPUT_OPTIONS.contains(&key) => input = input.option(key, self.option(key, value)?),
                key => {
                    return Err(self.wrong(
                        spanned.span(),
                        unknown("key", key, INPUT_OPTIONS.into_iter().chain(["path"])),
                    ));
                }
            }
        }
        if input.path.is_empty() {
            Err(self.wrong(value.span(), "an input needs a `path`"))
        } else {
            Ok(input)
        }
    }
}

/// The items of a list. Any other value stands for a list of itself.
fn items<'a, 'b>(value: &'a Value<'b>) -> &'a [Value<'b>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list)
}
