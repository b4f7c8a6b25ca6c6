//! The `rpc` runner, which hands jobs to a tracker, and what both ends of that talk share.

mod client;
mod convert;
#[doc(hidden)]
pub mod keys;
mod program;
#[doc(hidden)]
pub mod refusal;
mod token;
pub mod transport;
mod upload;

/// The messages, the client and the server's trait of `proto/tracker.proto`.
#[allow(missing_docs, clippy::all, reason = "generated")]
pub mod wire {
    tonic::include_proto!("howdah.tracker");
}

use std::sync::Arc;
use std::time::Duration;

use howdah_core::protocol::{FOR_TRACKER, Method, RetryPolicy, Retrying, SubmissionProtocol};
use howdah_core::{Context, Plugin, Registry, Result};
#[doc(hidden)]
pub use program::plugin_marks;
pub use token::{ACTING_HEADER, ADMIN_TOKEN_FILE, TOKEN_VARIABLE, state_folder};

/// The largest message that either end takes.
pub const MAX_MESSAGE: usize = 16 << 20;
/// The size of the pieces in which files travel.
#[doc(hidden)]
pub const PIECE: usize = 256 << 10;
/// How often a watch repeats a status that has not changed.
#[doc(hidden)]
pub const HEARTBEAT: Duration = Duration::from_secs(10);

howdah_core::register_plugins!(register);

/// Adds the `rpc` runner, and the `tcp`, `tls` and `unix` transports.
pub fn register(registry: &mut Registry) -> Result<()> {
    registry.add_keys(keys::ALL);
    transport::register(registry)?;
    registry.add(
        Plugin::new::<dyn SubmissionProtocol>("rpc", "a tracker, named by -jt", connect).also(&[FOR_TRACKER]),
    )
}

fn connect(context: &Context) -> Result<Arc<dyn SubmissionProtocol>> {
    let second = Duration::from_secs(1);
    let patience = context.conf().duration(keys::PATIENCE, second)?.unwrap_or(600 * second);
    let at_most = |seconds| RetryPolicy::lasting(patience.min(seconds * second));
    let runner = Retrying::new(Arc::new(client::RpcRunner::new(context)?), at_most(60))
        // The first call tells a tracker that is not there from one that has gone away for a moment.
        .with(Method::Version, at_most(2))
        .with(Method::Watch, RetryPolicy::lasting(patience));
    Ok(Arc::new(runner))
}
