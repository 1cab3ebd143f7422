//! A person's answer to a question, and the tokens that let them give it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Decision, PermissionId};

/// The params of `permission.respond`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Respond {
    /// The question.
    pub permission_id: PermissionId,
    /// One of its `choices`.
    pub decision: Decision,
    /// For a lasting yes: how many recipients, items or else calls it covers, this call's included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    /// With `allow-run`: cover destinations that the question didn't show.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub any_destination: bool,
    /// The person's reason for a no, which the script and the model get. With `allow-plan`: for leaving rows out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// With `allow-plan`: rows to leave out. The rows that use their answers are left out too.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub except: Vec<u32>,
    /// With `allow-plan`: unusual rows to cover too. One that the answer doesn't name is left out with its group.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub include: Vec<u32>,
    /// Who answered. With a person's token, it is that token's `by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The roles of whoever answers. With a person's token, they are that token's.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub roles: Vec<String>,
    /// With `allow-plan`: rows that are put off, to a run of their own that asks again.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub defer: Vec<u32>,
    /// With `allow`: the whole input to make the call with, in place of the one that was shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// With `allow-plan`: the same, for rows.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub edits: Vec<Edit>,
}

/// A correction of one row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The row.
    pub row: u32,
    /// Its whole input. A field that is left as it was shown keeps its unknown parts.
    pub input: Value,
}

/// The result of `permission.respond`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Responded {
    /// False when the question was already over, so that this answer changed nothing.
    pub applied: bool,
    /// The rows that it deferred: by choice, for want of a role, or because they go with such a row.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub defer: Vec<u32>,
    /// The rows that ask again, because they may hold a value which it corrected.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub outdated: Vec<u32>,
}

/// The params of `token.create`, which only the network server has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CreateToken {
    /// How long it lasts: an hour by default, a day at most. With `permissionId`, as long as the question by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    /// Who holds it. Its answers are recorded under this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The roles that its answers have.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub roles: Vec<String>,
    /// Makes it good for this question alone, for as long as that waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permission_id: Option<PermissionId>,
}

/// A token that lets a person read one conversation's events, answer, stop and undo; or see and answer one question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PersonToken {
    /// The bearer token.
    pub token: String,
    /// When it stops working, in milliseconds since the epoch.
    pub expires_at: u64,
    /// A link to the console, with the token in its fragment.
    pub url: String,
}

impl Respond {
    /// An answer with no limit.
    pub fn new(permission_id: PermissionId, decision: Decision) -> Self {
        Self { permission_id, decision, ..Self::default() }
    }
}
