//! The time for which a store is one conversation's writer.

use tokio_util::sync::CancellationToken;

/// Begins with a claim. Once it has ended, none of its writes is stored, not even one that is queued.
#[derive(Debug, Default)]
pub struct Tenure {
    ended: CancellationToken,
}

impl Tenure {
    pub fn end(&self) {
        self.ended.cancel();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }
}
