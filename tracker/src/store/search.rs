//! Finds the jobs that someone may view, newest first.

use howdah_core::Result;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;
use serde::Deserialize;

use super::Store;
use super::jobs::{SELECT, StoredJob, Total};
use crate::User;
use crate::access::marks_of;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub state: Option<String>,
    pub queue: Option<String>,
    pub user: Option<String>,
    /// Part of the name or the id.
    pub text: Option<String>,
    /// Only jobs with a lower number.
    pub before: Option<i64>,
}

impl Store {
    /// `own_queues` are those that `viewer` administers.
    pub fn search(
        &self,
        filter: &Filter,
        viewer: &User,
        own_queues: &[&str],
        most: u32,
    ) -> Result<Vec<StoredJob>> {
        let (conditions, values) = conditions(filter, viewer, own_queues);
        let sql = format!("{SELECT} WHERE {conditions} ORDER BY number DESC LIMIT {most}");
        let connection = self.0.lock();
        let mut query = connection.prepare_cached(&sql)?;
        query.query_and_then(rusqlite::params_from_iter(values), StoredJob::of)?.collect()
    }

    /// Counts the jobs that `viewer` can find with `text`.
    pub fn totals_for(&self, text: Option<String>, viewer: &User, own_queues: &[&str]) -> Result<Vec<Total>> {
        let filter = Filter { text, ..Filter::default() };
        if viewer.is_admin && filter.wanted_text().is_none() {
            return self.totals();
        }
        let (conditions, values) = conditions(&filter, viewer, own_queues);
        let connection = self.0.lock();
        let sql =
            format!("SELECT state, queue, user, count(*) FROM jobs WHERE {conditions} GROUP BY 1, 2, 3");
        let mut query = connection.prepare_cached(&sql)?;
        Ok(query.query_map(rusqlite::params_from_iter(values), Total::of)?.collect::<Result<_, _>>()?)
    }
}

impl Filter {
    /// In lower case, and with no blanks around it.
    pub fn wanted_text(&self) -> Option<String> {
        self.text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_lowercase)
    }
}

/// SQLite's own LIKE knows the cases of ASCII alone.
pub(super) fn add_functions(connection: &Connection) -> rusqlite::Result<()> {
    connection.create_scalar_function("holds_text", 2, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
        let text = |index| call.get_raw(index).as_str().unwrap_or_default();
        Ok(text(0).to_lowercase().contains(text(1)))
    })
}

fn conditions(filter: &Filter, viewer: &User, own_queues: &[&str]) -> (String, Vec<Value>) {
    let (mut conditions, mut values) = (vec!["1".to_owned()], Vec::<Value>::new());
    let mut bind = |value: Value| {
        values.push(value);
        format!("?{}", values.len())
    };
    for (column, wanted) in [("state", &filter.state), ("queue", &filter.queue), ("user", &filter.user)] {
        conditions.extend(wanted.clone().map(|wanted| format!("{column} = {}", bind(wanted.into()))));
    }
    conditions.extend(filter.before.map(|before| format!("number < {}", bind(before.into()))));
    if let Some(text) = filter.wanted_text() {
        let text = bind(text.into());
        conditions.push(format!("(holds_text(name, {text}) OR instr(id, {text}))"));
    }
    if !viewer.is_admin {
        let mut ways = vec![format!("user = {}", bind(viewer.name.clone().into()))];
        ways.extend(own_queues.iter().map(|&queue| format!("queue = {}", bind(queue.to_owned().into()))));
        let marks: Vec<_> = marks_of(viewer)
            .into_iter()
            .map(|mark| format!("instr(viewers, {})", bind(mark.into())))
            .collect();
        ways.push(format!("viewers != '' AND ({})", marks.join(" OR ")));
        conditions.push(format!("({})", ways.join(" OR ")));
    }
    (conditions.join(" AND "), values)
}
