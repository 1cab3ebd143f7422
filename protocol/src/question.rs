//! The events of a question: as it is asked, and as it ends.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, Decision, Difference, Edit, PermissionId, PlanOverview, Reason, RunId};

/// A question for the person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequested {
    /// What to answer.
    pub permission_id: PermissionId,
    /// The call that waits.
    pub call_id: CallId,
    /// Its tool.
    pub tool_name: String,
    /// Its whole input.
    pub input: Value,
    /// The call in one line.
    pub summary: String,
    /// Where it sends data.
    pub destinations: Vec<String>,
    /// What is queued behind it for the same tool.
    pub upcoming: Upcoming,
    /// Every reason to ask, gravest first.
    pub reasons: Vec<Reason>,
    /// The decisions on offer.
    pub choices: Vec<Decision>,
    /// Where in a script it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<ScriptStep>,
    /// With `plans`: the calls that the run is about to make, this one first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanOverview>,
    /// How the call differs from the plan that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differs: Option<Difference>,
    /// When it expires as a no, in milliseconds since the epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
    /// The role that a yes needs, for its call or else for a row of its plan. If there are several, this is the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The input schemas of its tool and its plan's tools, for titles and forms. Large ones are left out.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub input_schemas: BTreeMap<String, Value>,
}

/// Calls of the same tool that are queued behind a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Upcoming {
    /// How many.
    pub calls: u32,
    /// Where they send data. A lasting yes covers these too.
    pub destinations: Vec<String>,
    /// How many more destinations there are, past what a question can list. No yes covers those.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub unlisted: u32,
}

/// A place in a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScriptStep {
    /// The run.
    pub run_id: RunId,
    /// The call's place in it.
    pub step: u32,
    /// The run's title.
    pub title: String,
    /// The run whose deferred rows this one makes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred_from: Option<RunId>,
}

/// How a question ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PermissionResolved {
    /// The question.
    pub permission_id: PermissionId,
    /// The answer, or `expired`.
    pub decision: Decision,
    /// The limit that was given with a lasting yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// The person's reason for a no, or for leaving rows out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// With `allow-plan`: the rows that were left out.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub except: Vec<u32>,
    /// With `allow-plan`: the unusual rows that were taken in.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub include: Vec<u32>,
    /// Nobody answered: its run or call ended first. `decision` is then `deny`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub stopped: bool,
    /// Who answered, if they were named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The roles of whoever answered.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub roles: Vec<String>,
    /// The rows that were deferred: by choice, for want of a role, or because they go with such a row.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub defer: Vec<u32>,
    /// With `allow`: the input that was given in place of the question's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// With `allow-plan`: the rows that were corrected.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub edits: Vec<Edit>,
    /// The rows that may hold a value which was corrected. They ask again.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub outdated: Vec<u32>,
}
