//! Pods that go at the worst moments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::cluster::Cluster;
use crate::support::eventually;
use crate::support::proxy::Fault;

impl Cluster {
    fn evict(&self, pod: &str) {
        let eviction =
            format!(r#"{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{pod}"}}}}"#);
        self.write("eviction.json", eviction);
        self.kubectl(&format!(
            "create --raw /api/v1/namespaces/{}/pods/{pod}/eviction -f eviction.json",
            self.namespace
        ));
    }

    /// Kills a pod outright, as the loss of its node would. Its worker hears no signal.
    fn kill(&self, pod: &str) {
        let container =
            self.kubectl(&format!("get pod {pod} -o jsonpath={{.status.containerStatuses[0].containerID}}"));
        let mut ctr = self.program("ctr");
        ctr.args([
            "-n",
            "k8s.io",
            "tasks",
            "kill",
            "--all",
            "-s",
            "KILL",
            container.trim_start_matches("containerd://"),
        ]);
        crate::support::Ran::of(&mut ctr).exits(0);
    }

    fn await_running(&self, pod: &str) {
        self.kubectl(&format!("wait --for condition=Ready pod/{pod}"));
    }
}

#[test]
#[ignore = "needs Kubernetes"]
fn an_eviction_and_a_deletion_cost_only_the_running_attempts() {
    let cluster = Cluster::new();
    let id = cluster.hold("m0_0").hold("r0_0").submit("");
    cluster.await_successes(&id, 5);
    cluster.evict(&cluster.pod_of("m0_0"));
    cluster.kubectl(&format!("delete pod {} --wait=false", cluster.pod_of("r0_0")));
    cluster.await_end();
    cluster.ok(&format!("job -status {id}")).prints(&["SUCCEEDED", "Map input records=600"]);
    let again: Vec<_> = cluster.ran().into_iter().filter(|attempt| !attempt.ends_with("_0")).collect();
    assert_eq!(again, ["m0_1", "r0_1"]);
    cluster.assert_complete();
}

#[test]
#[ignore = "needs Kubernetes"]
fn the_others_take_over_from_a_lost_pod_that_finds_no_new_place() {
    let cluster = Cluster::new();
    let id = cluster.hold("m0_0").submit("-D howdah.kubernetes.storage-wait=4s");
    cluster.await_successes(&id, 5);
    cluster.kubectl("create quota full --hard pods=0");
    let pod = cluster.pod_of("m0_0");
    cluster.await_running(&pod);
    cluster.kill(&pod);
    cluster.await_successes(&id, 9);
    cluster.kubectl("delete quota full");
    cluster.await_end();
    cluster.assert_complete();
}

/// Kills the pod once the store has carried out the commit's first request that `is_fatal`. False if none was.
fn kill_in_the_commit(mut is_fatal: impl FnMut(&str) -> bool + Send + 'static) -> bool {
    let (cluster, is_dead) = (Cluster::new(), Arc::new(AtomicBool::new(false)));
    let id = cluster.hold("r2_").submit("-D howdah.kubernetes.workers=1");
    let (pod, has_died, mut is_committing) = (cluster.pod_of("r2_0"), is_dead.clone(), false);
    cluster.await_running(&pod);
    cluster.store.proxy.set(move |request| {
        is_committing |= request.contains("/committing");
        if has_died.load(SeqCst) {
            return Fault::Status(503);
        }
        has_died.store(is_committing && is_fatal(request), SeqCst);
        if has_died.load(SeqCst) { Fault::StallAfter(0) } else { Fault::None }
    });
    cluster.release();
    let has_ended = || cluster.kubectl(&format!("get pod {pod} -o jsonpath={{.status.phase}}")) != "Running";
    eventually("the commit gets that far", || is_dead.load(SeqCst) || has_ended());
    if is_dead.load(SeqCst) {
        cluster.kill(&pod);
        eventually("the pod is gone", has_ended);
        cluster.store.proxy.set(|_| Fault::None);
    }
    cluster.await_end();
    cluster.ok(&format!("job -status {id}")).prints(&["SUCCEEDED", "Reduce output records=600"]);
    assert!(cluster.ran().iter().all(|attempt| attempt.ends_with("_0")), "{:?}", cluster.ran());
    cluster.assert_complete();
    is_dead.load(SeqCst)
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_dies_among_the_parts_of_the_commit_repeats_no_task() {
    assert!(kill_in_the_commit(|request| request.starts_with("POST") && request.contains("part-00001")));
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_pod_that_dies_once_the_commit_has_tidied_up_repeats_no_task() {
    let mut is_marked = false;
    assert!(kill_in_the_commit(move |request| {
        is_marked |= request.starts_with("PUT") && request.contains("_SUCCESS");
        is_marked && request.contains("logs")
    }));
}

#[test]
#[ignore = "needs Kubernetes"]
fn long_a_pod_may_die_after_each_write_of_the_commit() {
    let dies_at = |write: usize| {
        let mut seen = 0;
        kill_in_the_commit(move |request| {
            seen += usize::from(!request.starts_with("GET") && !request.starts_with("HEAD"));
            seen == write
        })
    };
    for first in (1..).step_by(8) {
        let died = std::thread::scope(|scope| {
            let jobs: Vec<_> = (first..first + 8).map(|write| scope.spawn(move || dies_at(write))).collect();
            jobs.into_iter().map(|job| job.join().unwrap()).filter(|&died| died).count()
        });
        if died < 8 {
            return assert!(first + died > 10);
        }
    }
}
