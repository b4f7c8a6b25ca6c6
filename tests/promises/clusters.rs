//! The records of jobs on Slurm and YARN, opened with the real services at hand.

mod slurm {
    use crate::fixture::{self, KEPT, Kept};
    use crate::support::Sandbox;

    fn unpack() -> Sandbox {
        // Without `SLURM_CONF`, Slurm's commands would look for a cluster elsewhere.
        let cluster = std::env::var("HOWDAH_TEST_SLURM").expect("run this through .ci/suites/slurm");
        assert_eq!(std::env::var("SLURM_CONF"), Ok(format!("{cluster}/slurm.conf")));
        fixture::unpack("slurm")
    }

    #[test]
    #[ignore = "needs Slurm"]
    fn records_give_the_same_answers() {
        let sandbox = unpack();
        assert_eq!(fixture::assert_same_answers(&sandbox, |question| sandbox.run(question)), 38);
        fixture::assert_cleans(&sandbox, "reducing");
    }

    #[test]
    #[ignore = "needs Slurm"]
    fn kept_jobs_run_only_what_was_left() {
        let sandbox = unpack();
        KEPT.iter().for_each(|job| job.assert_resumes(&sandbox));
    }

    #[test]
    #[ignore = "needs Slurm"]
    fn a_job_that_slurm_dropped_and_a_typed_one_are_resumed() {
        let sandbox = unpack();
        Kept { name: "dropped", options: "", left: "r1 r2" }.assert_resumes(&sandbox);
        fixture::assert_typed_job_resumes(&sandbox);
    }
}

#[cfg(feature = "yarn")]
mod yarn {
    use std::fs;

    use crate::fixture;

    #[test]
    #[ignore = "needs YARN"]
    fn records_give_the_same_answers() {
        let cluster = std::env::var("HOWDAH_TEST_YARN").expect("run this through .ci/suites/yarn");
        let sandbox = fixture::unpack("yarn");
        for name in ["core", "hdfs", "mapred", "yarn"].map(|name| format!("conf/{name}-site.xml")) {
            fs::copy(format!("{cluster}/{name}"), sandbox.beside(&name)).unwrap();
        }
        let staging = format!("/fixture-{:x}", fastrand::u64(..));
        let records = format!("{staging}/{}/.howdah", howdah::host::hadoop_user_name());
        sandbox.ok(&format!("fs -mkdir -p {records}"));
        sandbox.ok(&format!("fs -put ../records/jobs ../records/open {records}"));
        // The order of events is that of their files' times, which a copy to HDFS does not keep.
        let ended = format!("jobs/{}/ended", fixture::id_of(&sandbox, "unseen"));
        let mut reports = sandbox.names(&format!("../records/{ended}"));
        let metadata = |name: &String| sandbox.beside(&format!("records/{ended}/{name}")).metadata();
        reports.sort_by_key(|name| metadata(name).unwrap().modified().unwrap());
        for name in reports {
            sandbox.ok(&format!("fs -put -f ../records/{ended}/{name} {records}/{ended}"));
        }
        let options =
            format!("-D yarn.app.mapreduce.am.staging-dir={staging} -D howdah.history.max-age=36500d");
        let ask = |question: &str| sandbox.run(&format!("{question} {options}"));
        assert_eq!(fixture::assert_same_answers(&sandbox, ask), 16);
        // The job that no client had seen to its end is now wound up.
        assert_eq!(sandbox.ok(&format!("fs -ls {records}/open")).stdout, "");
    }
}
