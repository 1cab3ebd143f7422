//! The journal in SQLite: one file in the data directory, or none.

mod append;
mod change_sets;
mod conversations;
mod expiry;
mod file;
mod format2;
mod jobs;
mod json;
mod lists;
mod owner;
mod thread;
mod tokens;
mod undoable;
mod values;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use sluicegate_protocol::{Activity, CallId, ConversationId, ListedConversation, PermissionId, RowList};

use self::file::Identity;
use self::owner::Owner;
use self::thread::ConnectionThread;
use crate::checkpoint::Checkpoint;
use crate::replay::Replay;
use crate::{
    ActivityFilter, Batch, Claimed, Durability, Expiry, Job, JobId, JobKey, JournalError, Page, Position, Record,
    Result, Store, StoredRecord, Token, UndoState, Undoable, Verdict,
};

/// The fields are dropped in this order: the last connection to close must be able to write, to empty the WAL, and
/// only then may other processes take over.
pub struct Sqlite {
    reader: Option<ConnectionThread>,
    writer: ConnectionThread,
    identity: Arc<Option<Identity>>,
    /// What the writer is set to.
    durability: Arc<parking_lot::Mutex<Option<Durability>>>,
    owner: Arc<Owner>,
    /// Scrubs that wait in the queue together are done once.
    needs_scrub: Arc<AtomicBool>,
}

impl From<rusqlite::Error> for JournalError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Backend(Arc::new(error))
    }
}

impl Sqlite {
    /// Opens the journal in `data_dir`, or one in memory, and migrates it. This blocks.
    pub fn open(data_dir: Option<&Path>) -> Result<Self> {
        let file::Opened { writer, reader, identity, owner, .. } = file::open(data_dir)?;
        let start =
            |name, db| ConnectionThread::start(name, db).map_err(|error| JournalError::Backend(Arc::new(error)));
        Ok(Self {
            reader: reader.map(|db| start("sluicegate-reads", db)).transpose()?,
            writer: start("sluicegate-writes", writer)?,
            identity: Arc::new(identity),
            durability: Arc::default(),
            owner: Arc::new(owner),
            needs_scrub: Arc::default(),
        })
    }

    /// For copying the journal in `data_dir`, which no other process may be using. This blocks.
    pub(crate) fn read_alone<T>(data_dir: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let file::Opened { mut writer, others, owner: _owner, .. } = file::open(Some(data_dir))?;
        if let Some(process) = others.into_iter().next() {
            return Err(JournalError::CopyInUse { path: data_dir.into(), process });
        }
        // One that starts now can't write.
        let locked = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        read(&locked)
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.reader.as_ref().unwrap_or(&self.writer).run(|db| query(db)).await
    }

    /// A checkpoint is only a cache, so failing to save one fails nothing else.
    async fn save(&self, id: &ConversationId, checkpoint: Option<Checkpoint>) {
        let (id, Some(checkpoint)) = (id.clone(), checkpoint) else { return };
        self.write(Durability::ProcessDeath, move |db| conversations::save_checkpoint(db, &id, &checkpoint)).await.ok();
    }

    /// One transaction.
    async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        change: impl FnOnce(&mut Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (identity, current) = (self.identity.clone(), self.durability.clone());
        let write = move |db: &mut Connection| {
            if *current.lock() != Some(durability) {
                db.execute_batch(match durability {
                    Durability::ProcessDeath => "PRAGMA synchronous = NORMAL",
                    Durability::PowerCut => "PRAGMA synchronous = FULL",
                })?;
                *current.lock() = Some(durability);
            }
            let mut transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&mut transaction)?;
            identity.iter().try_for_each(Identity::check)?;
            transaction.commit()?;
            Ok(value)
        };
        self.writer.run(write).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn create(&self, id: &ConversationId) -> Result<()> {
        let id = id.clone();
        self.write(Durability::ProcessDeath, move |db| conversations::create(db, &id)).await
    }

    async fn last_seq(&self, id: &ConversationId) -> Result<Option<u64>> {
        let id = id.clone();
        self.read(move |db| conversations::last_seq(db, &id)).await
    }

    async fn claim(&self, id: &ConversationId) -> Result<Claimed> {
        let (claimed, loaded, owner) = (id.clone(), id.clone(), self.owner.clone());
        self.write(Durability::ProcessDeath, move |db| conversations::claim(db, &claimed, &owner)).await?;
        // A long history is read beside the writer, not ahead of everyone's commits.
        let (claimed, checkpoint) = self.read(move |db| conversations::load(db, &loaded)).await?;
        self.save(id, checkpoint).await;
        Ok(claimed)
    }

    async fn release(&self, id: &ConversationId) -> Result<()> {
        let released = id.clone();
        self.save(id, self.read(move |db| conversations::due_checkpoint(db, &released)).await.unwrap_or(None)).await;
        let (id, owner) = (id.clone(), self.owner.clone());
        self.write(Durability::ProcessDeath, move |db| conversations::release(db, &id, &owner)).await
    }

    async fn append(&self, batches: Vec<Batch>, durability: Durability) -> Vec<Result<()>> {
        let count = batches.len();
        let outcomes = self.write(durability, move |db| append::batches(db, &batches)).await;
        outcomes.unwrap_or_else(|error| vec![Err(error); count])
    }

