//! Finding jobs, and reading their records and their replay records.

use std::collections::HashMap;

use lz4_flex::frame::FrameDecoder;
use sluicegate_protocol::{CallId, ConversationId, FailureClass, PermissionId, Waiting};

use super::{Durability, Store, rows};
use crate::changes::hash;
use crate::json::from_bytes;
use crate::replay::Replay;
use crate::sql::{Row, Statement, sql};
use crate::{JobId, JournalError, Record, Result, now};

/// A job is running if it has no `wait`, and is done once it has a `last_seq`.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    pub conversation: ConversationId,
    pub tool_use_id: Option<String>,
    /// Stands for its request, if that is known.
    pub fingerprint: Option<i64>,
    pub durable: bool,
    /// Whether its conversation was when it began.
    pub tainted: bool,
    /// The turn that it began in or, once it is done, ended in.
    pub turn: u64,
    pub wait: Option<Wait>,
    pub is_detached: bool,
    pub first_seq: u64,
    pub last_seq: Option<u64>,
    pub failure: Option<FailureClass>,
}

/// Why a job has no task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub reason: Waiting,
    /// When it is woken at the latest, in milliseconds since the epoch.
    pub until: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum JobKey {
    Id(JobId),
    Made(CallId),
    Asked(PermissionId),
}

/// The waiting jobs that this process has to wake.
#[derive(Debug)]
pub struct Timers {
    pub waiting: u64,
    /// The conversations with a job whose time has come.
    pub due: Vec<ConversationId>,
    /// When the next one's does.
    pub next: Option<u64>,
}

impl Wait {
    /// For the next host that is given the job, or for this one once its conversation is opened.
    pub const FOR_A_HOST: Self = Self { reason: Waiting::Host, until: None };

    /// After a wake that failed.
    pub fn to_retry() -> Self {
        Self { reason: Waiting::Host, until: Some(now() + 1000) }
    }

    /// When its calls stop waiting for their backend.
    pub fn backend_until(self) -> Option<u64> {
        self.until.filter(|_| self.reason == Waiting::Backend)
    }
}

impl Store {
    /// A job, in any conversation.
    pub async fn job(&self, key: JobKey) -> Result<Option<Job>> {
        let by_subject = "(SELECT job FROM events WHERE subject = $1 ORDER BY subject LIMIT 1)";
        let query = match &key {
            JobKey::Id(job) => sql!(select("id = $1 AND kind = $2"), job.as_str(), rows::kind(job)),
            JobKey::Made(call) => sql!(select(&format!("id = coalesce({by_subject}, $1)")), call.as_str()),
            JobKey::Asked(question) => sql!(select(&format!("id = {by_subject}")), question.as_str()),
        };
        self.first(query, read).await
    }

    /// The latest jobs with this `toolUseId`, newest first.
    pub async fn jobs_named(&self, id: &ConversationId, tool_use_id: &str) -> Result<Vec<Job>> {
        let query = select("conversation = $1 AND tool_use_id = $2 ORDER BY number DESC LIMIT 100");
        self.all(sql!(query, id.as_str(), tool_use_id.as_bytes()), read).await
    }

    /// Newest first.
    pub async fn recent_runs(&self, limit: usize) -> Result<Vec<Job>> {
        self.all(sql!(select("kind = 'run' ORDER BY number DESC LIMIT $1"), limit), read).await
    }

    /// The durable runs that aren't over, newest first.
    pub async fn durable_runs(&self) -> Result<Vec<Job>> {
        self.all(sql!(select("kind = 'run' AND durable AND last_seq IS NULL ORDER BY number DESC")), read).await
    }

    /// The conversations whose owner died while a job was running, or while one waited that isn't durable.
    pub async fn interrupted(&self) -> Result<Vec<ConversationId>> {
        let query = format!(
            "SELECT DISTINCT conversation FROM jobs WHERE last_seq IS NULL AND (waiting IS NULL OR NOT durable)
                AND NOT EXISTS (SELECT 1 FROM conversations WHERE conversations.id = conversation AND {})",
            self.driver.dialect().is_claimed
        );
        self.all(sql!(query), |row| row.get::<String>(0).map(Into::into)).await
    }

