//! A conversation's writes, and the statements that store them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use lz4_flex::frame::FrameEncoder;
use serde::Serialize;
use sluicegate_gate::{Fact, Key};
use sluicegate_protocol::{Activity, CallId, ChangeOutcome, ConversationId, FailureClass, Open, PermissionId, PlanRow};

use super::{Durability, Store, Wait, lists, outbox, rows};
use crate::changes::hash;
use crate::replay::{Entry, Header, Part};
use crate::sql::{Statement, Value, insert, json, sql, values};
use crate::{JobId, JournalError, Outcome, Record, Result, UndoState, Undoable, Verdict, now};

/// How much of a large result one row holds.
const CHUNK_BYTES: u64 = 4 << 20;
/// A part of a replay record is written four times: to the log and the file, and to both again when it is erased.
const COMPRESSED_FROM: usize = 64 << 10;

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "most writes are records")]
pub enum Write {
    /// It gets the conversation's next `seq`.
    Record(Option<JobId>, Record),
    Fact(Fact),
    /// A change starts. Its outcome is taken from the record that settles its call.
    Activity(Box<Activity>),
    /// The records that a change names. It follows that change's `Activity`.
    ChangedRecords(CallId, Vec<Key>),
    Setup(Box<Open>),
    TurnStarted,
    JobBegan {
        job: JobId,
        tool_use_id: Option<String>,
        fingerprint: Option<i64>,
        durable: bool,
    },
    /// It waits without a task or, with nothing, runs again.
    JobWaits(JobId, Option<Wait>),
    /// It outlasts its turn, and the model is to be told how it ends.
    JobDetached(JobId),
    /// The exact input of a row that may be deferred, in the place of any that it had.
    RowInput(JobId, u32, serde_json::Value),
    /// Deletes its replay record and its rows' inputs too.
    JobEnded {
        job: JobId,
        failure: Option<FailureClass>,
        result: Option<String>,
    },
    /// Starts a replay record, in the place of any that the job had.
    ReplayBegan(JobId, Box<Header>),
    /// Parts are numbered from 1.
    ReplayPart(JobId, u32, Part),
    /// The content of the large result with this number.
    ReplayFile(JobId, usize, Arc<File>),
    PlanRows(PermissionId, Vec<PlanRow>),
    /// It counts as applied, and takes the place of what the call had.
    Undoable(JobId, CallId, Arc<Undoable>),
    UndoState(CallId, UndoState),
    /// JSON, or nothing to remove the key.
    Value(String, Option<String>),
    /// A wake check is over, and wakes the model or doesn't.
    Woke(JobId, bool),
    /// For this user, in the place of any earlier one on the same run.
    Verdict(JobId, String, Verdict),
}

/// One conversation's writes, in order, each group with its time.
#[derive(Debug)]
pub struct Batch {
    pub conversation: ConversationId,
    /// The `seq` of the last record before them.
    pub after: u64,
    pub writes: Vec<(u64, Arc<[Write]>)>,
}

/// A batch as statements. Its records and its facts go in one each.
#[derive(Default)]
struct Transaction<'a> {
    conversation: &'a str,
    seq: u64,
    events: Vec<Vec<Value>>,
    facts: Vec<Vec<Value>>,
    is_tainted: bool,
    /// It holds more than what opening the conversation again writes.
    is_use: bool,
    statements: Vec<Statement>,
}

impl Store {
    /// Stores the batch whole or not at all.
    pub async fn append(&self, Batch { conversation, after, writes }: Batch, durability: Durability) -> Result<()> {
        let mut transaction = Transaction { conversation: conversation.as_str(), seq: after, ..Default::default() };
        for (at, group) in &writes {
            for write in group.iter() {
                transaction.add(*at, write)?;
                transaction.statements.extend(outbox::enqueue(&self.webhooks, conversation.as_str(), *at, write));
            }
        }
        let last_seq = transaction.seq;
        self.driver.append(&conversation, transaction.finish(), durability).await?;
        if last_seq > after {
            self.driver.announce(&conversation, Some(last_seq));
        }
        Ok(())
    }
}

