//! `gs://`. The emulator serves the XML API's reads alone, so writes go to MinIO, whose uploads have the same form.

use std::process::Command;

use crate::issuer::Issuer;
use crate::store::{Store, lines, variable};
use crate::support::{Ran, Sandbox};

/// Runs a command line with no credentials, and asserts that it asks nobody for any.
fn anonymously(sandbox: &Sandbox, server: &str, line: &str) -> Ran {
    let metadata = Issuer::start(|_| (404, String::new()));
    let (verb, rest) = line.split_once(' ').unwrap();
    let line =
        format!("{verb} -D fs.gs.storage.root.url=http://{server} -D fs.gs.auth.type=UNAUTHENTICATED {rest}");
    let ran = Ran::of(metadata.serve(&mut sandbox.command(&line)).env("NO_PROXY", "*"));
    assert_eq!(metadata.requests(), [""; 0]);
    ran
}

fn upload(sandbox: &Sandbox, file: &str, query: &str) {
    let url = format!(
        "http://{}/upload/storage/v1/b/howdah/o?uploadType=media&{query}",
        variable("HOWDAH_TEST_GCS")
    );
    let mut curl = sandbox.program("curl");
    Ran::of(curl.args(["-sSf", "--noproxy", "*", "--data-binary", &format!("@{file}"), &url])).exits(0);
}

#[test]
#[ignore = "needs fake-gcs-server"]
fn a_job_reads_a_folder_in_ranges_and_encoded_objects_as_they_are_stored() {
    let (sandbox, folder) = (Sandbox::new(), format!("{:x}", fastrand::u64(..)));
    let run = |line: &str| anonymously(&sandbox, &variable("HOWDAH_TEST_GCS"), line);
    sandbox.write("in/plain", lines(3)).write("in/packed", lines(2));
    Ran::of(Command::new("gzip").arg(sandbox.path("in/packed"))).exits(0);
    upload(&sandbox, "in/plain", &format!("name={folder}/in/plain"));
    upload(&sandbox, "in/packed.gz", &format!("name={folder}/in/packed.gz&contentEncoding=gzip"));
    upload(&sandbox, "in/packed.gz", &format!("name={folder}/hidden.txt&contentEncoding=gzip"));

    let ran = run(&format!("run -D fs.gs.block.size=1m wordcount gs://howdah/{folder}/in far")).exits(0);
    assert_eq!(ran.counter("Map input records"), 50_000);
    sandbox.ok("run wordcount in near");
    assert!(sandbox.files("far") == sandbox.files("near"));
    run(&format!("fs -get gs://howdah/{folder}/in copy")).exits(0);
    assert!(sandbox.files("copy") == sandbox.files("in"));
    run(&format!("run wordcount gs://howdah/{folder}/hidden.txt out")).exits(1).says(&["gzip"]);
    run(&format!("fs -cat gs://howdah/{folder}/missing")).exits(1).says(&["No such file"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_writes_with_no_credentials() {
    let (store, bucket) = (Store::minio(), format!("open{:x}", fastrand::u64(..)));
    let policy = serde_json::json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Principal": "*",
        "Action": "s3:*", "Resource": [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")] }] });
    store.ask(&["-X", "PUT", "-d", ""], &bucket);
    store.ask(&["-X", "PUT", "-d", &policy.to_string()], &format!("{bucket}?policy="));
    let run = |line: &str| anonymously(&store.sandbox, &variable("HOWDAH_TEST_S3"), line);
    store.sandbox.write("in", lines(12));
    run(&format!("run sort in gs://{bucket}/out")).exits(0);
    run(&format!("run sort in gs://{bucket}/out")).says(&["exists"]);
    run(&format!("fs -get gs://{bucket}/out far")).exits(0);
    store.sandbox.ok("run sort in near");
    assert!(store.sandbox.files("far") == store.sandbox.files("near"));
    run(&format!("fs -rm -r gs://{bucket}/out")).exits(0);
    assert_eq!(run(&format!("fs -ls gs://{bucket}/")).exits(0).stdout, "");
}

#[test]
fn an_external_account_is_exchanged_for_a_token() {
    let (sandbox, bucket) = (Sandbox::new(), Issuer::start(|_| (200, String::new())));
    let issuer = Issuer::start(|request| {
        match request.contains("subject_token=signed") {
        true => (200, r#"{"access_token": "exchanged", "token_type": "Bearer", "issued_token_type": "", "expires_in": 3600}"#.into()),
        false => (400, r#"{"error": "invalid_grant"}"#.into()),
    }
    });
    let account = serde_json::json!({
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": issuer.url(),
        "credential_source": { "file": sandbox.path("identity") },
    });
    sandbox.write("account.json", account.to_string()).write("identity", "signed");
    let mut command =
        sandbox.command(&format!("fs -D fs.gs.storage.root.url={} -test -f gs://b/in", bucket.url()));
    issuer.serve(&mut command).env("GOOGLE_APPLICATION_CREDENTIALS", "account.json").env("NO_PROXY", "*");
    Ran::of(&mut command).exits(0);
    assert!(bucket.requests()[0].contains("authorization: Bearer exchanged"));
    sandbox.write("identity", "forged");
    Ran::of(&mut command).says(&["Google gives no access token", "invalid_grant"]);
}
