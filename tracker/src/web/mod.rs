//! The pages, the JSON behind them, and the routes for monitoring.
//!
//! A browser sends its token as a header, never as a cookie. Another site can neither read it nor have it sent.

mod api;
mod metrics;
mod source;
pub mod standalone;
mod views;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use howdah_core::{Error, ErrorKind};
use howdah_runner_rpc::ACTING_HEADER;
use serde_json::json;

use crate::User;
use crate::tracker::Tracker;

macro_rules! assets {
    ($($kind:literal: $($name:literal)+,)+) => {
        &[$($((concat!("/", $name), $kind, include_str!(concat!("assets/", $name)))),+),+]
    };
}

const ASSETS: &[(&str, &str, &str)] = assets! {
    "text/html; charset=utf-8": "index.html",
    "text/css; charset=utf-8": "style.css",
    "image/svg+xml": "icon.svg",
    "text/javascript; charset=utf-8": "api.js" "app.js" "dom.js" "graph.js" "job.js" "jobs.js" "logs.js" "profile.js" "tables.js" "timeline.js",
};

const GUARDS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn routes(tracker: Arc<Tracker>) -> Router {
    let with_asset =
        |router: Router<_>, &(path, kind, content): &(&'static str, &'static str, &'static str)| {
            router.route(
                path.trim_end_matches("index.html"),
                get(async move || ([(header::CONTENT_TYPE, kind)], content)),
            )
        };
    (ASSETS.iter().fold(Router::new(), with_asset))
        .route("/health", get(metrics::health))
        .route("/metrics", get(metrics::metrics))
        .route("/api/overview", get(api::overview))
        .route("/api/jobs", get(api::jobs))
        .route("/api/jobs/{id}", get(api::job))
        .route("/api/jobs/{id}/events", get(api::events))
        .route("/api/jobs/{id}/profile", get(api::profile))
        .route("/api/jobs/{id}/counters", get(api::counters))
        .route("/api/jobs/{id}/conf", get(api::conf))
        .route("/api/jobs/{id}/logs", get(api::logs))
        .route("/api/jobs/{id}/kill", post(api::kill))
        .layer(middleware::map_response(async |mut response: Response| {
            response
                .headers_mut()
                .extend(GUARDS.map(|(name, value)| (name, HeaderValue::from_static(value))));
            response
        }))
        .with_state(tracker)
}

/// An authenticated request.
struct Call {
    tracker: Arc<Tracker>,
    user: User,
}

impl FromRequestParts<Arc<Tracker>> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, tracker: &Arc<Tracker>) -> Result<Self, Refusal> {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        match tracker.users.authenticate(header("authorization"), header(ACTING_HEADER)) {
            Ok(user) => Ok(Self { tracker: tracker.clone(), user }),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(Refusal(StatusCode::UNAUTHORIZED, error))
            }
            Err(error) => Err(error.into()),
        }
    }
}

struct Refusal(StatusCode, Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(json!({ "kind": self.1.kind(), "message": self.1.to_string() })))
            .into_response()
    }
}
