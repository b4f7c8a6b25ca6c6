//! Drives the coordinator under a seeded clock, with workers that die, stall, return and see the log late.

mod cluster;
mod scale;
mod truth;
mod worker;

use std::collections::BTreeMap;
use std::ops::Range;

/// Plays each seed's job to its commit, and checks that the schedules met every kind of trouble.
fn play_all(seeds: Range<u64>) {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut met = BTreeMap::<&str, u64>::new();
    std::thread::scope(|scope| {
        let play_share = |first: usize| {
            let own = seeds.clone().skip(first).step_by(threads);
            scope.spawn(move || own.flat_map(cluster::play).collect::<Vec<_>>())
        };
        for share in (0..threads).map(play_share).collect::<Vec<_>>() {
            share.join().unwrap().into_iter().for_each(|trouble| *met.entry(trouble).or_default() += 1);
        }
    });
    println!("schedules with each kind of trouble: {met:?}");
    let common = met.values().filter(|&&count| count > (seeds.end - seeds.start) / 200).count();
    assert_eq!(common, truth::KINDS_OF_TROUBLE, "{met:?}");
}

#[test]
fn every_task_counts_once_and_the_job_ends() {
    play_all(0..3000);
}

#[test]
#[ignore = "takes minutes"]
fn long_every_task_counts_once_and_the_job_ends() {
    play_all(3000..1_003_000);
}
