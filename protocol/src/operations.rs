//! Finding conversations, listing what they changed, and deleting them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CallId, ConversationId, Effect, RunId};

/// The params of `conversation.list`, which takes no `conversationId`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListConversations {
    /// Only this user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// The last page's `next`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// At most this many: 100 by default, and 1,000 at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    /// Only this tenant's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// Only those whose id, user or tenant holds this text, in either case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
}

/// The result of `conversation.list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversationList {
    /// In the order of their ids.
    pub conversations: Vec<ListedConversation>,
    /// Present when there are more. Pass it as `after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// A conversation in the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedConversation {
    /// Its id.
    pub conversation_id: ConversationId,
    /// Whose it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// When it was last used, in milliseconds since the epoch.
    pub used_at: u64,
    /// How many of its questions wait for an answer.
    pub questions: u64,
    /// Its tenant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
}

/// The params of `activity.list`, for which `conversationId` is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListActivity {
    /// Only this conversation's changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<ConversationId>,
    /// Only this user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// Only this tool's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Only those that started at or after this, in milliseconds since the epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
    /// Only those that started before this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    /// The last page's `next`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// At most this many: 100 by default, and 1,000 at most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
    /// Only this tenant's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
}

/// The result of `activity.list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActivityList {
    /// Newest first.
    pub items: Vec<Activity>,
    /// Present when there are more. Pass it as `after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// A change that the gate let through. One that was made again has an item for each attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// Where it was made.
    pub conversation_id: ConversationId,
    /// Whose conversation that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// The call, which `run.undo` takes.
    pub call_id: CallId,
    /// Absent for a direct call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// When it started, in milliseconds since the epoch.
    pub at: u64,
    /// The tool's name.
    pub tool: String,
    /// What the tool was declared to do.
    pub effect: Effect,
    /// The call in one line.
    pub summary: String,
    /// Where it sent data.
    pub destinations: Vec<String>,
    /// What came of it.
    pub outcome: ChangeOutcome,
    /// What let it through. Absent for a change that was recorded before this was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Allowed>,
    /// Who gave that answer, if they were named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Whether `run.undo` has what it needs to take it back, and hasn't yet.
    pub undoable: bool,
    /// Whether it has been taken back.
    pub undone: bool,
    /// Its backend was last asked to undo or redo it and didn't answer, so how it stands isn't known.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub undo_uncertain: bool,
    /// A person corrected its input. `summary` and `destinations` are of what was really sent.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub edited: bool,
    /// Who did, if they were named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
}

/// What came of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChangeOutcome {
    /// It has not answered.
    #[default]
    Running,
    /// It was made.
    Done,
    /// Its tool said that it failed, or never got it.
    Failed,
    /// It may or may not have been made.
    Uncertain,
}

/// What let a change through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Allowed {
    /// A person's yes to this call.
    Answer,
    /// A person's yes to a plan that has it as a row.
    Plan,
    /// A person's lasting yes to its tool.
    Grant,
    /// The conversation's mode, the backend's grants or the operator's rules.
    Settings,
}

/// The result of `conversation.delete`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deleted {
    /// False when there was no such conversation.
    pub deleted: bool,
}
