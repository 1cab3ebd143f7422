//! The interface that a back end implements.
//!
//! A round trip may take a millisecond or more. So each method is one trip and one transaction, loading a conversation
//! takes two, and a call that only reads waits for none.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use sluicegate_gate::{Fact, History};
use sluicegate_protocol::{
    Activity, CallId, ConversationId, FailureClass, ListedConversation, Open, PermissionId, PlanRow, RowList,
};

use crate::changes::ChangeSets;
use crate::replay::{Header, Part, Replay};
use crate::{
    ActivityFilter, Hosts, JobId, Position, Record, Result, StoredRecord, Tenure, UndoState, Undoable, Verdict,
};

#[async_trait]
pub trait Store: ChangeSets {
    /// Absent unless hosts can reach each other through it.
    fn hosts(&self) -> Option<&dyn Hosts> {
        None
    }

    /// Adds a conversation, unless it is there. It keeps the taint and the mark of secrets that its id last had.
    async fn create(&self, id: &ConversationId) -> Result<()>;

    /// The `seq` of its last record, or nothing if there is no such conversation.
    async fn last_seq(&self, id: &ConversationId) -> Result<Option<u64>>;

    /// Makes this store the conversation's one writer, and loads it.
    async fn claim(&self, id: &ConversationId) -> Result<Claimed>;

    async fn release(&self, id: &ConversationId) -> Result<()>;

    /// Stores each batch whole or not at all, and says which. One batch's failure doesn't fail another.
    async fn append(&self, batches: Vec<Batch>, durability: Durability) -> Vec<Result<()>>;

    /// The records after `after`, in order. They stop short of a damaged one, which is an error if it comes first.
    async fn records(&self, id: &ConversationId, after: u64, page: Page) -> Result<Vec<StoredRecord>>;

    /// A job, in any conversation unless `key` names one.
    async fn job(&self, key: JobKey) -> Result<Option<Job>>;

    /// A job's own records, in order.
    async fn job_records(&self, job: &Job) -> Result<Vec<Record>>;

    /// The stored result of a job that has a `toolUseId` and is over, as JSON.
    async fn result(&self, job: &JobId) -> Result<Option<String>>;

    /// Newest first.
    async fn recent_runs(&self, limit: usize) -> Result<Vec<Job>>;

    /// The durable runs that aren't over, newest first.
    async fn durable_runs(&self) -> Result<Vec<Job>>;

    /// The conversations with a job that is neither over nor durable.
    async fn with_jobs_to_close(&self) -> Result<Vec<ConversationId>>;

    /// The durable runs that aren't over, and whose last record doesn't say that they wait.
    async fn runs_at_work(&self) -> Result<Vec<Job>>;

    /// A job's replay record. A part that is missing or altered is an error.
    async fn replay(&self, job: &JobId) -> Result<Option<Replay>>;

    /// The rows after `after`. A question with no plan has none.
    async fn plan_rows(&self, id: &ConversationId, question: &PermissionId, after: u32, page: Page) -> Result<RowList>;

    /// Where each call of a job stands that its backend can take back.
    async fn undo_states(&self, job: &JobId) -> Result<HashMap<CallId, UndoState>>;

    async fn undoable(&self, call: &CallId) -> Result<Option<Undoable>>;

    /// Each stored value's key and size in bytes, the least recently written first.
    async fn value_sizes(&self, id: &ConversationId) -> Result<Vec<(String, u64)>>;

    /// As JSON.
    async fn value(&self, id: &ConversationId, key: &str) -> Result<Option<String>>;

    /// How many wake checks are over, and how many of them skipped.
    async fn checks(&self, id: &ConversationId) -> Result<(u64, u64)>;

    /// Newest first.
    async fn verdicts(&self, user: &str, limit: usize) -> Result<Vec<Verdict>>;

    /// Keeps a person's token by its hash, until it or its conversation expires.
    async fn add_token(&self, hash: [u8; 32], token: Token) -> Result<()>;

    /// Nothing for one that has expired.
    async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>>;

    /// In the order of their ids' bytes, starting after `after`.
    async fn conversations(&self, user: Option<&str>, after: &str, limit: usize) -> Result<Vec<ListedConversation>>;

    /// Newest first.
    async fn activity(&self, filter: ActivityFilter) -> Result<Vec<(Position, Activity)>>;

    /// Deletes a conversation that no other writer has, and says whether it was there.
    async fn delete(&self, id: &ConversationId) -> Result<bool>;

    /// Leaves nothing of deleted conversations in the files that this store keeps itself.
    async fn scrub(&self) -> Result<()>;

    /// Deletes the conversations that are due and that nobody has claimed, and says which.
    async fn expire(&self, expiry: Expiry) -> Result<Vec<ConversationId>>;

    /// Leaves the stored data fit to be copied, and free for other hosts. It can still be read afterwards.
    async fn close(&self) -> Result<()>;
}

/// What a commit has to survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    ProcessDeath,
    PowerCut,
}

#[derive(Debug)]
pub enum Write {
    /// It gets the conversation's next `seq`.
    Record(Option<JobId>, Record),
    Fact(Fact),
    /// A change starts. Its outcome is taken from the record that settles its call.
    Activity(Box<Activity>),
    Setup(Box<Open>),
    JobBegan {
        job: JobId,
        tool_use_id: Option<String>,
        durable: bool,
    },
    /// Deletes its replay record too.
    JobEnded {
        job: JobId,
        failure: Option<FailureClass>,
        result: Option<String>,
    },
    /// Starts a replay record, in the place of any that the job had.
    ReplayBegan(JobId, Box<Header>),
    /// Parts are numbered from 1.
    ReplayPart(JobId, u32, Part),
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

/// How much one read returns. It always has room for one item.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub count: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub struct Claimed {
    pub tenure: Arc<Tenure>,
    pub setup: Open,
    pub history: History,
    /// Oldest first.
    pub unfinished: Vec<Job>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: JobId,
    pub conversation: ConversationId,
    pub tool_use_id: Option<String>,
    pub durable: bool,
    /// Whether its conversation was when it began.
    pub tainted: bool,
    pub first_seq: u64,
    /// Absent until it is over.
    pub last_seq: Option<u64>,
    pub failure: Option<FailureClass>,
}

#[derive(Clone, Debug)]
pub enum JobKey {
    Id(JobId),
    Made(CallId),
    Asked(PermissionId),
    RunFor { conversation: ConversationId, tool_use_id: String },
    CallFor { conversation: ConversationId, tool_use_id: String },
}

/// What a person's token opens, and until when.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub conversation: ConversationId,
    pub expires_at: u64,
    /// Who holds it.
    pub by: Option<String>,
}

/// Which conversations are due. Times are milliseconds since the epoch.
#[derive(Clone, Debug)]
pub struct Expiry {
    /// Those last used before this.
    pub unused_since: u64,
    /// And then, oldest first, as many as it takes to come under this size, if deleting makes the store smaller.
    pub max_bytes: u64,
    /// But none that was used after this,
    pub spare_used_since: u64,
    /// that changed a file after this,
    pub spare_changed_since: u64,
    /// that has an unfinished job and was used after this,
    pub spare_waiting_since: u64,
    /// or that is among these.
    pub spare: Vec<ConversationId>,
}
