//! The rule for a command that exits before the end of its input.

use howdah_core::{Configuration, Result, keys};

use crate::keys::{MAY_STOP_READING, Role};

/// What Hadoop's buffer and a pipe hold. A child that exits with no more than this unread succeeds there.
pub const MAX_UNREAD: u64 = 192 << 10;

pub enum Outcome {
    Allowed,
    Warned,
    Refused,
}

pub struct EarlyExit {
    /// A child that has written this many records may leave any input unread.
    allowed_after: u64,
    /// What a mapper leaves depends on how the input was cut, so it is judged by the size of the job's input.
    job_bytes: Option<u64>,
    /// Whether it is a reducer of `howdah mr` that reads many groups, and so would drop some by stopping.
    pub has_groups: bool,
}

impl EarlyExit {
    pub fn new(conf: &Configuration, role: Role, gets_whole_files: bool) -> Result<Self> {
        let allowed_after =
            conf.parse(MAY_STOP_READING)?.filter(|_| role != Role::Combiner).unwrap_or(u64::MAX);
        let depends_on_splits = role == Role::Mapper && !gets_whole_files;
        let job_bytes = conf.parse(keys::INPUT_BYTES)?.filter(|_| depends_on_splits);
        Ok(Self { allowed_after, job_bytes, has_groups: false })
    }

    pub fn complaint(&self, name: &str) -> String {
        let remedy = match self.has_groups {
            true => "it gets many groups, so keep the first 3 lines of each with awk 'n[$1]++ < 3'".into(),
            false => format!("if that is meant, add -D {MAY_STOP_READING}=0"),
        };
        format!("{name} exited before it had read its input; {remedy}")
    }

    /// Whether even one byte that is left unread has to be noticed.
    pub fn is_exact(&self) -> bool {
        self.job_bytes.is_some() && self.allowed_after > 0
    }

    /// For a child that wrote `records` and left `unread` bytes, at least one.
    pub fn judge(&self, unread: u64, records: u64) -> Outcome {
        match self.job_bytes {
            _ if records >= self.allowed_after => Outcome::Allowed,
            _ if unread > MAX_UNREAD || self.has_groups => Outcome::Refused,
            Some(bytes) if bytes > MAX_UNREAD => Outcome::Refused,
            Some(_) => Outcome::Warned,
            None => Outcome::Allowed,
        }
    }
}
