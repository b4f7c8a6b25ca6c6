//! What a bucket's owner may have switched on: encryption, Object Lock, a region and a lifecycle rule.

use std::io::Write;

use howdah::Result;
use howdah::commit::committer_for;
use howdah::fs::CreateOptions;
use howdah::job::{JobId, TaskKind};

use crate::store::{Store, lines};
use crate::support::proxy::Fault;

const COPY: &str = "streaming -input in -mapper cat -numReduceTasks 0";

#[test]
#[ignore = "needs MinIO"]
fn encrypted_uploads_are_completed_and_aborted() -> Result<()> {
    let (store, content) = (Store::minio(), lines(10));
    store.sandbox.write("in", &content);
    store.ok(&format!("{COPY} -output @/out -D fs.s3a.encryption.algorithm=AES256"));
    assert!(store.files("out")[std::path::Path::new("part-00000")] == content);
    let part = format!("{}/out/part-00000", store.root.path());
    let headers = store.ask(&["--head"], &format!("howdah{part}")).to_lowercase();
    assert!(headers.contains("x-amz-server-side-encryption: aes256"), "{headers}");

    let mut conf = store.context.conf().clone();
    conf.set("fs.s3a.encryption.algorithm", "AES256");
    let context = store.context.with_conf(conf);
    let mut file = context.storage().create(&store.root.join("dropped"), &CreateOptions::default())?;
    file.write_all(&content)?;
    assert_eq!(store.pending("dropped"), 1);
    drop(file);
    assert_eq!(store.pending("dropped"), 0);
    Ok(())
}

#[test]
#[ignore = "needs MinIO"]
fn a_bucket_with_object_lock_gets_its_checksums() {
    let (store, content) = (Store::minio(), lines(10));
    let bucket = format!("locked-{}", store.root.name());
    store.ask(&["-XPUT", "-d", "", "-H", "x-amz-bucket-object-lock-enabled: true"], &bucket);
    let rule = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>\
                <Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>";
    store.ask(&["-XPUT", "-d", rule], &format!("{bucket}?object-lock="));
    store.sandbox.write("in", &content);
    for (algorithm, header) in [("SHA256", "sha256"), ("CRC32C", "sha256"), ("CRC64NVME", "crc64nvme")] {
        let output = format!("{bucket}/{algorithm}");
        store.ok(&format!("{COPY} -output s3://{output} -D fs.s3a.create.checksum.algorithm={algorithm}"));
        assert!(store.ok(&format!("fs -cat s3://{output}/part-00000")).stdout.as_bytes() == content);
        let headers =
            store.ask(&["--head", "-H", "x-amz-checksum-mode: ENABLED"], &format!("{output}/part-00000"));
        assert!(headers.to_lowercase().contains(&format!("x-amz-checksum-{header}")), "{headers}");
    }
}

