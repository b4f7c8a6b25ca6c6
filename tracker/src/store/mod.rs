//! The tracker's SQLite file.

pub mod jobs;
pub mod reports;
pub mod search;
pub mod users;

use std::fs::{DirBuilder, File, OpenOptions, Permissions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use howdah_core::{Result, ResultExt, bail};
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};

const SCHEMA_VERSION: u32 = 1;

/// The jobs. Each method is one transaction.
pub struct Store(Mutex<Connection>);

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        connect(folder).map(|connection| Self(Mutex::new(connection)))
    }
}

/// Makes a folder that other accounts can pass through and not list, whatever the umask.
pub fn make_passage(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o711).create(folder);
    made.and_then(|()| std::fs::set_permissions(folder, Permissions::from_mode(0o711)))
        .context(|| folder.display())
}

/// Opens a file for appending that only this account can read.
pub fn private_file(path: &Path) -> Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path).context(|| path.display())
}

fn connect(folder: &Path) -> Result<Connection> {
    let path = folder.join("tracker.db");
    make_passage(folder)?;
    // Closing a descriptor of a file drops the locks that SQLite holds on it, so only a new one is opened here.
    if !path.exists() {
        private_file(&path)?;
    }
    let prepare = || {
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        // A commit then survives the death of the process, and the file survives that of the machine.
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON",
        )?;
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match change.pragma_query_value(None, "user_version", |row| row.get(0))? {
            SCHEMA_VERSION => {}
            0 => {
                change.execute_batch(include_str!("schema.sql"))?;
                users::add_first_admin(&change, folder)?;
                change.pragma_update(None, "user_version", SCHEMA_VERSION)?;
            }
            later => {
                bail!(
                    Unsupported,
                    "it has version {later} of the schema, and this Howdah {SCHEMA_VERSION}; upgrade"
                )
            }
        }
        change.commit()?;
        search::add_functions(&connection)?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(connection)
    };
    prepare().context(|| path.display())
}
