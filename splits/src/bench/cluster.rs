//! A simulated cluster: where it would keep the input's blocks, and when it would run the tasks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};

use howdah_core::format::{InputFile, Split};
use howdah_core::fs::BlockLocation;
use howdah_core::{Result, bail};
use serde::Serialize;

use super::shape::bytes_by_host;
use super::timeline::{Span, Timeline, extent};

const COPIES: u32 = 3;
const MAX_BLOCKS: u64 = 10_000_000;

/// A cluster to simulate. Start from the default, and change its fields.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Cluster {
    /// Its machines, up to 20,000.
    pub nodes: u32,
    /// The tasks that each runs at once, up to 256.
    pub slots: u32,
    /// What it costs to start a task.
    pub start_up_seconds: f64,
    /// What it costs, on top, to read a GiB from another node.
    pub remote_seconds_per_gib: f64,
}

impl Default for Cluster {
    fn default() -> Self {
        Self { nodes: 10, slots: 8, start_up_seconds: 1.0, remote_seconds_per_gib: 10.0 }
    }
}

/// What a map task reads.
pub struct Work {
    bytes: u64,
    /// The nodes that its split asks for.
    wanted: Vec<u32>,
    held: BTreeMap<u32, u64>,
}

impl Work {
    /// `files` are those that [`Cluster::store`] gave.
    pub fn of(files: &[InputFile], split: &Split) -> Self {
        let held = bytes_by_host(files, split).into_iter();
        Self {
            bytes: split.bytes(),
            wanted: split.hosts.iter().filter_map(|host| host.parse().ok()).collect(),
            held: held.filter_map(|(host, bytes)| Some((host.parse().ok()?, bytes))).collect(),
        }
    }

    fn far_from(&self, node: u32) -> u64 {
        self.bytes.saturating_sub(*self.held.get(&node).unwrap_or(&0))
    }
}

impl Cluster {
    pub(super) fn check(self) -> Result<()> {
        if !(1..=20_000).contains(&self.nodes) || !(1..=256).contains(&self.slots) {
            bail!(Usage, "a simulated cluster has 1 to 20000 nodes, each of 1 to 256 slots");
        }
        if ![self.start_up_seconds, self.remote_seconds_per_gib]
            .iter()
            .all(|it| (0.0..=86_400.0).contains(it))
        {
            bail!(Usage, "a simulated cost is a number of seconds from 0 to 86400");
        }
        Ok(())
    }

    pub(super) fn this_machine(slots: usize) -> Self {
        Self { nodes: 1, slots: slots as u32, start_up_seconds: 0.0, remote_seconds_per_gib: 0.0 }
    }

    pub(super) fn workers(self) -> u32 {
        self.nodes * self.slots
    }

    /// Puts each block on random nodes, the same ones every time. A node's name is its number.
    pub(super) fn store(self, files: Vec<InputFile>) -> Result<Vec<InputFile>> {
        let block_size = |file: &InputFile| file.status().block_size.max(1);
        if files.iter().map(|file| file.status().len / block_size(file)).sum::<u64>() > MAX_BLOCKS {
            bail!(Limit, "the input has more than {MAX_BLOCKS} blocks, which is too many to simulate");
        }
        let mut random = fastrand::Rng::with_seed(0);
        let mut place = |start, len| {
            let mut hosts = Vec::new();
            while hosts.len() < COPIES.min(self.nodes) as usize {
                let host = random.u32(..self.nodes).to_string();
                hosts.extend((!hosts.contains(&host)).then_some(host));
            }
            BlockLocation::new(start, len, hosts)
        };
        let stored = files.into_iter().map(|file| {
            let len = file.status().len;
            let size = block_size(&file);
            let blocks = (0..len).step_by(size as usize).map(|start| place(start, size.min(len - start)));
            file.with_blocks(blocks.collect())
        });
        Ok(stored.collect())
    }

