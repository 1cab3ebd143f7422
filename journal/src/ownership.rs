//! The time for which a store is one conversation's writer.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Begins with a claim. Once it has ended, none of its writes is stored, not even one that is queued.
#[derive(Debug)]
pub struct Ownership {
    ended: CancellationToken,
    /// When the host's lease runs out, if the store has leases.
    lease: Option<watch::Receiver<Instant>>,
    last_seq: AtomicU64,
}

impl Ownership {
    pub(crate) fn new(lease: Option<watch::Receiver<Instant>>) -> Self {
        Self { ended: CancellationToken::new(), lease, last_seq: 0.into() }
    }

    pub fn end(&self) {
        self.ended.cancel();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Whether no other host can have the conversation. With a lease that has run out, this waits to find out.
    pub async fn holds(&self) -> bool {
        let is_good = |until: &Instant| *until > Instant::now();
        let Some(mut lease) = self.lease.clone() else { return !self.has_ended() };
        while !is_good(&lease.borrow_and_update()) {
            if !matches!(Box::pin(self.ended.run_until_cancelled(lease.changed())).await, Some(Ok(()))) {
                return false;
            }
        }
        !self.has_ended()
    }

    /// The last record that it knows to be committed.
    pub fn last_seq(&self) -> u64 {
        self.last_seq.load(Relaxed)
    }

    pub(crate) fn advance(&self, records: u64) {
        self.last_seq.fetch_add(records, Relaxed);
    }
}
