//! The keys that a tracker reads.

/// Where the tracker takes jobs; `127.0.0.1:8021` by default. `--listen` sets it.
pub const LISTEN: &str = "howdah.tracker.listen";
/// Where the tracker serves its pages; `127.0.0.1:8088` by default. `--web` sets it.
pub const WEB: &str = "howdah.tracker.web";
/// The URL at which browsers find the pages, if they are behind a proxy. By default it follows from `--web`.
pub const WEB_URL: &str = "howdah.tracker.web.url";
/// The runner that gets the tracker's jobs; `local` by default. `howdah tracker --runner` sets it.
pub const RUNNER: &str = "howdah.tracker.runner";
/// Whether each user's jobs run under that user's own account; false by default. `--accounts` sets it.
pub const ACCOUNTS: &str = "howdah.tracker.accounts";
/// A folder that both clients and jobs can reach, in which to stage shipped files. Without it, clients upload them to
/// the tracker.
pub const STAGING_DIR: &str = "howdah.tracker.staging.dir";
/// How many jobs run at once, 3 by default. Raise it if the tracker hands its jobs to a cluster.
pub const MAX_RUNNING: &str = "howdah.tracker.max-running";
/// How much one job may upload; `4g` by default.
pub const MAX_UPLOAD: &str = "howdah.tracker.max-upload";
/// How long a job may take to stop before its process is killed; `20s` by default.
pub const KILL_GRACE: &str = "howdah.tracker.kill-grace";
/// How many jobs the history keeps before it drops the oldest; 200,000 by default.
pub const HISTORY_MAX_JOBS: &str = "howdah.tracker.history.max-jobs";
/// How large the history may grow before it drops the oldest jobs; `10g` by default.
pub const HISTORY_MAX_SIZE: &str = "howdah.tracker.history.max-size";

/// The names of the tracker's queues, between commas. By default there is one, `default`.
pub(crate) const QUEUE_NAMES: &str = "mapred.queue.names";
/// A job's priority within its queue: `VERY_LOW` to `VERY_HIGH`, which are 1 to 5, or any number. Higher goes first.
pub(crate) const PRIORITY: &str = "mapreduce.job.priority";
/// Who may view a job besides its owner and the admins: `*`, or `USER,USER GROUP,GROUP`. By default nobody.
pub(crate) const VIEWERS: &str = "mapreduce.job.acl-view-job";
/// Who may view and kill a job besides its owner and the admins: `*`, or `USER,USER GROUP,GROUP`. By default nobody.
pub(crate) const MODIFIERS: &str = "mapreduce.job.acl-modify-job";

pub(crate) const ALL: &[&str] = &[
    LISTEN,
    WEB,
    WEB_URL,
    RUNNER,
    ACCOUNTS,
    STAGING_DIR,
    MAX_RUNNING,
    MAX_UPLOAD,
    KILL_GRACE,
    HISTORY_MAX_JOBS,
    HISTORY_MAX_SIZE,
    // The limits of the queue `Q`. `Q.priority` orders the queues, highest first, and is 0 by default;
    // `Q.max-running` is how many of its jobs run at once, by default the tracker's limit; `Q.max-waiting` is how
    // many may wait before more are refused, 10,000 by default.
    "howdah.tracker.queue.*",
];
