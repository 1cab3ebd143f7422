//! The workspace as it was before a command that is still running.

use rusqlite::{Connection, Result, Row, params};

use super::columns::{bytes, mode, path, state};
use crate::workspace::scan::{Scan, Seen};

pub fn save_scan(db: &Connection, set: i64, scan: &Scan) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO scanned_files VALUES (?, ?, ?, ?, ?)")?;
    scan.iter().try_for_each(|(path, seen)| {
        insert.execute(params![set, bytes(path), mode(seen.state), seen.state.hash(), seen.stamp]).map(drop)
    })
}

pub fn scan(db: &Connection, set: i64) -> Result<Scan> {
    let seen = |row: &Row| Ok((path(row.get(0)?), Seen { state: state(row.get(1)?, row.get(2)?), stamp: row.get(3)? }));
    db.prepare("SELECT path, mode, hash, stamp FROM scanned_files WHERE change_set = ?")?
        .query_map([set], seen)?
        .collect()
}

pub fn end_scan(db: &Connection, set: i64, whole: bool) -> Result<()> {
    db.execute("DELETE FROM scanned_files WHERE change_set = ?", [set])?;
    db.execute("UPDATE change_sets SET scan = NULL, whole = ? WHERE id = ?", params![whole, set]).map(drop)
}
