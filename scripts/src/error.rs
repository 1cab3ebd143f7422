//! Why a request to the engine failed. A failed script or tool is a result, not one of these.

use crate::journal::JournalError;

/// A request that could not be served.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong as it stands.
    Invalid,
    /// There is no such conversation, run, call or question.
    NotFound,
    /// Too many runs are at work or waiting. Try again later.
    Busy,
    /// Another process is writing this conversation.
    InUse,
    /// The journal can't be read or written.
    Journal,
    /// The host is shutting down, or can't start workers.
    Unavailable,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error whose message says what happened and what to do.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

pub(crate) fn not_found(what: &str, id: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, format!("There is no {what} {:?}.", id.to_string()))
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self::new(ErrorKind::Journal, error.to_string())
    }
}
