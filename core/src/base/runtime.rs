//! The bridge from blocking task code to asynchronous storage and control.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Only sockets and timers run here, so two threads serve any number of cores.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("howdah-io").enable_all();
    builder.build().expect("the process can start two threads")
});

/// Runs `future` on the calling thread, with Howdah's tokio runtime at hand for sockets, timers and `spawn`.
///
/// Calls may nest. Do not call it from a task spawned on that runtime: use `spawn_blocking` there.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let _inside = RUNTIME.enter();
    pollster::block_on(tokio::task::coop::unconstrained(future))
}