    /// Hosts that share a database are alike, so each also wakes the jobs that have no owner.
    pub async fn timers(&self) -> Result<Timers> {
        let whose = match self.hosts() {
            Some(_) => format!("owner = $1 OR NOT {}", self.driver.dialect().has_live_owner),
            None => "owner = $1".into(),
        };
        let own = format!("EXISTS (SELECT 1 FROM conversations WHERE conversations.id = conversation AND ({whose}))");
        let queries = [
            format!("SELECT count(*) FROM jobs WHERE last_seq IS NULL AND waiting IS NOT NULL AND {own}"),
            format!("SELECT conversation FROM jobs WHERE wake_at <= $2 AND {own}"),
            format!("SELECT wake_at FROM jobs WHERE wake_at > $2 AND {own} ORDER BY wake_at LIMIT 1"),
        ];
        let now = now();
        let [waiting, due, next] = self.rows_of_each(queries.map(|query| sql!(query, self.name(), now))).await?;
        Ok(Timers {
            waiting: waiting[0].get(0)?,
            due: due.iter().map(|row| row.get::<String>(0).map(Into::into)).collect::<Result<_>>()?,
            next: next.first().map(|row| row.get(0)).transpose()?,
        })
    }

    /// Up to `most` detached jobs that are over, oldest first. Each is given once.
    pub async fn take_untold(&self, id: &ConversationId, most: usize) -> Result<Vec<Job>> {
        let untold = "conversation = $1 AND detached = 'untold' AND last_seq IS NOT NULL ORDER BY last_seq LIMIT $2";
        let jobs = self.all(sql!(select(untold), id.as_str(), most), read).await?;
        if jobs.is_empty() {
            return Ok(jobs);
        }
        let statements = jobs.iter().map(|job| tell(&job.id)).collect();
        let told = self.driver.write_as_owner(id, statements, Durability::ProcessDeath).await?;
        Ok(jobs.into_iter().zip(told).filter(|(_, rows)| !rows.is_empty()).map(|(job, _)| job).collect())
    }

    pub async fn mark_told(&self, job: &JobId) -> Result<()> {
        self.driver.write(vec![tell(job)], Durability::ProcessDeath).await.map(drop)
    }

    /// The exact inputs of a run's rows, by number.
    pub async fn row_inputs(&self, job: &JobId) -> Result<HashMap<u32, serde_json::Value>> {
        let query = sql!("SELECT number, body FROM row_inputs WHERE job = $1", job.as_str());
        let input = |row: &Row| Ok((row.get::<u64>(0)? as u32, row.parse(1, "a row's input")?));
        Ok(self.all(query, input).await?.into_iter().collect())
    }

    /// The record that asked a question.
    pub async fn question(&self, id: &PermissionId) -> Result<Option<Record>> {
        let query = sql!("SELECT body FROM events WHERE subject = $1", id.as_str());
        self.first(query, |row| row.parse(0, "a question")).await
    }

    /// A job's own records, in order.
    pub async fn job_records(&self, job: &Job) -> Result<Vec<Record>> {
        let query = sql!(
            "SELECT body, seq FROM events WHERE conversation = $1 AND seq BETWEEN $2 AND $3 AND job = $4 ORDER BY seq",
            job.conversation.as_str(),
            job.first_seq,
            job.last_seq.unwrap_or(u64::MAX),
            job.id.as_str(),
        );
        self.all(query, |row| row.parse(0, &format!("event {}", row.get::<u64>(1)?))).await
    }

    /// The records of these calls of a job, each call's in order.
    pub async fn call_records(&self, job: &JobId, calls: &[&CallId]) -> Result<Vec<Record>> {
        let query = "SELECT body FROM events WHERE subject = $1 AND job = $2 ORDER BY seq";
        let found =
            self.driver.read(calls.iter().map(|call| sql!(query, call.as_str(), job.as_str())).collect()).await?;
        found.iter().flatten().map(|row| row.parse(0, "a call")).collect()
    }

