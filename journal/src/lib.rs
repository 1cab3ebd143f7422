//! The journal: the one account of what happened. Events, the gate's history and reports are all drawn from it.
//!
//! [`Store`] is the interface that a back end implements, and `tests/store.rs` is the suite that it must pass. A
//! [`Journal`] puts one ordered, batching writer in front of a store, so that no caller waits for a write that it
//! doesn't need.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod activity;
pub mod changes;
mod checkpoint;
mod error;
mod feed;
mod hosts;
mod json;
mod postgres;
mod record;
pub mod replay;
mod rows;
mod sqlite;
mod store;
mod tenure;
mod undoable;
mod verdict;
mod writer;

use std::time::{SystemTime, UNIX_EPOCH};

pub use activity::{ActivityFilter, Position};
pub use error::{JournalError, Result};
pub use feed::{Feed, StoredEvent};
pub use hosts::{Delivery, Hosts, LetterId, Notice};
pub use postgres::{Address, Postgres, PostgresOptions};
pub use record::{Call, Declaration, JobId, Outcome, Place, Record, StoredRecord};
pub use sqlite::Sqlite;
pub use store::{Batch, Claimed, Durability, Expiry, Job, JobKey, Page, Store, Token, Write};
pub use tenure::Tenure;
pub use undoable::{UndoState, Undoable};
pub use verdict::Verdict;
pub use writer::{Commit, Committed, Journal, Log, OnFailure};

/// Milliseconds since the epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
