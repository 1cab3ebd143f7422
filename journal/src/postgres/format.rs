//! The journal's schema in the database, and its migrations.

use super::connection::Connection;
use crate::{JournalError, Result};

/// The first format that PostgreSQL held.
const FIRST: i64 = 2;
/// The first takes a journal from that format to the next. A release that stores anything differently adds one.
const MIGRATIONS: [&str; 1] = [include_str!("to_format3.sql")];
const FORMAT: i64 = FIRST + MIGRATIONS.len() as i64;
/// "Slgt", as an advisory lock.
const LOCK: i64 = 0x536c_6774;

/// In one transaction and under one lock, so that hosts which start together take turns.
pub async fn migrate(connection: &mut Connection) -> Result<()> {
    let db = connection.transaction().await?;
    db.batch_execute(&format!("SELECT pg_advisory_xact_lock({LOCK})")).await?;
    let state = "SELECT getdatabaseencoding()::text, EXISTS (SELECT FROM pg_namespace WHERE nspname = 'sluicegate'),
        EXISTS (SELECT FROM pg_tables WHERE schemaname = 'sluicegate' AND tablename = 'format')";
    let state = db.query_typed_one(state, &[]).await?;
    let (encoding, has_schema, has_journal): (&str, bool, bool) = (state.get(0), state.get(1), state.get(2));
    if encoding != "UTF8" {
        return Err(JournalError::Address(format!("its database's encoding is {encoding}, and it must be UTF8")));
    }
    // Even with IF NOT EXISTS, this needs a right that a role which was given the schema may lack.
    if !has_schema {
        db.batch_execute("CREATE SCHEMA sluicegate").await?;
    }
    if !has_journal {
        db.batch_execute("CREATE TABLE format (number bigint PRIMARY KEY)").await?;
        db.batch_execute(&format!("INSERT INTO format VALUES ({FORMAT})")).await?;
        db.batch_execute(include_str!("schema.sql")).await?;
    }
    let found: i64 = db.query_typed_one("SELECT number FROM format", &[]).await?.try_get(0)?;
    if found > FORMAT {
        return Err(JournalError::NewerDatabase { found, known: FORMAT });
    }
    if found < FORMAT && !db.query_typed("SELECT FROM hosts WHERE is_live(hosts)", &[]).await?.is_empty() {
        return Err(JournalError::OlderHostsRunning);
    }
    for (format, migration) in (FIRST + 1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
        db.batch_execute(migration).await?;
        db.batch_execute(&format!("UPDATE format SET number = {format}")).await?;
    }
    Ok(db.commit().await?)
}
