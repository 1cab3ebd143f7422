//! What it takes to rebuild a job: its request, and all that the host has given its script.
//!
//! This is a stored format. It is whole, not redacted, and is deleted when its job ends.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sluicegate_protocol::frame::{Alarm, Reading};
use sluicegate_protocol::{CallError, CallTool, RunScript};

/// A job's replay record as it was read back.
#[derive(Debug)]
pub struct Replay {
    pub header: Header,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub request: Request,
    /// The folder that it began in.
    pub workspace: Option<PathBuf>,
    /// Whether a backend had declared tools when it began.
    pub has_backend: bool,
    /// Absent until a script has started.
    pub attempt: Option<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Run(RunScript),
    Call(CallTool),
}

/// What a script starts from. A repair makes a second attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub script: String,
    /// The tools' names, as the worker is given them.
    pub tools: Arc<RawValue>,
    pub time_zone: String,
    pub seed: [u32; 8],
    /// The calls of the attempt before it.
    pub steps: u32,
    pub runtime: String,
    pub at: u64,
}

/// The entries since the last part, and how the run stood after them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub entries: Vec<Entry>,
    pub worked_ms: u64,
    pub wall_ms: u64,
    pub alarm: Option<Alarm>,
    /// The record passed its cap, so what came after the last part is missing.
    pub over_cap: bool,
    /// The run was stopped, and is only waiting for its calls to settle.
    #[serde(default)]
    pub stopped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Entry {
    /// The script's next call. `hash` stands for its tool and input.
    Call {
        tool: String,
        hash: [u64; 2],
    },
    Answer {
        step: u32,
        at: u64,
        value: Arc<RawValue>,
        is_ref: bool,
    },
    Error {
        step: u32,
        at: u64,
        error: CallError,
    },
    Fire {
        key: u64,
        at: u64,
    },
    Clock(Vec<Reading>),
    /// The clock readings of a look-ahead from here.
    Ahead(Vec<Reading>),
    /// Whether the script is given those from here on, because it follows their plan.
    Following(bool),
    /// The content of a `ResultRef`, in base64.
    Ref {
        number: usize,
        layout: Arc<RawValue>,
        content: Arc<str>,
    },
}

impl Entry {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Call { tool, .. } => tool.len(),
                Self::Answer { value, .. } => value.get().len(),
                Self::Error { error, .. } => error.message.len(),
                Self::Fire { .. } | Self::Following(_) => 0,
                Self::Clock(readings) | Self::Ahead(readings) => size_of_val(&readings[..]),
                Self::Ref { layout, content, .. } => layout.get().len() + content.len(),
            }
    }
}