    /// Runs tasks that cost what they did in `measured`. Also gives the share of `work` that is read where it lies.
    pub(super) fn replay(self, measured: &Timeline, work: &[Work]) -> (Timeline, f64) {
        let before = extent(&measured.maps).map_or(0.0, |phase| phase.start);
        let (maps, far) = self.schedule(before, &measured.maps, work);
        let mapped = extent(&maps).map_or(before, |phase| phase.end);
        let (reduces, _) = self.schedule(mapped, &measured.reduces, &[]);
        let wall = extent(&reduces).map_or(mapped, |phase| phase.end) + measured.outside_tasks() - before;
        let bytes = work.iter().map(|work| work.bytes).sum::<u64>().max(1);
        (Timeline { wall, slots: self.workers() as usize, maps, reduces }, 1.0 - far as f64 / bytes as f64)
    }

    /// A free slot takes the first task that asks for its node, or else the first of all. Gives the bytes fetched.
    fn schedule(self, from: f64, costs: &[Span], work: &[Work]) -> (Vec<Span>, u64) {
        let mut asking = HashMap::<u32, VecDeque<usize>>::new();
        for (task, work) in work.iter().enumerate() {
            work.wanted.iter().for_each(|&node| asking.entry(node).or_default().push_back(task));
        }
        let mut spans = vec![None; costs.len()];
        let mut waiting = 0..costs.len();
        let mut fetched = 0;
        // Times are not negative, so their bits sort as they do.
        let mut busy = BinaryHeap::<Reverse<(u64, u32)>>::new();
        let mut now = from;
        let mut free = Vec::from_iter((0..self.workers()).map(|slot| slot % self.nodes));
        loop {
            // No slot takes a stranger's task until every free one has looked for its own.
            for takes_any in [false, true] {
                free.retain(|&node| {
                    let is_open = |task: &usize| spans[*task].is_none();
                    let next = match takes_any {
                        false => std::iter::from_fn(|| asking.get_mut(&node)?.pop_front()).find(is_open),
                        true => waiting.find(is_open),
                    };
                    let Some(task) = next else { return true };
                    let far = work.get(task).map_or(0, |work| work.far_from(node));
                    let fetching = far as f64 / f64::from(1 << 30) * self.remote_seconds_per_gib;
                    let end = now + self.start_up_seconds + fetching + costs[task].len();
                    spans[task] = Some(Span { start: now, end });
                    fetched += far;
                    busy.push(Reverse((end.to_bits(), node)));
                    false
                });
            }
            match busy.pop().filter(|_| free.is_empty()) {
                Some(Reverse((end, node))) => (now, free) = (f64::from_bits(end), vec![node]),
                None => return (spans.into_iter().flatten().collect(), fetched),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Maps of 4, 2 and 2 seconds and a reduce of 1, with a second before and after.
    fn measured() -> Timeline {
        let span = |(start, end)| Span { start, end };
        let maps = [(1.0, 5.0), (5.0, 7.0), (7.0, 9.0)].map(span).to_vec();
        Timeline { wall: 11.0, slots: 1, maps, reduces: vec![span((9.0, 10.0))] }
    }

    #[test]
    fn slots_share_the_tasks_and_each_task_pays_to_start() {
        let wall = |slots, start_up_seconds| {
            Cluster { start_up_seconds, ..Cluster::this_machine(slots) }.replay(&measured(), &[]).0.wall
        };
        assert_eq!([wall(1, 0.0), wall(2, 0.0), wall(100, 0.0), wall(2, 1.0)], [11.0, 7.0, 7.0, 10.0]);
    }

    #[test]
    fn a_task_runs_by_its_data_or_pays_for_it() {
        let cluster = Cluster { nodes: 3, slots: 1, start_up_seconds: 0.0, remote_seconds_per_gib: 10.0 };
        let replay = |nodes: [u32; 3]| {
            let work =
                nodes.map(|node| Work { bytes: 1 << 30, wanted: vec![node], held: [(node, 1 << 30)].into() });
            let (timeline, locality) = cluster.replay(&measured(), &work);
            (timeline.wall, (locality * 3.0).round())
        };
        assert_eq!([replay([2, 1, 0]), replay([2, 2, 1])], [(7.0, 3.0), (15.0, 2.0)]);
    }
}
