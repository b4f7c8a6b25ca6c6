//! An attempt's output files: its part, and any named outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::base::ids::AttemptId;
use crate::contracts::committer::{AttemptOutput, CommitMessage};
use crate::format::{OutputFormat, RecordWriter};
use crate::fs::{ByteWriter, FsPath};
use crate::record::{Batch, Record, RecordSink, RecordTypes};
use crate::{Context, ErrorKind, Result, bail, keys};

const LAZY_CLASSES: [&str; 3] = [
    "org.apache.hadoop.mapred.lib.LazyOutputFormat",
    "org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat",
    "LazyOutputFormat",
];
/// The most named outputs of one attempt; each is an open file.
const MAX_NAMED: usize = 10_000;

/// The job's output format, and whether a part is made only once it has a record.
pub(crate) fn output_format(context: &Context) -> Result<(Arc<dyn OutputFormat>, bool)> {
    let conf = context.conf();
    let named = conf.parse::<String>(keys::OUTPUT_FORMAT)?.or(conf.parse(keys::OLD_OUTPUT_FORMAT)?);
    let lazy = conf.parse::<String>(keys::LAZY_OUTPUT_FORMAT)?;
    let is_lazy = lazy.is_some() || named.as_deref().is_some_and(|name| LAZY_CLASSES.contains(&name));
    Ok((context.plugin(if is_lazy { lazy } else { named }.as_deref().unwrap_or("text"))?, is_lazy))
}

pub(crate) struct Parts {
    pub(crate) context: Context,
    pub(crate) attempt: AttemptId,
    pub(crate) output: Arc<dyn AttemptOutput>,
    /// Several instances of a stateless reducer may be at work.
    pub is_shared: AtomicBool,
    /// `output` again, for what it saw.
    tracked: Arc<TrackedOutput>,
    /// Whether named outputs also keep their records, for a trial to compare.
    keeps_records: bool,
    bytes: Arc<AtomicU64>,
    named: Mutex<BTreeMap<String, Arc<Mutex<PartFile>>>>,
}

impl Parts {
    pub(crate) fn new(context: &Context, attempt: &AttemptId, output: Arc<dyn AttemptOutput>) -> Self {
        let tracked =
            Arc::new(TrackedOutput { output, created: Mutex::default(), side_folder: OnceLock::new() });
        Self {
            context: context.clone(),
            attempt: attempt.clone(),
            output: tracked.clone(),
            is_shared: AtomicBool::new(false),
            tracked,
            keeps_records: false,
            bytes: Arc::default(),
            named: Mutex::default(),
        }
    }

    pub(crate) fn keeping_records(self) -> Self {
        Self { keeps_records: true, ..self }
    }

    /// The file name and the records of each named output, if they were kept.
    pub(crate) fn kept_records(&self) -> Vec<(String, Vec<Batch>)> {
        let take = |file: &Arc<Mutex<PartFile>>| {
            let mut file = file.lock();
            (file.name.clone(), file.kept.take().unwrap_or_default())
        };
        self.named.lock().values().map(take).collect()
    }

