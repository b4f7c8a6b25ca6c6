//! The stock committers.

pub(crate) mod mark;
mod places;
pub(crate) mod receipts;
mod rename;
mod upload;

use std::sync::Arc;

use crate::Result;
use crate::contracts::committer::OutputCommitter;
use crate::registry::{Plugin, Registry};

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let summary = "builds the result beside the output, and moves it into place in one step";
    registry.add(Plugin::new::<dyn OutputCommitter>("rename", summary, |context| {
        Ok(Arc::new(rename::RenameCommitter::new(context)?))
    }))?;
    let summary = "has tasks upload their files unseen, and completes the uploads of the winners";
    registry.add(Plugin::new::<dyn OutputCommitter>("upload", summary, |context| {
        Ok(Arc::new(upload::UploadCommitter::new(context)?))
    }))
}
