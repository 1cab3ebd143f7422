//! Running statements on a connection.

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, Result, ToSql, params_from_iter};

use crate::driver::Rows;
use crate::sql::{Row, Statement, Value};

pub fn run(db: &Connection, statements: &[Statement]) -> Result<Rows> {
    statements.iter().map(|statement| run_one(db, statement)).collect()
}

fn run_one(db: &Connection, statement: &Statement) -> Result<Vec<Row>> {
    match statement {
        Statement::Query(sql, values) => {
            // SQLite takes `$2` for a name, and `?2` for a position.
            let mut query = db.prepare_cached(&sql.replace('$', "?"))?;
            let used = values.iter().take(query.parameter_count());
            query.query_map(params_from_iter(used), read)?.collect()
        }
        Statement::Insert(into, rows) => {
            let mut insert =
                db.prepare_cached(&format!("INSERT INTO {into} VALUES (?{})", ", ?".repeat(rows[0].len() - 1)))?;
            rows.iter().try_for_each(|row| insert.execute(params_from_iter(row)).map(drop))?;
            Ok(Vec::new())
        }
    }
}

fn read(row: &rusqlite::Row) -> Result<Row> {
    let value = |index| match row.get_ref(index)? {
        ValueRef::Integer(number) => Ok(number.into()),
        // Damage may have left a text as anything.
        ValueRef::Text(bytes) => Ok(str::from_utf8(bytes).map_or_else(|_| bytes.into(), Value::from)),
        ValueRef::Blob(bytes) => Ok(bytes.into()),
        ValueRef::Null | ValueRef::Real(_) => Ok(Value::Integer(None)),
    };
    (0..row.as_ref().column_count()).map(value).collect::<Result<_>>().map(Row)
}

impl ToSql for Value {
    fn to_sql(&self, to: Assign) -> Result<()> {
        match self {
            Self::Bool(value) => value.to_sql(to),
            Self::Integer(value) => value.to_sql(to),
            Self::Text(value) => value.to_sql(to),
            Self::Bytes(value) => value.to_sql(to),
        }
    }
}
