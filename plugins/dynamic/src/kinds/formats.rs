//! Input formats, output formats and split strategies.

use std::sync::Arc;

use howdah_core::format::{
    Cuts, Input, InputFile, InputFormat, OutputFormat, RecordWriter, SchemaNeed, Split, SplitStrategy,
};
use howdah_core::fs::{ByteWriter, FileStatus};
use howdah_core::record::{RecordSource, RecordTypes};
use howdah_core::table::Schema;
use howdah_core::{Context, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::records::{ServedSink, ServedSource};
use super::streams::served_writer;
use super::{Bridged, Proxy, Served};
use crate::object::{Call, Object, Serve};
use crate::value::{Value, args, json};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct InputFacts {
    strategy: Option<String>,
    gives_rows: bool,
}

impl Bridged for dyn InputFormat {
    fn export(plugin: Arc<Self>, context: &Context) -> Object {
        Object::new(Served::new(plugin, context))
    }

    fn import(object: Object, context: &Context) -> Result<Arc<Self>> {
        Ok(Proxy::<InputFacts>::described(object, context)?)
    }
}

impl Serve for Served<dyn InputFormat> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"describe" => call.put_json(&InputFacts {
                strategy: self.plugin.strategy().map(Into::into),
                gives_rows: self.plugin.gives_rows(),
            }),
            b"schema" => {
                let schema = self.plugin.schema(&self.take_context(call)?, &call.take().json()?)?;
                call.put_json(&schema)
            }
            b"cuts" => {
                let cuts = self.plugin.cuts(&self.take_context(call)?, &call.take().json()?)?;
                call.put_json(&cuts)
            }
            b"reader" => {
                let (context, input) = (self.take_context(call)?, Arc::new(call.take().object()?));
                let (range, host) = (input.ask_json("range", &[])?, input.clone());
                let input = Input::through(&context, range, move |start| {
                    Ok(Box::new(input.ask_object("raw", args![start])?))
                });
                let input = input.setting_aside(move |position, bytes| {
                    Ok(host.try_ask("set_aside", args![position, bytes], |done| done.number())? == Some(1))
                });
                call.put_object(ServedSource::new(self.plugin.reader(input)?))
            }
            _ => call.unknown(),
        }
    }
}

impl InputFormat for Proxy<InputFacts> {
    fn cuts(&self, context: &Context, file: &FileStatus) -> Result<Cuts> {
        let cuts =
            self.object.try_ask("cuts", args![&self.pass(context)?, &json(file)?], |cuts| cuts.json())?;
        cuts.map_or_else(|| Cuts::unless_compressed(context, file), Ok)
    }

    fn reader(&self, input: Input) -> Result<Box<dyn RecordSource>> {
        let context = self.pass(input.context())?;
        Ok(Box::new(self.object.ask_object("reader", args![&context, &Object::new(input)])?))
    }

    fn strategy(&self) -> Option<&str> {
        self.facts.strategy.as_deref()
    }

    fn gives_rows(&self) -> bool {
        self.facts.gives_rows
    }

    fn schema(&self, context: &Context, file: &FileStatus) -> Result<Option<Schema>> {
        self.object.json_or_default("schema", args![&self.pass(context)?, &json(file)?])
    }
}

impl Serve for Input {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"range" => call.put_json(self.range()),
            b"start" => call.put(self.range().start),
            b"raw" => {
                let bytes = self.raw(call.take().number()?)?;
                call.put_object(Mutex::new(bytes))
            }
            b"set_aside" => {
                let is_done = self.set_aside(call.take().number()?, call.take().bytes()?)?;
                call.put(u64::from(is_done))
            }
            b"decoded" => call.put_object(Mutex::new(self.decoded()?)),
            _ => call.unknown(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct OutputFacts {
    suffix: String,
    writes_no_files: bool,
    needs_schema: Option<SchemaNeed>,
}

impl Bridged for dyn OutputFormat {
    fn export(plugin: Arc<Self>, _: &Context) -> Object {
        Object::new(plugin)
    }

    fn import(object: Object, context: &Context) -> Result<Arc<Self>> {
        Ok(Proxy::<OutputFacts>::described(object, context)?)
    }
}

impl Serve for Arc<dyn OutputFormat> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"describe" => call.put_json(&OutputFacts {
                suffix: self.suffix().into(),
                writes_no_files: !self.writes_files(),
                needs_schema: self.needs_schema(),
            }),
            b"writer" => {
                let file = Box::new(call.take().object()?);
                let types = RecordTypes::new(call.take().data_type()?, call.take().data_type()?);
                call.put_object(ServedSink::new(self.writer(file, types)?))
            }
            _ => call.unknown(),
        }
    }
}

impl OutputFormat for Proxy<OutputFacts> {
    fn suffix(&self) -> &str {
        &self.facts.suffix
    }

    fn suffix_for(&self, _: howdah_core::Record<'_>) -> &str {
        self.suffix()
    }

    fn writes_files(&self) -> bool {
        !self.facts.writes_no_files
    }

    fn needs_schema(&self) -> Option<SchemaNeed> {
        self.facts.needs_schema
    }

    fn writer(&self, file: Box<dyn ByteWriter>, types: RecordTypes) -> Result<Box<dyn RecordWriter>> {
        let (key, value) = (Value::of_type(types.key)?, Value::of_type(types.value)?);
        Ok(Box::new(self.object.ask_object("writer", &[(&served_writer(file)).into(), key, value])?))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StrategyFacts {
    keeps_order: bool,
}

impl Bridged for dyn SplitStrategy {
    fn export(plugin: Arc<Self>, context: &Context) -> Object {
        Object::new(Served::new(plugin, context))
    }

    fn import(object: Object, context: &Context) -> Result<Arc<Self>> {
        Ok(Proxy::<StrategyFacts>::described(object, context)?)
    }
}

impl Serve for Served<dyn SplitStrategy> {
    fn serve(&self, method: &[u8], call: &mut Call<'_>) -> Result<()> {
        match method {
            b"describe" => call.put_json(&StrategyFacts { keeps_order: self.plugin.keeps_order() }),
            b"explain" => {
                let words = self.plugin.explain(&self.take_context(call)?, &call.take().json::<Vec<_>>()?)?;
                call.put_json(&words)
            }
            b"plan" => {
                let splits = self.plugin.plan(&self.take_context(call)?, &call.take().json::<Vec<_>>()?)?;
                call.put_json(&splits)
            }
            _ => call.unknown(),
        }
    }
}

impl SplitStrategy for Proxy<StrategyFacts> {
    fn keeps_order(&self) -> bool {
        self.facts.keeps_order
    }

    fn explain(&self, context: &Context, files: &[InputFile]) -> Result<Option<String>> {
        self.object.json_or_default("explain", args![&self.pass(context)?, &json(files)?])
    }

    fn plan(&self, context: &Context, files: &[InputFile]) -> Result<Vec<Split>> {
        self.object.ask_json("plan", args![&self.pass(context)?, &json(files)?])
    }
}
