//! The events that tell a conversation's story.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Builtin, CallId, Capability, ConversationId, Direction, Effect, Mode, PermissionRequested, PermissionResolved,
    PlanRead, ReasonKind, RunId,
};

/// One committed entry of a conversation's journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub body: EventBody,
    /// Where it happened.
    pub conversation_id: ConversationId,
    /// Its place in the conversation: from 1, with no gaps.
    pub seq: u64,
    /// When, in milliseconds since the epoch.
    pub at: u64,
}

/// What an event says. Readers pass over the types that they don't know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
#[non_exhaustive]
pub enum EventBody {
    /// A run as it stands. A later one replaces it.
    #[serde(rename = "script.run")]
    ScriptRun(ScriptRun),
    /// A script's call started or ended.
    #[serde(rename = "script.call")]
    ScriptCall(ToolCall),
    /// A direct call started or ended.
    #[serde(rename = "tool.call")]
    ToolCall(ToolCall),
    /// A question waits for the person.
    #[serde(rename = "permission.requested")]
    PermissionRequested(PermissionRequested),
    /// A question is over.
    #[serde(rename = "permission.resolved")]
    PermissionResolved(PermissionResolved),
    /// The conversation read a stranger's words.
    #[serde(rename = "taint")]
    Taint(Taint),
    /// A call changed files.
    #[serde(rename = "files.changed")]
    FilesChanged(FilesChanged),
    /// A call's changes were undone or redone.
    #[serde(rename = "files.restored")]
    FilesRestored(FilesRestored),
    /// The host made a read while it looked ahead.
    #[serde(rename = "plan.read")]
    PlanRead(PlanRead),
    /// A backend was asked to take a call back, or to make it again.
    #[serde(rename = "call.restored")]
    CallRestored(CallRestored),
    /// A type from a later release.
    #[default]
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A run as it stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScriptRun {
    /// The run.
    pub run_id: RunId,
    /// The model's id for its `run_script` call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// Whether it is over, and how.
    pub state: RunState,
    /// What it is for, in the model's words.
    pub title: String,
    /// Its text, in the first and last event only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// How many calls it has made.
    pub calls: u32,
    /// Its calls by tool: the 64 busiest, busiest first.
    pub tally: Vec<Tally>,
    /// How far the script says it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The script's latest word to the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The text that went back to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The script's line that failed, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Its first attempt, if that failed and the script was repaired. `script` is then the new text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
    /// What ended it early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// When it began, in milliseconds since the epoch.
    pub started_at: u64,
    /// Its work time, which leaves out waiting for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// What it waits for, while it is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The host is looking ahead in it, to show the person a plan.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub looking_ahead: bool,
    /// Calls that were still queued when it ended. They are not among `calls`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub cancelled: u32,
    /// For a scheduled job's check: whether it wakes the model. It is true until the script returns otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake: Option<bool>,
    /// With `keepSettings`: those that it began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Box<RunSettings>>,
    /// The run whose deferred rows it makes. The host wrote its script.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred_from: Option<RunId>,
    /// In its last event: the run that has its deferred rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred_to: Option<RunId>,
    /// A stranger's words are kept out of its `result`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quarantined: bool,
    /// In its last event: what each handle in `result` stands for, shortened. It is a stranger's, and not for the
    /// model.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub handles: BTreeMap<String, String>,
    /// While it waits for a rate limit: until when, in milliseconds since the epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<u64>,
}

/// The settings that a run keeps, whatever its conversation is given later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSettings {
    /// How much runs without asking.
    pub mode: Mode,
    /// Its built-in tools.
    pub builtins: Vec<Builtin>,
    /// The folder of its file and shell tools, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}

/// What a run that isn't over waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Waiting {
    /// An answer to its question.
    Person,
    /// The backend that runs its next call's tool.
    Backend,
    /// A host to take it up, after the last one shut down or died.
    Host,
    /// The end of a pause that a tool asked for, with `retryAfter`.
    RateLimit,
}

/// A run's failed first attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repair {
    /// The script as it was first sent. Like the run's own, it is left out of interim events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// Why it failed.
    pub error: String,
    /// The line of it that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// How many of the run's calls it made.
    pub calls: u32,
    /// Why the new text failed too. The run's `error` is then the first one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_error: Option<String>,
}

/// Whether a run is over, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RunState {
    /// Not over.
    #[default]
    Running,
    /// The script returned.
    Done,
    /// The script threw, or met a bound.
    Failed,
    /// The person stopped it, or its turn ended.
    Stopped,
}

