//! Reading jobs, their records and their replay records.

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use sluicegate_protocol::ConversationId;

use super::conversations::body;
use super::json::from_bytes;
use crate::replay::Replay;
use crate::rows::{self, CALL, RUN, kind};
use crate::{Job, JobId, JobKey, Record, Result};

pub fn find(db: &Connection, key: &JobKey) -> Result<Option<Job>> {
    let by_subject = |id: &str| select(db, "id = coalesce((SELECT job FROM events WHERE subject = ?1), ?1)", [id]);
    let by_use = |conversation: &ConversationId, kind, id: &str| {
        select(db, "conversation = ? AND kind = ? AND tool_use_id = ?", [conversation.as_str(), kind, id])
    };
    let mut found = match key {
        JobKey::Id(job) => select(db, "id = ? AND kind = ?", [job.as_str(), kind(job)]),
        JobKey::Made(call) => by_subject(call.as_str()),
        JobKey::Asked(question) => select(db, "id = (SELECT job FROM events WHERE subject = ?)", [question.as_str()]),
        JobKey::RunFor { conversation, tool_use_id } => by_use(conversation, RUN, tool_use_id),
        JobKey::CallFor { conversation, tool_use_id } => by_use(conversation, CALL, tool_use_id),
    }?;
    Ok(found.pop())
}

pub fn recent_runs(db: &Connection, limit: usize) -> Result<Vec<Job>> {
    select(db, "kind = 'run' ORDER BY rowid DESC LIMIT ?", [i64::try_from(limit).unwrap_or(i64::MAX)])
}

pub fn durable_runs(db: &Connection) -> Result<Vec<Job>> {
    select(db, "kind = 'run' AND durable AND last_seq IS NULL ORDER BY rowid DESC", [])
}

pub fn unfinished(db: &Connection, id: &ConversationId) -> Result<Vec<Job>> {
    select(db, "conversation = ? AND last_seq IS NULL ORDER BY rowid", [id.as_str()])
}

pub fn with_jobs_to_close(db: &Connection) -> Result<Vec<ConversationId>> {
    let mut query = db.prepare("SELECT DISTINCT conversation FROM jobs WHERE last_seq IS NULL AND NOT durable")?;
    Ok(query.query_map([], |row| row.get::<_, String>(0).map(Into::into))?.collect::<rusqlite::Result<_>>()?)
}

pub fn runs_at_work(db: &Connection) -> Result<Vec<Job>> {
    let waits = "SELECT iif(json_valid(body), coalesce(body ->> '$.runUpdated.waiting', body -> '$.questionAsked'), '')
        FROM events WHERE conversation = jobs.conversation AND job = jobs.id ORDER BY seq DESC LIMIT 1";
    select(db, &format!("last_seq IS NULL AND durable AND kind = 'run' AND ({waits}) IS NULL"), [])
}

pub fn result(db: &Connection, job: &JobId) -> Result<Option<String>> {
    let mut query = db.prepare_cached("SELECT result FROM jobs WHERE id = ?")?;
    Ok(query.query_row([job.as_str()], |row| row.get(0)).optional()?.flatten())
}

pub fn records(db: &Connection, job: &Job) -> Result<Vec<Record>> {
    let query = "SELECT body, seq FROM events WHERE conversation = ? AND seq BETWEEN ? AND ? AND job = ? ORDER BY seq";
    let last = job.last_seq.map_or(i64::MAX, |seq| seq as i64);
    let record = |row: &Row| {
        let seq: i64 = row.get(1)?;
        from_bytes(body(row)?, || format!("event {seq}"))
    };
    let values = params![job.conversation.as_str(), job.first_seq as i64, last, job.id.as_str()];
    db.prepare_cached(query)?.query_and_then(values, record)?.collect()
}

pub fn replay(db: &Connection, job: &JobId) -> Result<Option<Replay>> {
    let mut query =
        db.prepare_cached("SELECT body, position, checksum FROM replays WHERE job = ? ORDER BY position")?;
    let (mut parts, mut replay) = (query.query([job.as_str()])?, None);
    while let Some(row) = parts.next()? {
        rows::add_part(&mut replay, row.get(1)?, &row.get::<_, Vec<u8>>(2)?, body(row)?)?;
    }
    Ok(replay)
}

fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Job>> {
    let columns = "id, conversation, kind, tool_use_id, first_seq, last_seq, failure, durable, tainted";
    let job = |row: &Row| {
        Ok(Job {
            id: rows::job_id(row.get_ref(2)?.as_str()?, row.get(0)?),
            conversation: row.get::<_, String>(1)?.into(),
            tool_use_id: row.get(3)?,
            first_seq: row.get::<_, i64>(4)? as u64,
            last_seq: row.get::<_, Option<i64>>(5)?.map(|seq| seq as u64),
            failure: row.get_ref(6)?.as_str_or_null()?.and_then(|class| class.parse().ok()),
            durable: row.get(7)?,
            tainted: row.get(8)?,
        })
    };
    let mut query = db.prepare_cached(&format!("SELECT {columns} FROM jobs WHERE {condition}"))?;
    Ok(query.query_map(values, job)?.collect::<rusqlite::Result<_>>()?)
}

pub fn checks(db: &Connection, id: &ConversationId) -> Result<(u64, u64)> {
    let query = "SELECT count(woke), count(*) FILTER (WHERE NOT woke) FROM jobs WHERE conversation = ?";
    Ok(db.query_row(query, [id.as_str()], |row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as u64)))?)
}
