//! Everything that is stored and read, as SQL that both drivers run.
//!
//! A round trip may take a millisecond or more. So most methods take one, and a call that only reads waits for none.

mod change_sets;
mod checkpoint;
mod conversations;
mod erasure;
mod jobs;
mod lists;
mod outbox;
mod quotas;
mod rows;
mod tokens;
mod values;
pub(crate) mod writes;

use std::path::Path;

pub use self::conversations::Claimed;
pub use self::erasure::Expiry;
pub use self::jobs::{Job, JobKey, Timers, Wait};
pub use self::lists::{ActivityFilter, Position};
pub use self::outbox::{News, Outgoing};
pub use self::rows::Page;
pub use self::tokens::Token;
pub use self::writes::{Batch, Write};
use crate::driver::Driver;
use crate::postgres::{Address, Postgres, PostgresOptions};
use crate::sql::{Row, Statement};
use crate::sqlite::Sqlite;
use crate::{Hosts, Result};

pub struct Store {
    driver: Box<dyn Driver>,
    /// By their names in the outbox.
    webhooks: Vec<String>,
}

/// What a commit has to survive. With PostgreSQL, every commit survives a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    ProcessDeath,
    PowerCut,
}

impl Store {
    /// Opens the journal in `data_dir`, or one in memory, and migrates it. This blocks.
    pub fn sqlite(data_dir: Option<&Path>) -> Result<Self> {
        Ok(Self { driver: Box::new(Sqlite::open(data_dir)?), webhooks: Vec::new() })
    }

    /// Connects, migrates the journal, and takes a lease. This blocks.
    pub fn postgres(address: Address, options: &PostgresOptions) -> Result<Self> {
        Ok(Self { driver: Box::new(Postgres::open(address, options)?), webhooks: Vec::new() })
    }

    /// This process's name as an owner of conversations.
    pub fn name(&self) -> String {
        self.driver.name()
    }

    /// Absent unless hosts can reach each other through it.
    pub fn hosts(&self) -> Option<&dyn Hosts> {
        self.driver.hosts()
    }

    /// Whether a write can be expected to succeed.
    pub fn is_healthy(&self) -> bool {
        self.driver.is_healthy()
    }

    /// Leaves the stored data fit to be copied, and free for other hosts. It can still be read afterwards.
    pub async fn close(&self) -> Result<()> {
        self.driver.close().await
    }

    async fn rows(&self, query: Statement) -> Result<Vec<Row>> {
        Ok(self.driver.read(vec![query]).await?.remove(0))
    }

    async fn rows_of_each<const N: usize>(&self, queries: [Statement; N]) -> Result<[Vec<Row>; N]> {
        let mut rows = self.driver.read(queries.into()).await?.into_iter();
        Ok(std::array::from_fn(|_| rows.next().unwrap_or_default()))
    }

    async fn all<T>(&self, query: Statement, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows(query).await?.iter().map(read).collect()
    }

    async fn first<T>(&self, query: Statement, read: impl Fn(&Row) -> Result<T>) -> Result<Option<T>> {
        self.rows(query).await?.first().map(read).transpose()
    }
}
