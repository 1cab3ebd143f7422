//! Reading stored JSON.

use serde::de::DeserializeOwned;
use sluicegate_protocol::json;

use crate::{JournalError, Result};

/// `what` names it in the error.
pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8], what: impl FnOnce() -> String) -> Result<T> {
    let parsed = str::from_utf8(bytes).map_err(|error| error.to_string());
    // Serde's own message may quote what it read.
    let parsed =
        parsed.and_then(|text| parse(text).map_err(|error| format!("it can't be read at byte {}", error.column())));
    parsed.map_err(|why| JournalError::DamagedRecord { what: what(), why })
}

pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    // Room for the deepest value that is let in, with its record around it.
    json::parse(text, json::MAX_DEPTH + 16)
}
