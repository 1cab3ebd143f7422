//! What it takes to rebuild a job: its request, and all that the host has given its script.
//!
//! This is a stored format. It is whole, not redacted, and is deleted when its job ends.

use std::path::PathBuf;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sluicegate_protocol::frame::{Reading, Unshaped};
use sluicegate_protocol::{CallError, CallTool, RunScript, Source};

/// Raise this only for a change after which an earlier record could replay with the same calls and another meaning.
/// Any other change is safe, since a replay checks each call.
pub const RECORD_VERSION: u32 = 0;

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
    /// For a run that makes another's deferred rows: the group of each of its calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<u32>,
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
    /// Its [`RECORD_VERSION`].
    #[serde(default)]
    pub version: u32,
    pub at: u64,
}

/// The entries since the last part, and how the run stood after them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub entries: Vec<Entry>,
    pub worked_ms: u64,
    pub wall_ms: u64,
    /// At a wait: what the script has logged, for a run that is stopped there.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub logs: String,
    /// What tools have said of their answers, for the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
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
    /// The made-up answer of a call that wasn't made, if nothing says what shape it has.
    StandIn {
        step: u32,
        at: u64,
        value: Box<Unshaped>,
    },
    /// The script's timers stand still from this time.
    Pause(u64),
    /// They go on, this many milliseconds later.
    Delay(u64),
    /// Chance goes another way from here. Only a look-ahead has this.
    Reseed,
    /// The host looked ahead from here, and the run's bounds are at least these.
    LookedAhead {
        calls: u32,
        seconds: u64,
    },
    /// What a `pure` read answered in a look-ahead.
    Pure {
        hash: [u64; 2],
        value: Arc<RawValue>,
    },
    /// Format 2 has these, and a replay doesn't need them.
    #[serde(rename = "ahead", alias = "following", skip_serializing)]
    Unused(IgnoredAny),
    /// A `ResultRef`. Its content is stored apart, and doesn't count toward the record's cap.
    Ref {
        number: usize,
        layout: Arc<RawValue>,
        #[serde(default)]
        bytes: u64,
        /// Where it came from, if that is untrusted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<Source>,
        /// Format 2 has the content here, in base64.
        #[serde(default, skip_serializing)]
        content: Option<Arc<str>>,
    },
}

impl Entry {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Call { tool, .. } => tool.len(),
                Self::Answer { value, .. } | Self::Pure { value, .. } => value.get().len(),
                Self::Error { error, .. } => error.message.len(),
                Self::StandIn { .. } => size_of::<Unshaped>(),
                Self::Fire { .. }
                | Self::Pause(_)
                | Self::Delay(_)
                | Self::Reseed
                | Self::LookedAhead { .. }
                | Self::Unused(_) => 0,
                Self::Clock(readings) => size_of_val(&readings[..]),
                Self::Ref { layout, .. } => layout.get().len(),
            }
    }
}
