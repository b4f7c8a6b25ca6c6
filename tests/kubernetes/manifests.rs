//! What is asked of Kubernetes, and what is refused before that.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::support::Sandbox;

#[test]
#[ignore = "needs Kubernetes"]
fn a_dry_run_prints_manifests_that_the_server_takes() {
    let cluster = Cluster::new();
    // As an editor on Windows saves it.
    let template = "\u{feff}apiVersion: v1\r\nkind: Pod\r\nmetadata: {labels: {team: 'a'}}\r\nspec:\r\n  \
        securityContext: {runAsUser: null}\r\n  volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: \
        {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]\r\n  \
        containers: [{name: mine, env: [{name: PRICE, value: '${one}'}, {name: ANSWER, value: 'no'}]}]\r\n";
    cluster.write("pod.yaml", template);
    let settings =
        "-D howdah.kubernetes.cpu=4 -D howdah.kubernetes.memory=8Gi -D mapreduce.job.queuename=night";
    let ran = cluster.ok(&cluster.line(&format!("{settings} --dry-run")));
    assert!(!ran.stdout.contains(&crate::store::variable("HOWDAH_TEST_S3_SECRET_KEY")));
    assert_eq!((cluster.names_of("jobs,secrets"), cluster.store.names("")), (vec![], vec!["in".to_owned()]));

    cluster.write("all.yaml", ran.stdout);
    let taken = cluster.kubectl("create --dry-run=server --validate=strict -f all.yaml -o json");
    let objects: Vec<Value> =
        serde_json::Deserializer::from_str(&taken).into_iter().map(Result::unwrap).collect();
    let (job, pod) = (&objects[0], &objects[0]["spec"]["template"]);
    assert_eq!((objects.len(), &job["spec"]["parallelism"]), (3, &json!(2)));
    assert_eq!(job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"], "night");
    assert_eq!(pod["metadata"]["labels"]["team"], "a");
    assert_eq!(pod["spec"]["securityContext"]["runAsUser"], Value::Null);
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["resources"]["limits"], json!({ "cpu": "4", "memory": "8Gi" }));
    assert_eq!(
        (&container["env"][2]["value"], &container["env"][3]["value"]),
        (&json!("${one}"), &json!("no"))
    );
}

#[test]
fn local_files_and_wrong_settings_are_refused_with_the_remedy() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write("flow.toml", "[steps.a]\ninput = 'in'\nmap = 'cat'\noutput = 'out'");
    let refuses = |line: &str, words: &str| {
        let ran = sandbox.run(&format!("{line} -D mapreduce.framework.name=kubernetes"));
        assert_ne!(ran.says(&[words]).status, Some(0));
    };
    refuses("mr in -o out", "howdah fs -put");
    refuses("run wordcount in out", "is on this machine's disk");
    refuses("flow flow.toml", "howdah fs -put");
    let job = "run wordcount in out -D howdah.kubernetes";
    refuses(&format!("{job}.cpu=many"), "a number of cores");
    refuses(&format!("{job}.memory=512"), "at least 32m");
    refuses(&format!("{job}.memory=1g -D howdah.memory=2g"), "must be less than");
    refuses(&format!("{job}.workers=100001"), "between 1 and 100000");
    for (template, words) in [
        ("spec: [", "line 1"),
        ("containers: []", "manifest of a Pod"),
        ("spec: {template: {}}", "manifest of a Pod"),
        ("spec: 3", "manifest of a Pod"),
        ("spec: {containers: {image: a}}", "must be a list"),
        ("spec: {containers: [{env: {API_TOKEN: a}}]}", "must be a list"),
        ("spec: {volumes: [{emptyDir: {}}]}", "needs a name"),
        ("spec: {containers: [{}, {}]}", "sidecar"),
        ("spec: {containers: [{env: [{name: DB_PASSWORD, value: x}]}]}", "secretKeyRef"),
    ] {
        sandbox.write("pod.yaml", template);
        refuses(&format!("{job}.pod-template=pod.yaml"), words);
    }
    assert_eq!(sandbox.names(""), ["flow.toml", "in", "pod.yaml"]);
}
