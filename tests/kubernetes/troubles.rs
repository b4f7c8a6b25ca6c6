//! What keeps pods from running is named in the terminal.

use std::process::Stdio;

use crate::cluster::Cluster;
use crate::support::eventually;

impl Cluster {
    /// Starts a command, waits until it has said `words`, and then lets `remedy` help it to its end.
    fn warns(&self, line: &str, words: &str, remedy: impl FnOnce()) -> Option<i32> {
        let log = std::fs::File::create(self.path("stderr")).unwrap();
        let mut client = self.command(line).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        eventually(words, || self.read("stderr").contains(words) || client.try_wait().unwrap().is_some());
        remedy();
        let status = client.wait().unwrap().code();
        assert_eq!(self.read("stderr").matches(words).count().min(1), 1, "{}", self.read("stderr"));
        status
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_image_that_cannot_be_pulled_fails_the_job() {
    let cluster = Cluster::new();
    // The store is no registry.
    let image = format!("{}/none:1", crate::store::variable("HOWDAH_TEST_S3"));
    let ran = cluster.run(&cluster.line(&format!("-D howdah.kubernetes.image={image}")));
    ran.exits(1).says(&[&format!("a pod cannot start with the image {image}")]);
    eventually("the Secret goes", || cluster.names_of("secrets,jobs,pods").is_empty());
    cluster.ok("resume last -D howdah.kubernetes.image=local/howdah:1");
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_image_without_howdah_fails_the_job() {
    let cluster = Cluster::new();
    let ran = cluster.run(&cluster.line("-D howdah.kubernetes.image=local/base:1"));
    ran.exits(1).says(&["local/base:1 did not start howdah"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_cannot_be_scheduled_is_named() {
    let cluster = Cluster::new();
    let label = &cluster.namespace;
    cluster.write("pod.yaml", cluster.read("pod.yaml") + &format!("  nodeSelector: {{{label}: spot}}\n"));
    let words = "a pod cannot be scheduled: 0/1 nodes are available";
    assert_eq!(
        cluster.warns(&cluster.line(""), words, || _ =
            cluster.kubectl(&format!("label node node {label}=spot"))),
        Some(0)
    );
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Kubernetes"]
fn only_what_holds_a_pod_up_is_named() {
    let cluster = Cluster::new();
    let volume = "      volumeMounts: [{name: extra, mountPath: /extra}]\n  \
                  volumes: [{name: extra, configMap: {name: late}}]\n";
    cluster.write("pod.yaml", cluster.read("pod.yaml") + volume);
    let remedy = || _ = cluster.kubectl("create configmap late");
    assert_eq!(cluster.warns(&cluster.line(""), "configmap \"late\" not found", remedy), Some(0));
    // The test node has no cluster DNS, and its kubelet warns of that for every pod.
    assert!(!cluster.read("stderr").contains("DNS"), "{}", cluster.read("stderr"));
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_quota_is_named_and_the_pods_that_fit_do_the_work() {
    let cluster = Cluster::new();
    cluster.hold("m0_").kubectl("create quota small --hard pods=1");
    cluster.kubectl("wait --for jsonpath={.status.hard.pods}=1 quota/small");
    assert_eq!(cluster.warns(&cluster.line(""), "exceeded quota: small", || _ = cluster.release()), Some(0));
    cluster.assert_complete();
    cluster.await_end();
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_the_namespace_forbids_fails_the_job() {
    let cluster = Cluster::new();
    let ran = cluster.run(&cluster.line("-D howdah.kubernetes.service-account=nobody"));
    ran.exits(1).says(&["a pod cannot be created", "serviceaccount \"nobody\" not found"]);
    cluster.write("pod.yaml", cluster.read("pod.yaml") + "  hostNetwork: true\n");
    cluster.run(&cluster.line("")).exits(1).says(&["violates PodSecurity \"restricted"]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn each_missing_permission_is_named() {
    let cluster = Cluster::new();
    let take_away = |rule: usize| {
        cluster.kubectl(&format!(
            r#"patch role howdah --type json -p '[{{"op": "remove", "path": "/rules/{rule}"}}]'"#
        ));
    };
    take_away(3);
    cluster.ok(&cluster.line("")).says(&["cannot list resource \"pods\"", "role.yaml"]);
    cluster.assert_complete();
    cluster.await_end();
    for (rule, resource) in [(2, "secrets"), (0, "jobs")] {
        take_away(rule);
        let ran = cluster.run(&cluster.line("-overwrite"));
        ran.exits(5).says(&[&format!("cannot create resource \"{resource}\""), "role.yaml"]);
        eventually("no Job is left", || cluster.names_of("jobs").is_empty());
        cluster.assert_complete();
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_kill_for_memory_is_named() {
    let cluster = Cluster::new();
    cluster.store.write("one-line", "x".repeat(50 << 20));
    let settings =
        "-D howdah.kubernetes.memory=64m -D howdah.kubernetes.rounds=1 -D howdah.kubernetes.workers=1";
    let ran = cluster.run(&format!("mr @/one-line --sort-by 1 -o @/out --runner kubernetes {settings}"));
    ran.exits(1)
        .says(&["warning: the pod", "was killed as its memory ran out; raise howdah.kubernetes.memory"]);
    assert_eq!(cluster.store.names("out"), [""; 0]);
}

#[test]
#[ignore = "needs Kubernetes"]
fn another_namespace_does_not_take_a_job_for_dead() {
    let (cluster, other) = (Cluster::new(), Cluster::new());
    let id = cluster.hold("m0_").submit("");
    let mut status = cluster.store.command(&format!("job -status {id}"));
    // As if it had been submitted long ago.
    let accepted = cluster.beside(&format!("home/history/kubernetes/{id}/run-1.accepted"));
    std::fs::write(accepted, r#"{"version": 1, "content": 0}"#).unwrap();
    crate::support::Ran::of(status.env("KUBECONFIG", other.beside("kubeconfig")))
        .exits(0)
        .says(&["is not in the namespace"]);
    cluster.release().await_end();
    cluster.ok(&format!("job -status {id}")).prints(&["SUCCEEDED"]);
}
