//! A tracker on a disk that is small, or full. Mounting one needs root.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::server::Tracker;
use crate::support::{Ran, Sandbox, eventually};

/// A file system of its own, over a folder beside the sandbox.
struct Disk(PathBuf);

impl Disk {
    fn mount(sandbox: &Sandbox, folder: &str, size: &str) -> Self {
        let path = sandbox.beside(folder);
        fs::create_dir_all(&path).unwrap();
        Ran::of(
            Command::new("mount").args(["-t", "tmpfs", "-o", &format!("size={size}"), "none"]).arg(&path),
        )
        .exits(0);
        Self(path)
    }

    fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        while ballast.write_all(&[0; 4096]).is_ok() {}
    }

    fn used(&self) -> u64 {
        let totals = rustix::fs::statvfs(&self.0).unwrap();
        (totals.f_blocks - totals.f_bfree) * totals.f_frsize
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        drop(Command::new("umount").arg("--lazy").arg(&self.0).status());
    }
}

/// Lets a job commit while the tracker's disk is full. Gives its id, and that of its process.
fn commit_on_a_full_disk(tracker: &Tracker, disk: &Disk) -> (String, Pid) {
    // The reducer's counters take more room than the journal's last block has, or than the job's end frees.
    let reducer = "#!/bin/sh\necho $PPID > supervisor\nseq -f reporter:counter:own,%0200g,1 2000 >&2\ncat\n";
    tracker.script("reduce.sh", reducer);
    let id = tracker.submit_gated("out", "-reducer reduce.sh");
    tracker.await_start("out");
    disk.fill();
    tracker.open_gate("out");
    let mark = tracker.beside(&format!("home/tracker/jobs/{id}/work/succeeded"));
    eventually("the job committed", || tracker.path("out/_SUCCESS").exists() && mark.exists());
    (id, Pid::from_raw(tracker.read("supervisor").trim().parse().unwrap()).unwrap())
}

#[test]
#[ignore = "needs root"]
fn a_job_that_commits_while_the_disk_is_full_has_succeeded() {
    let sandbox = Sandbox::new();
    let disk = Disk::mount(&sandbox, "home", "8m");
    let tracker = Tracker::start_in(sandbox, "");
    let (id, _) = commit_on_a_full_disk(&tracker, &disk);
    assert_ne!(tracker.status(&id)["state"], "FAILED");
    disk.make_room();
    tracker.await_end(&id, "SUCCEEDED");
    assert_eq!(tracker.read("out/part-00000"), "a\t\nb\t\nb\t\n");
    tracker.admin(&format!("job -status {id}")).prints(&["Reduce output records=3"]);
    assert_eq!(tracker.admin(&format!("job -events {id}")).stdout.matches("SUCCEEDED").count(), 2);
}

#[test]
#[ignore = "needs root"]
fn so_it_has_if_the_machine_goes_down_before_there_is_room() {
    let sandbox = Sandbox::new();
    let disk = Disk::mount(&sandbox, "home", "8m");
    let mut tracker = Tracker::start_in(sandbox, "");
    let (id, supervisor) = commit_on_a_full_disk(&tracker, &disk);
    tracker.kill();
    kill_process(supervisor, Signal::KILL).unwrap();
    disk.make_room();
    tracker.revive();
    tracker.await_end(&id, "SUCCEEDED");
    assert_eq!(tracker.started(), ["out"]);
}

/// Each job spills over a quarter of the disk, however it ends.
#[test]
#[ignore = "needs root"]
fn spill_space_comes_back_after_every_job() {
    let sandbox = Sandbox::new();
    let disk = Disk::mount(&sandbox, "tmp", "16m");
    let tracker = Tracker::start_in(sandbox, "");
    tracker.write("large", (0..50_000).map(|line| format!("{line:x<99}\n")).collect::<String>());
    let spilled = format!("df --output=used -k {} | tail -n1 > used", disk.0.display());
    for (name, ending) in [("succeeds", "wc -l"), ("fails", "exit 1"), ("crashes", "kill -9 $PPID")] {
        tracker.script(name, &format!("#!/bin/sh\n{spilled}\n{ending}\n"));
    }
    let job =
        "streaming -D howdah.memory=4m -D mapreduce.reduce.maxattempts=1 -overwrite -input large -output out";
    for _ in 0..4 {
        for (reducer, status) in [("fails", 1), ("crashes", 1), ("succeeds", 0)] {
            tracker.write("used", "0");
            tracker.admin(&format!("{job} -mapper cat -reducer {reducer}")).exits(status);
            assert!(tracker.read("used").trim().parse::<u64>().unwrap() > 4096, "{}", tracker.read("used"));
            eventually(&format!("a job that {reducer} gave its space back"), || disk.used() < 1 << 20);
        }
    }
    assert_eq!(tracker.read("out/part-00000"), "50000\t\n");
}
