//! A job's way through the store: accepted, claimed, ended and at last pruned.

use howdah_core::job::{JobId, JobStatus, State};
use howdah_core::{Result, error};
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;

use super::Store;
use crate::settings::Settings;

pub(super) const SELECT: &str =
    "SELECT number, viewers, modifiers, pid, status FROM jobs CROSS JOIN reports ON job = number";

/// A job that ended well is seldom replayed, so a longer plan of one is not kept.
const PLAN_WORTH_KEEPING: i64 = 64 << 10;

pub struct StoredJob {
    /// Its place among all jobs.
    pub number: i64,
    /// As [`AccessList::marks`](crate::access::AccessList::marks) gives them.
    pub viewers: String,
    pub modifiers: String,
    /// Its latest supervisor.
    pub pid: Option<u32>,
    pub status: JobStatus,
}

impl StoredJob {
    pub(super) fn of(row: &Row) -> Result<Self> {
        let status = serde_json::from_str(row.get_ref(4)?.as_str()?)?;
        Ok(Self {
            number: row.get(0)?,
            viewers: row.get(1)?,
            modifiers: row.get(2)?,
            pid: row.get(3)?,
            status,
        })
    }
}

pub struct NewJob {
    pub status: JobStatus,
    pub priority: i64,
    pub viewers: String,
    pub modifiers: String,
    pub files: Vec<(&'static str, Vec<u8>)>,
}

/// How many jobs of a user in a queue are in a state.
#[derive(Serialize)]
pub struct Total {
    pub state: String,
    pub queue: String,
    pub user: String,
    pub jobs: u64,
}

fn count(connection: &Connection, state: State, queue: Option<&str>) -> Result<u64> {
    let sql = "SELECT coalesce(sum(jobs), 0) FROM totals WHERE state = ?1 AND (?2 IS NULL OR queue = ?2)";
    Ok(connection
        .prepare_cached(sql)?
        .query_row(params![state.to_string(), queue], |row| row.get::<_, u32>(0))?
        .into())
}

pub(super) fn save_status(connection: &Connection, number: i64, status: &JobStatus) -> Result<()> {
    let (state, json) = (status.state.to_string(), serde_json::to_string(status)?);
    connection
        .prepare_cached("UPDATE jobs SET state = ?1 WHERE number = ?2 AND state != ?1")?
        .execute(params![state, number])?;
    connection
        .prepare_cached("UPDATE reports SET status = ? WHERE job = ?")?
        .execute(params![json, number])?;
    Ok(())
}

/// Takes a job out of its queue, unless another caller has.
fn claim(connection: &mut Connection, number: i64) -> Result<Option<StoredJob>> {
    let change = connection.transaction_with_behavior(Immediate)?;
    let sql = format!("{SELECT} WHERE number = ? AND state = 'PREP'");
    let mut job = change.prepare_cached(&sql)?.query_and_then([number], StoredJob::of)?.next().transpose()?;
    if let Some(job) = &mut job {
        job.status.state = State::Running;
        save_status(&change, number, &job.status)?;
    }
    change.commit()?;
    Ok(job)
}

fn check_room(connection: &Connection, queue: &str, settings: &Settings) -> Result<()> {
    let most = settings.queue(queue)?.max_waiting;
    if count(connection, State::Prep, Some(queue))? >= most {
        let key = format!("howdah.tracker.queue.{queue}.max-waiting");
        return Err(error!(Limit, "the queue {queue} is full: {most} jobs may wait in it ({key})"));
    }
    Ok(())
}

impl Store {
    pub fn check_room(&self, queue: &str, settings: &Settings) -> Result<()> {
        check_room(&self.0.lock(), queue, settings)
    }

    pub fn accept(&self, job: &NewJob, settings: &Settings) -> Result<()> {
        let (mut connection, NewJob { status, .. }) = (self.0.lock(), job);
        check_room(&connection, &status.profile.queue, settings)?;
        let (change, profile) = (connection.transaction_with_behavior(Immediate)?, &status.profile);
        let number = change
            .prepare_cached("INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, 'PREP', ?, ?, ?, NULL)")?
            .insert(params![
                status.id.as_str(),
                profile.name,
                profile.user,
                profile.queue,
                job.priority,
                job.viewers,
                job.modifiers
            ])?;
        let json = serde_json::to_string(status)?;
        change.prepare_cached("INSERT INTO reports VALUES (?, ?, '{}')")?.execute(params![number, json])?;
        for (name, content) in &job.files {
            change
                .prepare_cached("INSERT INTO files VALUES (?, ?, ?)")?
                .execute(params![number, name, content])?;
        }
        Ok(change.commit()?)
    }

