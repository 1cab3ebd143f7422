//! Sending statements on a connection, a whole transaction in one round trip.

use std::borrow::Cow;
use std::error::Error;

use deadpool_postgres::Object;
use futures_util::future::{maybe_done, poll_immediate};
use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::failure::Failure;
use crate::driver::Rows;
use crate::sql::{Row, Statement, Value};

type Parameter<'a> = Box<dyn ToSql + Send + Sync + 'a>;

/// Sends them all before it reads any answer. After an error the server skips the rest, and takes COMMIT as ROLLBACK.
pub async fn pipeline(client: &Object, statements: &[Statement]) -> Result<Rows, Failure> {
    let bound: Vec<_> = statements.iter().map(bind).collect();
    let mut prepared = Vec::new();
    for (sql, types, values) in &bound {
        let values: Vec<_> = values.iter().map(|value| &**value as &(dyn ToSql + Sync)).collect();
        prepared.push((client.prepare_typed_cached(sql, types).await?, values));
    }
    let mut sent = Vec::new();
    for (statement, values) in &prepared {
        // The driver sends a statement when it is first polled, and nothing yields in between.
        let mut answer = Box::pin(maybe_done(client.query(statement, values)));
        poll_immediate(&mut answer).await;
        if let Some(unsent) = answer.as_mut().take_output() {
            // The transaction is open without it, and has to fail.
            client.batch_execute("ROLLBACK").await?;
            return Err(unsent.expect_err("no answer can have come yet").into());
        }
        sent.push(answer);
    }
    let mut outcomes = Vec::new();
    for mut answer in sent {
        answer.as_mut().await;
        outcomes.extend(answer.as_mut().take_output());
    }
    Ok(outcomes.into_iter().map(|rows| rows?.iter().map(read).collect()).collect::<Result<_, _>>()?)
}

/// The rows of an insert go as one array for each column.
fn bind(statement: &Statement) -> (Cow<'_, str>, Vec<Type>, Vec<Parameter<'_>>) {
    match statement {
        Statement::Query(sql, values) => {
            let types = values.iter().map(|value| types(value).0).collect();
            (Cow::Borrowed(sql), types, values.iter().map(|value| Box::new(value) as Parameter).collect())
        }
        Statement::Insert(into, rows) => {
            let columns = 0..rows[0].len();
            let places: Vec<_> = columns.clone().map(|index| format!("${}", index + 1)).collect();
            let column = |index: usize| Box::new(Vec::from_iter(rows.iter().map(|row| &row[index]))) as Parameter;
            let sql = format!("INSERT INTO {into} SELECT * FROM unnest({})", places.join(", "));
            (sql.into(), rows[0].iter().map(|value| types(value).1).collect(), columns.map(column).collect())
        }
    }
}

/// Its own, and that of an array of it.
fn types(value: &Value) -> (Type, Type) {
    match value {
        Value::Bool(_) => (Type::BOOL, Type::BOOL_ARRAY),
        Value::Integer(_) => (Type::INT8, Type::INT8_ARRAY),
        Value::Text(_) => (Type::TEXT, Type::TEXT_ARRAY),
        Value::Bytes(_) => (Type::BYTEA, Type::BYTEA_ARRAY),
    }
}

fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    let values = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::BOOL => row.try_get(index).map(Value::Bool),
        Type::INT4 => row.try_get(index).map(|number: Option<i32>| number.map(i64::from).into()),
        Type::INT8 => row.try_get(index).map(Value::Integer),
        Type::BYTEA => row.try_get(index).map(Value::Bytes),
        Type::VOID => Ok(Value::Integer(None)),
        _ => row.try_get(index).map(Value::Text),
    });
    values.collect::<Result<_, _>>().map(Row)
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Send + Sync>> {
        match self {
            Self::Bool(value) => value.to_sql(kind, out),
            Self::Integer(value) => value.to_sql(kind, out),
            // The server refuses NUL. No stored id holds it or its stand-in, so a search for one finds nothing.
            Self::Text(Some(text)) if text.contains('\0') => text.replace('\0', "\u{1}").to_sql(kind, out),
            Self::Text(value) => value.to_sql(kind, out),
            Self::Bytes(value) => value.to_sql(kind, out),
        }
    }

    /// A statement is prepared for its values' own types.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
