//! The log, compressed shuffle files, and what `howdah mr` and flows store.

use crate::fixture::{self, KEPT, id_of, unpack_archive};

const FIXTURE: &str = "steps-1";

#[test]
#[cfg(feature = "parquet")]
fn history_the_cache_and_a_partitioned_table_give_the_same_answers() {
    let sandbox = unpack_archive(FIXTURE);
    assert_eq!(fixture::assert_same_answers(&sandbox, |question| sandbox.run(question)), 16);
}

#[test]
fn kept_jobs_run_only_what_their_logs_have_left() {
    let sandbox = unpack_archive(FIXTURE);
    KEPT[..2].iter().for_each(|job| job.assert_resumes(&sandbox));
    let grouped = id_of(&sandbox, "grouped");
    sandbox.ok(&format!("resume {grouped} --reduce cat"));
    fixture::assert_output_is_wanted(&sandbox, "grouped");
    assert!(!sandbox.ok(&format!("job -events {grouped}")).stdout.contains("m_000000_1"));
}

/// Another build reuses nothing, but must know the output for the flow's own, and the kept results for garbage.
#[test]
fn a_flow_replaces_its_old_output_and_prunes_its_old_results() {
    let sandbox = unpack_archive(FIXTURE);
    let before = sandbox.read("flowed/part-00000");
    sandbox.ok(&format!("job -profile {}", id_of(&sandbox, "flow"))).prints(&["SUCCEEDED"]);
    sandbox.ok("flow flow.toml").prints(&["ran in"]);
    assert_eq!(sandbox.read("flowed/part-00000"), before);
    sandbox.ok("cache clear").prints(&["; 0 B left"]);
}
