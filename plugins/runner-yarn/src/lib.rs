//! The `yarn` runner, which needs no Java on the client.
//!
//! The client launches Hadoop's own `MRAppMaster` over the ResourceManager's REST API. To Hadoop the job is a Pipes
//! job, whose child is this program and whose records are blocks of sorted runs.

mod cache;
mod child;
mod cluster;
mod containers;
mod ending;
mod hadoop_job;
mod job_service;
mod manager;
mod program;
mod records;
mod request;
mod rest;
mod runner;
mod submission;
mod verdict;

use std::sync::Arc;

use howdah_core::protocol::worker::WorkerProgram;
use howdah_core::protocol::{FOR_HADOOP, SubmissionProtocol};
use howdah_core::{Plugin, Registry, Result};

const NAME: &str = "yarn";

howdah_core::register_plugins!(register);

/// Adds the `yarn` runner, and the program of its tasks.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add(
        Plugin::new::<dyn SubmissionProtocol>(NAME, "a Hadoop cluster", |context| {
            Ok(Arc::new(runner::YarnRunner(Arc::new(cluster::Cluster::new(context)?))))
        })
        .also(&[FOR_HADOOP]),
    )?;
    registry.add(Plugin::new::<dyn WorkerProgram>(NAME, "runs a task in a YARN container", |_| {
        Ok(Arc::new(child::Program))
    }))
}
