//! Copying a SQLite journal into an empty database, whole or not at all.

use std::pin::pin;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Transaction};

use super::statement::Value;
use crate::{JournalError, Result};

/// Each table with its columns. A column that SQLite names otherwise is given as `theirs AS ours`.
const TABLES: [(&str, &str); 19] = [
    ("conversations", "id, setup, user AS user_id, touched, tainted, secret"),
    ("tombstones", "hash, tainted, secret"),
    ("events", "conversation, seq, at, job, subject, body"),
    ("facts", "conversation, id, body"),
    ("checkpoints", "conversation, fact, checksum, body"),
    (
        "jobs",
        "id, rowid AS number, conversation, kind, tool_use_id, first_seq, last_seq, failure, result, durable, tainted, woke",
    ),
    ("replays", "job, position, checksum, body"),
    ("plan_rows", "conversation, question, number, body"),
    ("undoable_calls", "call, job, state, body"),
    ("stored_values", "id, conversation, key, body"),
    ("verdicts", "id, job, user AS user_id, body"),
    ("tokens", "hash, conversation, expires_at, holder"),
    ("activity", "id, conversation, user AS user_id, call, tool, at, outcome, body"),
    ("open_questions", "conversation, question, expires_at"),
    ("change_sets", "id, conversation, run, call, root, at, whole, scan"),
    (
        "change_steps",
        "id, change_set, position, status, path, moved_from, before_mode, before_hash, after_mode, after_hash",
    ),
    ("scanned_files", "change_set, path, mode, hash, stamp"),
    ("images", "hash, content"),
    ("file_marks", "place, hash"),
];

const AFTERWARDS: &str = "
    INSERT INTO image_uses SELECT DISTINCT conversation, hash FROM change_sets
    JOIN (SELECT change_set, unnest(ARRAY[before_hash, after_hash]) AS hash FROM change_steps
        UNION SELECT change_set, hash FROM scanned_files) AS named ON change_set = id
    JOIN images USING (hash);
    DELETE FROM images WHERE NOT EXISTS (SELECT FROM image_uses WHERE hash = images.hash)";

const COUNTERS: [(&str, &str); 7] = [
    ("facts", "id"),
    ("jobs", "number"),
    ("stored_values", "id"),
    ("verdicts", "id"),
    ("activity", "id"),
    ("change_sets", "id"),
    ("change_steps", "id"),
];

/// Gives the number of rows in each table.
pub async fn copy(from: &Connection, to: &mut Client) -> Result<Vec<(&'static str, u64)>> {
    let db = to.transaction().await?;
    db.batch_execute("SET LOCAL idle_in_transaction_session_timeout = 0; LOCK conversations").await?;
    if db.query_one("SELECT EXISTS (SELECT FROM conversations) OR EXISTS (SELECT FROM tombstones)", &[]).await?.get(0) {
        return Err(JournalError::CopyIntoUsed);
    }
    let mut counts = Vec::new();
    for (table, columns) in TABLES {
        counts.push((table, copy_table(from, &db, table, columns).await?));
    }
    db.batch_execute(AFTERWARDS).await?;
    for (table, id) in COUNTERS {
        db.batch_execute(&format!("SELECT setval(pg_get_serial_sequence('{table}', '{id}'), max({id})) FROM {table}"))
            .await?;
    }
    db.batch_execute(&format!("ANALYZE {}", TABLES.map(|(table, _)| table).join(", "))).await?;
    db.commit().await?;
    Ok(counts)
}

async fn copy_table(from: &Connection, to: &Transaction<'_>, table: &str, columns: &str) -> Result<u64> {
    let mut query = from.prepare(&format!("SELECT {columns} FROM {table}"))?;
    let names = query.column_names().collect::<Vec<_>>().join(", ");
    let described = to.prepare(&format!("SELECT {names} FROM {table}")).await?;
    let types: Vec<_> = described.columns().iter().map(|column| column.type_().clone()).collect();
    let sink = to.copy_in(&format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)")).await?;
    let (mut writer, mut rows) = (pin!(BinaryCopyInWriter::new(sink, &types)), query.query([])?);
    while let Some(row) = rows.next()? {
        let values = types.iter().enumerate().map(|(index, wanted)| convert(row.get_ref_unwrap(index), wanted));
        let damaged = |error: rusqlite::types::FromSqlError| JournalError::DamagedRecord {
            what: format!("a row of {table}"),
            why: error.to_string(),
        };
        let values = values.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        writer.as_mut().write(&values.iter().map(|value| &**value).collect::<Vec<_>>()).await?;
    }
    Ok(writer.finish().await?)
}

fn convert(value: ValueRef, wanted: &Type) -> rusqlite::types::FromSqlResult<Box<dyn ToSql + Sync>> {
    Ok(match *wanted {
        Type::BOOL => Box::new(value.as_i64_or_null()?.map(|number| number != 0)),
        Type::INT8 => Box::new(value.as_i64_or_null()?),
        Type::BYTEA => Box::new(value.as_bytes_or_null()?.into_sql()),
        _ => Box::new(value.as_str_or_null()?.into_sql()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sqlite;

    #[test]
    fn every_table_and_column_of_sqlite_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let all = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
        let read =
            |db: &Connection| Ok(db.prepare(all)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?);
        let stored: Vec<(String, String)> = Sqlite::read_alone(folder.path(), read).unwrap();
        let is_copied = |(table, column): &(String, String)| {
            TABLES.iter().any(|(name, columns)| name == table && columns.split([',', ' ']).any(|it| it == column))
        };
        let left: Vec<_> = stored.into_iter().filter(|it| !is_copied(it)).collect();
        assert_eq!(left, [("conversations".into(), "owner".into())]);
    }
}