impl Transaction<'_> {
    fn add(&mut self, at: u64, write: &Write) -> Result<()> {
        let conversation = self.conversation;
        self.is_use |= !matches!(write, Write::Fact(Fact::Ahead { .. }) | Write::JobWaits(..));
        let statements = match write {
            Write::Record(job, record) => {
                self.seq += 1;
                let job = job.as_ref().map(JobId::as_str);
                self.events.push(values![conversation, self.seq, at, job, record.subject(), json(record)]);
                Vec::from_iter(update_lists(conversation, at, record))
            }
            Write::Fact(fact) => {
                self.facts.push(values![conversation, json(fact)]);
                let taints = fact.taints() && !std::mem::replace(&mut self.is_tainted, true);
                let marks = [taints.then_some("tainted"), matches!(fact, Fact::Secret { .. }).then_some("secret")];
                let mark = |it| sql!(format!("UPDATE conversations SET {it} = true WHERE id = $1"), conversation);
                marks.into_iter().flatten().map(mark).collect()
            }
            Write::Activity(change) => start_change(conversation, at, change).into(),
            Write::ChangedRecords(call, records) => {
                let add = "INSERT INTO changed_records SELECT $1, id, conversation FROM activity
                    WHERE call = $2 AND outcome = 'running' ON CONFLICT DO NOTHING";
                records.iter().map(|record| sql!(add, record.to_string(), call.as_str())).collect()
            }
            Write::Setup(setup) => vec![
                sql!(
                    "UPDATE activity SET user_id = $2 WHERE $2 IS NOT NULL
                    AND conversation = (SELECT id FROM conversations WHERE id = $1 AND conversations.user_id IS NULL)",
                    conversation,
                    setup.user_id.as_deref(),
                ),
                sql!(
                    "UPDATE conversations SET setup = $2, user_id = $3, tenant = $4 WHERE id = $1",
                    conversation,
                    json(setup),
                    setup.user_id.as_deref(),
                    setup.tenant.as_deref(),
                ),
            ],
            Write::TurnStarted => vec![sql!("UPDATE conversations SET turn = turn + 1 WHERE id = $1", conversation)],
            Write::JobBegan { job, tool_use_id, fingerprint, durable } => vec![sql!(
                "INSERT INTO jobs (id, conversation, kind, tool_use_id, fingerprint, first_seq, durable, tainted, turn)
                SELECT $1, id, $3, $4, $5, $6, $7, tainted, turn FROM conversations WHERE id = $2",
                job.as_str(),
                conversation,
                rows::kind(job),
                tool_use_id.as_deref().map(str::as_bytes),
                *fingerprint,
                self.seq + 1,
                *durable,
            )],
            Write::JobWaits(job, wait) => vec![sql!(
                "UPDATE jobs SET waiting = $2, wake_at = $3 WHERE id = $1 AND last_seq IS NULL",
                job.as_str(),
                wait.map(|wait| wait.reason.to_string()),
                wait.and_then(|wait| wait.until),
            )],
            Write::JobDetached(job) => {
                vec![sql!("UPDATE jobs SET detached = 'untold' WHERE id = $1 AND detached IS NULL", job.as_str())]
            }
            Write::RowInput(job, row, input) => vec![sql!(
                "INSERT INTO row_inputs VALUES ($1, $2, $3) ON CONFLICT (job, number) DO UPDATE SET body = $3",
                job.as_str(),
                *row,
                json(input),
            )],
            Write::JobEnded { job, failure, result } => vec![
                sql!(
                    "UPDATE jobs SET last_seq = $2, failure = $3, result = $4, waiting = NULL, wake_at = NULL,
                        turn = (SELECT turn FROM conversations WHERE id = $5) WHERE id = $1",
                    job.as_str(),
                    self.seq,
                    failure.map(|class| class.to_string()),
                    result.as_deref(),
                    conversation,
                ),
                sql!("DELETE FROM replays WHERE job = $1", job.as_str()),
                sql!("DELETE FROM replay_files WHERE job = $1", job.as_str()),
                sql!("DELETE FROM row_inputs WHERE job = $1", job.as_str()),
            ],
            Write::ReplayBegan(job, header) => {
                vec![sql!("DELETE FROM replays WHERE job = $1", job.as_str()), replay_part(job, 0, header, 0)]
            }
            Write::ReplayPart(job, position, part) => {
                vec![replay_part(job, *position, part, part.entries.iter().map(Entry::bytes).sum())]
            }
            Write::ReplayFile(job, number, file) => {
                replay_file(job, *number, file).map_err(|error| JournalError::Backend(Arc::new(error)))?
            }
            Write::PlanRows(question, rows) => Vec::from_iter(insert(
                "plan_rows (conversation, question, number, body)",
                rows.iter().map(|row| values![conversation, question.as_str(), row.row, json(row)]),
            )),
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
            // Each of these two gets a new id, which is how the newest is known.
            Write::Value(key, body) => {
                let delete = "DELETE FROM stored_values WHERE conversation = $1 AND key = $2";
                let row = body.as_deref().map(|body| values![conversation, key.as_bytes(), body]);
                let add = insert("stored_values (conversation, key, body)", row);
                [sql!(delete, conversation, key.as_bytes())].into_iter().chain(add).collect()
            }
            Write::Verdict(job, user, verdict) => vec![
                sql!("DELETE FROM verdicts WHERE job = $1", job.as_str()),
                sql!(
                    "INSERT INTO verdicts (job, user_id, body) VALUES ($1, $2, $3)",
                    job.as_str(),
                    &**user,
                    json(verdict)
                ),
            ],
            Write::Woke(job, woke) => vec![sql!("UPDATE jobs SET woke = $2 WHERE id = $1", job.as_str(), *woke)],
        };
        self.statements.extend(statements);
        Ok(())
    }

    fn finish(mut self) -> Vec<Statement> {
        self.statements.extend(insert("events (conversation, seq, at, job, subject, body)", self.events));
        self.statements.extend(insert("facts (conversation, body)", self.facts));
        if self.is_use {
            let touch = "UPDATE conversations SET touched = $2 WHERE id = $1 AND abs(touched - $2) > 1000";
            self.statements.push(sql!(touch, self.conversation, now()));
        }
        self.statements
    }
}

