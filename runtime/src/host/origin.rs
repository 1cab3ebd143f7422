//! What a worker has in common with the other forks of its template. One that was spawned has its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone)]
pub struct Origin {
    /// Python's, which is fixed when its interpreter starts.
    pub hash_seed: u32,
    is_retired: Arc<AtomicBool>,
}

impl Origin {
    /// With a random hash seed, unless one is given.
    pub fn new(hash_seed: Option<u32>) -> Self {
        Self { hash_seed: hash_seed.unwrap_or_else(|| uuid::Uuid::new_v4().as_fields().0), is_retired: Arc::default() }
    }

    /// A crash may have been a wrong guess at the address layout, so no later script gets a worker that has the same.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }
}
