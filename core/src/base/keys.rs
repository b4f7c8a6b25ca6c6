//! The names of the configuration keys that core reads.

/// The file system of paths that name none.
pub const DEFAULT_FS: &str = "fs.defaultFS";
/// The runner.
pub const FRAMEWORK: &str = "mapreduce.framework.name";
/// `local`, or a tracker's address.
pub const TRACKER: &str = "mapreduce.jobtracker.address";
/// Where jobs are staged.
pub const STAGING_ROOT: &str = "mapreduce.jobtracker.staging.root.dir";
/// Where spills and unpacked files go.
pub const LOCAL_DIR: &str = "mapreduce.cluster.local.dir";
/// The job's name for people.
pub const JOB_NAME: &str = "mapreduce.job.name";
/// The job's id, set at submission.
pub const JOB_ID: &str = "mapreduce.job.id";
/// The job's staging folder, set at submission.
pub const JOB_DIR: &str = "mapreduce.job.dir";
/// Who submitted the job.
pub const USER: &str = "mapreduce.job.user.name";
/// The job's queue.
pub const QUEUE: &str = "mapreduce.job.queuename";
/// Where relative paths start.
pub const WORKING_DIR: &str = "mapreduce.job.working.dir";
/// The wanted number of map tasks; after submission, the real one.
pub const MAPS: &str = "mapreduce.job.maps";
/// The number of reduce tasks.
pub const REDUCES: &str = "mapreduce.job.reduces";
/// How long a child may stay silent, in milliseconds.
pub const TASK_TIMEOUT: &str = "mapreduce.task.timeout";
/// The input patterns.
pub const INPUT_DIR: &str = "mapreduce.input.fileinputformat.inputdir";
/// Whether nested folders are read.
pub const INPUT_RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
/// Whether nested folders are passed over.
pub const INPUT_IGNORE_FOLDERS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
/// The least size of a split.
pub const SPLIT_MIN_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
/// The greatest size of a split.
pub const SPLIT_MAX_SIZE: &str = "mapreduce.input.fileinputformat.split.maxsize";
/// A typed job's input format.
pub const INPUT_FORMAT: &str = "mapreduce.job.inputformat.class";
/// A streaming job's input format.
pub const OLD_INPUT_FORMAT: &str = "mapred.input.format.class";
/// A typed job's output format.
pub const OUTPUT_FORMAT: &str = "mapreduce.job.outputformat.class";
/// A streaming job's output format.
pub const OLD_OUTPUT_FORMAT: &str = "mapred.output.format.class";
/// A typed job's partitioner.
pub const PARTITIONER: &str = "mapreduce.job.partitioner.class";
/// A streaming job's partitioner.
pub const OLD_PARTITIONER: &str = "mapred.partitioner.class";
/// The order of keys.
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
/// The output folder.
pub const OUTPUT_DIR: &str = "mapreduce.output.fileoutputformat.outputdir";
/// Whether output is compressed.
pub const OUTPUT_COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
/// The codec of compressed output.
pub const OUTPUT_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
/// What stands between a key and its value in text.
pub const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
/// If set, the output format, and no part is made without a record.
pub const LAZY_OUTPUT_FORMAT: &str = "mapreduce.output.lazyoutputformat.outputformat";
/// Whether `_SUCCESS` is written.
pub const MARK_SUCCESS: &str = "mapreduce.fileoutputcommitter.marksuccessfuljobs";
/// What `-files` names.
pub const FILES: &str = "tmpfiles";
/// What `-archives` names.
pub const ARCHIVES: &str = "tmparchives";
/// What `-libjars` names.
pub const LIBJARS: &str = "tmpjars";
/// The shipped files, as URIs.
pub const CACHE_FILES: &str = "mapreduce.job.cache.files";
/// The shipped archives, as URIs.
pub const CACHE_ARCHIVES: &str = "mapreduce.job.cache.archives";
/// What `-tokenCacheFile` names.
pub const TOKEN_FILE: &str = "mapreduce.job.credentials.binary";
/// The registered job that the tasks run.
pub const PROGRAM: &str = "howdah.job";
/// The shipped program, set at submission.
pub const PROGRAM_BINARY: &str = "howdah.job.binary";
/// The program to ship, if not the one that is running.
pub const PROGRAM_PATH: &str = "howdah.program.path";
/// The libraries of plugins to load, and folders of them.
pub const PLUGIN_PATH: &str = "howdah.plugin.path";
/// Whether a waiting client keeps progress and counters to itself.
pub const QUIET: &str = "howdah.quiet";
/// Whether it reports in Hadoop's log lines, for programs that parse them.
pub const LOG_LINES: &str = "howdah.log-lines";
/// The mount table: a list of `FROM=TO`.
pub const MOUNTS: &str = "howdah.fs.mounts";
/// The program that workers run, as their machines see it. Nothing is shipped in its place.
pub const WORKER_BINARY: &str = "howdah.worker.binary";
/// Whether a cluster's workers reach buckets under an identity of their own, so that no keys travel to them.
pub const WORKLOAD_IDENTITY: &str = "howdah.workload-identity";
/// Whether submission only describes what it would hand to the cluster.
pub const DRY_RUN: &str = "howdah.dry-run";
/// Whether finished tasks are kept on storage, for `howdah resume`.
pub const RESUME: &str = "howdah.resume";
/// How long the work of a stopped job is kept.
pub const RESUME_MAX_AGE: &str = "howdah.resume.max-age";
/// How many cores a process uses.
pub const THREADS: &str = "howdah.threads";
/// The memory budget of Howdah's own process.
pub const MEMORY: &str = "howdah.memory";
/// The size of each thread's sort buffer.
pub const SORT_BUFFER: &str = "howdah.sort.buffer";
/// How the input is cut into splits.
pub const SPLIT_STRATEGY: &str = "howdah.split.strategy";
/// The most input that the `balanced` strategy gives a task, in place of a share for each thread.
pub const SPLIT_SHARE: &str = "howdah.split.share";
/// How many tasks the `balanced` strategy expects to run at once, if not `howdah.threads`.
pub const SPLIT_WORKERS: &str = "howdah.split.workers";
/// Whether `job.split` holds only the old API's `CombineFileSplit`, whose files Hadoop never opens. A runner sets it.
pub const OPAQUE_SPLITS: &str = "howdah.staged.opaque-splits";
/// The names of a job's tagged inputs.
pub const INPUT_TAGS: &str = "howdah.input.tags";
/// Whether a file of a known binary kind may be read as text.
pub(crate) const INPUT_BINARY: &str = "howdah.input.binary";
/// Whether map tasks are numbered in input order, whatever their strategy does.
pub const SPLIT_IN_ORDER: &str = "howdah.split.in-order";
/// The encoding of text input, if it is not UTF-8.
pub const INPUT_ENCODING: &str = "howdah.input.encoding";
/// The only fields of the input's rows that the job reads, with commas between.
pub const INPUT_FIELDS: &str = "howdah.input.fields";
/// The types of the columns that the input's folders name, as a schema.
pub const INPUT_FOLDER_SCHEMA: &str = "howdah.input.folder-schema";
/// The columns of output that is made of rows.
pub const OUTPUT_SCHEMA: &str = "howdah.output.schema";
/// Whether that schema was guessed from some rows. A value of another JSON type is then refused, and not converted.
pub const OUTPUT_SCHEMA_IS_INFERRED: &str = "howdah.output.schema.inferred";
/// `json` or `tabs`: what the lines are that become rows. By default the first one shows.
pub const OUTPUT_LINES: &str = "howdah.output.lines";
/// Whether `\t`, `\n`, `\r` and `\\` in a field between tabs stand for those bytes when it goes into a row.
pub const OUTPUT_LINES_ARE_ESCAPED: &str = "howdah.output.lines.escaped";
/// The fields that name the output's folders. If it is set, each record's key is its folder, and keys ascend.
#[doc(hidden)]
pub const OUTPUT_FOLDERS: &str = "howdah.output.folders";
/// `stdout` or `stderr`: where a waiting client prints the job's id, state, output and counters, as JSON.
pub const REPORT_JSON: &str = "howdah.report.json";
/// The stored bytes of all the job's input, set at submission.
#[doc(hidden)]
pub const INPUT_BYTES: &str = "howdah.staged.input-bytes";
/// The largest record.
pub const RECORD_MAX_SIZE: &str = "howdah.record.max-size";
/// The committer, when it is not the storage's usual one.
pub const OUTPUT_COMMITTER: &str = "howdah.output.committer";
/// Whether the output is made to survive a loss of power.
pub const OUTPUT_SYNC: &str = "howdah.output.sync";
/// Whether a whole new output replaces an old one.
pub const OUTPUT_OVERWRITE: &str = "howdah.output.overwrite";
/// How many records that fail a mapper may be left out.
pub const SKIP_MAX_RECORDS: &str = "howdah.skip.max-records";
/// The folder of the local history, if not `history` under `HOWDAH_HOME`.
pub const HISTORY_DIR: &str = "howdah.history.dir";
/// How many jobs the local history keeps.
pub const HISTORY_MAX_JOBS: &str = "howdah.history.max-jobs";
/// How long it keeps them.
pub const HISTORY_MAX_AGE: &str = "howdah.history.max-age";
/// How much room it may take.
pub const HISTORY_MAX_SIZE: &str = "howdah.history.max-size";
/// The content of the token file, in hexadecimal; a secret.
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
    "howdah.input.format.*",
    "howdah.output.format.*",
];
