//! The SQLite file: its privacy, its format, and its migrations.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::format1;
use super::owner::Owner;
use crate::{JournalError, Result};

/// "Slgt", which marks the file as a journal.
const APPLICATION: i32 = 0x536c_6774;
/// The first takes a journal from format 1 to the next. A release that stores anything differently adds one.
const MIGRATIONS: [&str; 2] = [include_str!("to_format2.sql"), include_str!("to_format3.sql")];
const FORMAT: i32 = MIGRATIONS.len() as i32 + 1;
/// Checking every page of a larger file would slow each start. Its damage is reported when it is met.
const CHECKED_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Opened {
    pub writer: Connection,
    /// Absent for a journal in memory.
    pub reader: Option<Connection>,
    pub identity: Option<Identity>,
    pub owner: Arc<Owner>,
    /// The other processes that were using it.
    pub others: Vec<String>,
}

/// The files that were opened: the database and its WAL. SQLite would go on writing to one that had been deleted.
pub struct Identity([(PathBuf, (u64, u64)); 2]);

impl Identity {
    fn of(path: &Path) -> std::io::Result<Self> {
        let wal = path.with_extension("sqlite-wal");
        Ok(Self([(path.into(), inode(path)?), (wal.clone(), inode(&wal)?)]))
    }

    pub fn check(&self) -> Result<()> {
        let gone = self.0.iter().find(|(path, opened)| inode(path).ok() != Some(*opened));
        gone.map_or(Ok(()), |(path, _)| Err(JournalError::Removed { path: path.clone() }))
    }
}

pub fn open(data_dir: Option<&Path>) -> Result<Opened> {
    let Some(data_dir) = data_dir else {
        let mut writer = Connection::open_in_memory()?;
        migrate(&mut writer, 0)?;
        return Ok(Opened { writer, reader: None, identity: None, owner: Owner::alone().into(), others: Vec::new() });
    };
    let unusable = |source: std::io::Error| JournalError::Directory { path: data_dir.into(), source: source.into() };
    let path = std::path::absolute(data_dir.join("journal.sqlite")).map_err(unusable)?;
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir).map_err(unusable)?;
    // SQLite fails at once, without waiting, when two processes set up one file together.
    let setting_up = File::open(data_dir).map_err(unusable)?;
    setting_up.lock().map_err(unusable)?;
    let format = match path.metadata() {
        Ok(file) => inspect(&path, file.len())?,
        // SQLite gives its other files this one's mode.
        Err(_) => File::options().write(true).create_new(true).mode(0o600).open(&path).map(|_| 0).map_err(unusable)?,
    };
    let (owner, others) = Owner::among_others(data_dir).map_err(unusable)?;
    if let Some(process) = others.first().cloned().filter(|_| (1..FORMAT).contains(&format)) {
        return Err(JournalError::OlderHostRunning { path, process });
    }
    let mut writer = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Deleted rows are overwritten, since a replay record holds answers that were never redacted.
    // On macOS only `fullfsync` reaches the disk. Elsewhere it does nothing.
    writer.execute_batch(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;
         PRAGMA secure_delete = ON; PRAGMA fullfsync = ON",
    )?;
    migrate(&mut writer, format)?;
    let reader = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // The WAL appears with the first read.
    writer.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    let identity = Identity::of(&path).map_err(unusable)?;
    Ok(Opened { writer, reader: Some(reader), identity: Some(identity), owner: owner.into(), others })
}

/// Writes the file anew if a conversation has been deleted since that was last done, because `secure_delete` misses
/// the copies that a row leaves when it moves to another page.
pub fn scrub(db: &Connection, data_dir: &Path) -> Result<()> {
    let deletions: i64 = db.query_row("SELECT deletions FROM unscrubbed", [], |row| row.get(0))?;
    if deletions == 0 {
        return Ok(());
    }
    // The copy that this makes on its way holds everyone's data, so it stays in the private folder.
    db.pragma_update(None, "temp_store_directory", data_dir.to_string_lossy())?;
    let rewritten = db.execute_batch("VACUUM");
    db.pragma_update(None, "temp_store_directory", "")?;
    rewritten?;
    if db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        return Err(JournalError::NotScrubbed);
    }
    Ok(db.execute("UPDATE unscrubbed SET deletions = max(deletions - ?, 0)", [deletions]).map(drop)?)
}

fn inode(path: &Path) -> std::io::Result<(u64, u64)> {
    path.metadata().map(|file| (file.dev(), file.ino()))
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(128);
    Ok(db)
}

/// Its format. Reads only, so that a file which is refused stays as it was.
fn inspect(path: &Path, bytes: u64) -> Result<i32> {
    let damaged = |why: String| JournalError::Damaged { path: path.into(), why };
    let failed = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => damaged(error.to_string()),
        _ => error.into(),
    };
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let number = |query| db.query_row(query, [], |row| row.get::<_, i32>(0)).map_err(failed);
    let format = match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        // SQLite takes a file of one byte for an empty database.
        (0, 0) if bytes != 1 && number("SELECT count(*) FROM sqlite_schema")? == 0 => return Ok(0),
        (APPLICATION, found) if found > FORMAT => {
            return Err(JournalError::Newer { path: path.into(), found, known: FORMAT });
        }
        (APPLICATION, found @ 1..) => found,
        _ => return Err(damaged("it is not a Sluicegate journal".into())),
    };
    if bytes > CHECKED_BYTES {
        return Ok(format);
    }
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
    if verdict == "ok" { Ok(format) } else { Err(damaged(verdict.replace('\n', " "))) }
}

/// In one transaction, so that a migration which is interrupted leaves the older format whole.
fn migrate(db: &mut Connection, from: i32) -> rusqlite::Result<()> {
    if from == FORMAT {
        return Ok(());
    }
    let transaction = db.transaction()?;
    match from as usize {
        0 => transaction.execute_batch(include_str!("schema.sql"))?,
        from => MIGRATIONS[from - 1..].iter().try_for_each(|migration| transaction.execute_batch(migration))?,
    }
    if from == 1 {
        format1::convert(&transaction)?;
    }
    transaction.execute_batch(&format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}"))?;
    transaction.commit()
}