    /// The result of a job that is over, as JSON, if it was kept.
    pub async fn result(&self, job: &JobId) -> Result<Option<String>> {
        let query = sql!("SELECT result FROM jobs WHERE id = $1 AND result IS NOT NULL", job.as_str());
        self.first(query, |row| row.get(0)).await
    }

    /// A job's replay record. A part that is missing or altered is an error.
    pub async fn replay(&self, job: &JobId) -> Result<Option<Replay>> {
        let query = "SELECT body, position, checksum, compressed FROM replays WHERE job = $1 ORDER BY position";
        let mut replay: Option<Replay> = None;
        for (wanted, row) in (0u64..).zip(self.rows(sql!(query, job.as_str())).await?) {
            let what = "its record";
            let damaged = |why| JournalError::DamagedRecord { what: what.into(), why: format!("part {wanted} {why}") };
            if row.get::<u64>(1)? != wanted {
                return Err(damaged("is missing"));
            }
            let compressed = row.get::<Option<&[u8]>>(3)?;
            if row.get::<&[u8]>(2)? != hash(compressed.unwrap_or(row.get(0)?)) {
                return Err(damaged("fails its checksum"));
            }
            let expanded = compressed.map(|bytes| std::io::read_to_string(FrameDecoder::new(bytes))).transpose();
            let expanded = expanded.map_err(|_| damaged("can't be decompressed"))?;
            let body = expanded.as_ref().map_or(row.get(0)?, String::as_bytes);
            match &mut replay {
                None => replay = Some(Replay { header: from_bytes(body, || what.into())?, parts: Vec::new() }),
                Some(replay) => replay.parts.push(from_bytes(body, || what.into())?),
            }
        }
        Ok(replay)
    }

    /// The content of a large result that a job's replay record names.
    pub async fn replay_file(&self, job: &JobId, number: usize) -> Result<Vec<u8>> {
        let query = "SELECT content FROM replay_files WHERE job = $1 AND number = $2 ORDER BY position";
        let mut content = Vec::new();
        for row in self.rows(sql!(query, job.as_str(), number)).await? {
            content.extend_from_slice(row.get(0)?);
        }
        Ok(content)
    }

    /// How many wake checks are over, and how many of them skipped.
    pub async fn checks(&self, id: &ConversationId) -> Result<(u64, u64)> {
        let query = "SELECT count(woke), count(*) FILTER (WHERE NOT woke) FROM jobs WHERE conversation = $1";
        Ok(self.first(sql!(query, id.as_str()), |row| Ok((row.get(0)?, row.get(1)?))).await?.unwrap_or_default())
    }
}

pub(super) fn unfinished(id: &ConversationId) -> Statement {
    sql!(select("conversation = $1 AND last_seq IS NULL ORDER BY number"), id.as_str())
}

fn tell(job: &JobId) -> Statement {
    let tell =
        "UPDATE jobs SET detached = 'told' WHERE id = $1 AND detached = 'untold' AND last_seq IS NOT NULL RETURNING id";
    sql!(tell, job.as_str())
}

fn select(condition: &str) -> String {
    format!(
        "SELECT id, conversation, kind, tool_use_id, fingerprint, durable, tainted, turn, waiting, wake_at, first_seq,
            last_seq, failure, detached IS NOT NULL FROM jobs WHERE {condition}"
    )
}

pub(super) fn read(row: &Row) -> Result<Job> {
    let until = row.get(9)?;
    Ok(Job {
        id: rows::job_id(row.get(2)?, row.get(0)?),
        conversation: row.get::<String>(1)?.into(),
        tool_use_id: row.get::<Option<&[u8]>>(3)?.map(|id| String::from_utf8_lossy(id).into()),
        fingerprint: row.get(4)?,
        durable: row.get(5)?,
        tainted: row.get(6)?,
        turn: row.get(7)?,
        wait: row.get::<Option<&str>>(8)?.and_then(|reason| Some(Wait { reason: reason.parse().ok()?, until })),
        is_detached: row.get(13)?,
        first_seq: row.get(10)?,
        last_seq: row.get(11)?,
        failure: row.get::<Option<&str>>(12)?.and_then(|class| class.parse().ok()),
    })
}
