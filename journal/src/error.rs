//! Why the journal could not do what it was asked.

use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_protocol::ConversationId;

pub type Result<T, E = JournalError> = std::result::Result<T, E>;

/// One failed write can fail many callers, so it can be cloned.
#[derive(Clone, Debug, thiserror::Error)]
pub enum JournalError {
    #[error("The journal {} is in format {found}, and this release reads up to {known}. It is left as it is: use a newer Sluicegate, or another data directory.", path.display())]
    Newer { path: PathBuf, found: i32, known: i32 },
    #[error("The journal {} has to be upgraded, and process {process} still uses it in its older format. Stop that one first.", path.display())]
    OlderHostRunning { path: PathBuf, process: String },
    #[error("The journal {} is damaged ({why}). It is left as it is: restore it, move it away, or use another data directory.", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("The journal {} was removed or replaced while the host ran, so nothing more can be recorded. Restart the host.", path.display())]
    Removed { path: PathBuf },
    #[error("The data directory {} can't be used: {source}.", path.display())]
    Directory { path: PathBuf, source: Arc<std::io::Error> },
    #[error("The journal's copy of {what} is damaged: {why}.")]
    DamagedRecord { what: String, why: String },
    #[error("There is no conversation {:?}.", .0.as_str())]
    NoConversation(ConversationId),
    #[error("The conversation {:?} is in use by process {process}. Ask that one, or wait until it has ended or left the conversation idle.", id.as_str())]
    InUse { id: ConversationId, process: String },
    #[error("This host no longer holds the conversation {:?}.", .0.as_str())]
    Lost(ConversationId),
    #[error(
        "The conversation is deleted, but another process is reading the journal, whose files may still hold some of it. Delete it again."
    )]
    NotScrubbed,
    #[error("The journal can't be read or written: {0}.")]
    Backend(#[source] Arc<dyn std::error::Error + Send + Sync>),
    #[error("The journal's database can't be reached: {0}.")]
    Away(String),
    #[error("The journal's URL can't be used: {0}.")]
    Address(String),
    #[error(
        "The journal's database is in format {found}, and this release reads up to {known}. It is left as it is: use a newer Sluicegate."
    )]
    NewerDatabase { found: i64, known: i64 },
    #[error("Process {process} still uses the journal in {}. Stop it first, so that the copy is whole.", path.display())]
    CopyInUse { path: PathBuf, process: String },
    #[error("The database already holds a journal, so nothing was copied. Copy into an empty one.")]
    CopyIntoUsed,
    #[error(
        "The journal's database has to be upgraded, and a host of an older release still uses it. Stop those hosts first."
    )]
    OlderHostsRunning,
    #[error("The journal is closed.")]
    Closed,
}

impl JournalError {
    /// Whether trying again may succeed, as after a full disk or an outage.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Backend(_) | Self::Away(_))
    }
}
