//! The journal's statements, values and rows, in the driver's terms.

use std::borrow::Cow;
use std::error::Error;

use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use crate::sql::{Row, Statement, Value};

type Parameter<'a> = Box<dyn ToSql + Send + Sync + 'a>;

/// A statement that is ready to send.
pub struct Bound<'a> {
    pub sql: Cow<'a, str>,
    pub types: Vec<Type>,
    pub values: Vec<Parameter<'a>>,
}

/// The rows of an insert go as one array for each column.
pub fn bind(statement: &Statement) -> Bound<'_> {
    match statement {
        Statement::Query(sql, values) => Bound {
            sql: Cow::Borrowed(sql),
            types: values.iter().map(|value| types(value).0).collect(),
            values: values.iter().map(|value| Box::new(value) as Parameter).collect(),
        },
        Statement::Insert(into, rows) => {
            let columns = 0..rows[0].len();
            let places: Vec<_> = columns.clone().map(|index| format!("${}", index + 1)).collect();
            let column = |index: usize| Box::new(Vec::from_iter(rows.iter().map(|row| &row[index]))) as Parameter;
            Bound {
                sql: format!("INSERT INTO {into} SELECT * FROM unnest({})", places.join(", ")).into(),
                types: rows[0].iter().map(|value| types(value).1).collect(),
                values: columns.map(column).collect(),
            }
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

pub fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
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