    /// What the job's code put into the side folder by itself: each file's name there, its path and its length.
    pub(crate) fn side_files(&self) -> Result<Vec<(String, FsPath, u64)>> {
        // A job under a unit test may have no file system.
        let is_reachable = |folder: &&FsPath| self.context.file_system(folder.scheme()).is_ok();
        let Some(folder) = self.tracked.side_folder.get().filter(is_reachable) else { return Ok(Vec::new()) };
        let files = match self.context.storage().list_files(folder, |_| true) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            files => files?,
        };
        let created = self.tracked.created.lock();
        let named = files.into_iter().filter_map(|file| {
            let name = file.path.relative_to(folder)?.to_owned();
            (!created.contains(&name)).then_some((name, file.path, file.len))
        });
        Ok(named.collect())
    }

    fn numbered(&self, stem: &str) -> String {
        format!("{stem}-{}-{:05}", self.attempt.task().kind().letter(), self.attempt.task().index())
    }

    fn file(
        &self,
        name: String,
        format: Arc<dyn OutputFormat>,
        empty_types: Option<RecordTypes>,
    ) -> PartFile {
        PartFile {
            name,
            format,
            output: self.output.clone(),
            bytes: self.bytes.clone(),
            empty_types,
            open: None,
            folder: None,
            pending: Batch::default(),
            kept: self.keeps_records.then(Vec::new),
        }
    }

    /// The task's own part. If it gets no record, it is still made, for records of `types`.
    pub(crate) fn main(&self, types: RecordTypes) -> Result<PartFile> {
        let conf = self.context.conf();
        let name = match conf.flag(crate::staging::compatibility::NEW_API_MAPPER, true)? {
            true => self.numbered(check_name(&conf.get_or("mapreduce.output.basename", "part")?)?),
            false => format!("part-{:05}", self.attempt.task().index()),
        };
        let (format, is_lazy) = output_format(&self.context)?;
        let folder = conf.get_raw(keys::OUTPUT_FOLDERS)?.map(|_| String::new());
        let empty_types = (!is_lazy && folder.is_none()).then_some(types);
        Ok(PartFile { folder, ..self.file(name, format, empty_types) })
    }

    /// The file `NAME-m-00000`, made on its first record, in the format of `howdah.output.format.NAME` or the job's.
    pub fn named(&self, name: &str) -> Result<Arc<Mutex<PartFile>>> {
        let mut named = self.named.lock();
        if let Some(known) = named.get(name) {
            return Ok(known.clone());
        }
        if named.len() == MAX_NAMED {
            bail!(Limit, "a task has more than {MAX_NAMED} named outputs");
        }
        let own = self.context.configured(&[&format!("howdah.output.format.{name}")])?;
        let format = own.map_or_else(|| output_format(&self.context).map(|(format, _)| format), Ok)?;
        let file = self.file(self.numbered(check_name(name)?), format, None);
        Ok(named.entry(name.to_owned()).or_insert(Arc::new(Mutex::new(file))).clone())
    }

    /// Writes a whole file with the task's number behind `stem`.
    pub(crate) fn write_file(&self, stem: &str, bytes: &[u8]) -> Result<()> {
        let mut file = self.output.create(&self.numbered(stem))?;
        file.write_all(bytes)?;
        Ok(file.finish()?)
    }

    /// Whether the job's code has written anything but its records.
    pub(crate) fn has_other_output(&self) -> Result<bool> {
        Ok(!self.named.lock().is_empty() || !self.side_files()?.is_empty())
    }

    pub(crate) fn count_bytes(&self, written_elsewhere: u64) {
        self.bytes.fetch_add(written_elsewhere, Relaxed);
    }

    /// Closes the named outputs, and gives the bytes that all files took, side files too.
    pub(crate) fn close(&self) -> Result<u64> {
        self.named.lock().values().try_for_each(|file| file.lock().close())?;
        Ok(self.bytes.load(Relaxed) + self.side_files()?.iter().map(|(.., len)| len).sum::<u64>())
    }
}

/// Notes what it takes to tell side files from parts, which may share a folder.
struct TrackedOutput {
    output: Arc<dyn AttemptOutput>,
    created: Mutex<BTreeSet<String>>,
    side_folder: OnceLock<FsPath>,
}

impl AttemptOutput for TrackedOutput {
    fn create(&self, name: &str) -> Result<Box<dyn ByteWriter>> {
        self.created.lock().insert(name.to_owned());
        self.output.create(name)
    }

    fn side_folder(&self) -> Result<FsPath> {
        self.output.side_folder().inspect(|folder| _ = self.side_folder.get_or_init(|| folder.clone()))
    }

    fn prepare(&self) -> Result<CommitMessage> {
        self.output.prepare()
    }
}

