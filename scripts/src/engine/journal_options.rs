//! Where the journal is, how much it keeps, and for how long.

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_journal::{Address, Expiry, JournalError, PostgresOptions, Store};
use sluicegate_protocol::{ConversationId, Limits};

use crate::error::{Error, Result};

const HOUR_MS: u64 = 60 * 60 * 1000;
const DAY_MS: u64 = 24 * HOUR_MS;
/// A change can be undone for at least this long, whatever the settings.
const UNDO_MS: u64 = 7 * DAY_MS;

/// Where the journal is, and how much it keeps.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JournalOptions {
    /// A `postgres://` URL. Without one, the journal is in SQLite, in the data directory.
    pub url: Option<String>,
    /// With PostgreSQL, how long a dead host keeps its conversations.
    #[schemars(range(min = 1, max = 3600))]
    pub lease_seconds: u64,
    /// With PostgreSQL, the connections in each host's pool. It has one more for its lease.
    #[schemars(range(min = 1, max = 1000))]
    pub connections: usize,
    /// A conversation expires after this many days without use.
    #[schemars(range(min = 1))]
    pub days: u64,
    /// With SQLite, past this many megabytes the oldest conversations of whichever user holds the most expire. One that
    /// was used in the last hour never does, nor one with a change under a week old that can be undone, or a job that waits.
    #[schemars(range(min = 1))]
    pub max_mb: u64,
    /// The largest file, in megabytes, whose content Undo keeps. Replacing a larger one counts as irreversible.
    #[schemars(range(max = 256))]
    pub before_image_mb: u64,
    /// A conversation leaves memory, and is free for other processes, after this long without use.
    #[schemars(range(min = 1))]
    pub idle_seconds: u64,
}

impl Default for JournalOptions {
    fn default() -> Self {
        Self {
            url: None,
            lease_seconds: 10,
            connections: 8,
            days: 30,
            max_mb: 1024,
            before_image_mb: 64,
            idle_seconds: 600,
        }
    }
}

impl JournalOptions {
    /// Checks the URL, and gives it without its password.
    pub fn shown_url(&self) -> Result<Option<String>> {
        Ok(self.address()?.as_ref().map(Address::to_string))
    }

    /// Copies the SQLite journal of `data_dir` to the URL, and gives the number of rows in each table. This blocks.
    pub fn import(&self, data_dir: &Path) -> Result<Vec<(String, u64)>> {
        let nowhere = || Error::invalid("Say where to copy the journal, with --journal postgres://….");
        Ok(sluicegate_journal::import(data_dir, self.address()?.ok_or_else(nowhere)?, &self.postgres())?)
    }

    /// This blocks.
    pub(super) fn open(&self, data_dir: Option<&Path>) -> Result<Store> {
        let Some(address) = self.address()? else { return Ok(Store::sqlite(data_dir)?) };
        // Large answers and sign-ins are still kept there.
        if let Some(path) = data_dir {
            let unusable =
                |source: std::io::Error| JournalError::Directory { path: path.into(), source: source.into() };
            DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        }
        Ok(Store::postgres(address, &self.postgres())?)
    }

    fn address(&self) -> Result<Option<Address>> {
        let address = self.url.as_deref().map(str::parse::<Address>).transpose()?;
        Ok(address.map(|address| address.or_environment(|name| std::env::var(name).ok())))
    }

    fn postgres(&self) -> PostgresOptions {
        PostgresOptions { lease: Duration::from_secs(self.lease_seconds), connections: self.connections }
    }

    pub(super) fn image_bytes(&self) -> u64 {
        self.before_image_mb.saturating_mul(1 << 20)
    }

    pub(super) fn expiry(&self, limits: &Limits, now: u64, spare: HashSet<ConversationId>) -> Expiry {
        let ago = |ms: u64| now.saturating_sub(ms);
        Expiry {
            unused_since: ago(self.days.saturating_mul(DAY_MS)),
            max_bytes: self.max_mb.saturating_mul(1 << 20),
            spare_used_since: ago(HOUR_MS),
            spare_changed_since: ago(UNDO_MS),
            spare_waiting_since: ago(limits.durable_question_seconds.saturating_mul(1000) + HOUR_MS),
            spare,
        }
    }
}
