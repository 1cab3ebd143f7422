//! The contents of files that carry taint.

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Result, params};

use super::columns::{bytes, path};
use crate::workspace::change::Hash;

/// Marks this content at this absolute path. Older marks stay, since Undo may bring their content back.
pub fn mark(db: &Connection, place: &Path, hash: &Hash) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO file_marks VALUES (?, ?)")?.execute(params![bytes(place), hash]).map(drop)
}

pub fn marks(db: &Connection, place: &Path) -> Result<Vec<Hash>> {
    db.prepare_cached("SELECT hash FROM file_marks WHERE place = ?")?
        .query_map([bytes(place)], |row| row.get(0))?
        .collect()
}

pub fn marked_below(db: &Connection, folder: &Path) -> Result<Vec<PathBuf>> {
    let first = folder.join("").into_os_string().into_vec();
    // '0' is the byte after '/'.
    let end = [&first[..first.len() - 1], b"0"].concat();
    let mut select = db.prepare_cached("SELECT DISTINCT place FROM file_marks WHERE place > ? AND place < ?")?;
    select.query_map([first, end], |row| row.get(0).map(path))?.collect()
}
