//! Expires whole conversations, oldest first, by age and by the journal's size.

use rusqlite::{Connection, OptionalExtension, Transaction};
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_protocol::ConversationId;

use super::{Journal, now};
use crate::error::Result;
use crate::workspace;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// A change can be undone for at least this long, whatever the settings.
const UNDO_MS: u64 = 7 * DAY_MS;

/// How much the journal keeps.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// A conversation expires after this many days without use.
    #[schemars(range(min = 1))]
    pub days: u64,
    /// Past this many megabytes the oldest conversations expire. One with a file change under a week old never does.
    #[schemars(range(min = 1))]
    pub max_mb: u64,
    /// The largest file, in megabytes, whose content Undo keeps. Replacing a larger one counts as irreversible.
    #[schemars(range(max = 256))]
    pub before_image_mb: u64,
    /// A conversation leaves memory, and is free for other processes, after this long without use.
    #[schemars(range(min = 1))]
    pub idle_seconds: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: 30, max_mb: 1024, before_image_mb: 64, idle_seconds: 600 }
    }
}

impl Retention {
    pub(crate) fn image_bytes(&self) -> u64 {
        self.before_image_mb.saturating_mul(1 << 20)
    }
}

impl Journal {
    /// Passes over conversations that a live process owns, and those that are `held` in this one.
    pub fn expire(&self, retention: &Retention, held: impl Fn(&ConversationId) -> bool) -> Result<()> {
        let oldest_kept = now().saturating_sub(retention.days.saturating_mul(DAY_MS));
        let too_large = |db: &Connection| {
            let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            db.query_row(used, [], |row| Ok(row.get::<_, i64>(0)? as u64 > retention.max_mb.saturating_mul(1 << 20)))
        };
        let candidates: Vec<(String, i64)> = self.store.read(|db| {
            let before = if too_large(db)? { i64::MAX } else { oldest_kept as i64 };
            db.prepare("SELECT id, touched FROM conversations WHERE touched < ? ORDER BY touched")?
                .query_map([before], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })?;
        for (id, touched) in candidates {
            if touched as u64 >= oldest_kept && !self.store.read(too_large)? {
                break;
            }
            let id = ConversationId::from(id);
            if !held(&id) {
                self.store.write(false, |db| self.forget(db, &id, touched))?;
            }
        }
        Ok(())
    }

    fn forget(&self, db: &Transaction, id: &ConversationId, touched: i64) -> rusqlite::Result<()> {
        let unchanged = "SELECT owner FROM conversations WHERE id = ? AND touched = ?";
        let owner: Option<Option<String>> =
            db.query_row(unchanged, (id.as_str(), touched), |row| row.get(0)).optional()?;
        let in_use = owner.is_none_or(|owner| owner.is_some_and(|owner| self.owner.is_alive(&owner)));
        if in_use || workspace::newest_change(db, id)?.is_some_and(|at| at + UNDO_MS > now()) {
            return Ok(());
        }
        workspace::forget(db, id)?;
        for table in ["events", "facts", "jobs"] {
            db.execute(&format!("DELETE FROM {table} WHERE conversation = ?"), [id.as_str()])?;
        }
        db.execute("DELETE FROM conversations WHERE id = ?", [id.as_str()])?;
        // Each row of this pragma gives one page back to the disk.
        db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect()
    }
}
