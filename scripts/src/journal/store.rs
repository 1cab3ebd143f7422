//! The SQLite file: its privacy, its format version, and transactions on it.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

/// "Slgt", which marks the file as a journal.
const APPLICATION: i32 = 0x536c_6774;
/// A release that stores anything differently raises this, and migrates every earlier format in `prepare`.
const FORMAT: i32 = 1;
/// Checking every page of a larger file would slow each start. Its damage is reported when it is met.
const CHECKED_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("The journal {} is in format {found}, and this release reads up to {FORMAT}. It is left as it is: use a newer Sluicegate, or another data directory.", path.display())]
    Newer { path: PathBuf, found: i32 },
    #[error("The journal {} is damaged ({why}). It is left as it is: restore it, move it away, or use another data directory.", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("The data directory {} can't be used: {source}.", path.display())]
    Directory { path: PathBuf, source: std::io::Error },
    #[error("The journal can't be read or written: {0}.")]
    Sqlite(#[from] rusqlite::Error),
}

#[derive(Clone)]
pub struct Store {
    writer: Arc<Mutex<Connection>>,
    reader: Arc<Mutex<Connection>>,
}

impl Store {
    /// The journal in `data_dir`, or one in memory.
    pub fn open(data_dir: Option<&Path>) -> Result<Self, JournalError> {
        let Some(data_dir) = data_dir else {
            let mut db = Connection::open_in_memory()?;
            prepare(&mut db)?;
            let db = Arc::new(Mutex::new(db));
            return Ok(Self { writer: db.clone(), reader: db });
        };
        let path = data_dir.join("journal.sqlite");
        let unusable = |source| JournalError::Directory { path: data_dir.into(), source };
        DirBuilder::new().recursive(true).mode(0o700).create(data_dir).map_err(unusable)?;
        // SQLite fails at once, without waiting, when two processes set up one file together.
        let setting_up = File::open(data_dir).map_err(unusable)?;
        setting_up.lock().map_err(unusable)?;
        match path.metadata() {
            Ok(file) => inspect(&path, file.len())?,
            // SQLite gives its other files this one's mode.
            Err(_) => drop(File::options().write(true).create_new(true).mode(0o600).open(&path).map_err(unusable)?),
        }
        let mut writer = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        writer.execute_batch(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216",
        )?;
        prepare(&mut writer)?;
        let reader = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self { writer: Arc::new(Mutex::new(writer)), reader: Arc::new(Mutex::new(reader)) })
    }

    /// One transaction. Any commit survives the death of this process; a `durable` one survives a power cut too.
    pub fn write<T>(
        &self,
        durable: bool,
        change: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T, JournalError> {
        let mut db = self.writer.lock();
        db.execute_batch(if durable { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" })?;
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, JournalError> {
        Ok(query(&self.reader.lock())?)
    }
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(64);
    Ok(db)
}

/// Reads only, so that a file which is refused stays as it was.
fn inspect(path: &Path, bytes: u64) -> Result<(), JournalError> {
    let damaged = |why: String| JournalError::Damaged { path: path.into(), why };
    let failed = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => damaged(error.to_string()),
        _ => error.into(),
    };
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let number = |query| db.query_row(query, [], |row| row.get::<_, i32>(0)).map_err(failed);
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        // SQLite takes a file of one byte for an empty database.
        (0, 0) if bytes != 1 && number("SELECT count(*) FROM sqlite_schema")? == 0 => return Ok(()),
        (APPLICATION, found) if found > FORMAT => return Err(JournalError::Newer { path: path.into(), found }),
        (APPLICATION, 1..) => {}
        _ => return Err(damaged("it is not a Sluicegate journal".into())),
    }
    if bytes > CHECKED_BYTES {
        return Ok(());
    }
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
    if verdict == "ok" { Ok(()) } else { Err(damaged(verdict.replace('\n', " "))) }
}

fn prepare(db: &mut Connection) -> rusqlite::Result<()> {
    if db.query_row("PRAGMA user_version", [], |row| row.get::<_, i32>(0))? == FORMAT {
        return Ok(());
    }
    let transaction = db.transaction()?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.execute_batch(include_str!("../workspace/schema.sql"))?;
    transaction.execute_batch(&format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}"))?;
    transaction.commit()
}
