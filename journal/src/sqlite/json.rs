//! JSON in columns.

use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_protocol::json;

use crate::{JournalError, Result};

pub fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    parse(text).map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}

/// `what` names it in the error.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8], what: impl FnOnce() -> String) -> Result<T> {
    let parsed = str::from_utf8(bytes).map_err(|error| error.to_string());
    // Serde's own message may quote what it read.
    let parsed =
        parsed.and_then(|text| parse(text).map_err(|error| format!("it can't be read at byte {}", error.column())));
    parsed.map_err(|why| JournalError::DamagedRecord { what: what(), why })
}

fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    // Room for the deepest value that is let in, with its record around it.
    json::parse(text, json::MAX_DEPTH + 16)
}
