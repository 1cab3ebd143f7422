//! Finding jobs.

use sluicegate_protocol::ConversationId;
use tokio_postgres::Row;

use super::statement::{Statement, sql};
use crate::json::parse;
use crate::rows::{self, CALL, RUN};
use crate::{Job, JobKey, Record, Result};

const COLUMNS: &str = "id, conversation, kind, tool_use_id, first_seq, last_seq, failure, durable, tainted";
/// Of a job's conversation, with this host's name as `$1`.
const NO_OTHER_OWNER: &str = "NOT EXISTS (SELECT FROM conversations JOIN hosts ON name = owner
    WHERE conversations.id = jobs.conversation AND name <> $1 AND is_live(hosts))";

fn select(condition: &str) -> String {
    format!("SELECT {COLUMNS} FROM jobs WHERE {condition}")
}

pub fn find(key: &JobKey) -> Statement {
    let by_use = |conversation: &ConversationId, kind: &str, id: &str| {
        sql!(select("conversation = $1 AND kind = $2 AND tool_use_id = $3"), conversation.as_str(), kind, id.as_bytes())
    };
    let by_subject = "(SELECT job FROM events WHERE subject = $1 ORDER BY subject LIMIT 1)";
    match key {
        JobKey::Id(job) => sql!(select("id = $1 AND kind = $2"), job.as_str(), rows::kind(job)),
        JobKey::Made(call) => sql!(select(&format!("id = coalesce({by_subject}, $1)")), call.as_str()),
        JobKey::Asked(question) => sql!(select(&format!("id = {by_subject}")), question.as_str()),
        JobKey::RunFor { conversation, tool_use_id } => by_use(conversation, RUN, tool_use_id),
        JobKey::CallFor { conversation, tool_use_id } => by_use(conversation, CALL, tool_use_id),
    }
}

pub fn recent_runs(limit: usize) -> Statement {
    sql!(select("kind = 'run' ORDER BY number DESC LIMIT $1"), limit)
}

pub fn durable_runs() -> Statement {
    sql!(select("kind = 'run' AND durable AND last_seq IS NULL ORDER BY number DESC"))
}

pub fn unfinished(id: &ConversationId) -> Statement {
    sql!(select("conversation = $1 AND last_seq IS NULL ORDER BY number"), id.as_str())
}

pub fn with_jobs_to_close(host: String) -> Statement {
    sql!(
        format!("SELECT DISTINCT conversation FROM jobs WHERE last_seq IS NULL AND NOT durable AND {NO_OTHER_OWNER}"),
        host
    )
}

/// The durable runs that no other host has, each with its last record.
pub fn runs_left(host: String) -> Statement {
    let query = format!(
        "SELECT {COLUMNS}, (SELECT body FROM events WHERE conversation = jobs.conversation AND job = jobs.id ORDER BY seq DESC LIMIT 1)
        FROM jobs WHERE last_seq IS NULL AND durable AND kind = 'run' AND {NO_OTHER_OWNER}"
    );
    sql!(query, host)
}

/// For a row of [`runs_left`]. The server's own JSON functions refuse a record that holds a NUL.
pub fn is_at_work(row: &Row) -> bool {
    match row.get::<_, Option<&str>>(9).map(parse) {
        Some(Ok(Record::RunUpdated(run))) => run.waiting.is_none(),
        Some(Ok(Record::QuestionAsked { .. }) | Err(_)) => false,
        _ => true,
    }
}

pub fn read(found: &[Row]) -> Result<Vec<Job>> {
    let job = |row: &Row| {
        Ok(Job {
            id: rows::job_id(row.try_get(2)?, row.try_get(0)?),
            conversation: row.try_get::<_, String>(1)?.into(),
            tool_use_id: row.try_get::<_, Option<&[u8]>>(3)?.map(|id| String::from_utf8_lossy(id).into()),
            first_seq: row.try_get::<_, i64>(4)? as u64,
            last_seq: row.try_get::<_, Option<i64>>(5)?.map(|seq| seq as u64),
            failure: row.try_get::<_, Option<&str>>(6)?.and_then(|class| class.parse().ok()),
            durable: row.try_get(7)?,
            tainted: row.try_get(8)?,
        })
    };
    found.iter().map(job).collect()
}
