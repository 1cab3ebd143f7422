//! Makes what an inspection says of a change still true when the change is made.
//!
//! `send_draft {id}` goes wherever the last `update_draft` said. So an inspected change waits for the conversation's
//! changes in flight, and no other starts until it has settled. Changes that nobody inspects run side by side.

use std::sync::Arc;

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

#[derive(Default)]
pub struct ChangeLock(Arc<RwLock<()>>);

/// Held from before a change is inspected until it has settled. A change that asks gives it up while it waits.
pub enum ChangeGuard {
    Shared { _guard: OwnedRwLockReadGuard<()> },
    Alone { _guard: OwnedRwLockWriteGuard<()> },
}

impl ChangeLock {
    /// Changes get it in the order in which they ask for it.
    pub async fn acquire(&self, is_inspected: bool) -> ChangeGuard {
        let lock = self.0.clone();
        match is_inspected {
            true => ChangeGuard::Alone { _guard: lock.write_owned().await },
            false => ChangeGuard::Shared { _guard: lock.read_owned().await },
        }
    }
}
