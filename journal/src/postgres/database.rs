//! Runs transactions on the pool, and rides out a short outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::connector::Connector;
use super::failure::Failure;
use super::pool::Pool;
use super::{Address, PATIENCE, PostgresOptions};
use crate::sql::{Row, Statement};
use crate::{JournalError, Result};

pub const RETRY: Duration = Duration::from_millis(200);

pub struct Database {
    pub connector: Arc<Connector>,
    /// Where its connections live, so that a caller needs no runtime of its own.
    pub runtime: Handle,
    /// Use it on [`Self::runtime`].
    pub pool: Pool,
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
        let connector = Arc::new(Connector::new(address, options.lease)?);
        let pool = Pool::new(connector.clone(), options.connections);
        Ok(Arc::new(Self { connector, runtime, pool, away_since: Mutex::default() }))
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

    async fn persist(self: Arc<Self>, statements: Vec<Statement>, repeat: Repeat) -> Result<Vec<Vec<Row>>, Failure> {
        let began = Instant::now();
        let mut ever_in_doubt = false;
        loop {
            match self.pool.run(&statements).await {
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
                    return outcome;
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}
