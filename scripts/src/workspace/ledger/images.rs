//! Before-images, each stored once under its hash.

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::workspace::change::{Hash, hash};

pub fn keep_image(db: &Connection, hash: &Hash, content: &[u8]) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO images VALUES (?, ?)")?.execute(params![hash, content]).map(drop)
}

pub fn has_image(db: &Connection, hash: &Hash) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM images WHERE hash = ?")?.exists([hash])
}

/// `None` also for an image that is damaged.
pub fn image(db: &Connection, name: &Hash) -> Result<Option<Vec<u8>>> {
    let mut select = db.prepare_cached("SELECT content FROM images WHERE hash = ?")?;
    Ok(select.query_row([name], |row| row.get::<_, Vec<u8>>(0)).optional()?.filter(|content| hash(content) == *name))
}
