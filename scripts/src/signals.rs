//! What a job is told from outside.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// At a shutdown, how long a durable job's calls have at least to settle. Those that don't are left in doubt.
pub const SETTLING: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Signals {
    /// The person stopped it, or its turn ended.
    pub stop: CancellationToken,
    /// The host has begun to shut down. A durable job starts no more calls, and is parked for the next host.
    pub suspend: CancellationToken,
    /// The host's grace is over.
    pub shutdown: CancellationToken,
}
