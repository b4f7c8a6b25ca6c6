//! What the client knows of a job's input before it reads any record.

use std::sync::Arc;

use howdah_core::format::{InputFormat, Source, codec_of, list_input};
use howdah_core::fs::FileStatus;
use howdah_core::table::{Schema, folder_schema};
use howdah_core::{Configuration, Context, Job, Result, ResultExt, keys};

use crate::field::Field;
use crate::formats::{BySuffix, USUAL};
use crate::sides::source_name;
use crate::{NAME, Options};

/// Names the input's format and encoding.
pub fn choose_format(context: &Context, options: &Options, conf: &mut Configuration) -> Result<()> {
    let has_names = options.input_fields().any(|field| field.name().is_some());
    let usual = if has_names && options.sides.is_empty() { "jsonl" } else { "tsv" };
    let format = match options.from.as_deref() {
        // Hadoop's `text` would end a line at a lone CR too.
        Some("text") => "tsv".into(),
        Some(name) if context.registry().find::<dyn InputFormat>(&format!(".{name}")).is_some() => {
            format!(".{name}")
        }
        Some(name) => name.into(),
        None => conf.get_or(keys::OLD_INPUT_FORMAT, NAME)?,
    };
    conf.set(keys::OLD_INPUT_FORMAT, format);
    conf.set(USUAL, usual);
    options.encoding.iter().for_each(|name| conf.set_from(keys::INPUT_ENCODING, name, "--encoding"));
    Ok(())
}

/// Gives the job each side of a join as a tagged input, with its format.
pub fn add_sides(job: &mut Job, options: &Options) -> Result<()> {
    for (index, side) in options.sides.iter().enumerate() {
        let (name, mut own) = (source_name(index), job.context().conf().clone());
        choose_format(job.context(), &options.for_side(side), &mut own)?;
        job.set(&format!("howdah.input.format.{name}"), own.require(keys::OLD_INPUT_FORMAT)?)?;
        side.patterns.iter().try_for_each(|pattern| job.add_tagged_input(&name, pattern).map(drop))?;
    }
    Ok(())
}

pub struct Inputs {
    context: Context,
    /// Those that are not empty.
    files: Vec<(FileStatus, Arc<dyn InputFormat>)>,
    /// The number of each one's [`Source`].
    sources: Vec<usize>,
    /// The columns that their folders name.
    pub folders: Schema,
}

impl Inputs {
    pub fn list(context: &Context) -> Result<Self> {
        let (conf, by_suffix) = (context.conf(), BySuffix::new(context));
        let mut named = Vec::new();
        for source in Source::all(context)? {
            let own = conf.get(&format!("howdah.input.format.{}", source.tag.unwrap_or_default()))?;
            named.push(
                (own.map_or_else(|| conf.require(keys::OLD_INPUT_FORMAT), Ok)? != NAME)
                    .then_some(source.format),
            );
        }
        let (mut files, mut sources) = (Vec::new(), Vec::new());
        for (source, file) in list_input(context)?.into_iter().filter(|(_, file)| file.len > 0) {
            let format = named[source].clone().map_or_else(|| by_suffix.format_of(&file.path), Ok)?;
            files.push((file, format));
            sources.push(source);
        }
        let folders = folder_schema(context, files.iter().map(|(file, _)| &file.path))?;
        Ok(Self { context: context.clone(), files, sources, folders })
    }

    /// Those of one side of a join.
    pub fn of_side(&self, index: usize) -> Self {
        let own = self.files.iter().zip(&self.sources).filter(|&(_, &source)| source == index + 1);
        let (files, sources) = own.map(|(file, &source)| (file.clone(), source)).unzip();
        Self { context: self.context.clone(), files, sources, folders: self.folders.clone() }
    }

    /// For a pipe that is read as it comes.
    pub fn unknown(context: &Context) -> Self {
        Self { context: context.clone(), files: Vec::new(), sources: Vec::new(), folders: Schema::default() }
    }

    pub fn are_rows(&self) -> Result<bool> {
        if self.files.is_empty() {
            return Ok(Source::all(&self.context)?[0].format.gives_rows());
        }
        Ok(self.files.iter().all(|(_, format)| format.gives_rows()))
    }

    pub fn have_one_format(&self) -> bool {
        self.files.windows(2).all(|pair| Arc::ptr_eq(&pair[0].1, &pair[1].1))
    }

    /// About how many bytes they hold once decompressed.
    pub fn weight(&self) -> Result<u64> {
        self.files.iter().try_fold(0_u64, |sum, (file, _)| {
            let weight = codec_of(&self.context, &file.path)?.map_or(1, |codec| codec.weight().max(1));
            Ok(sum.saturating_add(file.len.saturating_mul(weight.into())))
        })
    }

    /// The columns of all files, if each states them and they agree.
    pub fn schema(&self) -> Result<Option<Schema>> {
        self.schema_until(|_| false)
    }

    /// The same, from only as many files as it takes to find `fields`.
    pub fn schema_with<'a>(&self, fields: impl Iterator<Item = &'a Field>) -> Result<Option<Schema>> {
        let fields: Vec<_> = fields.collect();
        if fields.is_empty() {
            return Ok(None);
        }
        let is_in = |schema: &Schema, name| schema.field(name).or(self.folders.field(name)).is_some();
        self.schema_until(|schema| {
            fields.iter().filter_map(|field| field.name()).all(|name| is_in(schema, name))
        })
    }

    fn schema_until(&self, is_enough: impl Fn(&Schema) -> bool) -> Result<Option<Schema>> {
        let mut all = Schema::default();
        for (file, format) in &self.files {
            let own = format.schema(&self.context, file).context(|| &file.path)?;
            let Some(wider) = own.and_then(|own| all.union(&own)) else { return Ok(None) };
            all = wider;
            if is_enough(&all) {
                break;
            }
        }
        for (name, column) in self.folders.columns() {
            if all.position(name.as_bytes(), 0).is_none() {
                all.push(name, column.clone())?;
            }
        }
        Ok(Some(all).filter(|_| !self.files.is_empty()))
    }
}
