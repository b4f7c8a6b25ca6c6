//! The JSON routes.

use axum::Json;
use axum::extract::{Path, Query};
use howdah_core::Result;
use howdah_core::job::{JobId, now};
use serde::Deserialize;
use serde_json::{Value, json};

use super::source::{self, Source};
use super::views;
use super::{Call, Refusal};
use crate::store::search::Filter;

const PAGE: u32 = 50;

type Reply = Result<Json<Value>, Refusal>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Asks for the local history.
    local: bool,
    /// How many events to leave out.
    first: u64,
}

impl Call {
    async fn ask(
        self,
        is_local: bool,
        work: impl FnOnce(&dyn Source) -> Result<Value> + Send + 'static,
    ) -> Reply {
        Ok(Json(
            self.tracker.blocking(move |tracker| work(&*source::open(tracker, self.user, is_local)?)).await?,
        ))
    }

    async fn about(
        self,
        id: &str,
        work: impl FnOnce(&dyn Source, &JobId) -> Result<Value> + Send + 'static,
    ) -> Reply {
        let id: JobId = id.parse()?;
        self.ask(id.as_str().starts_with("job_local"), move |source| work(source, &id)).await
    }
}

pub async fn overview(call: Call, Query(options): Query<Options>, Query(filter): Query<Filter>) -> Reply {
    let settings = &call.tracker.settings;
    let mut overview = json!({
        "user": call.user.name,
        "is_admin": call.user.is_admin,
        "address": call.tracker.address,
        "runner": settings.runner,
        "max_running": settings.max_running,
        "queues": settings.queues.keys().collect::<Vec<_>>(),
    });
    call.ask(options.local, |source| {
        overview["totals"] = json!(source.totals(filter.text)?);
        Ok(overview)
    })
    .await
}

pub async fn jobs(call: Call, Query(options): Query<Options>, Query(filter): Query<Filter>) -> Reply {
    call.ask(options.local, move |source| {
        let mut jobs = source.search(&filter, PAGE + 1)?;
        let has_more = jobs.len() > PAGE as usize;
        jobs.truncate(PAGE as usize);
        jobs.iter_mut().flat_map(|(_, job)| &mut job.running).for_each(|own| (own.log, own.steps) = Default::default());
        let before = jobs.last().filter(|_| has_more).map(|&(number, _)| number);
        Ok(json!({ "jobs": jobs.into_iter().map(|(_, job)| job).collect::<Vec<_>>(), "before": before, "now": now() }))
    })
    .await
}

pub async fn job(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, views::job).await
}

pub async fn profile(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, views::profile).await
}

pub async fn counters(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, views::counters).await
}

pub async fn logs(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, views::logs).await
}

pub async fn conf(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, views::conf).await
}

pub async fn events(call: Call, Path(id): Path<String>, Query(options): Query<Options>) -> Reply {
    call.about(&id, move |source, id| views::events(source, id, options.first)).await
}

pub async fn kill(call: Call, Path(id): Path<String>) -> Reply {
    call.about(&id, |source, id| source.kill(id).map(|()| json!({}))).await
}
