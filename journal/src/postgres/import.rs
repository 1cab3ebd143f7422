//! Copying a SQLite journal into an empty database, whole or not at all.

use std::pin::pin;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tokio_postgres::Transaction;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

use super::connection;
use crate::sql::Value;
use crate::{JournalError, Result};

/// Every table of SQLite's but the one that is about its file.
const TABLES: &str = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'unscrubbed' ORDER BY name";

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
pub async fn copy(from: &Connection, to: &mut connection::Connection) -> Result<Vec<(String, u64)>> {
    let db = to.transaction().await?;
    db.batch_execute("SET LOCAL idle_in_transaction_session_timeout = 0; LOCK conversations").await?;
    let is_used = "SELECT EXISTS (SELECT FROM conversations) OR EXISTS (SELECT FROM tombstones)";
    if db.query_typed_one(is_used, &[]).await?.get(0) {
        return Err(JournalError::CopyIntoUsed);
    }
    let mut counts = Vec::new();
    let tables: Vec<String> = from.prepare(TABLES)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for table in &tables {
        counts.push((table.clone(), copy_table(from, &db, table).await?));
    }
    db.batch_execute("UPDATE conversations SET owner = NULL").await?;
    for (table, id) in COUNTERS {
        db.batch_execute(&format!("SELECT setval(pg_get_serial_sequence('{table}', '{id}'), max({id})) FROM {table}"))
            .await?;
    }
    db.batch_execute(&format!("ANALYZE {}", tables.join(", "))).await?;
    db.commit().await?;
    Ok(counts)
}

async fn copy_table(from: &Connection, to: &Transaction<'_>, table: &str) -> Result<u64> {
    let mut query = from.prepare(&format!("SELECT * FROM {table}"))?;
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
        writer.as_mut().write_raw(values).await?;
    }
    Ok(writer.finish().await?)
}

fn convert(value: ValueRef, wanted: &Type) -> rusqlite::types::FromSqlResult<Value> {
    Ok(match *wanted {
        Type::BOOL => value.as_i64_or_null()?.map(|number| number != 0).into(),
        Type::INT8 => value.as_i64_or_null()?.into(),
        Type::BYTEA => value.as_bytes_or_null()?.into(),
        _ => value.as_str_or_null()?.into(),
    })
}
