//! The calls that their backend can take back. This is a stored format, and nothing in it is redacted or shortened.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What `tool.undo` is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undoable {
    pub input: Value,
    pub output: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UndoState {
    Applied,
    Undone,
    /// The backend was asked to undo or redo it, and hasn't answered.
    Unknown,
}
