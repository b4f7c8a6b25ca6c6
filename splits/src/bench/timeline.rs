//! When each task of a run was at work, in seconds from the run's start.

#[derive(Clone, Copy)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

impl Span {
    pub fn len(self) -> f64 {
        self.end - self.start
    }
}

#[derive(Default)]
pub struct Timeline {
    pub wall: f64,
    pub slots: usize,
    /// By task number.
    pub maps: Vec<Span>,
    pub reduces: Vec<Span>,
}

/// From the first start to the last end.
pub fn extent(spans: &[Span]) -> Option<Span> {
    spans.iter().copied().reduce(|a, b| Span { start: a.start.min(b.start), end: a.end.max(b.end) })
}

impl Timeline {
    /// How long the maps go on after the first slot has run out of work.
    pub fn idle_tail(&self) -> f64 {
        let Some(phase) = extent(&self.maps) else { return 0.0 };
        let mut ends: Vec<f64> = self.maps.iter().map(|span| span.end).collect();
        ends.sort_by(|a, b| b.total_cmp(a));
        phase.end - ends.get(self.slots.saturating_sub(1)).unwrap_or(&phase.start)
    }

    /// The time in neither phase: planning, staging, the commit, and any later job of the same command.
    pub fn outside_tasks(&self) -> f64 {
        self.wall
            - [&self.maps, &self.reduces].into_iter().filter_map(|it| extent(it)).map(Span::len).sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_starts_when_a_slot_has_no_more_work() {
        let maps = [(1.0, 9.0), (1.0, 3.0), (3.0, 5.0)].map(|(start, end)| Span { start, end }).to_vec();
        let tail = |slots| Timeline { slots, maps: maps.clone(), ..Timeline::default() }.idle_tail();
        assert_eq!([tail(2), tail(4)], [4.0, 8.0]);
    }
}
