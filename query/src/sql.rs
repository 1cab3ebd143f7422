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

use crate::input::Input;
use crate::layout::{Holds, Layout, unique_names};
use crate::rows::Rows;
use crate::{Found, Outcome, sum};

#[derive(Clone)]
struct Source {
    input: Input,
    layout: Layout,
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

pub fn query(input: &Input, layout: Layout, query: &str, decimal: Option<char>, mut found: Found) -> Outcome {
    Rows::open(input, &layout)?;
    if layout.columns.is_empty() {
        return Err("This result is not one table: it has several lists of objects, no columns, or over 2,000. Use jq() or jsonpath().".into());
    }
    let columns = text::list(layout.columns.iter().map(|column| quoted(&column.name)), 30);
    let failed = |error: Error| match error.to_string() {
        message if message.contains("no such") => {
            format!("The query failed: {message}. The table is data, with the columns {columns}.")
        }
        message => format!("The query failed: {message}"),
    };
    let db = open(Source { input: input.clone(), layout, decimal }, query.to_lowercase().matches("data").count() > 1)
        .map_err(failed)?;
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

fn open(source: Source, read_twice: bool) -> rusqlite::Result<Connection> {
    const MODULE: Module<Table> = Module::eponymous_only_module();
    let mut db = Connection::open_in_memory()?;
    // The jail has no files to sort in. And a misspelt "column" must be an error, not a string.
    db.execute_batch("PRAGMA temp_store = MEMORY")?;
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    db.create_module(c"data", &MODULE, Some(source))?;
    db.prepare("SELECT * FROM data")?;
    sum::install(&db)?;
    if read_twice {
        // A join would read the file once for each row. A copy has indexes, and goes by the same name if it fits.
        db.execute_batch("PRAGMA temp.max_page_count = 20000; CREATE TEMP TABLE data AS SELECT * FROM main.data").ok();
    }
    db.authorizer(Some(|asked: AuthContext| match asked.action {
        AuthAction::Attach { .. } | AuthAction::Pragma { .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }))?;
    Ok(db)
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
        let columns = source.layout.columns.iter().map(|column| {
            let affinity = match column.holds {
                Holds::Text => "TEXT",
                Holds::Number(_) | Holds::Likely(_) | Holds::Ambiguous(_) => "NUMERIC",
                Holds::Json(..) => "",
            };
            format!("{} {affinity}", quoted(&column.name))
        });
        let declaration = CString::new(format!("CREATE TABLE x({})", columns.collect::<Vec<_>>().join(", ")))?;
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
        self.rows = Some(Rows::open(&self.source.input, &self.source.layout).map_err(Error::ModuleError)?);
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
            self.rows.as_ref().zip(self.source.layout.columns.get(at as usize)).ok_or(Error::InvalidQuery)?;
        into.set_result(to_sql(rows.cell(at as usize, column, self.source.decimal).map_err(Error::ModuleError)?))
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.number)
    }
}
