//! Modes, questions and answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Capability;

/// How much a conversation may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mode {
    /// Only reads run.
    Plan,
    /// Asks about everything but reads.
    #[default]
    Default,
    /// Asks about everything but reads and reversible writes.
    AcceptEdits,
    /// Asks about payments.
    Auto,
    /// Asks about nothing. Patterns, the breaker and holds still apply.
    BypassPermissions,
}

/// An answer to a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// This call.
    Allow,
    /// This tool, for the rest of the run.
    AllowRun,
    /// This tool, in this conversation.
    AllowAlways,
    /// No.
    #[default]
    Deny,
    /// Nobody answered, which is a no. Only the host gives this one.
    Expired,
    /// Exactly the calls of the plan, once each, until the turn ends.
    AllowPlan,
}

/// Why the gate asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReasonKind {
    /// The command could wipe the workspace, a home, the root or a disk.
    Catastrophe,
    /// The calls add up to something large.
    Pattern,
    /// The call is outside the conversation's hold.
    Hold,
    /// The conversation has read a stranger's words, and this call could act on them.
    Taint,
    /// The mode, or the operator, asks about this tool.
    #[default]
    Mode,
    /// The call was cut off, and may or may not have taken effect. A yes runs it again.
    Uncertain,
    /// The call differs from the plan that was approved, or is a row that the approval didn't cover.
    Plan,
}

/// One reason for a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reason {
    /// Which rule asks.
    pub kind: ReasonKind,
    /// The reason in words for the person.
    pub text: String,
}

/// A named, narrower set of capabilities. A call outside it asks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Hold {
    /// What the person knows it as.
    pub name: String,
    /// What it lets through without a question.
    pub capabilities: Vec<Capability>,
}

/// A yes given ahead to one tool's mode and pattern questions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// The tool's name.
    pub tool: String,
    /// How many recipients, items or else calls it covers.
    pub limit: u64,
}

impl Hold {
    /// A hold that lets these capabilities through.
    pub fn new(name: impl Into<String>, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        Self { name: name.into(), capabilities: capabilities.into_iter().collect() }
    }
}

impl Grant {
    /// A grant for up to `limit` recipients, items or else calls of `tool`.
    pub fn new(tool: impl Into<String>, limit: u64) -> Self {
        Self { tool: tool.into(), limit }
    }
}
