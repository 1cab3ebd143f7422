//! `sql`: SQLite over a table named `data` that reads the file as it goes and never holds it.
#![expect(unsafe_code, reason = "SQLite's virtual tables")]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::vtab::{Context, Filters, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, ffi};
use serde_json::Value;
use sluicegate_protocol::text;

use crate::layout::{Column, Holds, unique_names};
use crate::rows::{self, Rows};
use crate::tally::Hazard;
use crate::{Found, Outcome, functions, sum};

#[derive(Clone)]
struct Source {
    table: rows::Table,
    decimal: Option<char>,
}

#[repr(C)]
struct Table {
    base: ffi::sqlite3_vtab,
    source: Source,
}

#[repr(C)]
struct Cursor<'table> {
    base: ffi::sqlite3_vtab_cursor,
    source: &'table Source,
    /// Absent once they have run out.
    rows: Option<Rows>,
    number: i64,
}

/// The first of `tables` is `data`.
pub fn query(tables: &[rows::Table], query: &str, decimal: Option<char>, mut found: Found) -> Outcome {
    let has_columns = |table: &&rows::Table| !table.layout.columns.is_empty();
    if !tables.iter().any(|table| has_columns(&table)) {
        Rows::open(&tables[0].input, &tables[0].layout)?;
        return Err("This result is not one table: it has several lists of objects, no columns, or over 2,000. Use jq() or jsonpath().".into());
    }
    let describe = |table: &rows::Table| match Rows::open(&table.input, &table.layout) {
        Ok(_) => {
            let columns = text::list(table.layout.columns.iter().map(|column| quoted(&column.name)), 30);
            format!(" The table is {}, with the columns {columns}.", table.name)
        }
        Err(why) => format!(" {}: {why}", table.name),
    };
    let failed = |error: Error| match error.to_string() {
        message if message.contains("no such") => {
            format!("The query failed: {message}.{}", tables.iter().map(describe).collect::<String>())
        }
        message => format!("The query failed: {message}"),
    };
    let db = open(tables.iter().filter(has_columns), query, decimal).map_err(failed)?;
    let mut statement = db.prepare(query).map_err(failed)?;
    let names = unique_names(statement.column_names().map(Into::into).collect());
    let mut rows = statement.query([]).map_err(failed)?;
    while let Some(row) = rows.next().map_err(failed)? {
        found.add(
            names.iter().enumerate().map(|(at, name)| (name.clone(), to_json(row.get_ref_unwrap(at)))).collect(),
        )?;
    }
    Ok(found.items.into())
}

fn open<'a>(
    tables: impl Iterator<Item = &'a rows::Table>,
    query: &str,
    decimal: Option<char>,
) -> rusqlite::Result<Connection> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    let mut db = Connection::open_in_memory()?;
    // The jail has no files to sort in. And a misspelt "column" must be an error, not a string.
    db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA temp.max_page_count = 20000")?;
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    sum::install(&db)?;
    functions::install(&db, decimal)?;
    let query = query.to_lowercase();
    for table in tables {
        let name = quoted(&table.name);
        db.create_module(table.name.as_str(), &MODULE, Some(Source { table: table.clone(), decimal }))?;
        db.prepare(&format!("SELECT * FROM {name}"))?;
        if table.name != "data" || query.matches("data").count() > 1 {
            // A join would read the file once for each row. A copy has indexes, and goes by the same name if it fits.
            let columns = declarations(&table.layout.columns);
            let copy =
                format!("CREATE TEMP TABLE {name}({columns}); INSERT INTO temp.{name} SELECT * FROM main.{name}");
            if db.execute_batch(&copy).is_err() {
                db.execute_batch(&format!("DROP TABLE IF EXISTS temp.{name}"))?;
            }
        }
    }
    db.authorizer(Some(|asked: AuthContext| match asked.action {
        AuthAction::Attach { .. } | AuthAction::Pragma { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))?;
    Ok(db)
}

fn declarations(columns: &[Column]) -> String {
    let declare = |column: &Column| {
        let affinity = match (&column.holds, &column.reading) {
            (Holds::Json(..), _) => "",
            (_, Some(reading)) if reading.is_numeric() => "NUMERIC",
            (Holds::Text, _) => "TEXT",
            (Holds::Number(_) | Holds::Likely(_) | Holds::Ambiguous(_), _) => "NUMERIC",
        };
        let collation = match column.hazard {
            Some(Hazard::Truths) => "truth",
            Some(Hazard::Spellings) => "as_typed",
            Some(Hazard::Amounts(_) | Hazard::Dates(_)) | None => "binary",
        };
        format!("{} {affinity} COLLATE {collation}", quoted(&column.name))
    };
    columns.iter().map(declare).collect::<Vec<_>>().join(", ")
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn to_json(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}

fn to_sql(value: Value) -> Sql {
    match value {
        Value::Null => Sql::Null,
        Value::Bool(truth) => truth.into(),
        // Past what SQLite holds exactly.
        Value::Number(number) if number.is_u64() && !number.is_i64() => number.to_string().into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Sql::Integer),
        Value::String(text) => text.into(),
        nested => nested.to_string().into(),
    }
}

// SAFETY: the pointers in `base` are SQLite's, and go wherever its connection does.
unsafe impl Send for Table {}

// SAFETY: `Table` is `repr(C)` and starts with SQLite's own struct.
unsafe impl VTab for Table {
    type Aux = Source;
    type Cursor<'table> = Cursor<'table>;

    fn connect(
        _: &mut VTabConnection,
        source: Option<&Source>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let source = source.cloned().ok_or(Error::InvalidQuery)?;
        let declaration = CString::new(format!("CREATE TABLE x({})", declarations(&source.table.layout.columns)))?;
        Ok((declaration.into(), Self { base: ffi::sqlite3_vtab::default(), source }))
    }

    fn best_index(&self, plan: &mut IndexInfo) -> rusqlite::Result<bool> {
        plan.set_estimated_cost(1e9);
        Ok(true)
    }

    fn open(&self) -> rusqlite::Result<Cursor<'_>> {
        Ok(Cursor { base: ffi::sqlite3_vtab_cursor::default(), source: &self.source, rows: None, number: 0 })
    }
}

// SAFETY: `Cursor` is `repr(C)` and starts with SQLite's own struct.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, _: Option<&CStr>, _: &Filters<'_>) -> rusqlite::Result<()> {
        self.rows = Some(Rows::open(&self.source.table.input, &self.source.table.layout).map_err(Error::ModuleError)?);
        self.number = 0;
        self.next()
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        self.number += 1;
        if !self.rows.as_mut().map_or(Ok(false), Rows::advance).map_err(Error::ModuleError)? {
            self.rows = None;
        }
        Ok(())
    }

    fn eof(&self) -> bool {
        self.rows.is_none()
    }

    fn column(&self, into: &mut Context, at: c_int) -> rusqlite::Result<()> {
        let (rows, column) =
            self.rows.as_ref().zip(self.source.table.layout.columns.get(at as usize)).ok_or(Error::InvalidQuery)?;
        into.set_result(to_sql(rows.cell(at as usize, column, self.source.decimal).map_err(Error::ModuleError)?))
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.number)
    }
}
