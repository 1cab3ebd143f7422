//! JSON in columns.

use rusqlite::types::Type;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::json::from_bytes;
use crate::json::parse;

pub fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> rusqlite::Result<T> {
    parse(text).map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
