//! The driver for PostgreSQL, which several hosts can share.
//!
//! It has a thread of its own, so that a busy host still renews its lease.

mod address;
mod certificates;
mod connection;
mod connector;
mod database;
mod driver;
mod failure;
mod format;
mod forwarding;
mod import;
mod lease;
mod parameters;
mod pool;
mod pooler;
mod presence;
mod statements;
mod tls;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::Object;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::address::Address;
use self::database::Database;
use self::presence::Presence;
use crate::sql::sql;
use crate::sqlite::Sqlite;
use crate::{JournalError, Notice, Result};

/// How long work waits for a database that is away, and for one that doesn't answer. After that it fails at once.
const PATIENCE: Duration = Duration::from_secs(30);
/// A server that takes longer than this over a trivial statement is taken to be gone.
const PROMPTLY: Duration = Duration::from_secs(5);
/// How long a host that is leaving tries to say so.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct PostgresOptions {
    pub lease: Duration,
    /// In the pool. There is one more, for the lease.
    pub connections: usize,
}

pub struct Postgres {
    host: Arc<Presence>,
    notices: tokio::sync::Mutex<mpsc::UnboundedReceiver<Notice>>,
    leaving: CancellationToken,
    /// Absent only while it is dropped.
    runtime: Option<Runtime>,
}

impl Postgres {
    /// Connects, migrates the journal, and takes a lease. This blocks.
    pub fn open(address: Address, options: &PostgresOptions) -> Result<Self> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("sluicegate-postgres").enable_all().build();
        let runtime = runtime.map_err(|error| JournalError::Backend(Arc::new(error)))?;
        let db = match Database::new(address, options, runtime.handle().clone()) {
            Ok(db) => db,
            Err(error) => return Err(error).inspect_err(|_| runtime.shutdown_background()),
        };
        let (sender, notices) = mpsc::unbounded_channel();
        let host = Arc::new(Presence::new(db, options.lease, sender));
        let this = Self { host, notices: notices.into(), leaving: CancellationToken::new(), runtime: Some(runtime) };
        this.block_on(async || {
            let mut connection = this.first_connection().await?;
            format::migrate(&mut connection).await?;
            this.host.lease.renew(&mut connection).await
        })?;
        let (host, leaving) = (this.host.clone(), this.leaving.clone());
        this.db().runtime.spawn(async move { leaving.run_until_cancelled(host.keep_up()).await });
        Ok(this)
    }

    fn db(&self) -> &Arc<Database> {
        &self.host.db
    }

    async fn first_connection(&self) -> Result<Object<pool::Source>> {
        let address = &self.db().connector.address;
        let away = |why: String| JournalError::Away(format!("{address}: {why}{}", connector::advice(&why)));
        self.db().pool.get().await.map_err(away)
    }

    /// Gives up the lease, so that nobody has to wait for it to run out.
    async fn leave(&self) -> Result<()> {
        if self.leaving.is_cancelled() {
            return Ok(());
        }
        self.leaving.cancel();
        let (host, name) = (self.host.clone(), self.host.lease.name());
        host.lease.give_up();
        let leave = async move {
            host.send_news().await;
            host.db.rows(sql!("DELETE FROM hosts WHERE name = $1", name)).await.map(drop)
        };
        let left = self.db().runtime.spawn(async { tokio::time::timeout(SHUTDOWN_TIMEOUT, leave).await }).await;
        left.ok().and_then(Result::ok).unwrap_or_else(|| Err(JournalError::Away("it didn't answer in time".into())))
    }

    fn block_on<T: Send>(&self, work: impl AsyncFnOnce() -> T + Send) -> T {
        on_a_thread(|| self.db().runtime.block_on(work()))
    }
}

/// Copies the SQLite journal of `data_dir` to a database, and gives the number of rows in each table. This blocks.
pub fn import(data_dir: &Path, to: Address, options: &PostgresOptions) -> Result<Vec<(String, u64)>> {
    let to = Postgres::open(to, options)?;
    let copy =
        |from: &_| to.db().runtime.block_on(async { import::copy(from, &mut *to.first_connection().await?).await });
    on_a_thread(|| Sqlite::read_alone(data_dir, copy))
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if !self.host.lease.name().is_empty() {
            self.block_on(async || self.leave().await.ok());
        }
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Tokio won't block on a thread that is in a runtime already, as the caller's may be.
fn on_a_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
