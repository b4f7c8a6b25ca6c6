//! The plugin's own keys, and the look-up of a cloud's keys and variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_core::{Configuration, Result, bail, resources};

use crate::blocks::{BLOCK, Pool};

/// The URL of Azure's Blob service. By default that of the connection string, `AZURE_STORAGE_SERVICE_ENDPOINT`, or
/// the account's own.
pub const AZURE_ENDPOINT: &str = "howdah.object.azure.endpoint";
/// Whether to ask the cloud's metadata service for this machine's credentials when no others are found; false by
/// default.
pub const METADATA_SERVICE: &str = "howdah.object.metadata-service";
/// The size of each part of an upload; by default `8m`, doubled every 1,000 parts. Set it if a file passes 8 GB on a
/// store that needs equal parts, such as R2.
pub const PART_SIZE: &str = "howdah.object.part-size";
/// How long to keep retrying a call that fails; `60s` by default.
pub const RETRY_TIME: &str = "howdah.object.retry-time";
/// How long a server may stay silent, `30s` by default. An upload gets that time again for every 2 MiB.
pub const TIMEOUT: &str = "howdah.object.timeout";
pub const KEYS: &[&str] = &[
    AZURE_ENDPOINT,
    METADATA_SERVICE,
    PART_SIZE,
    RETRY_TIME,
    TIMEOUT,
    // Internal: the temporary keys that a job was submitted with.
    "howdah.object.s3.*",
];

const USUAL_PART: usize = 8 << 20;
/// Parts double in size after this many, so that 10,000 of them hold the largest object.
const PARTS_PER_SIZE: usize = 1000;

/// Where a cloud's settings come from.
pub struct Sources<'a> {
    pub conf: &'a Configuration,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
}

impl Sources<'_> {
    /// A key's value, trimmed. An empty one counts as none, as Hadoop's own defaults hold many.
    pub fn key(&self, key: &str) -> Result<Option<String>> {
        Ok(self.conf.parse::<String>(key)?.filter(|value| !value.is_empty()))
    }

    /// The first of these variables that has a value.
    pub fn variable(&self, names: &[&str]) -> Option<String> {
        let values = names.iter().filter_map(|name| (self.environment)(name));
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    pub fn in_home(&self, name: &str) -> Option<PathBuf> {
        self.variable(&["HOME"]).map(|home| PathBuf::from(home).join(name))
    }

    pub fn allows_metadata_service(&self) -> Result<bool> {
        self.conf.flag(METADATA_SERVICE, false)
    }
}

/// Refuses what cannot travel in a header, without showing it.
pub fn header_safe(what: &str, value: String) -> Result<String> {
    if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!(Config, "{what} holds a space, a line end or a character that is not ASCII");
    }
    Ok(value)
}

/// How bytes move to and from one bucket.
#[derive(Clone)]
pub struct Tuning {
    pub conf: Configuration,
    pub pool: Arc<Pool>,
    /// The longest silence of a server.
    pub timeout: Duration,
    /// How long a call is tried again, once the server has been seen to work.
    pub retry_time: Duration,
    pub range_size: u64,
    pub block_size: u64,
    part_size: Option<usize>,
}

impl Tuning {
    /// `block_size_key` is the cloud's key for the length of a split.
    pub fn new(conf: &Configuration, block_size_key: &str) -> Result<Self> {
        let time = |key, usual| {
            let chosen = conf.duration(key, Duration::from_millis(1));
            chosen.map(|chosen| chosen.unwrap_or(Duration::from_secs(usual)).min(Duration::from_secs(86_400)))
        };
        let (timeout, retry_time) = (time(TIMEOUT, 30)?, time(RETRY_TIME, 60)?);
        if timeout.is_zero() {
            bail!(Config, "{TIMEOUT} must be more than 0");
        }
        let part_size = match conf.size(PART_SIZE)? {
            Some(size) if !(5 << 20..=2 << 30).contains(&size) => {
                bail!(Config, "{PART_SIZE} must lie between 5m and 2g")
            }
            size => size.map(|size| size as usize),
        };
        let (memory, threads) = (resources::transfer_memory(conf)? as usize, resources::threads(conf)?);
        let range_blocks = (memory / threads / 8).clamp(1 << 20, 8 << 20) / BLOCK;
        Ok(Self {
            conf: conf.clone(),
            // With no room for one part, all output would pass through the disk.
            pool: Pool::shared(memory.max(USUAL_PART + (2 << 20))),
            timeout,
            retry_time,
            range_size: (range_blocks * BLOCK) as u64,
            block_size: conf.size(block_size_key)?.unwrap_or(32 << 20).max(1),
            part_size,
        })
    }

    pub fn part_size(&self, index: usize) -> usize {
        self.part_size.unwrap_or(USUAL_PART << (index / PARTS_PER_SIZE).min(8))
    }
}