/// What ended a run early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Stop {
    /// Its work time or wall time.
    Time,
    /// Its number of calls.
    Calls,
    /// Its memory.
    Memory,
    /// The size of one message from the script.
    Output,
    /// The person.
    You,
    /// The worker or the host died.
    Crash,
    /// The host shut down.
    Shutdown,
}

/// One tool's calls in a run. Zeros are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// The tool.
    pub tool: String,
    /// All its calls.
    pub calls: u32,
    /// Those still running.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub running: u32,
    /// Those that failed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub failed: u32,
    /// Those that a person or a rule said no to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub declined: u32,
    /// The tool's words for its calls, if it declares any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<crate::Label>,
}

/// How far a script says it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// How much is done.
    pub done: f64,
    /// Out of how much.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// Of what.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// One call as it starts or ends. A call that never ran has only its ending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    /// Its run. A direct call has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The call.
    pub call_id: CallId,
    /// Its place in its run, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    /// The model's id for a direct call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// The tool.
    pub tool: String,
    /// Its input as valid JSON text, shortened to 2,000 characters.
    pub input: String,
    /// Where it stands.
    pub status: CallStatus,
    /// Its answer or error, shortened to 800 characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// How long it took, its question included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// It started, and whether it took effect is not known.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub uncertain: bool,
    /// What the gate took it to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The capability that it needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capability: Option<Capability>,
    /// Why it failed or was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
    /// For a question that got a no: why the gate asked.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub reasons: Vec<ReasonKind>,
    /// The size of the whole answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// It was declined without a question.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub unasked: bool,
    /// With `unasked`: why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unasked_because: Option<UnaskedBecause>,
    /// The call in its backend's words, from its inspection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Its backend can take it back, with `run.undo`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub undoable: bool,
    /// With `unasked`: it is put off, and not dropped.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub deferred: bool,
    /// A person corrected it. `input` is what was really sent.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub edited: bool,
    /// Who did, if they were named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
}

/// Why a call was declined without a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum UnaskedBecause {
    /// The person left its row out of a plan.
    Excepted,
    /// The person left its row out, and the script was given a made-up answer so that it would go on to the others.
    PassedOver,
    /// An earlier question in its run got a no.
    AfterNo,
    /// The person had said no to its tool too often in this run, or to this very call in this turn.
    DeniedTooOften,
    /// Nobody was there to ask.
    Unattended,
}

/// Where a call stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CallStatus {
    /// It passed the gate and has not answered.
    #[default]
    Running,
    /// It answered.
    Success,
    /// It was invalid, or it failed.
    Error,
    /// A person or a rule said no.
    Declined,
}

/// The `code` of a `ToolError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// A rule forbids the call.
    Refused,
    /// There is no such tool.
    UnknownTool,
    /// The input doesn't fit the tool.
    InvalidInput,
    /// The tool ran and failed.
    Failed,
}

/// The conversation read from a new untrusted source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// What it read.
    pub source: Source,
    /// The call that read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<CallId>,
    /// It came in a file that was written under taint.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub carried: bool,
    /// The run that read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The mark ends with its run.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quarantined: bool,
}

/// Something that may hold a stranger's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// What sort of thing.
    pub kind: SourceKind,
    /// Its name: a tool, a host or a file.
    pub label: String,
}

/// What sort of thing was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SourceKind {
    /// A page or a search.
    Web,
    /// A file.
    Download,
    /// A tool's answer.
    #[default]
    App,
    /// Another person's message.
    Person,
}

/// The files that one call changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilesChanged {
    /// The change set, which is named by its call.
    pub change_set_id: CallId,
    /// The call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<CallId>,
    /// Its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The change in one line.
    pub label: String,
    /// Each file.
    pub files: Vec<FileChange>,
}

/// A change set that was undone or redone, whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilesRestored {
    /// The change set.
    pub change_set_id: CallId,
    /// Which way.
    pub direction: Direction,
    /// Its files, as in `files.changed`.
    pub files: Vec<FileChange>,
}

/// A call that its backend undid or redid, or failed to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallRestored {
    /// The call.
    pub call_id: CallId,
    /// Its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// Its tool.
    pub tool: String,
    /// Which way.
    pub direction: Direction,
    /// Why it failed. It can be tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The backend never answered, so whether it did so is not known.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub uncertain: bool,
    /// Its tool can't make it again.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub no_redo: bool,
}

/// What a call did to one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    /// Its path in the workspace.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Where it was moved from. That path is listed too, as deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// Its content or mode is different.
    #[default]
    Changed,
    /// It is gone.
    Deleted,
}
