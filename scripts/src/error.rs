//! The one error type of the engine, the library, the commands and the transports.

use std::sync::Arc;

use sluicegate_journal::JournalError;
use sluicegate_workspace::{UndoError, is_shortage};

/// Why the host could not do what it was asked. A script or a tool that fails is a result, not an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or the configuration is wrong.
    Invalid,
    /// There is no such conversation, run, call or question.
    NotFound,
    /// Too much is running or queued. Try again later.
    Busy,
    /// The caller may not do this.
    Forbidden,
    /// Another process holds the conversation.
    InUse,
    /// The journal could not be read or written.
    Journal,
    /// The host is shutting down, or lacks something that it needs.
    Unavailable,
}

/// Each message says what happened and what to do.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Journal(#[source] JournalError),
    #[error("{0}")]
    Undo(#[source] Arc<UndoError>),
    #[error("The workspace {} can't be opened: {source}.{}", folder.display(), if is_shortage(source) { " Try again later, or raise the host's limits." } else { "" })]
    Workspace { folder: std::path::PathBuf, source: Arc<std::io::Error> },
    #[error("{what} can't be started: {source}.")]
    Start { what: &'static str, source: Arc<std::io::Error> },
    #[error("There is no {what} {id:?}.")]
    NotFound { what: &'static str, id: String },
    #[error("There is no conversation {0:?}. Call conversation.open first.")]
    NotOpened(String),
    #[error("{who} is busy, with {at_once} runs at work and {queued} waiting. Try again when one has ended.")]
    Busy { who: &'static str, at_once: usize, queued: usize },
    #[error("The host is shutting down.")]
    ShuttingDown,
    #[error(
        "The host is shutting down, and the conversation is parked. Open it on the next host and send this again, with the same toolUseId."
    )]
    Parked,
    #[error("The conversation has left this host, or been deleted. Open it again to see how its work stands.")]
    Moved,
    #[error("The conversation is moving between hosts. Send this again.")]
    NotHere,
    #[error(
        "Another host has work under way in this conversation that isn't durable, so it can't move to this backend's host. Wait for that work, stop it with turn.end, or open conversations with durable: true."
    )]
    CannotMove,
    #[error("The conversation is at a host of another release, which can't serve this. Try again after the deploy.")]
    OtherRelease,
    #[error("This host lacks the workspace {}, where a run of this conversation waits. Every host needs it at that path. To end the run instead, stop it.", .0.display())]
    LacksWorkspace(std::path::PathBuf),
    #[error("This has run, but its result can't be read from the journal. It is not run again.")]
    ResultMissing,
    #[error(
        "This wasn't done within {0} s, since the journal or the conversation's host doesn't answer. It may yet take effect."
    )]
    Late(u64),
    #[error(
        "The journal can't be written, so the conversation can't be loaded. The host's log has the cause. Try again later."
    )]
    Unwritable,
    #[error("The host failed while it served this. Its log has the cause.")]
    Panicked,
    /// What a front end found wrong, in its own words.
    #[error("{1}")]
    Stated(ErrorKind, String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::Journal(JournalError::NoConversation(_)) | Cause::NotFound { .. } | Cause::NotOpened(_) => {
                ErrorKind::NotFound
            }
            Cause::Journal(JournalError::Address(_)) => ErrorKind::Invalid,
            Cause::Journal(JournalError::Lost(_)) | Cause::NotHere | Cause::OtherRelease | Cause::LacksWorkspace(_) => {
                ErrorKind::Unavailable
            }
            Cause::Journal(JournalError::InUse { .. }) | Cause::CannotMove => ErrorKind::InUse,
            Cause::Journal(_) | Cause::Undo(_) | Cause::ResultMissing | Cause::Late(_) | Cause::Unwritable => {
                ErrorKind::Journal
            }
            Cause::Workspace { source, .. } if is_shortage(source) => ErrorKind::Unavailable,
            Cause::Workspace { .. } => ErrorKind::Invalid,
            Cause::Busy { .. } => ErrorKind::Busy,
            Cause::Start { .. } | Cause::ShuttingDown | Cause::Parked | Cause::Moved | Cause::Panicked => {
                ErrorKind::Unavailable
            }
            Cause::Stated(kind, _) => *kind,
        }
    }

    /// Whether the host shut down and left a durable run or call for the next one. The same `toolUseId` rejoins it.
    pub fn is_parked(&self) -> bool {
        matches!(self.0, Cause::Parked)
    }
}

#[doc(hidden)]
impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Cause::Stated(kind, message.into()))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn cause(&self) -> &Cause {
        &self.0
    }

    /// Whether the conversation has left the host that was asked, or is about to.
    pub(crate) fn has_moved(&self) -> bool {
        use Cause::*;
        matches!(self.0, Moved | NotHere | Journal(JournalError::Lost(_)))
    }

    pub(crate) fn may_pass(&self) -> bool {
        matches!(&self.0, Cause::Journal(error) if error.may_pass())
    }

    pub(crate) fn not_found(what: &'static str, id: impl std::fmt::Display) -> Self {
        Self(Cause::NotFound { what, id: id.to_string() })
    }
}

impl Cause {
    pub fn error(self) -> Error {
        Error(self)
    }
}

#[doc(hidden)]
impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self(Cause::Journal(error))
    }
}
