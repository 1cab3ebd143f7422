//! Storing a conversation's writes, behind its fence.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;
use sluicegate_gate::Fact;
use sluicegate_protocol::{CallId, ChangeOutcome, ConversationId};
use tokio_postgres::Row;

use super::Postgres;
use super::database::Repeat;
use super::failure::Failure;
use super::statement::{Statement, column, json, sql};
use crate::changes::hash;
use crate::{Batch, JobId, JournalError, Record, Result, UndoState, Write, now, rows};

/// A batch as statements. Its records and facts go in one each.
struct Commit<'a> {
    conversation: &'a str,
    seq: u64,
    records: Vec<(u64, Option<&'a JobId>, &'a Record)>,
    facts: Vec<String>,
    is_tainted: bool,
    statements: Vec<Statement>,
}

impl Postgres {
    pub(super) async fn append_batch(&self, Batch { conversation, after, writes }: &Batch) -> Result<()> {
        let (records, facts, is_tainted, statements) = Default::default();
        let mut commit =
            Commit { conversation: conversation.as_str(), seq: *after, records, facts, is_tainted, statements };
        for (at, group) in writes {
            group.iter().for_each(|write| commit.add(*at, write));
        }
        let last_seq = commit.seq;
        self.fenced(conversation, commit.finish(*after), Repeat::Safe).await?;
        if last_seq > *after {
            self.host.announce(conversation, Some(last_seq));
        }
        Ok(())
    }

    /// Runs statements as the conversation's owner. With [`Repeat::Safe`] the commit is numbered, which is what makes
    /// it safe, so only the journal's one writer may ask for that. It then gives no rows.
    pub(super) async fn fenced(
        &self,
        id: &ConversationId,
        mut statements: Vec<Statement>,
        repeat: Repeat,
    ) -> Result<Vec<Vec<Row>>> {
        let lost = || JournalError::Lost(id.clone());
        let holding = self.host.lease.holding(id).ok_or_else(lost)?;
        let number = (repeat == Repeat::Safe).then(|| holding.commits.load(Relaxed) + 1);
        let (host, epoch) = (holding.host.as_str(), holding.epoch);
        statements.insert(0, sql!("SELECT fence($1, $2, $3, $4, $5)", id.as_str(), host, epoch, number, now()));
        match (self.db().run(statements, repeat).await, number) {
            (Ok(_) | Err(Failure::StoredAlready), Some(number)) => {
                holding.commits.store(number, Relaxed);
                Ok(Vec::new())
            }
            (Ok(mut rows), None) => Ok(rows.split_off(1)),
            // If this host can't tell what is stored, the conversation has to be loaded again.
            (Err(Failure::Fenced), _) | (Err(Failure::Away { in_doubt: true, .. }), Some(_)) => {
                holding.tenure.end();
                Err(lost())
            }
            (Err(failure), _) => Err(failure.into()),
        }
    }
}