fn check_name(name: &str) -> Result<&str> {
    if name.split('/').any(|part| part.is_empty() || part.starts_with(['.', '_'])) {
        bail!(Usage, "`{name}` cannot name an output: no part of it may be empty, or start with `.` or `_`");
    }
    Ok(name)
}

/// One file of records, opened when the first one shows their types.
pub(crate) struct PartFile {
    name: String,
    format: Arc<dyn OutputFormat>,
    output: Arc<dyn AttemptOutput>,
    bytes: Arc<AtomicU64>,
    empty_types: Option<RecordTypes>,
    open: Option<(Box<dyn RecordWriter>, RecordTypes)>,
    /// Set if each record's key is its folder: the folder of the open file, with its slash.
    folder: Option<String>,
    pending: Batch,
    kept: Option<Vec<Batch>>,
}

impl PartFile {
    fn writer(&mut self, types: RecordTypes, first: Option<Record<'_>>) -> Result<&mut dyn RecordWriter> {
        let (writer, first) = match &mut self.open {
            Some(open) => open,
            none => {
                let suffix = first.map_or(self.format.suffix(), |first| self.format.suffix_for(first));
                let folder = self.folder.as_deref().unwrap_or_default();
                let file = self.output.create(&format!("{folder}{}{suffix}", self.name))?;
                none.insert((self.format.writer(Box::new(Counted(file, self.bytes.clone())), types)?, types))
            }
        };
        if *first != types {
            bail!(Config, "{} got records of two types, {first:?} and {types:?}", self.name);
        }
        Ok(&mut **writer)
    }

    /// Lets `add` append one record of `types`, and writes once enough have gathered.
    pub fn append(&mut self, types: RecordTypes, add: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        if self.pending.is_full() || self.pending.types() != types {
            self.write_pending()?;
            self.pending.set_types(types);
        }
        add(&mut self.pending)
    }

    /// One file is open at a time, however many folders there are.
    fn write_to_folders(&mut self, batch: &Batch) -> Result<()> {
        let mut values = Batch::default();
        let mut records = batch.records().peekable();
        while let Some(first) = records.peek() {
            let key = first.key();
            let folder = format!("{}/", check_name(str::from_utf8(key)?)?);
            if let Some(before) = self.folder.replace(folder.clone()).filter(|before| *before != folder) {
                if before.trim_end_matches('/').as_bytes() > key {
                    bail!(Usage, "the records of {folder} come after those of {before}");
                }
                self.open.take().map_or(Ok(()), |(writer, _)| writer.close())?;
            }
            values.clear();
            values.set_types(RecordTypes::VALUES);
            while let Some(record) = records.next_if(|record| record.key() == key) {
                values.push(&[], record.value());
            }
            self.writer(RecordTypes::VALUES, values.get(0))?.write(&mut values)?;
        }
        Ok(())
    }

    fn write_pending(&mut self) -> Result<()> {
        let mut batch = std::mem::take(&mut self.pending);
        self.write(&mut batch)?;
        batch.clear();
        self.pending = batch;
        Ok(())
    }

    pub(crate) fn close(&mut self) -> Result<()> {
        self.write_pending()?;
        if let Some(types) =
            self.empty_types.take().filter(|_| self.open.is_none() && self.format.writes_files())
        {
            self.writer(types, None)?;
        }
        self.open.take().map_or(Ok(()), |(writer, _)| writer.close())
    }
}

impl RecordSink for PartFile {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if batch.is_empty() || !self.format.writes_files() {
            return Ok(());
        }
        self.kept.iter_mut().for_each(|kept| kept.push(batch.clone()));
        match self.folder {
            Some(_) => self.write_to_folders(batch),
            None => self.writer(batch.types(), batch.get(0))?.write(batch),
        }
    }
}

struct Counted(Box<dyn ByteWriter>, Arc<AtomicU64>);

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&count| _ = self.1.fetch_add(count as u64, Relaxed))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl ByteWriter for Counted {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.finish()
    }
}
