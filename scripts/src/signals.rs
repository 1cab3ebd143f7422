//! What a job is told from outside.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Once the grace is over, how long a durable job's calls have to settle. Those that don't are left in doubt.
pub const SETTLING: Duration = Duration::from_secs(10);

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
