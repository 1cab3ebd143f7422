//! One connection, and what it may keep in its session.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::{maybe_done, poll_immediate};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, IsolationLevel, Transaction};
use tokio_util::task::AbortOnDropHandle;

use super::failure::{Failure, with_causes};
use super::statements::{Bound, bind, read};
use crate::driver::Rows;
use crate::sql::{Row, Statement, sql};

#[derive(Clone, Copy, PartialEq)]
pub enum Session {
    /// The session is this connection's alone. It keeps settings and prepared statements, and can listen.
    Own,
    /// A pooler may give the session to another client after any transaction, so nothing may outlast one.
    Shared,
}

pub struct Connection {
    pub session: Session,
    pub opened: Instant,
    client: Client,
    lease: Duration,
    prepared: HashMap<(String, Vec<Type>), tokio_postgres::Statement>,
    /// It does the socket's I/O.
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn new(
        client: Client,
        task: AbortOnDropHandle<()>,
        session: Session,
        lease: Duration,
    ) -> Result<Self, Error> {
        if session == Session::Own {
            let isolation = "SET default_transaction_isolation = 'read committed'";
            client.batch_execute(&format!("{isolation}; {}", settings(session, lease))).await?;
        }
        Ok(Self { session, opened: Instant::now(), client, lease, prepared: HashMap::new(), _task: task })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub async fn ping(&self) -> Result<(), Error> {
        self.client.batch_execute("SELECT").await
    }

    /// Says whether notifications will come.
    pub async fn listen(&self) -> Result<bool, Error> {
        match self.session {
            Session::Own => self.client.batch_execute("LISTEN sluicegate").await.map(|()| true),
            Session::Shared => Ok(false),
        }
    }

    /// For work of many round trips. A statement that is prepared in it has to be dropped before it ends.
    pub async fn transaction(&mut self) -> Result<Transaction<'_>, Error> {
        let transaction =
            self.client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
        transaction.batch_execute(&settings(Session::Shared, self.lease)).await?;
        Ok(transaction)
    }

    pub async fn rows(&mut self, statement: Statement) -> Result<Vec<Row>, Failure> {
        Ok(self.run(&[statement]).await?.remove(0))
    }

    /// Runs them in one transaction, and gives the rows of each. After [`Failure::Away`], drop the connection.
    pub async fn run(&mut self, statements: &[Statement]) -> Result<Rows, Failure> {
        let (begin, commit) = match self.session {
            Session::Own if statements.len() == 1 => (None, None),
            Session::Own => (Some(sql!("BEGIN")), Some(sql!("COMMIT"))),
            Session::Shared => {
                // This is awaited: if it failed, statements sent behind it would run on the application's own tables.
                let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED; {}", settings(self.session, self.lease));
                let unsent = |error| Failure::Away { why: with_causes(&error), in_doubt: false };
                self.client.batch_execute(&begin).await.map_err(unsent)?;
                (None, Some(sql!("COMMIT")))
            }
        };
        let bound: Vec<_> = begin.iter().chain(statements).chain(&commit).map(bind).collect();
        let rows = self.pipeline(&bound).await?;
        Ok(rows.into_iter().skip(usize::from(begin.is_some())).take(statements.len()).collect())
    }

    /// Sends them all before it reads any answer. After an error the server skips the rest, and takes COMMIT as ROLLBACK.
    async fn pipeline(&mut self, statements: &[Bound<'_>]) -> Result<Rows, Error> {
        let mut prepared = Vec::new();
        for statement in statements {
            prepared.push(self.prepare(statement).await?);
        }
        let mut sent = Vec::new();
        for (statement, prepared) in statements.iter().zip(prepared) {
            // The driver sends a statement when it is first polled, and nothing yields in between.
            let mut answer = Box::pin(maybe_done(self.query(statement, prepared)));
            poll_immediate(&mut answer).await;
            if answer.as_mut().output_mut().is_some_and(|outcome| outcome.is_err()) {
                // It may not have been sent. The transaction is then open without it, and has to fail.
                drop(sent);
                self.client.batch_execute("ROLLBACK").await?;
                return Err(answer.as_mut().take_output().and_then(Result::err).expect("it has failed"));
            }
            sent.push(answer);
        }
        let mut outcomes = Vec::new();
        for mut answer in sent {
            answer.as_mut().await;
            outcomes.extend(answer.as_mut().take_output());
        }
        outcomes.into_iter().map(|rows| rows?.iter().map(read).collect()).collect()
    }

    async fn prepare(&mut self, statement: &Bound<'_>) -> Result<Option<tokio_postgres::Statement>, Error> {
        if self.session == Session::Shared {
            return Ok(None);
        }
        let key = (statement.sql.to_string(), statement.types.clone());
        if let Some(prepared) = self.prepared.get(&key) {
            return Ok(Some(prepared.clone()));
        }
        let prepared = self.client.prepare_typed(&statement.sql, &statement.types).await?;
        self.prepared.insert(key, prepared.clone());
        Ok(Some(prepared))
    }

    async fn query(
        &self,
        statement: &Bound<'_>,
        prepared: Option<tokio_postgres::Statement>,
    ) -> Result<Vec<tokio_postgres::Row>, Error> {
        let values: Vec<_> = statement.values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
        match prepared {
            Some(prepared) => self.client.query(&prepared, &values).await,
            None => {
                let typed: Vec<_> = values.into_iter().zip(statement.types.iter().cloned()).collect();
                self.client.query_typed(&statement.sql, &typed).await
            }
        }
    }
}

/// In a shared session they last for one transaction.
fn settings(session: Session, lease: Duration) -> String {
    let is_local = session == Session::Shared;
    let set = if is_local { "SET LOCAL" } else { "SET" };
    // Another client's temporary tables would come first unless `pg_temp` is named. A host that freezes in a transaction
    // must not keep its locks past its lease.
    format!(
        "{set} search_path = sluicegate, pg_temp; {set} jit = off; {set} idle_in_transaction_session_timeout = {};
        SELECT set_config('synchronous_commit', 'on', {is_local}) WHERE current_setting('synchronous_commit') = 'off'",
        lease.as_millis()
    )
}