    pub fn find(&self, id: &JobId) -> Result<Option<StoredJob>> {
        let connection = self.0.lock();
        let mut query = connection.prepare_cached(&format!("{SELECT} WHERE id = ?"))?;
        query.query_and_then([id.as_str()], StoredJob::of)?.next().transpose()
    }

    pub fn running(&self) -> Result<Vec<StoredJob>> {
        let connection = self.0.lock();
        let mut query = connection.prepare(&format!("{SELECT} WHERE state = 'RUNNING'"))?;
        query.query_and_then([], StoredJob::of)?.collect()
    }

    pub fn claim(&self, number: i64) -> Result<Option<StoredJob>> {
        claim(&mut self.0.lock(), number)
    }

    /// Of the queues that have room: the highest queue's job, then the highest job, then the oldest.
    pub fn claim_next(&self, settings: &Settings) -> Result<Option<StoredJob>> {
        let (mut connection, mut best) = (self.0.lock(), None);
        if count(&connection, State::Running, None)? >= settings.max_running {
            return Ok(None);
        }
        let first = "SELECT priority, number FROM jobs INDEXED BY jobs_waiting
            WHERE state = 'PREP' AND queue = ? ORDER BY priority DESC, number LIMIT 1";
        let waiting: Vec<String> = (connection
            .prepare_cached("SELECT DISTINCT queue FROM totals WHERE state = 'PREP' AND jobs > 0")?)
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
        for name in waiting {
            // A queue that was taken out of the configuration is drained.
            let (rank, most) =
                settings.queues.get(&name).map_or((0, 1), |queue| (queue.priority, queue.max_running));
            if count(&connection, State::Running, Some(&name))? < most {
                let job: Option<(i64, i64)> =
                    connection.prepare_cached(first)?.query_row([&name], |row| row.try_into()).optional()?;
                best = best.max(job.map(|(priority, number)| (rank, priority, -number)));
            }
        }
        best.map_or(Ok(None), |(_, _, number)| claim(&mut connection, -number))
    }

    pub fn note_process(&self, number: i64, pid: u32) -> Result<()> {
        self.0
            .lock()
            .prepare_cached("UPDATE jobs SET pid = ? WHERE number = ?")?
            .execute(params![pid, number])?;
        Ok(())
    }

    /// Saves a final status, and holds the history to its limits.
    pub fn end(&self, number: i64, status: &JobStatus, settings: &Settings) -> Result<()> {
        let mut connection = self.0.lock();
        let change = connection.transaction_with_behavior(Immediate)?;
        save_status(&change, number, status)?;
        if status.state == State::Succeeded {
            let sql = "DELETE FROM files WHERE job = ? AND name = 'job.plan' AND length(content) > ?";
            change.prepare_cached(sql)?.execute([number, PLAN_WORTH_KEEPING])?;
        }
        let pages = |name| change.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        let is_over = || -> Result<bool> {
            let jobs: i64 =
                change.prepare_cached("SELECT sum(jobs) FROM totals")?.query_row([], |row| row.get(0))?;
            let bytes = (pages("page_count")? - pages("freelist_count")?) * pages("page_size")?;
            Ok(jobs > settings.history_max_jobs || bytes > settings.history_max_bytes)
        };
        // A client must have the time to hear of its job's end.
        let oldest =
            "DELETE FROM jobs WHERE number = (SELECT number FROM jobs CROSS JOIN reports ON job = number
            WHERE +state NOT IN ('PREP', 'RUNNING') AND status ->> 'finished' < ? ORDER BY number LIMIT 1)";
        let before = howdah_core::job::now().saturating_sub(60_000) as i64;
        for _ in 0..100 {
            if !is_over()? || change.prepare_cached(oldest)?.execute([before])? == 0 {
                break;
            }
        }
        Ok(change.commit()?)
    }

    pub fn totals(&self) -> Result<Vec<Total>> {
        let connection = self.0.lock();
        let mut query =
            connection.prepare_cached("SELECT state, queue, user, jobs FROM totals WHERE jobs > 0")?;
        Ok(query.query_map([], Total::of)?.collect::<Result<_, _>>()?)
    }
}

impl Total {
    pub(super) fn of(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            state: row.get(0)?,
            queue: row.get(1)?,
            user: row.get(2)?,
            jobs: row.get::<_, u32>(3)?.into(),
        })
    }
}
