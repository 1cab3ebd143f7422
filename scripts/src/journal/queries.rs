//! Reading the journal.

use rusqlite::{OptionalExtension, Params, params};
use sluicegate_gate::History;
use sluicegate_protocol::{CallId, ConversationId, Event, FailureClass, Open, PermissionId, RunId};

use super::{Journal, JournalError, from_json, now};
use crate::error::Result;

/// A job is a run or a direct call: what a request starts, and a `toolUseId` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Run,
    Call,
}

pub struct JobRow {
    pub id: String,
    pub conversation: ConversationId,
    pub kind: JobKind,
    pub tool_use_id: Option<String>,
    pub first_seq: u64,
    pub last_seq: Option<u64>,
    pub failure: Option<FailureClass>,
}

pub struct StoredEvent {
    pub seq: u64,
    pub json: String,
}

impl StoredEvent {
    pub(crate) fn parse(&self) -> Result<Event> {
        Ok(from_json(&self.json).map_err(JournalError::from)?)
    }
}

impl JobKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Call => "call",
        }
    }
}

impl Journal {
    /// Adds a conversation, unless it is there.
    pub fn create(&self, id: &ConversationId) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO conversations VALUES (?, '{}', NULL, ?)";
        Ok(self.store.write(false, |db| db.execute(insert, params![id.as_str(), now() as i64]).map(drop))?)
    }

    pub fn setup(&self, id: &ConversationId) -> Result<Option<Open>> {
        let query = "SELECT setup FROM conversations WHERE id = ?";
        Ok(self
            .store
            .read(|db| db.query_row(query, [id.as_str()], |row| from_json(row.get_ref(0)?.as_str()?)).optional())?)
    }

    pub fn last_seq(&self, id: &ConversationId) -> Result<u64> {
        let query = "SELECT coalesce(max(seq), 0) FROM events WHERE conversation = ?";
        Ok(self.store.read(|db| db.query_row(query, [id.as_str()], |row| row.get::<_, i64>(0)))? as u64)
    }

    pub fn history(&self, id: &ConversationId) -> Result<History> {
        Ok(self.store.read(|db| {
            let mut history = History::default();
            let mut query = db.prepare_cached("SELECT body FROM facts WHERE conversation = ? ORDER BY id")?;
            let mut rows = query.query([id.as_str()])?;
            while let Some(row) = rows.next()? {
                history.apply(&from_json(row.get_ref(0)?.as_str()?)?);
            }
            Ok(history)
        })?)
    }

    /// The events with a `seq` above `after`, up to and with `until`.
    pub fn events(&self, id: &ConversationId, after: u64, until: u64) -> Result<Vec<Event>> {
        self.stored_events(id, after, until)?.iter().map(StoredEvent::parse).collect()
    }

    /// As [`Self::events`], unparsed.
    pub fn stored_events(&self, id: &ConversationId, after: u64, until: u64) -> Result<Vec<StoredEvent>> {
        let query = "SELECT seq, body FROM events WHERE conversation = ? AND seq > ? AND seq <= ? ORDER BY seq";
        let [after, until] = [after, until].map(|seq| i64::try_from(seq).unwrap_or(i64::MAX));
        let event = |row: &rusqlite::Row| Ok(StoredEvent { seq: row.get::<_, i64>(0)? as u64, json: row.get(1)? });
        Ok(self
            .store
            .read(|db| db.prepare_cached(query)?.query_map(params![id.as_str(), after, until], event)?.collect())?)
    }

    /// The stored result of the job that `tool_use_id` started. The inner `None` is a job with no end on record.
    pub fn result_of<T: serde::de::DeserializeOwned>(
        &self,
        id: &ConversationId,
        kind: JobKind,
        tool_use_id: &str,
    ) -> Result<Option<Option<T>>> {
        let query = "SELECT result FROM jobs WHERE conversation = ? AND kind = ? AND tool_use_id = ?";
        let result = |row: &rusqlite::Row| row.get_ref(0)?.as_str_or_null()?.map(from_json).transpose();
        Ok(self.store.read(|db| {
            db.prepare_cached(query)?.query_row([id.as_str(), kind.name(), tool_use_id], result).optional()
        })?)
    }

    /// Whether the conversation ever asked this question.
    pub fn was_asked(&self, id: &ConversationId, question: &PermissionId) -> Result<bool> {
        let query = "SELECT 1 FROM events WHERE conversation = ?1 AND instr(body, ?2) AND body ->> 'permissionId' = ?2 ORDER BY seq DESC";
        Ok(self.store.read(|db| db.prepare_cached(query)?.exists([id.as_str(), question.as_str()]))?)
    }

    /// The run or direct call that a call belongs to, if the conversation made it.
    pub fn job_of(&self, id: &ConversationId, call: &CallId) -> Result<Option<JobRow>> {
        Ok(self.jobs("id = ? AND conversation = ?", [crate::run::job_id(call).as_str(), id.as_str()])?.pop())
    }

    pub fn conversation_of(&self, call: &CallId) -> Result<Option<ConversationId>> {
        Ok(self.jobs("id = ?", [crate::run::job_id(call)])?.pop().map(|job| job.conversation))
    }

    pub fn run(&self, id: &RunId) -> Result<Option<JobRow>> {
        Ok(self.jobs("id = ? AND kind = 'run'", [id.as_str()])?.pop())
    }

    /// Newest first.
    pub fn recent_runs(&self, limit: usize) -> Result<Vec<JobRow>> {
        self.jobs("kind = 'run' ORDER BY rowid DESC LIMIT ?", [i64::try_from(limit).unwrap_or(i64::MAX)])
    }

    pub fn unfinished(&self, id: &ConversationId) -> Result<Vec<JobRow>> {
        self.jobs("conversation = ? AND last_seq IS NULL", [id.as_str()])
    }

    pub fn all_unfinished(&self) -> Result<Vec<JobRow>> {
        self.jobs("last_seq IS NULL", [])
    }

    fn jobs(&self, condition: &str, values: impl Params) -> Result<Vec<JobRow>> {
        let query = format!(
            "SELECT id, conversation, kind, tool_use_id, first_seq, last_seq, failure FROM jobs WHERE {condition}"
        );
        let job = |row: &rusqlite::Row| {
            Ok(JobRow {
                id: row.get(0)?,
                conversation: row.get::<_, String>(1)?.into(),
                kind: if row.get_ref(2)?.as_str()? == JobKind::Run.name() { JobKind::Run } else { JobKind::Call },
                tool_use_id: row.get(3)?,
                first_seq: row.get::<_, i64>(4)? as u64,
                last_seq: row.get::<_, Option<i64>>(5)?.map(|seq| seq as u64),
                failure: row.get_ref(6)?.as_str_or_null()?.and_then(|class| class.parse().ok()),
            })
        };
        Ok(self.store.read(|db| db.prepare_cached(&query)?.query_map(values, job)?.collect())?)
    }
}
