//! The pool of connections. It rides out a short outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::{Failure, with_causes};
use super::statements::pipeline;
use super::{Address, PostgresOptions};
use crate::sql::{Row, Statement, sql};
use crate::{JournalError, Result};

/// How long work waits for a database that is away, and for one that doesn't answer. After that it fails at once.
const PATIENCE: Duration = Duration::from_secs(30);
pub const RETRY: Duration = Duration::from_millis(200);

pub struct Database {
    pub address: Address,
    pub tls: MakeRustlsConnect,
    /// Where its connections live, so that a caller needs no runtime of its own.
    pub runtime: Handle,
    pool: Pool,
    settings: Arc<str>,
    away_since: Mutex<Option<Instant>>,
}

/// Whether statements that may have been committed can be sent again.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Safe,
    Unsafe,
}

impl Database {
    pub fn new(address: Address, options: &PostgresOptions, runtime: Handle) -> Result<Arc<Self>> {
        // A host that freezes in a transaction must not keep its locks past its lease.
        let settings: Arc<str> = format!(
            "SET search_path = sluicegate; SET default_transaction_isolation = 'read committed'; SET jit = off;
            SET idle_in_transaction_session_timeout = {};
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
            options.lease.as_millis()
        )
        .into();
        let (tls, theirs) = (address.tls()?, settings.clone());
        let set_up = Hook::async_fn(move |client: &mut deadpool_postgres::ClientWrapper, _| {
            let settings = theirs.clone();
            Box::pin(async move { client.batch_execute(&settings).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(Manager::new(address.config.clone(), tls.clone()));
        let pool = pool.max_size(options.connections).post_create(set_up).build().expect("it has no timeouts");
        Ok(Arc::new(Self { address, tls, runtime, pool, settings, away_since: Mutex::default() }))
    }

    /// For a connection that isn't the pool's.
    pub async fn set_up(&self, client: &Client) -> Result<()> {
        Ok(client.batch_execute(&self.settings).await?)
    }

    /// Call it on [`Self::runtime`].
    pub async fn connection(&self) -> Result<Object, String> {
        match tokio::time::timeout(PATIENCE, self.pool.get()).await {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)))) => {
                Err(with_causes(&error))
            }
            Ok(Err(other)) => Err(other.to_string()),
            Err(_) => Err("no connection answered in time".into()),
        }
    }

    /// For a read, or a write that does no harm twice.
    pub async fn rows(self: &Arc<Self>, statement: Statement) -> Result<Vec<Row>> {
        Ok(self.run(vec![statement], Repeat::Safe).await?.remove(0))
    }

    /// Runs them in one transaction, and gives the rows of each. It goes on even if the caller stops waiting.
    pub async fn run(self: &Arc<Self>, statements: Vec<Statement>, repeat: Repeat) -> Result<Vec<Vec<Row>>, Failure> {
        let running = self.runtime.spawn(self.clone().persist(statements, repeat));
        running.await.unwrap_or(Err(Failure::Other(JournalError::Closed)))
    }

    async fn persist(
        self: Arc<Self>,
        mut statements: Vec<Statement>,
        repeat: Repeat,
    ) -> Result<Vec<Vec<Row>>, Failure> {
        let (began, count, mut ever_in_doubt) = (Instant::now(), statements.len(), false);
        if count > 1 {
            statements.insert(0, sql!("BEGIN"));
            statements.push(sql!("COMMIT"));
        }
        loop {
            match self.attempt(&statements).await {
                Err(Failure::Away { why, in_doubt }) => {
                    ever_in_doubt |= in_doubt;
                    let since = began.min(*self.away_since.lock().get_or_insert_with(Instant::now));
                    if since.elapsed() > PATIENCE || ever_in_doubt && repeat == Repeat::Unsafe {
                        return Err(Failure::Away { why, in_doubt: ever_in_doubt });
                    }
                }
                Err(Failure::Conflict(_)) if began.elapsed() < PATIENCE => {}
                // This attempt was rolled back, but an earlier one may yet have been committed.
                Err(Failure::Conflict(error) | Failure::Other(error)) if ever_in_doubt => {
                    return Err(Failure::Away { why: error.to_string(), in_doubt: true });
                }
                outcome => {
                    *self.away_since.lock() = None;
                    return outcome.map(|rows| rows.into_iter().skip(usize::from(count > 1)).take(count).collect());
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn attempt(&self, statements: &[Statement]) -> Result<Vec<Vec<Row>>, Failure> {
        let client = self.connection().await.map_err(|why| Failure::Away { why, in_doubt: false })?;
        let silent = |_| Err(Failure::Away { why: "it didn't answer in time".into(), in_doubt: true });
        let outcome = tokio::time::timeout(PATIENCE, pipeline(&client, statements)).await.unwrap_or_else(silent);
        if matches!(outcome, Err(Failure::Away { .. })) {
            drop(Object::take(client));
        }
        outcome
    }
}
