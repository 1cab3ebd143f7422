//! How much the journal keeps, and for how long.

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_journal::{Expiry, now};
use sluicegate_protocol::{ConversationId, Limits};

const HOUR_MS: u64 = 60 * 60 * 1000;
const DAY_MS: u64 = 24 * HOUR_MS;
/// A change can be undone for at least this long, whatever the settings.
const UNDO_MS: u64 = 7 * DAY_MS;

/// How much the journal keeps.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// A conversation expires after this many days without use.
    #[schemars(range(min = 1))]
    pub days: u64,
    /// Past this many megabytes the oldest conversations expire. One that was used in the last hour never does, nor
    /// one with a file change under a week old or a run that waits.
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
    pub(super) fn image_bytes(&self) -> u64 {
        self.before_image_mb.saturating_mul(1 << 20)
    }

    pub(super) fn expiry(&self, limits: &Limits, spare: Vec<ConversationId>) -> Expiry {
        let ago = |ms: u64| now().saturating_sub(ms);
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
