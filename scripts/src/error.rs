//! The one error type of the engine, the library, the commands and the transports.

use crate::journal::JournalError;

/// Why the host could not do what it was asked. A script or a tool that fails is a result, not an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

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

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// A message says what happened and what to do.
#[doc(hidden)]
impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn not_found(what: &str, id: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, format!("There is no {what} {:?}.", id.to_string()))
    }
}

#[doc(hidden)]
impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self::new(ErrorKind::Journal, error.to_string())
    }
}