/// MinIO makes none of these refusals, so they are in the words of Amazon's reference.
#[test]
#[ignore = "needs MinIO"]
fn a_refusal_names_the_buckets_own_key_that_mends_it() {
    let store = Store::minio();
    store.sandbox.write("in", "a\n");
    let region = "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>";
    let lock = "<Error><Code>InvalidRequest</Code><Message>Content-MD5 OR x-amz-checksum- HTTP header is required \
                for Put Object requests with Object Lock parameters</Message></Error>";
    for (refusal, advice) in [
        (region, "in eu-west-1; set fs.s3a.bucket.howdah.endpoint.region to that"),
        (lock, "set fs.s3a.bucket.howdah.create.checksum.algorithm to SHA256"),
    ] {
        store
            .proxy
            .set(move |line| if line.starts_with("PUT") { Fault::Answer(400, refusal) } else { Fault::None });
        store.run("fs -put in @/in").exits(1).says(&[advice]);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_batch_that_fails_for_one_key_is_removed_again_unless_that_is_denied() {
    let store = Store::minio();
    let fail_once = |answer| {
        let mut answer = Some(answer);
        store.write("folder/a", "").write("folder/b", "").proxy.set(move |line| {
            answer.take_if(|_| line.contains("?delete")).map_or(Fault::None, |body| Fault::Answer(200, body))
        });
    };
    fail_once(
        "<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code><Message>No</Message></Error></DeleteResult>",
    );
    store.run("fs -rm -r @/folder").exits(1).says(&["do not allow this", "AccessDenied"]);
    fail_once(
        "<DeleteResult><Error><Key>a</Key><Code>InternalError</Code><Message>Again</Message></Error></DeleteResult>",
    );
    store.ok("fs -rm -r @/folder");
    assert_eq!(store.names(""), [""; 0]);
}

#[test]
#[ignore = "needs MinIO and Azurite"]
fn an_upload_that_the_store_has_dropped_is_not_held_and_a_published_one_is() -> Result<()> {
    for store in Store::both() {
        let (output, job) = (store.root.join("out"), JobId::local());
        let committer = committer_for(&store.context, &output)?;
        committer.set_up_job(&output, &job)?;
        let attempt = committer.begin_attempt(&output, &job.task(TaskKind::Map, 0).attempt(0))?;
        let mut file = attempt.create("part")?;
        file.write_all(b"bytes")?;
        file.finish()?;
        let winner = attempt.prepare()?;
        assert!(committer.holds(&output, &winner)?);
        drop_uploads(&store, "out/part")?;
        assert!(!committer.holds(&output, &winner)?);

        let (file_system, path) = (store.context.file_system(output.scheme())?, store.root.join("published"));
        let uploads = file_system.uploads().unwrap();
        howdah::block_on(async {
            let id = uploads.begin(&path).await?;
            let mut writer = uploads.writer(&path, &id).await?;
            writer.write(b"bytes").await?;
            let receipt = writer.close().await?;
            uploads.complete(&path, &id, &receipt).await?;
            assert!(uploads.holds(&path, &id, &receipt).await?);
            Result::<()>::Ok(())
        })?;
    }
    Ok(())
}

#[test]
#[ignore = "needs MinIO"]
fn resume_runs_a_task_again_whose_upload_a_lifecycle_rule_dropped() -> Result<()> {
    let store = Store::minio();
    store.sandbox.write("in/1", "a\t1\n").write("in/2", "b\t2\n").write("broken", "");
    store
        .sandbox
        .script("map.sh", "#!/bin/sh\n[ -e broken ] && [ $mapreduce_task_partition = 1 ] && exit 1\ncat\n");
    let options = "-D howdah.resume=true -D howdah.threads=1 -numReduceTasks 0";
    let failed = store.run(&format!("streaming {options} -input in -output @/out -mapper ./map.sh"));
    assert_eq!(store.pending("out/part-00000"), 1, "{}", failed.stderr);
    drop_uploads(&store, "out/part-00000")?;
    std::fs::remove_file(store.sandbox.path("broken"))?;
    let id = failed.stderr.split_whitespace().find(|word| word.starts_with("job_")).unwrap();
    store.ok(&format!("resume {id}"));
    assert_eq!(store.files("out").into_values().collect::<Vec<_>>().concat(), b"a\t1\nb\t2\n");
    Ok(())
}

/// Does what the store would do after some days.
fn drop_uploads(store: &Store, name: &str) -> Result<()> {
    let path = store.root.join(name);
    if path.scheme() != "s3a" {
        store.write(name, "");
        return store.context.storage().delete(&path, false);
    }
    let listing = store.curl("GET", &format!("?prefix={}&uploads=", path.path()[1..].replace('/', "%2F")));
    for id in listing.split("<UploadId>").skip(1).filter_map(|rest| rest.split('<').next()) {
        store.curl("DELETE", &format!("{}?uploadId={id}", path.path()));
    }
    Ok(())
}