    async fn records(&self, id: &ConversationId, after: u64, page: Page) -> Result<Vec<StoredRecord>> {
        let id = id.clone();
        self.read(move |db| conversations::records(db, &id, after, page)).await
    }

    async fn job(&self, key: JobKey) -> Result<Option<Job>> {
        self.read(move |db| jobs::find(db, &key)).await
    }

    async fn job_records(&self, job: &Job) -> Result<Vec<Record>> {
        let job = job.clone();
        self.read(move |db| jobs::records(db, &job)).await
    }

    async fn result(&self, job: &JobId) -> Result<Option<String>> {
        let job = job.clone();
        self.read(move |db| jobs::result(db, &job)).await
    }

    async fn recent_runs(&self, limit: usize) -> Result<Vec<Job>> {
        self.read(move |db| jobs::recent_runs(db, limit)).await
    }

    async fn durable_runs(&self) -> Result<Vec<Job>> {
        self.read(jobs::durable_runs).await
    }

    async fn with_jobs_to_close(&self) -> Result<Vec<ConversationId>> {
        self.read(jobs::with_jobs_to_close).await
    }

    async fn runs_at_work(&self) -> Result<Vec<Job>> {
        self.read(jobs::runs_at_work).await
    }

    async fn replay(&self, job: &JobId) -> Result<Option<Replay>> {
        let job = job.clone();
        self.read(move |db| jobs::replay(db, &job)).await
    }

    async fn plan_rows(&self, id: &ConversationId, question: &PermissionId, after: u32, page: Page) -> Result<RowList> {
        let (id, question) = (id.clone(), question.clone());
        self.read(move |db| conversations::plan_rows(db, &id, &question, after, page)).await
    }

    async fn undo_states(&self, job: &JobId) -> Result<HashMap<CallId, UndoState>> {
        let job = job.clone();
        self.read(move |db| undoable::states(db, &job)).await
    }

    async fn undoable(&self, call: &CallId) -> Result<Option<Undoable>> {
        let call = call.clone();
        self.read(move |db| undoable::get(db, &call)).await
    }

    async fn value_sizes(&self, id: &ConversationId) -> Result<Vec<(String, u64)>> {
        let id = id.clone();
        self.read(move |db| values::sizes(db, &id)).await
    }

    async fn value(&self, id: &ConversationId, key: &str) -> Result<Option<String>> {
        let (id, key) = (id.clone(), key.to_owned());
        self.read(move |db| values::get(db, &id, &key)).await
    }

    async fn checks(&self, id: &ConversationId) -> Result<(u64, u64)> {
        let id = id.clone();
        self.read(move |db| jobs::checks(db, &id)).await
    }

    async fn verdicts(&self, user: &str, limit: usize) -> Result<Vec<Verdict>> {
        let user = user.to_owned();
        self.read(move |db| values::verdicts(db, &user, limit)).await
    }

    async fn add_token(&self, hash: [u8; 32], token: Token) -> Result<()> {
        self.write(Durability::ProcessDeath, move |db| tokens::add(db, &hash, &token)).await
    }

    async fn token(&self, hash: [u8; 32]) -> Result<Option<Token>> {
        self.read(move |db| tokens::find(db, &hash)).await
    }

    async fn conversations(&self, user: Option<&str>, after: &str, limit: usize) -> Result<Vec<ListedConversation>> {
        let (user, after) = (user.map(str::to_owned), after.to_owned());
        self.read(move |db| lists::conversations(db, user.as_deref(), &after, limit)).await
    }

    async fn activity(&self, filter: ActivityFilter) -> Result<Vec<(Position, Activity)>> {
        self.read(move |db| lists::activity(db, &filter)).await
    }

    async fn delete(&self, id: &ConversationId) -> Result<bool> {
        let (id, owner) = (id.clone(), self.owner.clone());
        self.write(Durability::PowerCut, move |db| match conversations::claim(db, &id, &owner) {
            Err(JournalError::NoConversation(_)) => Ok(false),
            claimed => claimed.and_then(|()| expiry::delete(db, &id)).map(|()| true),
        })
        .await
    }

    async fn scrub(&self) -> Result<()> {
        let is_needed = self.needs_scrub.clone();
        is_needed.store(true, Relaxed);
        let scrub = move |db: &mut Connection| match is_needed.swap(false, Relaxed) {
            true => expiry::scrub(db).inspect_err(|_| is_needed.store(true, Relaxed)),
            false => Ok(()),
        };
        self.writer.run(scrub).await
    }

    async fn expire(&self, expiry: Expiry) -> Result<Vec<ConversationId>> {
        let (expiry, mut expired) = (Arc::new(expiry), Vec::new());
        let rules = expiry.clone();
        // One transaction each, so that other conversations get to write in between.
        for candidate in self.read(move |db| expiry::candidates(db, &rules)).await? {
            let (id, rules, owner) = (candidate.clone(), expiry.clone(), self.owner.clone());
            match self.write(Durability::ProcessDeath, move |db| expiry::expire(db, &id, &rules, &owner)).await? {
                expiry::Fate::Expired => expired.push(candidate),
                expiry::Fate::Spared => {}
                expiry::Fate::NoneIsDue => break,
            }
        }
        Ok(expired)
    }

    async fn close(&self) -> Result<()> {
        self.writer.run(|db| Ok(db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)).await
    }
}
