//! `run.undo`: the request and its result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallId, RunId};

/// The params of `run.undo`. It has one of `runId`, `callId` and `callIds`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Undo {
    /// Every change of this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The changes of this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<CallId>,
    /// Undo, the default, or redo.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub direction: Direction,
    /// Only say what would happen, with diffs.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub preview: bool,
    /// Replace files and records that were changed since. A replaced file is kept, and the other direction brings it back.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub force: bool,
    /// The changes of these calls, which belong to one run.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub call_ids: Vec<CallId>,
    /// That of a preview with the same params. If anything has changed since then, nothing is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview_id: Option<String>,
}

/// Which way to go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Direction {
    /// Back to before the changes.
    #[default]
    Undo,
    /// Forward again.
    Redo,
}

/// The result of `run.undo`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoResult {
    /// The files that were put back or, in a preview, would be.
    pub restored: Vec<Restored>,
    /// The files that were left alone.
    pub skipped: Vec<Skipped>,
    /// The calls that Undo can't take back.
    pub irreversible: Vec<Irreversible>,
    /// The calls that their backend was asked to undo or redo, in that order. In a preview, those that it would be.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub calls: Vec<UndoneCall>,
    /// In a preview: stands for all that it looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview_id: Option<String>,
    /// `run.stop` ended it early. What it hadn't come to is not listed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub stopped: bool,
}

/// A backend's call that Undo takes back, or makes again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoneCall {
    /// The call.
    pub call_id: CallId,
    /// Its tool.
    pub tool: String,
    /// Its place in its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    /// The call in one line.
    pub summary: String,
    /// Why it failed, or would. It can be tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The backend never answered the last attempt, so its effect is not known.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub uncertain: bool,
    /// A later call changed the same record, so only `force` takes this one back.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub changed_since: bool,
}

/// One file that Undo puts back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    /// Its path in the workspace.
    pub path: String,
    /// What is done to it.
    pub action: RestoreAction,
    /// For a move: where it comes from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// In a preview: a unified diff, unless the file is binary or large.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// What Undo does to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RestoreAction {
    /// Gives it its other content or mode.
    #[default]
    Restore,
    /// Removes it.
    Remove,
    /// Brings it back.
    Recreate,
    /// Moves it here.
    Move,
}

/// One file that Undo leaves alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skipped {
    /// Its path in the workspace.
    pub path: String,
    /// Why, in words for the person.
    pub reason: String,
}

/// A call that Undo can't take back, such as a sent message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Irreversible {
    /// The call.
    pub call_id: CallId,
    /// Its tool.
    pub tool: String,
    /// Its place in its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    /// Whether it took effect is not known.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub uncertain: bool,
}

impl Undo {
    /// Undoes every change of a run.
    pub fn run(run_id: RunId) -> Self {
        Self { run_id: Some(run_id), ..Self::default() }
    }

    /// Undoes the changes of one call.
    pub fn call(call_id: CallId) -> Self {
        Self { call_id: Some(call_id), ..Self::default() }
    }
}
