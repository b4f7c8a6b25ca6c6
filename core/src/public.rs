//! The public modules that gather what several layers define. Core itself does not use these paths.

pub mod commit {
    //! Publishing a job's output, so that readers see all of it under `_SUCCESS`, or no `_SUCCESS`.

    pub use crate::committers::receipts::Receipts;
    pub use crate::contracts::committer::{
        AttemptOutput, CommitMessage, OutputCommitter, SUCCESS, committer_for,
    };
}

#[doc(hidden)]
pub mod for_flows {
    //! What `howdah-flow` and its kinds of step need of core. It may change in any release.

    pub use crate::base::error::unless_missing;
    pub use crate::client::changes::is_neutral;
    pub use crate::client::supervisor::Supervisor;
    pub use crate::committers::mark::Mark;
    pub use crate::engine::balance::{HotKeys, KeySample};
    pub use crate::engine::handle::InputShare;
    pub use crate::engine::pieces::{Piece, Pieces, WHOLE_MAPPER, keeping};
    pub use crate::registry::suggest::{TYPO, nearest};
    pub use crate::staging::folder::make_private;
    pub use crate::staging::shipping::shipped_items;
}

pub mod job {
    //! Defining, submitting and following a job.

    pub use crate::base::clock::now;
    pub use crate::base::counters::Counters;
    pub use crate::base::ids::{AttemptId, JobId, TaskId, TaskKind};
    pub use crate::base::messages::warn;
    pub use crate::client::job::Job;
    pub use crate::client::job_client::JobClient;
    pub use crate::client::program::JobProgram;
    #[doc(hidden)]
    pub use crate::client::progress::{ProgressDisplay, set_progress_display};
    pub use crate::client::relay::Relay;
    #[doc(hidden)]
    pub use crate::client::{job::Verbosity, report::JobReport};
    #[doc(hidden)]
    pub use crate::contracts::figures::{Advice, Figures, FlowStep, Link, Profile, Spent};
    pub use crate::contracts::status::{
        AttemptLog, ClusterStatus, Failure, JobProfile, JobStatus, RunningAttempt, State, TaskEvent,
    };
    #[doc(hidden)]
    pub use crate::staging::credentials::cancel as cancel_credentials;
    pub use crate::staging::folder::{CLIENT_FOLDER, read_conf as read_staged_conf, remove as remove_staged};
    pub use crate::staging::shipping::shipped_file;
}

pub mod protocol {
    //! Runners: the [`SubmissionProtocol`] that a client talks to, and the pieces to build one from.

    pub use crate::contracts::retry::{Method, RetryPolicy, Retrying};
    #[doc(hidden)]
    pub use crate::contracts::submission::{FOR_HADOOP, FOR_TRACKER};
    pub use crate::contracts::submission::{Needs, PROTOCOL_VERSION, SubmissionProtocol};
    #[doc(hidden)]
    pub use crate::journal::Summary;
    pub use crate::machine::home::{history_folder, home};
    pub use crate::runner::{LaunchingRunner, TaskLauncher, cluster, process as worker};
}

pub mod resume {
    //! Keeping a job's finished tasks on storage, so that any process can carry it on.
    //!
    //! [`Job::resume`](crate::Job::resume) checks that what is kept is still right, and hands the job back to its runner.

    pub use crate::client::ingredients::Ingredients;
    pub use crate::client::kept::KeptJob;
    pub use crate::journal::ledger::Ledger;
    pub use crate::journal::survey::Survey;
}

pub mod table {
    //! Rows: records whose fields have names. A row travels as one line of JSON, whatever format stores it.
    //!
    //! An input format says that it [gives rows](crate::format::InputFormat::gives_rows), and may state their
    //! [`Schema`]. An output format [takes them](crate::format::OutputFormat::needs_schema) through [`row_writer`].

    pub use crate::json::{ColumnType, Json, JsonKind, Schema, TimeUnit, find_fields, write_json_string};
    #[doc(hidden)]
    pub use crate::json::{FieldFinder, JsonChecker, Number};
    #[doc(hidden)]
    pub use crate::tables::{
        Inference, Place, Rows, fields, folder_schema, write_between_tabs, write_folder_name,
    };
    pub use crate::tables::{RowWriter, output_schema, row_writer, with_folder_columns};
}

pub mod task {
    //! Running a job's code: the [`Pipeline`] that a job is, and the [`Task`] that its code runs in.

    pub use crate::attempt::run::{TaskOutcome, TaskReport, TaskRequest};
    #[doc(hidden)]
    pub use crate::attempt::stream::map_stream;
    pub use crate::attempt::trial::TestRun;
    #[doc(hidden)]
    pub use crate::diagnosis::{check, replay};
    #[doc(hidden)]
    pub use crate::engine::bridge;
    pub use crate::engine::handle::{Counter, Monitor, Task};
    pub use crate::engine::pipeline::{Identity, Pipeline, Stage};
    pub use crate::engine::staged::StagedJob;
    pub use crate::machine::scratch::{scratch_folder, sweep_work_folders};
    #[doc(hidden)]
    pub use crate::shuffle::KeyRanges;
    pub use crate::shuffle::MapOutput;
    pub use crate::shuffle::combine::Operator;
    pub use crate::shuffle::ordering::{Partitioner, SortOrder};
    pub use crate::staging::work_folder::Unpacker;
}
