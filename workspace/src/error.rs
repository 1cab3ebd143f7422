//! Why a call could not do what it wanted in the workspace. Each message is for the model.

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    InvalidInput(String),
    /// Its thread was lost, so how far it got is not known.
    #[error("{0}")]
    Interrupted(String),
}
