//! The params and results of the methods. On the wire, every method's params also hold `conversationId`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Builtin, CallId, Capability, ConversationId, ErrorCode, Event, Grant, Hold, Mode, PermissionRequested, Plan, RunId,
    ScriptRun, Servers, Source, ToolDefinition, ToolSpec, Variables,
};

/// The params of `conversation.open`. Opening again changes what is given and keeps the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Open {
    /// How much runs without asking; `default` at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// Whether a person can answer questions; true at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attended: Option<bool>,
    /// The backend's own tools, in place of those declared before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolSpec>>,
    /// The folder that the file and shell tools are confined to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<PathBuf>,
    /// The built-in tools; `files` when there is a workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtins: Option<Vec<Builtin>>,
    /// What the conversation may do at all; everything at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<Capability>>,
    /// A narrower set outside of which calls ask. `null` lifts it.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub hold: Option<Option<Hold>>,
    /// Answers given ahead. A grant that is given again unchanged keeps its count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grants: Option<Vec<Grant>>,
    /// Destinations that taint doesn't ask about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trusted_destinations: Option<Vec<String>>,
    /// The IANA zone of a script's local time; the host's at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Whether a job that the host's or the backend's going away interrupts goes on afterwards; true at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub durable: Option<bool>,
    /// Whether the host looks ahead in a script, to ask once for the whole job; true at first. Turn it off only for
    /// a frontend that can show no more than one call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plans: Option<bool>,
    /// Whether a run keeps the `mode` and `builtins` that it began with when these change; false at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_settings: Option<bool>,
    /// Whether a risky command asks in every mode but `bypassPermissions`; true at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<bool>,
    /// A bundle of settings: `assistant`, `standard`, `unattended`, `background`, or one of the operator's. A setting
    /// beside it wins, except that capabilities can only be narrowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Whether this connection is shown every change with `tool.inspect` before it is judged; false at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspect: Option<bool>,
    /// The backend's id for the person. It can't be changed once it is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// With `false`, this connection isn't sent the conversation's `script.call` events. The journal still has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_events: Option<bool>,
    /// This connection is sent the events after this `seq`, before the result. Without it, only new ones.
    /// With it, the conversation has to exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u64>,
    /// Whether every row that would ask is deferred, so that the rest of its run goes on; false at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defer: Option<bool>,
    /// The backend's id for the customer whose conversation it is. It can't be changed once it is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// With `true`, this connection answers `model.infer` for scripts. With `false`, they have no `infer`, even if the
    /// host has a `[model]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<bool>,
    /// The host's servers that it may use besides the shared ones, each with the values of its variables, in place of
    /// those given before. The values are never stored, so give them again after a restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub servers: Option<Servers>,
}

/// The result of `conversation.open`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    /// The definitions to give the model, `run_script` first.
    pub tools: Vec<ToolDefinition>,
    /// The runs that aren't over, oldest first.
    pub runs: Vec<ScriptRun>,
    /// The questions that wait for an answer.
    pub questions: Vec<PermissionRequested>,
    /// Whether its runs outlast the host, so that a request can be sent again after a restart.
    pub durable: bool,
    /// The `seq` of its last event so far.
    pub last_seq: u64,
    /// The largest message that the host reads.
    pub max_message_bytes: u64,
    /// Over the network: the folders that a workspace may lie in.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub workspace_roots: Vec<String>,
}

/// The params of `turn.start`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct TurnStart {
    /// The person's own words, without pasted or attached text.
    pub message: String,
}

/// The result of `turn.start`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnStarted {
    /// For the model: how the detached jobs ended that it has yet to hear of. Each is told once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updates: Option<String>,
}

/// The params of `conversation.taint`: something that the model read without this host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ReportTaint {
    /// What it read.
    pub source: NamedSource,
    /// URLs in it that may be followed.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub links: Vec<String>,
}

/// A source, or just its label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text, or {kind, label} with a kind of web, download, app or person")]
pub enum NamedSource {
    /// Just a label.
    Label(String),
    /// A kind and a label.
    Source(Source),
}

/// The params of `run_script`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct RunScript {
    /// What the script is for, in a few words for the person.
    pub title: String,
    /// The body of an async function.
    #[serde(alias = "code")]
    pub script: String,
    /// JavaScript and TypeScript are told apart without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// Its work time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    /// How many calls it may make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
    /// Narrows what this run may do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<Capability>>,
    /// Tools that this run may not call, by their own names or their definitions'.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// If the script fails before it has changed anything, ask this connection once for a new text, with `script.repair`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub repair: bool,
    /// The same request with the same id joins this run, while it is unfinished or in the turn that it ended in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// Only look ahead, and return the `plan`. Reads are made, and nothing changes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub dry_run: bool,
    /// It is a scheduled job's check, so the result says whether to `wake` the model.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub wake: bool,
    /// The caller's span, as a W3C `traceparent`. A malformed one is ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Once a question of its has waited this many seconds, return with `detached`, and let the run go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detach_after: Option<u64>,
    /// Keep a stranger's words out of the result, as handles, so that reading them doesn't taint the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<bool>,
}

/// A script's language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Language {
    /// JavaScript.
    #[serde(alias = "javascript")]
    Js,
    /// TypeScript.
    #[serde(alias = "typescript")]
    Ts,
    /// Python, in the machine's own CPython.
    #[serde(alias = "python")]
    Py,
}

