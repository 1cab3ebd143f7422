//! What a job is told from outside.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Once the grace is over, how long a durable job's calls have to settle. Those that don't are left in doubt.
pub const SETTLING: Duration = Duration::from_secs(10);

/// Whether a job outlasts its caller. The job's row in its conversation's table shares this with its task.
#[derive(Default)]
pub struct Detachment {
    pub is_detached: AtomicBool,
    /// The [generation](crate::toolbox::ToolSource::generation) of tools that lacked one which it waits for, if any did.
    pub lacking: AtomicU64,
}

#[derive(Clone)]
pub struct Signals {
    /// The person stopped it, or its turn ended.
    pub stop: CancellationToken,
    /// Its conversation has begun to leave this host. A durable job starts no more calls, and waits for the next.
    pub suspend: CancellationToken,
    /// The grace for that is over.
    pub shutdown: CancellationToken,
}

impl Signals {
    pub fn out_of_time(&self) -> impl Future<Output = ()> + use<> {
        let shutdown = self.shutdown.clone();
        async move {
            shutdown.cancelled().await;
            tokio::time::sleep(SETTLING).await;
        }
    }
}