/// An earlier attempt that is still listed as running was cut off.
pub fn start_change(conversation: &str, at: u64, change: &Activity) -> [Statement; 2] {
    let add = "INSERT INTO activity (conversation, user_id, call, tool, at, outcome, body)
        SELECT id, user_id, $2, $3, $4, 'running', $5 FROM conversations WHERE id = $1";
    [
        settle_change(&change.call_id, ChangeOutcome::Uncertain),
        sql!(add, conversation, change.call_id.as_str(), change.tool.as_str(), at, json(change)),
    ]
}

/// What a record changes in the tables that are kept for lists.
pub fn update_lists(conversation: &str, at: u64, record: &Record) -> Option<Statement> {
    match record {
        Record::CallSettled { call, outcome, .. } if call.is_change() => Some(settle_change(&call.id, outcome.into())),
        Record::QuestionAsked { request, .. } => Some(sql!(
            "INSERT INTO open_questions VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
            conversation,
            request.permission_id.as_str(),
            request.expires_at,
            at,
            lists::roles_of(request),
        )),
        Record::QuestionClosed { resolved, .. } => Some(sql!(
            "DELETE FROM open_questions WHERE conversation = $1 AND question = $2",
            conversation,
            resolved.permission_id.as_str(),
        )),
        _ => None,
    }
}

fn settle_change(call: &CallId, outcome: ChangeOutcome) -> Statement {
    sql!("UPDATE activity SET outcome = $2 WHERE call = $1 AND outcome = 'running'", call.as_str(), outcome.to_string())
}

/// `bytes` is about how large the part is.
fn replay_part(job: &JobId, position: u32, part: &impl Serialize, bytes: usize) -> Statement {
    let add = "INSERT INTO replays (job, position, checksum, body, compressed) VALUES ($1, $2, $3, $4, $5)";
    if bytes < COMPRESSED_FROM {
        let body = json(part);
        return sql!(add, job.as_str(), position, hash(body.as_bytes()), body, None::<Vec<u8>>);
    }
    let mut encoder = FrameEncoder::new(Vec::new());
    serde_json::to_writer(&mut encoder, part).expect("a part is JSON, and is written to memory");
    let compressed = encoder.finish().expect("it is written to memory");
    sql!(add, job.as_str(), position, hash(&compressed), "", compressed)
}

fn replay_file(job: &JobId, number: usize, file: &File) -> std::io::Result<Vec<Statement>> {
    let add = "INSERT INTO replay_files VALUES ($1, $2, $3, $4)";
    let mut statements = vec![sql!("DELETE FROM replay_files WHERE job = $1 AND number = $2", job.as_str(), number)];
    let bytes = file.metadata()?.len();
    for start in (0..bytes).step_by(CHUNK_BYTES as usize) {
        let mut chunk = vec![0; CHUNK_BYTES.min(bytes - start) as usize];
        file.read_exact_at(&mut chunk, start)?;
        statements.push(sql!(add, job.as_str(), number, start, chunk));
    }
    Ok(statements)
}

impl From<&Outcome> for ChangeOutcome {
    fn from(outcome: &Outcome) -> Self {
        match outcome.answer_bytes() {
            Some(_) => Self::Done,
            None if outcome.is_uncertain() => Self::Uncertain,
            None => Self::Failed,
        }
    }
}
