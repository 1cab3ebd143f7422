//! The journal: the one record of what happened. Gate state, stories and reports are folds over it.

mod owner;
mod queries;
mod retention;
mod store;
mod writer;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::types::Type;
use serde::de::DeserializeOwned;
use sluicegate_protocol::json;

use self::owner::Owner;
pub use self::queries::StoredEvent;
pub(crate) use self::queries::{JobKind, JobRow};
pub use self::retention::Retention;
pub use self::store::{JournalError, Store};
use self::writer::Writer;
pub(crate) use self::writer::{Commit, Feed, Record};

pub(crate) struct Journal {
    pub store: Store,
    /// Before the owner, so that it has flushed by the time that other processes may take over.
    pub writer: Writer,
    owner: Owner,
}

impl Journal {
    pub fn open(data_dir: Option<&Path>) -> Result<Self, JournalError> {
        let store = Store::open(data_dir)?;
        let unusable = |source| JournalError::Directory { path: data_dir.unwrap_or(Path::new("")).into(), source };
        Ok(Self {
            writer: Writer::start(store.clone()).map_err(unusable)?,
            owner: Owner::new(data_dir).map_err(unusable)?,
            store,
        })
    }
}

/// Milliseconds since the epoch.
pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    // Room for the deepest value that is let in, with its record around it.
    json::parse(text, json::MAX_DEPTH + 8)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
