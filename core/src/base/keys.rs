//! The names of the configuration keys that core reads.

/// The storage that a path refers to when it has no scheme, such as `hdfs:` or `s3a:`.
pub const DEFAULT_FS: &str = "fs.defaultFS";
/// The runner, which decides where tasks run: `local`, `kubernetes`, `slurm`, `yarn`, or one from a plugin.
/// `--runner` sets it.
pub const FRAMEWORK: &str = "mapreduce.framework.name";
/// The `HOST:PORT` of a tracker to send jobs to, or `local` for none. `-jt` and `--runner HOST:PORT` set it.
pub const TRACKER: &str = "mapreduce.jobtracker.address";
/// The folder in which a job's settings and shipped files are put for its tasks. On a cluster, the tasks must be able
/// to reach it.
pub const STAGING_ROOT: &str = "mapreduce.jobtracker.staging.root.dir";
/// Local folders, with commas between, for map output that does not fit in memory and for shipped files.
pub const LOCAL_DIR: &str = "mapreduce.cluster.local.dir";
/// The job's name in lists and reports.
pub const JOB_NAME: &str = "mapreduce.job.name";
/// Internal: the job's id, set at submission.
pub const JOB_ID: &str = "mapreduce.job.id";
/// Internal: the job's staging folder, set at submission.
pub const JOB_DIR: &str = "mapreduce.job.dir";
/// Internal: who submitted the job.
pub const USER: &str = "mapreduce.job.user.name";
/// The queue that the job waits in, on a runner that has queues.
pub const QUEUE: &str = "mapreduce.job.queuename";
/// Internal: where relative paths start, set at submission.
pub const WORKING_DIR: &str = "mapreduce.job.working.dir";
/// How many map tasks to aim for; by default the input's size decides. Once the job is submitted, it holds the real
/// number.
pub const MAPS: &str = "mapreduce.job.maps";
/// The number of reducers, and so of output files; 0 skips the shuffle. `howdah mr`, flows and Python choose a number
/// unless you set one.
pub const REDUCES: &str = "mapreduce.job.reduces";
/// How many milliseconds a task may go without reading, writing or reporting before it is stopped. 0 lifts the limit,
/// and Python jobs have none unless you set one.
pub const TASK_TIMEOUT: &str = "mapreduce.task.timeout";
/// The input's files, folders or globs, with commas between. `-input` sets it.
pub const INPUT_DIR: &str = "mapreduce.input.fileinputformat.inputdir";
/// Whether folders inside an input folder are read too. By default they are, unless the key that ends in
/// `ignore.subdirs` is true.
pub const INPUT_RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
/// Whether folders inside an input folder are passed over, where they are not read. By default `false`.
pub const INPUT_IGNORE_FOLDERS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
/// The least size of a split, which is the input of one map task. By default 1 byte.
pub const SPLIT_MIN_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
/// The greatest size of a split, and the size at which `combine-text` starts a new one. By default it is not set.
pub const SPLIT_MAX_SIZE: &str = "mapreduce.input.fileinputformat.split.maxsize";
/// A typed job's input format, by its name or Hadoop's class. By default `text`.
pub const INPUT_FORMAT: &str = "mapreduce.job.inputformat.class";
/// A streaming job's input format, which `-inputformat` sets. By default `text`.
pub const OLD_INPUT_FORMAT: &str = "mapred.input.format.class";
/// A typed job's output format, by its name or Hadoop's class. By default `text`.
pub const OUTPUT_FORMAT: &str = "mapreduce.job.outputformat.class";
/// A streaming job's output format, which `-outputformat` sets. By default `text`.
pub const OLD_OUTPUT_FORMAT: &str = "mapred.output.format.class";
/// A typed job's partitioner, which picks each key's reducer. By default a hash of the key decides.
pub const PARTITIONER: &str = "mapreduce.job.partitioner.class";
/// A streaming job's partitioner, which `-partitioner` sets. By default `hash`.
pub const OLD_PARTITIONER: &str = "mapred.partitioner.class";
/// The comparator that orders keys for the reducers, such as `key-field`. By default text sorts by its bytes.
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
/// The output folder. `-output` and `-o` set it.
pub const OUTPUT_DIR: &str = "mapreduce.output.fileoutputformat.outputdir";
/// Whether the output files are compressed.
pub const OUTPUT_COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
/// The codec of compressed output, by its name, such as `zstd`, or Hadoop's class. By default `deflate`.
pub const OUTPUT_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
/// What stands between a key and its value in text output. By default a tab.
pub const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
/// If set, it names the output format, and a task that has no record makes no file. `-lazyOutput` sets it.
pub const LAZY_OUTPUT_FORMAT: &str = "mapreduce.output.lazyoutputformat.outputformat";
/// Whether a job that succeeds writes the file `_SUCCESS` into its output.
pub const MARK_SUCCESS: &str = "mapreduce.fileoutputcommitter.marksuccessfuljobs";
/// Files or folders to ship to the tasks, with commas between. `-files` sets it.
pub const FILES: &str = "tmpfiles";
/// Archives to ship to the tasks, which see them unpacked. `-archives` sets it.
pub const ARCHIVES: &str = "tmparchives";
/// Libraries to ship to the tasks. `-libjars` sets it.
pub const LIBJARS: &str = "tmpjars";
/// The URIs of files that the tasks get in their working folder. At submission, those of `-files` are added.
pub const CACHE_FILES: &str = "mapreduce.job.cache.files";
/// The URIs of archives that the tasks get unpacked. At submission, those of `-archives` are added.
pub const CACHE_ARCHIVES: &str = "mapreduce.job.cache.archives";
/// A file of Hadoop delegation tokens for the job to use. `-tokenCacheFile` sets it.
pub const TOKEN_FILE: &str = "mapreduce.job.credentials.binary";
/// Internal: the registered job that the tasks run.
pub const PROGRAM: &str = "howdah.job";
/// Internal: the shipped program, set at submission.
pub const PROGRAM_BINARY: &str = "howdah.job.binary";
/// The program to ship to a cluster, such as a build for the nodes' system. By default it is the one that is running.
pub const PROGRAM_PATH: &str = "howdah.program.path";
/// Plugin libraries to load, or folders of them, with commas between.
pub const PLUGIN_PATH: &str = "howdah.plugin.path";
/// Whether to leave out the progress and counters that a job prints on stderr. By default `false`.
pub const QUIET: &str = "howdah.quiet";
/// Whether progress and counters are printed as Hadoop's log lines, for programs that parse them. By default only the
/// commands that stand in for Hadoop's do so.
pub const LOG_LINES: &str = "howdah.log-lines";
/// A list of `FROM=TO`, with commas between. A path under `FROM` then stands for the same path under `TO`.
pub const MOUNTS: &str = "howdah.fs.mounts";
/// The path of a program that the cluster's machines already have. Workers run it, and no program is shipped.
pub const WORKER_BINARY: &str = "howdah.worker.binary";
/// Whether a cluster's workers reach buckets under an identity of their own, so that no keys travel to them. By
/// default `false`.
pub const WORKLOAD_IDENTITY: &str = "howdah.workload-identity";
/// Whether to print the plan, or what a cluster would be handed, and run nothing. `--dry-run` sets it.
pub const DRY_RUN: &str = "howdah.dry-run";
/// Whether a job keeps its finished tasks on storage, so that `howdah resume` can carry it on. By default `true` on
/// Slurm and Kubernetes, and `false` for a local job.
pub const RESUME: &str = "howdah.resume";
/// How long the work of a stopped job is kept for `howdah resume`. By default `7d`.
pub const RESUME_MAX_AGE: &str = "howdah.resume.max-age";
/// How many tasks, or merges, a process runs at once; each needs 16 MB of `howdah.memory`. By default it is the
/// number of cores, or a container's share of them.
pub const THREADS: &str = "howdah.threads";
/// The memory that Howdah's own process may use, such as `4g`; your commands and your code's data come on top. By
/// default it is a quarter of the machine's or the container's memory.
pub const MEMORY: &str = "howdah.memory";
/// The size of each thread's sort buffer. By default it follows from `howdah.memory`, and is `48m` at most.
pub const SORT_BUFFER: &str = "howdah.sort.buffer";
/// How the input is cut into map tasks: `mapred`, `mapreduce`, `combine`, `nline`, `whole-file`, `balanced`, or a
/// plugin's strategy. The default depends on the kind of job and its input format.
pub const SPLIT_STRATEGY: &str = "howdah.split.strategy";
/// The most input that the `balanced` strategy gives one task, such as `256m`. By default it follows from the input's
/// size and the number of workers.
pub const SPLIT_SHARE: &str = "howdah.split.share";
/// How many tasks the `balanced` strategy expects to run at once. By default it is `howdah.threads`, or what a
/// cluster's runner provides; a flow plans for 16.
pub const SPLIT_WORKERS: &str = "howdah.split.workers";
/// Internal: whether `job.split` holds only the old API's `CombineFileSplit`, whose files Hadoop never opens. A
/// runner sets it.
pub const OPAQUE_SPLITS: &str = "howdah.staged.opaque-splits";
/// Internal: the names of a job's tagged inputs.
pub const INPUT_TAGS: &str = "howdah.input.tags";
/// Whether a file that is evidently not text, such as a zip archive, may be read as text anyway. By default `false`.
pub(crate) const INPUT_BINARY: &str = "howdah.input.binary";
/// Whether a job fails if its split strategy leaves out or repeats a part of the input. By default `true`.
pub const SPLIT_CHECK: &str = "howdah.split.check";
/// Whether map tasks are numbered in input order, whatever the split strategy does. By default `false`.
pub const SPLIT_IN_ORDER: &str = "howdah.split.in-order";
/// The encoding of text input, such as `latin1` or `utf-16`. By default UTF-8; `--encoding` sets it.
pub const INPUT_ENCODING: &str = "howdah.input.encoding";
/// The only fields of the input's rows that the job needs, with commas between, so that a format such as Parquet can
/// leave the others unread. By default all are read.
pub const INPUT_FIELDS: &str = "howdah.input.fields";
/// A schema that gives the types of the columns which come from folder names such as `year=2026`. By default the
/// types are inferred.
pub const INPUT_FOLDER_SCHEMA: &str = "howdah.input.folder-schema";
/// The names and types of the output's columns, as a JSON object. `--schema` sets it; by default they are inferred
/// from the rows.
pub const OUTPUT_SCHEMA: &str = "howdah.output.schema";
/// Internal: whether that schema was guessed from some rows. A value of another JSON type is then refused, and not
/// converted.
#[doc(hidden)]
pub const OUTPUT_SCHEMA_IS_INFERRED: &str = "howdah.output.schema.inferred";
/// How a job's lines are read when they are written as rows: `json`, or `tabs` for fields between tabs. By default
/// the first line decides.
pub const OUTPUT_LINES: &str = "howdah.output.lines";
/// Whether `\t`, `\n`, `\r` and `\\` in a field between tabs are turned back into those bytes when it is written into
/// a row. By default `false`.
pub const OUTPUT_LINES_ARE_ESCAPED: &str = "howdah.output.lines.escaped";
/// The fields that name the output's folders. If it is set, each record's key is its folder, and keys ascend.
#[doc(hidden)]
pub const OUTPUT_FOLDERS: &str = "howdah.output.folders";
/// `stdout` or `stderr`: where to print the job's id, state, output and counters as JSON when it ends. `--json` sets
/// it.
#[doc(hidden)]
pub const REPORT_JSON: &str = "howdah.report.json";
/// The stored bytes of all the job's input, set at submission.
#[doc(hidden)]
pub const INPUT_BYTES: &str = "howdah.staged.input-bytes";
/// The largest record; a larger one fails the job. By default `256m`, and `1g` at most.
pub const RECORD_MAX_SIZE: &str = "howdah.record.max-size";
/// How finished output is put in its place: `rename`, `upload`, or a plugin's committer. By default it is `rename` on
/// storage that renames atomically, and `upload` on any other.
pub const OUTPUT_COMMITTER: &str = "howdah.output.committer";
/// Whether the output is flushed to disk, so that it survives a loss of power. By default `false`.
pub const OUTPUT_SYNC: &str = "howdah.output.sync";
/// Whether an existing output is replaced, once the new one is complete. By default `false`; `--overwrite` sets it.
pub const OUTPUT_OVERWRITE: &str = "howdah.output.overwrite";
/// How many records that are malformed, or that make the mapper fail, may be left out. They are saved under
/// `_skipped` in the output. By default 0.
pub const SKIP_MAX_RECORDS: &str = "howdah.skip.max-records";
/// The folder that holds this machine's history of jobs. By default it is `history` under `HOWDAH_HOME`.
pub const HISTORY_DIR: &str = "howdah.history.dir";
/// How many jobs the history keeps; 0 turns it off. By default 200.
pub const HISTORY_MAX_JOBS: &str = "howdah.history.max-jobs";
/// How long the history keeps a job. By default `30d`.
pub const HISTORY_MAX_AGE: &str = "howdah.history.max-age";
/// How much disk space the history may take. By default `256m`.
pub const HISTORY_MAX_SIZE: &str = "howdah.history.max-size";
/// Internal: the content of the token file, in hexadecimal; a secret.
pub const TOKENS: &str = "howdah.hadoop.credentials";
/// Who writes the output. If it is set, `_SUCCESS` holds it, with the names of the files.
#[doc(hidden)]
pub const OUTPUT_LABEL: &str = "howdah.output.label";
/// Whether the commit replaces only an output that has that label, and no file of another's.
#[doc(hidden)]
pub const OUTPUT_SPARES_OTHERS: &str = "howdah.output.label.spares-others";
/// `host` for a job whose one task runs other jobs, and `guest` for those.
#[doc(hidden)]
pub const ROLE: &str = "howdah.job.role";
/// The id of the flow that the job is a step of.
#[doc(hidden)]
pub const FLOW_ID: &str = "howdah.flow.id";
/// How many jobs share `howdah.memory`.
#[doc(hidden)]
pub const MEMORY_SHARERS: &str = "howdah.memory.sharers";
/// Whether the splits say what to keep of their map output, and what is kept already.
#[doc(hidden)]
pub const KEEPS_PIECES: &str = "howdah.staged.keeps-pieces";
/// What a runner says of the image and the variables that tasks start with. A change to it is a change of code.
#[doc(hidden)]
pub const TASK_IMAGE: &str = "howdah.staged.task-image";

