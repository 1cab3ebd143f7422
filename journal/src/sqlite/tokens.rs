//! Person tokens, by their hashes.

use rusqlite::{Connection, OptionalExtension, params};

use super::append::execute;
use crate::{Result, Token, now};

pub fn add(db: &Connection, hash: &[u8], token: &Token) -> Result<()> {
    execute(db, "DELETE FROM tokens WHERE expires_at <= ?", params![now() as i64])?;
    let row = params![hash, token.conversation.as_str(), token.expires_at as i64, token.by];
    execute(db, "INSERT INTO tokens VALUES (?, ?, ?, ?)", row)?;
    Ok(())
}

pub fn find(db: &Connection, hash: &[u8]) -> Result<Option<Token>> {
    let mut query =
        db.prepare_cached("SELECT conversation, expires_at, holder FROM tokens WHERE hash = ? AND expires_at > ?")?;
    let found = query
        .query_row(params![hash, now() as i64], |row| <(String, i64, Option<String>)>::try_from(row))
        .optional()?;
    Ok(found.map(|(conversation, at, by)| Token { conversation: conversation.into(), expires_at: at as u64, by }))
}
