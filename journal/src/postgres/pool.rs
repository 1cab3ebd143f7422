//! The pool of connections, and how it gets rid of dead ones.
//!
//! When a server's machine goes, its connections aren't closed: they just never answer. So one that has been idle is
//! tested before it is used, and when one fails, all that are as old are replaced untested.

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::connection::Connection;
use super::connector::Connector;
use super::failure::Failure;
use super::{PATIENCE, PROMPTLY};
use crate::driver::Rows;
use crate::sql::Statement;

/// A connection that has been idle for longer is tested.
const IDLE: Duration = Duration::from_secs(2);
/// How long work on an abandoned connection still has to finish, in case that is alive after all.
const GRACE: Duration = Duration::from_secs(2);

pub struct Pool {
    connections: managed::Pool<Source>,
    /// Nobody waits for a connection that was opened before this.
    abandoned_before: watch::Sender<Instant>,
}

pub struct Source {
    connector: Arc<Connector>,
    /// A connection that was opened before this isn't used again.
    retired_before: Mutex<Instant>,
}

impl Pool {
    pub fn new(connector: Arc<Connector>, size: usize) -> Self {
        let source = Source { connector, retired_before: Mutex::new(Instant::now()) };
        // The connection that was used last is the least likely to need a test.
        let connections = managed::Pool::builder(source).max_size(size).queue_mode(QueueMode::Lifo);
        let connections = connections.build().expect("it has no timeouts");
        Self { connections, abandoned_before: watch::Sender::new(Instant::now()) }
    }

    pub async fn get(&self) -> Result<Object<Source>, String> {
        match timeout(PATIENCE, self.connections.get()).await {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(PoolError::Backend(why))) => Err(why),
            Ok(Err(other)) => Err(other.to_string()),
            Err(_) => Err("no connection answered in time".into()),
        }
    }

    /// Makes one attempt at a transaction.
    pub async fn run(&self, statements: &[Statement]) -> Result<Rows, Failure> {
        let mut connection = self.get().await.map_err(|why| Failure::Away { why, in_doubt: false })?;
        let abandoned = self.abandonment(connection.opened);
        let silent = || Err(Failure::Away { why: "it didn't answer in time".into(), in_doubt: true });
        let outcome = tokio::select! {
            biased;
            outcome = timeout(PATIENCE, connection.run(statements)) => outcome.unwrap_or_else(|_| silent()),
            () = abandoned => silent(),
        };
        if matches!(outcome, Err(Failure::Away { .. })) {
            drop(Object::take(connection));
            self.connections.manager().retire_all();
        }
        outcome
    }

    /// For when the database has come back after it was lost. Older connections may lead to where it used to be.
    pub fn abandon_older_than(&self, time: Instant) {
        self.connections.manager().retire_all();
        self.connections.retain(|_, _| false);
        self.abandoned_before.send_replace(time);
    }

    async fn abandonment(&self, opened: Instant) {
        self.abandoned_before.subscribe().wait_for(|time| opened < *time).await.ok();
        sleep(GRACE).await;
    }
}

impl Source {
    fn retire_all(&self) {
        *self.retired_before.lock() = Instant::now();
    }
}

impl managed::Manager for Source {
    type Type = Connection;
    type Error = String;

    async fn create(&self) -> Result<Connection, String> {
        self.connector.connect().await.map(|(connection, _)| connection)
    }

    async fn recycle(&self, connection: &mut Connection, metrics: &Metrics) -> RecycleResult<String> {
        if connection.is_closed() || connection.opened < *self.retired_before.lock() {
            return Err(RecycleError::message("it is closed or retired"));
        }
        if metrics.last_used() > IDLE && !matches!(timeout(PROMPTLY, connection.ping()).await, Ok(Ok(()))) {
            self.retire_all();
            return Err(RecycleError::message("it doesn't answer"));
        }
        Ok(())
    }
}