/// The result of `run_script`. A failed script is a result too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    /// Whether the script returned.
    pub ok: bool,
    /// What to give the model.
    pub text: String,
    /// What the script returned.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// The run's last `script.run`.
    pub run: ScriptRun,
    /// For a dry run: the calls that it would make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// For a check: false only if the script returned `false` or `{wake: false}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake: Option<bool>,
    /// The run isn't over: it waits for a person, and outlasts its turn. A later `turn.start` says how it ended.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub detached: bool,
}

/// The params of `call_tool`: one direct call, through the same gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct CallTool {
    /// The tool's name.
    pub tool: String,
    /// Its input; `{}` when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    /// The same request with the same id joins this call, while it is unfinished or in the turn that it ended in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// The caller's span, as a W3C `traceparent`. A malformed one is ignored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Once its question has waited this many seconds, return with `detached`, and let the call go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detach_after: Option<u64>,
}

/// The result of `call_tool`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallResult {
    /// Whether the tool answered.
    pub ok: bool,
    /// The call.
    pub call_id: CallId,
    /// Its answer.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// Why there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<CallError>,
    /// The call isn't over: it waits for a person, and outlasts its turn. `error` tells the model so.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub detached: bool,
    /// What to give the model besides the answer or the error: that the person corrected its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// Why a call gave no answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallError {
    /// The class that a script would catch.
    pub name: ErrorName,
    /// The sort of `ToolError`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
    /// What happened, for the model.
    pub message: String,
}

/// The classes of error that a call throws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
#[non_exhaustive]
pub enum ErrorName {
    /// The person said no, or nobody answered.
    Declined,
    /// Anything else.
    #[default]
    ToolError,
}

/// The params of `run.stop`: one of the two.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct StopJob {
    /// A run. If it is over, this stops an Undo of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The unfinished run or direct call with this id, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
}

/// The params of `run.explain`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct RunRef {
    /// The run.
    pub run_id: RunId,
}

/// The params of `run.outcome`: the backend's verdict on a run that is over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct RunOutcome {
    /// The run.
    pub run_id: RunId,
    /// Whether it did what the person wanted.
    pub success: bool,
}

/// The params of `conversation.events`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListEvents {
    /// Only events with a greater `seq`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub after: u64,
    /// At most this many. Without it, all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub limit: Option<u64>,
}

/// The result of `conversation.events`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EventList {
    /// In order.
    pub events: Vec<Event>,
    /// Present when `limit` left events out. Ask again, with the last `seq` as `after`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub more: bool,
}

/// The params of `tool.invoke`, the host's request to a backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invoke {
    /// Where the call was made.
    pub conversation_id: ConversationId,
    /// The call. It serves as an idempotency key.
    pub call_id: CallId,
    /// The tool's name.
    pub tool: String,
    /// The input that the gate judged.
    pub input: Value,
    /// That of the run or the direct call that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    /// The parent for the tool's own spans, as a W3C `traceparent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Its run. A deferred run has no `toolUseId`, so this is what names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
}

/// The params of `script.repair`, the host's request to a backend that passed `repair`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepairRequest {
    /// Where the script ran.
    pub conversation_id: ConversationId,
    /// Its run, which the new text continues.
    pub run_id: RunId,
    /// Its title.
    pub title: String,
    /// The script that failed.
    pub script: String,
    /// What the model would have been told.
    pub error: String,
    /// That of its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
}

/// The result of `script.repair`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Repaired {
    /// The new text. Without one, the failure stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

/// The params of `tool.cancel`, the host's notification to a backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancel {
    /// The call to give up.
    pub call_id: CallId,
}

/// Params or a result with nothing in them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Empty {}

impl Default for NamedSource {
    fn default() -> Self {
        Self::Label(String::new())
    }
}

impl Open {
    /// Sets the mode.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Says whether a person can answer questions.
    pub fn attended(self, attended: bool) -> Self {
        Self { attended: Some(attended), ..self }
    }

    /// Says whether runs and questions outlast the host.
    pub fn durable(self, durable: bool) -> Self {
        Self { durable: Some(durable), ..self }
    }

    /// Says whether the host looks ahead in a script, to ask once for the whole job.
    pub fn plans(self, plans: bool) -> Self {
        Self { plans: Some(plans), ..self }
    }

    /// Says whether every row that would ask is deferred.
    pub fn defer(self, defer: bool) -> Self {
        Self { defer: Some(defer), ..self }
    }

    /// Says whether a grave command asks in `auto`.
    pub fn risk(self, risk: bool) -> Self {
        Self { risk: Some(risk), ..self }
    }

    /// Names a bundle of settings, such as `standard`.
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// Sets the workspace.
    pub fn workspace(self, folder: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(folder.into()), ..self }
    }

    /// Adds one of the host's servers, with the values of its variables.
    pub fn server<'a>(mut self, name: &str, variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        self.servers.get_or_insert_default().insert(name.to_owned(), Variables(variables.collect()));
        self
    }
}

impl ReportTaint {
    /// Reports a read of what `label` names.
    pub fn new(label: impl Into<String>) -> Self {
        Self { source: NamedSource::Label(label.into()), links: Vec::new() }
    }
}

impl RunScript {
    /// A run within the default bounds.
    pub fn new(title: impl Into<String>, script: impl Into<String>) -> Self {
        Self { title: title.into(), script: script.into(), ..Self::default() }
    }
}

impl CallTool {
    /// A direct call.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self { tool: tool.into(), input: Some(input), ..Self::default() }
    }
}
