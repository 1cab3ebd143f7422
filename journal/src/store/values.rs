//! What runs leave for later: stored values, the backend's verdicts, and what it takes to undo a backend's calls.

use std::collections::HashMap;

use sluicegate_protocol::{CallId, ConversationId};

use super::Store;
use crate::sql::{Row, sql};
use crate::{JobId, Result, UndoState, Undoable, Verdict};

impl Store {
    /// Each stored value's key and size in bytes, the least recently written first.
    pub async fn value_sizes(&self, id: &ConversationId) -> Result<Vec<(String, u64)>> {
        let query = "SELECT key, octet_length(body) FROM stored_values WHERE conversation = $1 ORDER BY id";
        self.all(sql!(query, id.as_str()), |row| Ok((String::from_utf8_lossy(row.get(0)?).into(), row.get(1)?))).await
    }

    /// As JSON.
    pub async fn value(&self, id: &ConversationId, key: &str) -> Result<Option<String>> {
        let query = "SELECT body FROM stored_values WHERE conversation = $1 AND key = $2";
        self.first(sql!(query, id.as_str(), key.as_bytes()), |row| row.get(0)).await
    }

    /// Newest first.
    pub async fn verdicts(&self, user: &str, limit: usize) -> Result<Vec<Verdict>> {
        let query = sql!("SELECT body FROM verdicts WHERE user_id = $1 ORDER BY id DESC LIMIT $2", user, limit);
        self.all(query, |row| row.parse(0, "a run's verdict")).await
    }

    /// Where each call of a job stands that its backend can take back, or `only` these.
    pub async fn undo_states(&self, job: &JobId, only: &[&CallId]) -> Result<HashMap<CallId, UndoState>> {
        let one = |call: &&CallId| sql!("SELECT call, state FROM undoable_calls WHERE call = $1", call.as_str());
        let queries = match only {
            [] => vec![sql!("SELECT call, state FROM undoable_calls WHERE job = $1", job.as_str())],
            calls => calls.iter().map(one).collect(),
        };
        let state = |row: &Row| Ok((row.get::<String>(0)?.into(), row.parse(1, "a call's state")?));
        self.driver.read(queries).await?.iter().flatten().map(state).collect()
    }

    pub async fn undoable(&self, call: &CallId) -> Result<Option<Undoable>> {
        let query = sql!("SELECT body FROM undoable_calls WHERE call = $1", call.as_str());
        self.first(query, |row| row.parse(0, &format!("call {call}"))).await
    }
}
