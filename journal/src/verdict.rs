//! A backend's verdict on a run, kept to advise the same user's later runs. This is a stored format.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The tools that answered, in the order of their first calls.
    pub tools: Vec<String>,
    /// Absent if it was written under taint.
    pub title: Option<String>,
    pub success: bool,
}
