//! Plays a sort of 100 TB on 1,000 nodes, and counts the calls to storage for `docs/scale.md`.
//!
//! One coordinator stands for every worker's, as a worker reads to the log's end before it writes. A page that
//! another worker beats to its number is a conflict, after which its writer pauses as a real one does.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use fastrand::Rng;
use howdah_core::coordinator::{Attempt, Coordinator, Decision, Entry, Pace, Plan, StagePlan, Success};

const SLOTS: usize = 32;
/// How long creating a page takes.
const WRITE_MILLIS: u64 = 2;
/// A task's time, by the bandwidth of shared storage that the manual assumes.
const TASK_MILLIS: [u64; 2] = [15_000, 200_000];

#[derive(Debug, Default)]
struct Calls {
    seconds: u64,
    pages: u64,
    conflicts: u64,
    page_reads: u64,
    heartbeats: u64,
    shuffle_files: u64,
}

#[derive(Default)]
struct Node {
    queue: VecDeque<Attempt>,
    running: Vec<(u64, Success)>,
    held: Vec<(u64, Success)>,
    /// While it creates a page: how many there were when it began.
    writing: Option<u64>,
    conflicts: u32,
    last_busy: u64,
}

fn play_stage(coordinator: &mut Coordinator, stage: u32, workers: usize, random: &mut Rng) -> Calls {
    let mut pace = Pace::new(SLOTS, workers);
    pace.stage = Some(stage);
    let mut nodes: Vec<Node> = (0..workers).map(|_| Node::default()).collect();
    // Each worker's first page says that it has come. The cluster starts them within ten seconds.
    let mut calls = Calls { pages: workers as u64, ..Calls::default() };
    let mut agenda: BinaryHeap<_> =
        (0..workers).map(|index| Reverse((random.u64(..10_000), index))).collect();
    while let Some(Reverse((now, index))) = agenda.pop() {
        let node = &mut nodes[index];
        node.held.extend(node.running.extract_if(.., |(end, _)| *end <= now));
        while let Some(attempt) = (node.running.len() < SLOTS).then(|| node.queue.pop_front()).flatten() {
            let mut success = Success::new(attempt, coordinator.basis(stage).unwrap(), 0);
            success.millis = TASK_MILLIS[stage as usize] * random.u64(70..130) / 100;
            node.running.push((now + success.millis, success));
        }
        let wants_work = node.running.len() < SLOTS && coordinator.waiting(stage) > 0;
        let is_due = |&(ended, _): &(u64, _)| ended + pace.hold(coordinator, stage, ended) <= now;
        let publishes =
            node.held.first().is_some_and(|oldest| is_due(oldest) || node.running.is_empty() && !wants_work);
        let pause = match node.writing.take() {
            None if wants_work || publishes => {
                node.writing = Some(calls.pages);
                WRITE_MILLIS
            }
            Some(seen) if seen < calls.pages => {
                calls.conflicts += 1;
                node.conflicts += 1;
                random.u64(..4000.min(1 << node.conflicts.min(20)))
            }
            Some(_) => {
                if publishes {
                    node.held
                        .drain(..)
                        .for_each(|(_, success)| drop(coordinator.handle(&Entry::Finished(success), now)));
                    calls.shuffle_files += u64::from(stage == 0);
                } else {
                    let held = node.held.iter().map(|(_, success)| success);
                    let attempts = pace.claim(coordinator, held, SLOTS - node.running.len(), now);
                    node.queue.extend(&attempts);
                    coordinator.handle(&Entry::Started { worker: "".into(), attempts }, now);
                }
                calls.pages += 1;
                node.conflicts = 0;
                0
            }
            None if node.running.is_empty() && !pace.should_stay(coordinator, now - node.last_busy) => {
                calls.page_reads += calls.pages;
                calls.heartbeats += now / pace.interval();
                continue;
            }
            None => node.running.iter().map(|(end, _)| end - now).fold(pace.interval() / 10, u64::min),
        };
        if !node.running.is_empty() {
            node.last_busy = now;
            calls.seconds = now / 1000;
        }
        agenda.push(Reverse((now + pause, index)));
    }
    calls
}

fn play(workers: usize) {
    let maps = 437 * workers;
    let reducers = SLOTS * workers;
    let mut map_stage = StagePlan::new(maps, &[]);
    map_stage.successors = (1..maps as u32).map(Some).collect();
    let mut coordinator = Coordinator::new(Plan::new(vec![map_stage, StagePlan::new(reducers, &[0])]));
    let mut random = Rng::with_seed(1);
    let [of_maps, of_reduces] = [0, 1].map(|stage| play_stage(&mut coordinator, stage, workers, &mut random));
    assert_eq!(coordinator.decision(), Decision::Commit);
    let pieces = of_maps.shuffle_files * reducers as u64;
    println!("{maps} maps: {of_maps:?}\n{reducers} reducers: {of_reduces:?}\npieces fetched: {pieces}");
    assert!(pieces <= (8 * workers * reducers) as u64, "{pieces}");
    for calls in [of_maps, of_reduces] {
        // Fifty claims a second, a page for each file, and each worker's arrival and last few claims.
        assert!(calls.pages <= 50 * calls.seconds + calls.shuffle_files + 6 * workers as u64, "{calls:?}");
    }
}

#[test]
fn calls_grow_with_the_workers_and_not_with_the_tasks() {
    play(200);
}

#[test]
#[ignore = "slow in a debug build"]
fn long_a_hundred_terabytes_on_a_thousand_nodes() {
    play(1000);
}
