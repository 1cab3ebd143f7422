//! The driver for SQLite: one file in the data directory, or none.

mod file;
mod format1;
mod owner;
mod statements;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};
use sluicegate_protocol::ConversationId;
use tokio::sync::oneshot;

use self::file::Identity;
use self::owner::{Owner, process_of};
use self::thread::ConnectionThread;
use crate::driver::{Dialect, Driver, Rows};
use crate::sql::{Statement, sql};
use crate::{Durability, JournalError, Ownership, Result};

const DIALECT: Dialect = Dialect {
    has_live_owner: "is_live(owner)",
    is_claimed: "is_live(owner)",
    for_update: "",
    space: Some((
        "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
        "PRAGMA incremental_vacuum",
    )),
};

/// The fields are dropped in this order: the last connection to close must be able to write, to empty the WAL, and
/// only then may other processes take over.
pub struct Sqlite {
    reader: Option<ConnectionThread>,
    writer: ConnectionThread,
    queued: Arc<Mutex<Vec<QueuedWrite>>>,
    identity: Arc<Option<Identity>>,
    data_dir: Option<PathBuf>,
    owner: Arc<Owner>,
}

struct QueuedWrite {
    statements: Vec<Statement>,
    durability: Durability,
    reply: oneshot::Sender<Result<Rows>>,
}

impl From<rusqlite::Error> for JournalError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Backend(Arc::new(error))
    }
}

impl Sqlite {
    pub fn open(data_dir: Option<&Path>) -> Result<Self> {
        let file::Opened { writer, reader, identity, owner, .. } = file::open(data_dir)?;
        let start = |name, db| {
            owner.register(&db)?;
            ConnectionThread::start(name, db).map_err(|error| JournalError::Backend(Arc::new(error)))
        };
        Ok(Self {
            reader: reader.map(|db| start("sluicegate-reads", db)).transpose()?,
            writer: start("sluicegate-writes", writer)?,
            queued: Arc::default(),
            identity: Arc::new(identity),
            data_dir: data_dir.and_then(|path| std::path::absolute(path).ok()),
            owner,
        })
    }

    /// For copying the journal in `data_dir`, which no other process may be using. This blocks.
    pub fn read_alone<T>(data_dir: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let file::Opened { mut writer, others, owner: _owner, .. } = file::open(Some(data_dir))?;
        if let Some(process) = others.into_iter().next() {
            return Err(JournalError::CopyInUse { path: data_dir.into(), process });
        }
        // One that starts now can't write.
        let locked = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        read(&locked)
    }
}

#[async_trait]
impl Driver for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn name(&self) -> String {
        self.owner.name.clone()
    }

    fn is_healthy(&self) -> bool {
        self.identity.iter().all(|identity| identity.check().is_ok())
    }

    async fn read(&self, statements: Vec<Statement>) -> Result<Rows> {
        let read = move |db: &mut Connection| Ok(statements::run(&*db.transaction()?, &statements)?);
        self.reader.as_ref().unwrap_or(&self.writer).run(read).await
    }

    /// Writes that are queued together share one commit.
    async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<Rows> {
        let (reply, replied) = oneshot::channel();
        self.queued.lock().push(QueuedWrite { statements, durability, reply });
        let queued = self.queued.clone();
        let identity = self.identity.clone();
        self.writer.send(move |db| {
            let writes = std::mem::take(&mut *queued.lock());
            match commit(db, &writes, &identity) {
                Ok(outcomes) => writes.into_iter().zip(outcomes).for_each(|(write, rows)| drop(write.reply.send(rows))),
                Err(error) => writes.into_iter().for_each(|write| drop(write.reply.send(Err(error.clone())))),
            }
        });
        replied.await.unwrap_or(Err(JournalError::Closed))
    }

    async fn claim(&self, id: &ConversationId) -> Result<Arc<Ownership>> {
        let claim = "UPDATE conversations SET owner = iif(is_live(owner), owner, $2) WHERE id = $1 RETURNING owner";
        let found = self.write(vec![sql!(claim, id.as_str(), self.name())], Durability::ProcessDeath).await?;
        match found[0].first().map(|row| row.get::<&str>(0)).transpose()? {
            Some(owner) if owner == self.owner.name => Ok(Arc::new(Ownership::new(None))),
            Some(owner) => Err(JournalError::InUse { id: id.clone(), process: process_of(owner) }),
            None => Err(JournalError::NoConversation(id.clone())),
        }
    }

    async fn release(&self, id: &ConversationId, next_owner: Option<String>) -> Result<()> {
        let release = "UPDATE conversations SET owner = $3 WHERE id = $1 AND owner = $2";
        self.write(vec![sql!(release, id.as_str(), self.name(), next_owner)], Durability::ProcessDeath).await.map(drop)
    }

    async fn scrub(&self) -> Result<()> {
        let Some(folder) = self.data_dir.clone() else { return Ok(()) };
        self.writer.run(move |db| file::scrub(db, &folder)).await
    }

    async fn close(&self) -> Result<()> {
        self.writer.run(|db| Ok(db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)).await
    }
}

/// One write's failure doesn't fail another, unless it ends the whole transaction, as a full disk does.
fn commit(db: &mut Connection, writes: &[QueuedWrite], identity: &Option<Identity>) -> Result<Vec<Result<Rows>>> {
    db.execute_batch(match writes.iter().map(|write| write.durability).max() {
        None => return Ok(Vec::new()),
        Some(Durability::ProcessDeath) => "PRAGMA synchronous = NORMAL",
        Some(Durability::PowerCut) => "PRAGMA synchronous = FULL",
    })?;
    let mut transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut outcomes = Vec::new();
    for write in writes {
        if writes.len() == 1 {
            outcomes.push(Ok(statements::run(&transaction, &write.statements)?));
            break;
        }
        let savepoint = transaction.savepoint()?;
        match statements::run(&savepoint, &write.statements) {
            Ok(rows) => outcomes.push(savepoint.commit().map(|()| Ok(rows))?),
            Err(error) if savepoint.is_autocommit() => return Err(error.into()),
            Err(error) => outcomes.push(savepoint.finish().map(|()| Err(error.into()))?),
        }
    }
    identity.iter().try_for_each(Identity::check)?;
    transaction.commit()?;
    Ok(outcomes)
}
