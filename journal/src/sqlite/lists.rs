//! The lists that reach across conversations, and the tables that are kept for them.

use rusqlite::{Connection, Row, ToSql, params};
use sluicegate_protocol::{Activity, CallId, ChangeOutcome, ConversationId, ListedConversation};

use super::append::execute;
use super::conversations::body;
use super::json::to_json;
use crate::activity::ActivityRow;
use crate::{ActivityFilter, Position, Record, Result, now};

pub fn conversations(
    db: &Connection,
    user: Option<&str>,
    after: &str,
    limit: usize,
) -> Result<Vec<ListedConversation>> {
    let whose = if user.is_some() { "user = ?1" } else { "?1 IS NULL" };
    let query = format!(
        "SELECT id, user, touched,
            (SELECT count(*) FROM open_questions WHERE conversation = id AND (expires_at IS NULL OR expires_at > ?4))
        FROM conversations WHERE {whose} AND id > ?2 ORDER BY id LIMIT ?3"
    );
    let listed = |row: &Row| {
        let (id, user, used_at, questions) = <(String, Option<String>, i64, i64)>::try_from(row)?;
        Ok(ListedConversation::new(id.into(), user, used_at as u64, questions as u64))
    };
    db.prepare_cached(&query)?.query_and_then(params![user, after, limit as i64, now() as i64], listed)?.collect()
}

pub fn activity(db: &Connection, filter: &ActivityFilter) -> Result<Vec<(Position, Activity)>> {
    let (conversation, limit) = (filter.conversation.as_ref().map(ConversationId::as_str), filter.limit as i64);
    let mut values: Vec<&dyn ToSql> = vec![&filter.since, &filter.before.0, &filter.before.1];
    let wanted = [("conversation", conversation), ("user", filter.user.as_deref()), ("tool", filter.tool.as_deref())];
    let mut conditions = String::new();
    for (column, value) in wanted.iter().filter(|(_, value)| value.is_some()) {
        conditions += &format!(" AND {column} = ?");
        values.push(value);
    }
    values.push(&limit);
    let steps = "SELECT 1 FROM change_sets AS sets JOIN change_steps ON change_set = sets.id
        WHERE sets.conversation = activity.conversation AND sets.call = activity.call";
    let at_backend = "SELECT 1 FROM undoable_calls WHERE undoable_calls.call = activity.call";
    let query = format!(
        r#"SELECT body, at, id, conversation, user, outcome,
            EXISTS ({at_backend}) OR EXISTS ({steps} AND whole),
            EXISTS ({at_backend} AND state = '"undone"') OR EXISTS ({steps}) AND NOT EXISTS ({steps} AND status != 2)
        FROM activity WHERE at >= ? AND (at, id) < (?, ?){conditions} ORDER BY at DESC, id DESC LIMIT ?"#
    );
    let item = |row: &Row| {
        let row = ActivityRow {
            body: body(row)?.to_vec(),
            position: (row.get(1)?, row.get(2)?),
            conversation: row.get(3)?,
            user: row.get(4)?,
            outcome: row.get(5)?,
            is_kept: row.get(6)?,
            is_undone: row.get(7)?,
        };
        row.read()
    };
    db.prepare_cached(&query)?.query_and_then(&values[..], item)?.collect()
}

pub fn start_change(db: &Connection, conversation: &str, at: i64, change: &Activity) -> rusqlite::Result<()> {
    // An earlier attempt was cut off.
    settle(db, &change.call_id, ChangeOutcome::Uncertain)?;
    execute(
        db,
        "INSERT INTO activity VALUES (NULL, ?1, (SELECT user FROM conversations WHERE id = ?1), ?2, ?3, ?4, 'running', ?5)",
        params![conversation, change.call_id.as_str(), change.tool, at, to_json(change)?],
    )
}

/// Call it before the conversation is given its user.
pub fn adopt_changes(db: &Connection, conversation: &str, user: &str) -> rusqlite::Result<()> {
    let adopt = "UPDATE activity SET user = ?2
        WHERE conversation = (SELECT id FROM conversations WHERE id = ?1 AND conversations.user IS NULL)";
    execute(db, adopt, params![conversation, user])
}

pub fn note(db: &Connection, conversation: &str, record: &Record) -> rusqlite::Result<()> {
    match record {
        Record::CallSettled { call, outcome, .. } if call.is_change() => settle(db, &call.id, outcome.of_change()),
        Record::QuestionAsked { request, .. } => {
            let values = params![conversation, request.permission_id.as_str(), request.expires_at.map(|at| at as i64)];
            execute(db, "INSERT OR REPLACE INTO open_questions VALUES (?, ?, ?)", values)
        }
        Record::QuestionClosed { resolved, .. } => {
            let values = params![conversation, resolved.permission_id.as_str()];
            execute(db, "DELETE FROM open_questions WHERE conversation = ? AND question = ?", values)
        }
        _ => Ok(()),
    }
}

fn settle(db: &Connection, call: &CallId, outcome: ChangeOutcome) -> rusqlite::Result<()> {
    let settle = "UPDATE activity SET outcome = ? WHERE call = ? AND outcome = 'running'";
    execute(db, settle, params![outcome.to_string(), call.as_str()])
}