pub(crate) const OWN: &[&str] = &[
    OUTPUT_LABEL,
    OUTPUT_SPARES_OTHERS,
    ROLE,
    FLOW_ID,
    MEMORY_SHARERS,
    KEEPS_PIECES,
    PROGRAM,
    PROGRAM_BINARY,
    PROGRAM_PATH,
    PLUGIN_PATH,
    QUIET,
    LOG_LINES,
    MOUNTS,
    WORKER_BINARY,
    WORKLOAD_IDENTITY,
    DRY_RUN,
    RESUME,
    RESUME_MAX_AGE,
    THREADS,
    MEMORY,
    SORT_BUFFER,
    SPLIT_STRATEGY,
    SPLIT_SHARE,
    SPLIT_WORKERS,
    SPLIT_CHECK,
    SPLIT_IN_ORDER,
    INPUT_TAGS,
    INPUT_BINARY,
    INPUT_ENCODING,
    INPUT_FIELDS,
    INPUT_FOLDER_SCHEMA,
    OUTPUT_SCHEMA,
    OUTPUT_SCHEMA_IS_INFERRED,
    OUTPUT_LINES,
    OUTPUT_LINES_ARE_ESCAPED,
    OUTPUT_FOLDERS,
    REPORT_JSON,
    RECORD_MAX_SIZE,
    OUTPUT_COMMITTER,
    OUTPUT_SYNC,
    OUTPUT_OVERWRITE,
    SKIP_MAX_RECORDS,
    HISTORY_DIR,
    HISTORY_MAX_JOBS,
    HISTORY_MAX_AGE,
    HISTORY_MAX_SIZE,
    TOKENS,
    "howdah.staged.*",
    "howdah.input.paths.*",
    // The input format of one tagged input. The `*` is its tag.
    "howdah.input.format.*",
    // The output format of one named output of a typed job. The `*` is its name.
    "howdah.output.format.*",
];
