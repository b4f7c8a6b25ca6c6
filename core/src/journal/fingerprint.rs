//! The digests of the files that a job's tasks may run or read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The files that a job's tasks may run or read, by the names that they know them by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Code(pub BTreeMap<String, Piece>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub digest: String,
    pub is_for_reducers_only: bool,
}
