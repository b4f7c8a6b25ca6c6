//! What an earlier build left in the cluster and the bucket.

use crate::cluster::Cluster;
use crate::support::{Ran, files_below};

#[test]
#[ignore = "needs Kubernetes"]
fn an_earlier_builds_jobs_are_found_and_resumed() {
    let cluster = Cluster::new();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/kubernetes-1.tar.gz");
    Ran::of(cluster.program("tar").args(["--no-same-owner", "-xzf", archive])).exits(0);
    let (root, address) = (cluster.store.root.as_str(), cluster.store.proxy.address().to_string());
    let moved = |text: &str| text.replace("s3a://howdah/fixture", root).replace("10.88.0.1:19000", &address);
    cluster.ok("fs -rm -r @/in");
    for (name, bytes) in files_below(&cluster.path("bucket")) {
        let content = str::from_utf8(&bytes).map_or(bytes.clone(), |text| moved(text).into());
        cluster.store.write(name.to_str().unwrap(), content);
    }
    let notes = moved(&cluster.read("configmaps.json"));
    let mut notes: serde_json::Value = serde_json::from_str(&notes).unwrap();
    for note in notes["items"].as_array_mut().unwrap() {
        note["metadata"].as_object_mut().unwrap().retain(|key, _| key == "name" || key == "labels");
    }
    cluster.write("notes.json", notes.to_string());
    cluster.kubectl("create -f notes.json");

    let [succeeded, failed] = ["succeeded", "failed"].map(|name| cluster.read(&format!("ids/{name}")));
    cluster
        .elsewhere(&format!("job -status {succeeded}"))
        .exits(0)
        .prints(&["SUCCEEDED", "Map input records=400"]);
    cluster.elsewhere(&format!("job -logs {succeeded}")).exits(0).prints(&["mapped"]);
    let options = "-reducer cat -D howdah.history.max-age=36500d";
    cluster.elsewhere(&format!("resume {failed} {options}")).exits(0);
    assert_eq!(cluster.store.files("failed"), cluster.store.files("succeeded"));
    assert!(!cluster.elsewhere(&format!("job -events {failed}")).exits(0).stdout.contains("m_000000_1"));
}
