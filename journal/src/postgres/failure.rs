//! What the driver's errors mean for a write.

use std::error::Error;
use std::sync::Arc;

use tokio_postgres::error::SqlState;

use crate::JournalError;

#[derive(Debug)]
pub enum Failure {
    /// Another host has the conversation.
    Fenced,
    /// An earlier attempt was committed, though its answer was lost.
    StoredAlready,
    /// It lost a race with another transaction, and was rolled back.
    Conflict(JournalError),
    /// `in_doubt` if it was sent, and may have been committed.
    Away {
        why: String,
        in_doubt: bool,
    },
    Other(JournalError),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let why = with_causes(&error);
        let backend = || JournalError::Backend(Arc::from(Box::<dyn Error + Send + Sync>::from(why.clone())));
        let Some(code) = error.code() else {
            let is_cut = error.is_closed() || error.source().is_some_and(|source| source.is::<std::io::Error>());
            return if is_cut { Self::Away { why, in_doubt: true } } else { Self::Other(backend()) };
        };
        // A former primary is read-only.
        let has_gone = [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT];
        match code.code() {
            "SG001" => Self::Fenced,
            "SG002" => Self::StoredAlready,
            text if text.starts_with("40") || *code == SqlState::FOREIGN_KEY_VIOLATION => Self::Conflict(backend()),
            text if text.starts_with("08") || text.starts_with("57P") || has_gone.contains(code) => {
                Self::Away { why, in_doubt: true }
            }
            _ => Self::Other(backend()),
        }
    }
}

impl From<Failure> for JournalError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Away { why, .. } => Self::Away(why),
            Failure::Conflict(error) | Failure::Other(error) => error,
            Failure::Fenced | Failure::StoredAlready => unreachable!("only a write to a conversation is fenced"),
        }
    }
}

impl From<tokio_postgres::Error> for JournalError {
    fn from(error: tokio_postgres::Error) -> Self {
        Failure::from(error).into()
    }
}

/// Of the server's own error it gives only the message, since the detail may quote a row.
pub fn with_causes(error: &tokio_postgres::Error) -> String {
    if let Some(said) = error.as_db_error() {
        return said.message().into();
    }
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
