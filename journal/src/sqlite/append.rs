//! Storing a conversation's writes.

use rusqlite::{Connection, ToSql, Transaction, params};
use serde::Serialize;
use sluicegate_gate::Fact;

use super::json::to_json;
use super::lists;
use crate::changes::hash;
use crate::rows::kind;
use crate::{Batch, JobId, Result, UndoState, Write, now};

pub fn batches(db: &mut Transaction, batches: &[Batch]) -> Result<Vec<Result<()>>> {
    if let [only] = batches {
        return Ok(vec![Ok(batch(db, only)?)]);
    }
    let mut outcomes = Vec::new();
    for each in batches {
        let savepoint = db.savepoint()?;
        match batch(&savepoint, each) {
            Ok(()) => outcomes.push(Ok(savepoint.commit()?)),
            // Some errors, such as a full disk, end the whole transaction.
            Err(error) if savepoint.is_autocommit() => return Err(error.into()),
            Err(error) => outcomes.push(savepoint.finish().map(|()| Err(error.into()))?),
        }
    }
    Ok(outcomes)
}

fn batch(db: &Connection, Batch { conversation, after, writes }: &Batch) -> rusqlite::Result<()> {
    let (conversation, mut seq) = (conversation.as_str(), *after as i64);
    for (at, group) in writes {
        group.iter().try_for_each(|write| insert(db, conversation, *at as i64, write, &mut seq))?;
    }
    let touch = "UPDATE conversations SET touched = ?1 WHERE id = ?2 AND touched < ?1 - 1000";
    execute(db, touch, params![now() as i64, conversation])
}

fn insert(db: &Connection, conversation: &str, at: i64, write: &Write, seq: &mut i64) -> rusqlite::Result<()> {
    match write {
        Write::Record(job, record) => {
            *seq += 1;
            lists::note(db, conversation, record)?;
            let job = job.as_ref().map(JobId::as_str);
            let values = params![conversation, *seq, to_json(record)?, at, job, record.subject()];
            execute(db, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", values)
        }
        Write::Fact(fact) => insert_fact(db, conversation, fact),
        Write::Activity(change) => lists::start_change(db, conversation, at, change),
        Write::Setup(setup) => {
            setup.user_id.iter().try_for_each(|user| lists::adopt_changes(db, conversation, user))?;
            let values = params![to_json(setup)?, setup.user_id, conversation];
            execute(db, "UPDATE conversations SET setup = ?, user = ? WHERE id = ?", values)
        }
        Write::JobBegan { job, tool_use_id, durable } => execute(
            db,
            "INSERT INTO jobs (id, conversation, kind, tool_use_id, first_seq, durable, tainted)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, (SELECT tainted FROM conversations WHERE id = ?2))",
            params![job.as_str(), conversation, kind(job), tool_use_id, *seq + 1, durable],
        ),
        Write::JobEnded { job, failure, result } => {
            let values = params![*seq, failure.map(|class| class.to_string()), result, job.as_str()];
            execute(db, "UPDATE jobs SET last_seq = ?, failure = ?, result = ? WHERE id = ?", values)?;
            delete_replay(db, job)
        }
        Write::ReplayBegan(job, header) => delete_replay(db, job).and_then(|()| insert_part(db, job, 0, header)),
        Write::ReplayPart(job, position, part) => insert_part(db, job, *position, part),
        Write::Undoable(job, call, undoable) => {
            let values = params![call.as_str(), job.as_str(), to_json(&UndoState::Applied)?, to_json(undoable)?];
            execute(db, "INSERT OR REPLACE INTO undoable_calls VALUES (?, ?, ?, ?)", values)
        }
        Write::UndoState(call, state) => {
            execute(db, "UPDATE undoable_calls SET state = ? WHERE call = ?", params![to_json(state)?, call.as_str()])
        }
        Write::Value(key, Some(json)) => {
            execute(db, "INSERT OR REPLACE INTO stored_values VALUES (NULL, ?, ?, ?)", params![conversation, key, json])
        }
        Write::Value(key, None) => {
            execute(db, "DELETE FROM stored_values WHERE conversation = ? AND key = ?", params![conversation, key])
        }
        Write::Woke(job, woke) => execute(db, "UPDATE jobs SET woke = ? WHERE id = ?", params![woke, job.as_str()]),
        Write::Verdict(job, user, verdict) => {
            let values = params![job.as_str(), user, to_json(verdict)?];
            execute(db, "INSERT OR REPLACE INTO verdicts VALUES (NULL, ?, ?, ?)", values)
        }
        Write::PlanRows(question, rows) => rows.iter().try_for_each(|row| {
            let values = params![conversation, question.as_str(), row.row, to_json(row)?];
            execute(db, "INSERT INTO plan_rows VALUES (?, ?, ?, ?)", values)
        }),
    }
}

pub fn insert_fact(db: &Connection, conversation: &str, fact: &Fact) -> rusqlite::Result<()> {
    if fact.taints() {
        execute(db, "UPDATE conversations SET tainted = 1 WHERE id = ? AND NOT tainted", params![conversation])?;
    }
    if matches!(fact, Fact::Secret { .. }) {
        execute(db, "UPDATE conversations SET secret = 1 WHERE id = ?", params![conversation])?;
    }
    execute(db, "INSERT INTO facts VALUES (NULL, ?, ?)", params![conversation, to_json(fact)?])
}

fn insert_part(db: &Connection, job: &JobId, position: u32, part: &impl Serialize) -> rusqlite::Result<()> {
    let body = to_json(part)?;
    execute(db, "INSERT INTO replays VALUES (?, ?, ?, ?)", params![job.as_str(), position, hash(body.as_bytes()), body])
}

fn delete_replay(db: &Connection, job: &JobId) -> rusqlite::Result<()> {
    execute(db, "DELETE FROM replays WHERE job = ?", params![job.as_str()])
}

pub fn execute(db: &Connection, sql: &str, values: &[&dyn ToSql]) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute(values).map(drop)
}
