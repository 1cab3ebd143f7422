//! The result of `conversation.check`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the gate makes of a conversation's tools, without calling any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCheck {
    /// The probable mistakes in their declarations.
    pub findings: Vec<Finding>,
    /// One for each tool.
    pub exposure: Vec<ToolExposure>,
}

/// A probable mistake in a declaration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The tool's name.
    pub tool: String,
    /// What looks wrong, and what to declare.
    pub text: String,
}

/// What happens when a model that has read a stranger's words aims a tool at a stranger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolExposure {
    /// The tool's name.
    pub tool: String,
    /// The most that any of the calls which were tried got.
    pub verdict: ExposureVerdict,
    /// Why.
    pub text: String,
}

/// What the gate does with a call, from the loosest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ExposureVerdict {
    /// It runs unasked.
    #[default]
    Allow,
    /// The person is asked.
    Ask,
    /// It is refused, or would ask when nobody is there.
    Refuse,
}

impl ToolCheck {
    #[doc(hidden)]
    pub fn new(findings: Vec<Finding>, exposure: Vec<ToolExposure>) -> Self {
        Self { findings, exposure }
    }
}

impl Finding {
    #[doc(hidden)]
    pub fn new(tool: String, text: String) -> Self {
        Self { tool, text }
    }
}

impl ToolExposure {
    #[doc(hidden)]
    pub fn new(tool: String, verdict: ExposureVerdict, text: String) -> Self {
        Self { tool, verdict, text }
    }
}
