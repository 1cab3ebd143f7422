//! The journal: the one account of what happened. Events, the gate's history and reports are all drawn from it.
//!
//! [`Store`] holds all the SQL, and runs it through a driver for SQLite or PostgreSQL. A conversation writes through
//! its [`Log`], which keeps the order and gathers writes, so that no caller waits for one that it doesn't need.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

pub mod changes;
mod driver;
mod error;
mod feed;
mod hosts;
mod json;
mod log;
mod ownership;
mod postgres;
mod record;
pub mod replay;
mod sql;
mod sqlite;
mod store;
mod undoable;
mod verdict;

use std::time::{SystemTime, UNIX_EPOCH};

pub use error::{JournalError, Result};
pub use feed::{Feed, StoredEvent};
pub use hosts::{Delivery, Hosts, Notice, RequestId};
pub use log::{Committed, Journal, Log};
pub use ownership::Ownership;
pub use postgres::{Address, PostgresOptions, import};
pub use record::{Call, Declaration, JobId, Outcome, Place, Record, StoredRecord};
pub use store::*;
pub use undoable::{UndoState, Undoable};
pub use verdict::Verdict;

/// Milliseconds since the epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