impl<'a> Commit<'a> {
    fn add(&mut self, at: u64, write: &'a Write) {
        let conversation = self.conversation;
        let statements = match write {
            Write::Record(job, record) => {
                self.seq += 1;
                self.records.push((at, job.as_ref(), record));
                return self.statements.extend(listed(conversation, record));
            }
            Write::Fact(fact) => return self.add_fact(fact),
            Write::Activity(change) => vec![
                // An earlier attempt was cut off.
                settle(&change.call_id, ChangeOutcome::Uncertain),
                sql!(
                    "INSERT INTO activity (conversation, user_id, call, tool, at, outcome, body)
                    SELECT id, user_id, $2, $3, $4, 'running', $5 FROM conversations WHERE id = $1",
                    conversation,
                    change.call_id.as_str(),
                    change.tool.as_str(),
                    at,
                    json(change),
                ),
            ],
            Write::Setup(setup) => vec![
                sql!(
                    "UPDATE activity SET user_id = $2 WHERE $2::text IS NOT NULL
                    AND conversation = (SELECT id FROM conversations WHERE id = $1 AND conversations.user_id IS NULL)",
                    conversation,
                    setup.user_id.as_deref(),
                ),
                sql!(
                    "UPDATE conversations SET setup = $2, user_id = $3 WHERE id = $1",
                    conversation,
                    json(setup),
                    setup.user_id.as_deref(),
                ),
            ],
            Write::JobBegan { job, tool_use_id, durable } => vec![sql!(
                "INSERT INTO jobs (id, conversation, kind, tool_use_id, first_seq, durable, tainted)
                SELECT $1, id, $3, $4, $5, $6, tainted FROM conversations WHERE id = $2",
                job.as_str(),
                conversation,
                rows::kind(job),
                tool_use_id.as_deref().map(str::as_bytes),
                self.seq + 1,
                *durable,
            )],
            Write::JobEnded { job, failure, result } => vec![sql!(
                "WITH replay AS (DELETE FROM replays WHERE job = $1)
                UPDATE jobs SET last_seq = $2, failure = $3, result = $4 WHERE id = $1",
                job.as_str(),
                self.seq,
                failure.map(|class| class.to_string()),
                result.as_deref(),
            )],
            Write::ReplayBegan(job, header) => {
                vec![sql!("DELETE FROM replays WHERE job = $1", job.as_str()), part(job, 0, header)]
            }
            Write::ReplayPart(job, position, body) => vec![part(job, *position, body)],
            Write::PlanRows(question, rows) => vec![sql!(
                "INSERT INTO plan_rows SELECT $1, $2, * FROM unnest($3::bigint[], $4::text[])",
                conversation,
                question.as_str(),
                column(rows, |row| row.row),
                column(rows, json),
            )],
            Write::Undoable(job, call, undoable) => vec![sql!(
                "INSERT INTO undoable_calls VALUES ($1, $2, $3, $4)
                ON CONFLICT (call) DO UPDATE SET job = $2, state = $3, body = $4",
                call.as_str(),
                job.as_str(),
                json(&UndoState::Applied),
                json(undoable),
            )],
            Write::UndoState(call, state) => {
                vec![sql!("UPDATE undoable_calls SET state = $2 WHERE call = $1", call.as_str(), json(state))]
            }
            Write::Value(key, Some(body)) => vec![sql!(
                "INSERT INTO stored_values (conversation, key, body) VALUES ($1, $2, $3)
                ON CONFLICT (conversation, key) DO UPDATE SET id = excluded.id, body = excluded.body",
                conversation,
                key.as_bytes(),
                body.as_str(),
            )],
            Write::Value(key, None) => {
                vec![sql!(
                    "DELETE FROM stored_values WHERE conversation = $1 AND key = $2",
                    conversation,
                    key.as_bytes()
                )]
            }
            Write::Woke(job, woke) => vec![sql!("UPDATE jobs SET woke = $2 WHERE id = $1", job.as_str(), *woke)],
            Write::Verdict(job, user, verdict) => vec![sql!(
                "INSERT INTO verdicts (job, user_id, body) VALUES ($1, $2, $3)
                ON CONFLICT (job) DO UPDATE SET id = excluded.id, user_id = $2, body = $3",
                job.as_str(),
                user.as_str(),
                json(verdict),
            )],
        };
        self.statements.extend(statements);
    }

    fn add_fact(&mut self, fact: &Fact) {
        let conversation = self.conversation;
        if fact.taints() && !std::mem::replace(&mut self.is_tainted, true) {
            self.statements
                .push(sql!("UPDATE conversations SET tainted = true WHERE id = $1 AND NOT tainted", conversation));
        }
        if matches!(fact, Fact::Secret { .. }) {
            self.statements.push(sql!("UPDATE conversations SET secret = true WHERE id = $1", conversation));
        }
        self.facts.push(json(fact));
    }

    fn finish(self, after: u64) -> Vec<Statement> {
        let Self { conversation, records, facts, mut statements, .. } = self;
        if !records.is_empty() {
            statements.push(sql!(
                "INSERT INTO events SELECT $1, $2 + number, at, job, subject, body
                FROM unnest($3::bigint[], $4::text[], $5::text[], $6::text[]) WITH ORDINALITY new (at, job, subject, body, number)",
                conversation,
                after,
                column(&records, |(at, ..)| *at),
                column(&records, |(_, job, _)| job.map(JobId::as_str)),
                column(&records, |(.., record)| record.subject()),
                column(&records, |(.., record)| json(record)),
            ));
        }
        if !facts.is_empty() {
            statements.push(sql!(
                "INSERT INTO facts (conversation, body) SELECT $1, unnest($2::text[])",
                conversation,
                facts
            ));
        }
        statements
    }
}

/// What a record changes in the tables that are kept for lists.
fn listed(conversation: &str, record: &Record) -> Option<Statement> {
    match record {
        Record::CallSettled { call, outcome, .. } if call.is_change() => Some(settle(&call.id, outcome.of_change())),
        Record::QuestionAsked { request, .. } => Some(sql!(
            "INSERT INTO open_questions VALUES ($1, $2, $3) ON CONFLICT (conversation, question) DO UPDATE SET expires_at = $3",
            conversation,
            request.permission_id.as_str(),
            request.expires_at,
        )),
        Record::QuestionClosed { resolved, .. } => Some(sql!(
            "DELETE FROM open_questions WHERE conversation = $1 AND question = $2",
            conversation,
            resolved.permission_id.as_str(),
        )),
        _ => None,
    }
}

fn settle(call: &CallId, outcome: ChangeOutcome) -> Statement {
    sql!("UPDATE activity SET outcome = $2 WHERE call = $1 AND outcome = 'running'", call.as_str(), outcome.to_string())
}

fn part(job: &JobId, position: u32, part: &impl Serialize) -> Statement {
    let body = json(part);
    sql!("INSERT INTO replays VALUES ($1, $2, $3, $4)", job.as_str(), position, hash(body.as_bytes()), body)
}
