//! What runs leave for later ones: stored values, and the backend's verdicts.

use rusqlite::{Connection, OptionalExtension, Row, params};
use sluicegate_protocol::ConversationId;

use super::conversations::body;
use super::json::from_bytes;
use crate::{Result, Verdict};

pub fn sizes(db: &Connection, id: &ConversationId) -> Result<Vec<(String, u64)>> {
    let mut query =
        db.prepare_cached("SELECT key, octet_length(body) FROM stored_values WHERE conversation = ? ORDER BY id")?;
    let sizes = query.query_map([id.as_str()], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?;
    Ok(sizes.collect::<rusqlite::Result<_>>()?)
}

pub fn get(db: &Connection, id: &ConversationId, key: &str) -> Result<Option<String>> {
    let mut query = db.prepare_cached("SELECT body FROM stored_values WHERE conversation = ? AND key = ?")?;
    Ok(query.query_row([id.as_str(), key], |row| row.get(0)).optional()?)
}

pub fn verdicts(db: &Connection, user: &str, limit: usize) -> Result<Vec<Verdict>> {
    let verdict = |row: &Row| from_bytes(body(row)?, || "a run's verdict".into());
    db.prepare_cached("SELECT body FROM verdicts WHERE user = ? ORDER BY id DESC LIMIT ?")?
        .query_and_then(params![user, limit as i64], verdict)?
        .collect()
}
