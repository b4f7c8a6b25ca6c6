//! The JSON routes, and those for monitoring.

use serde_json::json;

use crate::server::{Tracker, bearer};

#[test]
fn the_routes_are_behind_the_tokens() {
    let tracker = Tracker::start("");
    let (admin, bo) = (tracker.admin_token(), tracker.add_user("bo"));
    let id = tracker.submit_gated("out", "");
    let kill = format!("POST /api/jobs/{id}/kill");
    let of_job = ["", "/events", "/profile", "/counters", "/conf", "/logs"]
        .map(|part| format!("GET /api/jobs/{id}{part}"));
    for request in of_job.iter().chain([&kill]) {
        assert_eq!(tracker.http(request, "Accept: */*").0, 401, "{request}");
        assert_eq!(tracker.http(request, &bearer(&bo)).0, 403, "{request}");
    }
    for (request, header, code) in [
        ("GET /health", "Accept: */*".into(), 200),
        ("GET /metrics", "Accept: */*".into(), 401),
        ("GET /api/jobs", "Accept: */*".into(), 401),
        ("GET /api/jobs?local=true", bearer(&bo), 403),
        ("GET /api/jobs/job_1_0001", bearer(&admin), 404),
        ("GET /api/jobs/..%2Fx", bearer(&admin), 400),
        ("GET /api/jobs?before=x", bearer(&admin), 400),
        (&kill, format!("Cookie: howdah.token={admin}"), 401),
        (&kill.replace("POST", "GET"), bearer(&admin), 405),
    ] {
        assert_eq!(tracker.http(request, &header).0, code, "{request}");
    }
    let (_, metrics) = tracker.http("GET /metrics", &bearer(&bo));
    assert!(metrics.contains("howdah_jobs{queue=\"default\",state=\"RUNNING\"} 1\n"), "{metrics}");
    assert_eq!(tracker.http(&kill, &bearer(&admin)).0, 200);
    tracker.await_end(&id, "KILLED");
}

#[test]
fn jobs_are_found_by_their_filters_in_both_histories() {
    let tracker = Tracker::start("-D mapred.queue.names=default,other");
    let (admin, ann) = (tracker.admin_token(), tracker.add_user("ann"));
    tracker.admin("run wordcount in a -D mapreduce.job.name=100% -D mapreduce.job.queuename=other").exits(0);
    tracker.with_token(&ann, "streaming -D mapreduce.job.name=Bée -input in -output b -mapper false");
    tracker.ok("run wordcount in c -D mapreduce.job.name=near");
    for (query, names) in [
        ("", &["Bée", "100%"][..]),
        ("state=FAILED", &["Bée"]),
        ("queue=other", &["100%"]),
        ("user=ann", &["Bée"]),
        ("text=b%C3%89+", &["Bée"]),
        ("text=%25", &["100%"]),
        ("text=%27", &[]),
        ("before=2", &["100%"]),
        ("local=true", &["near"]),
    ] {
        let jobs = tracker.api(&admin, &format!("jobs?{query}"))["jobs"].take();
        let found: Vec<_> = jobs.as_array().unwrap().iter().map(|job| &job["profile"]["name"]).collect();
        assert_eq!(json!(found), json!(names), "{query}");
    }
    tracker.admin("run wordcount in d -D mapreduce.job.acl-view-job=ann").exits(0);
    for (token, query, count) in
        [(&admin, "", 3), (&admin, "text=100%25", 1), (&ann, "", 2), (&ann, "text=word", 1)]
    {
        let totals = tracker.api(token, &format!("overview?{query}"))["totals"].take();
        let counted: u64 = totals.as_array().unwrap().iter().map(|own| own["jobs"].as_u64().unwrap()).sum();
        assert_eq!(counted, count, "{query}");
    }
}
