//! What a coordinator knows of a job before anything has happened.

/// A job's stages.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Each comes after those that it reads.
    pub stages: Vec<StagePlan>,
    /// How many records that fail their task the whole job may leave out.
    pub max_skipped: u64,
}

impl Plan {
    /// A job of these stages that skips no record.
    pub fn new(stages: Vec<StagePlan>) -> Self {
        Self { stages, max_skipped: 0 }
    }
}

/// Tasks that may run side by side.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StagePlan {
    /// How many there are.
    pub tasks: usize,
    /// The earlier stages whose output each of them reads.
    pub inputs: Vec<u32>,
    /// How often a task may fail before the job does.
    pub max_attempts: u32,
    /// Whether a slow task gets a second attempt beside its first.
    pub is_raced: bool,
    /// For each task, the one whose output can be merged after its own. It may be empty.
    pub successors: Vec<Option<u32>>,
}

impl StagePlan {
    /// A stage whose tasks get four attempts each, one at a time.
    pub fn new(tasks: usize, inputs: &[u32]) -> Self {
        Self { tasks, inputs: inputs.into(), max_attempts: 4, is_raced: false, successors: Vec::new() }
    }
}
