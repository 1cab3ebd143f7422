//! The calls that their backend can take back.

use std::collections::HashMap;

use rusqlite::{Connection, Row};
use sluicegate_protocol::CallId;

use super::conversations::body;
use super::json::from_bytes;
use crate::{JobId, Result, UndoState, Undoable};

pub fn states(db: &Connection, job: &JobId) -> Result<HashMap<CallId, UndoState>> {
    let state = |row: &Row| Ok((row.get::<_, String>(1)?.into(), from_bytes(body(row)?, || "a call's state".into())?));
    db.prepare_cached("SELECT state, call FROM undoable_calls WHERE job = ?")?
        .query_and_then([job.as_str()], state)?
        .collect()
}

pub fn get(db: &Connection, call: &CallId) -> Result<Option<Undoable>> {
    let mut query = db.prepare_cached("SELECT body FROM undoable_calls WHERE call = ?")?;
    let mut rows = query.query_and_then([call.as_str()], |row| from_bytes(body(row)?, || format!("call {call}")))?;
    rows.next().transpose()
}
