//! A flow is one allocation, in which its steps run.

use std::collections::BTreeSet;

use crate::cluster::Cluster;
use crate::support::{Ran, eventually};

const FLOW: &str = r#"
[steps.first]
input = "in"
map = "./map.sh"
group-by = 1

[steps.second]
input = "@first"
sort-by = "2:r"
reduce = "echo > at-second; while [ -e hold-$(echo second) ]; do sleep 0.1; done; cat"
output = "out"
"#;

#[test]
#[ignore = "needs Slurm"]
fn a_flow_gives_the_local_results() {
    let cluster = Cluster::new();
    crate::support::flow::run_script(
        &cluster,
        &cluster.path("far").display().to_string(),
        "-conf slurm.xml",
        |line| cluster.run(line),
    );
}

/// Submits the flow, leaves, and waits until its second step runs. Gives its id.
fn hold_in_second_step(cluster: &Cluster) -> String {
    cluster.write("flow.toml", FLOW.replace("\"out\"", "\"wanted\"")).ok("flow flow.toml --overwrite");
    cluster.write("flow.toml", FLOW);
    cluster.remove("at-second").take_ran();
    let line = "flow flow.toml -conf slurm.xml --background";
    let id = Ran::of(&mut cluster.hold("second").watched(line, "")).exits(0).stdout.trim().to_owned();
    eventually("the second step runs", || cluster.path("at-second").exists());
    id
}

#[test]
#[ignore = "needs Slurm"]
fn a_flow_queues_once_outlives_its_client_and_carries_on_after_a_kill() {
    let cluster = Cluster::new();
    let id = hold_in_second_step(&cluster);
    eventually("the status names the steps", || {
        cluster.status(&id)["message"]
            .as_str()
            .is_some_and(|text| text.starts_with("second: map ") && text.ends_with("first: done"))
    });
    // One for the flow, and one to wind it up.
    assert_eq!(cluster.calls()["sbatch"], 2);
    let allocations: BTreeSet<_> =
        cluster.names("ran").iter().map(|name| cluster.reached(&format!("ran/{name}")).slurm_job).collect();
    assert_eq!(allocations, [cluster.reached("at-map").slurm_job].into());
    assert!(
        cluster
            .slurm("squeue --steps --noheader --format=%i")
            .contains(&format!("{}.", cluster.reached("at-map").slurm_job))
    );
    cluster.ok(&format!("job -kill {id}"));
    cluster.ends_as(&id, "KILLED");
    cluster.remove("hold-second").take_ran();
    let ran = cluster.ok("flow flow.toml -conf slurm.xml").prints(&["reused"]);
    assert_eq!(
        (cluster.take_ran(), cluster.read("out/part-00000")),
        (String::new(), cluster.read("wanted/part-00000"))
    );
    cluster.ok(&format!("job -logs {} second", crate::cluster::id_in(&ran))).prints(&["ended after"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_flow_whose_allocation_is_lost_goes_on_in_another() {
    let cluster = Cluster::new();
    let id = hold_in_second_step(&cluster);
    let allocation = cluster.reached("at-map").slurm_job;
    cluster.take_ran();
    cluster.slurm(&format!("scancel --signal=KILL --full {allocation}"));
    cluster.remove("hold-second").ends_as(&id, "SUCCEEDED");
    assert_eq!(
        (cluster.take_ran(), cluster.read("out/part-00000")),
        (String::new(), cluster.read("wanted/part-00000"))
    );
}
