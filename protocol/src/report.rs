//! `run.explain`: a run's report. It holds no content, so it is safe to paste.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallId, Capability, RunId, RunState, Stop};

/// What happened in a run, without its title, script, inputs or outputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The run.
    pub run_id: RunId,
    /// How it ended.
    pub outcome: RunState,
    /// What ended it early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// What sort of failure it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_class: Option<FailureClass>,
    /// The script's line that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// When it began, in milliseconds since the epoch.
    pub started_at: u64,
    /// Its work time.
    pub duration_ms: u64,
    /// Its calls by tool, capability and decision, busiest first.
    pub calls: Vec<CallGroup>,
    /// How many questions the person was asked.
    pub questions: u32,
    /// Calls that started and may or may not have taken effect.
    pub uncertain: Vec<UncertainCall>,
    /// Tokens kept out of the model's context, estimated at four bytes each.
    pub tokens_saved: u64,
    /// One sentence, chosen by fixed rules.
    pub likely_cause: String,
    /// For a scheduled job's check: how all of its conversation's checks have gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    /// How many of its calls were to `infer`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub inferences: u32,
}

/// What sort of failure ended a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureClass {
    /// The script didn't parse.
    Syntax,
    /// The script threw an error of its own.
    Exception,
    /// The script waited for something that could never happen.
    Stalled,
    /// It called a tool that isn't there.
    UnknownTool,
    /// It gave a tool an input that doesn't fit.
    InvalidInput,
    /// A tool failed.
    ToolFailed,
    /// A rule forbade a call.
    Refused,
    /// A question got a no.
    Declined,
    /// It ran out of time.
    TimeLimit,
    /// It ran out of calls.
    CallLimit,
    /// It ran out of memory.
    MemoryLimit,
    /// It returned too much.
    OutputLimit,
    /// The person stopped it.
    Stopped,
    /// The worker or the host died.
    Crash,
}

/// Calls that share a tool and a decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallGroup {
    /// The tool, or `(unknown)` for a name that the script made up.
    pub tool: String,
    /// The capability that they needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capability: Option<Capability>,
    /// What the gate made of them.
    pub decision: CallDecision,
    /// How many.
    pub count: u32,
    /// How many of them ran and failed.
    pub failed: u32,
}

/// What the gate made of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CallDecision {
    /// It ran without a question.
    #[default]
    Allowed,
    /// It ran after a yes.
    Approved,
    /// Its question got a no.
    Declined,
    /// A rule forbade it.
    Refused,
    /// It never reached the gate.
    Invalid,
}

/// A call that started and never answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UncertainCall {
    /// The call, which its tool was given as an idempotency key.
    pub call_id: CallId,
    /// Its place in the run.
    pub step: u32,
    /// Its tool.
    pub tool: String,
}

/// A conversation's wake checks that are over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checks {
    /// How many.
    pub total: u64,
    /// Those that let the model sleep.
    pub skipped: u64,
    /// `skipped` as a share of `total`, from 0 to 1.
    pub share_skipped: f64,
}
