//! What happened in a conversation, typed. Each record has a `seq`, and one event is drawn from it.
//!
//! This is a stored format. Texts in it are redacted, and shortened as its event shows them.

use serde::{Deserialize, Serialize};
use sluicegate_gate::{Key, Terms};
use sluicegate_protocol::{
    CallId, CallRestored, CallStatus, Capability, ConversationId, Effect, ErrorCode, Event, EventBody, FilesChanged,
    FilesRestored, Label, PermissionRequested, PermissionResolved, PlanRead, ReasonKind, RunId, ScriptRun, Taint,
    ToolCall, ToolSpec, UnaskedBecause,
};

/// A job is a run or a direct call: what a request starts, and a `toolUseId` names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum JobId {
    Run(RunId),
    Call(CallId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Record {
    /// A run as it stands: when it starts, as it goes, and when it ends.
    RunUpdated(Box<ScriptRun>),
    /// The gate let a call through. A change that is tried again starts again.
    CallStarted(Call),
    CallSettled {
        call: Call,
        outcome: Outcome,
        duration_ms: Option<u64>,
    },
    QuestionAsked {
        request: Box<PermissionRequested>,
        /// For the gate's question: what an answer covers, and the fingerprint of the declaration that was judged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        terms: Option<Box<(Terms, String)>>,
        /// For the same: its call, as it is recorded if the job ends here.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<Box<Call>>,
        /// For the same: its backend's tools, to check an edit by when that backend is away.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tools: Vec<ToolSpec>,
    },
    QuestionClosed {
        resolved: PermissionResolved,
        #[serde(default)]
        any_destination: bool,
    },
    Tainted(Taint),
    FilesChanged(FilesChanged),
    FilesRestored(FilesRestored),
    LookedAheadAt(PlanRead),
    CallRestored(CallRestored),
}

/// One call, whatever came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub id: CallId,
    /// Absent for a direct call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
    pub tool: String,
    pub input: String,
    /// Absent when no tool had that name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<Declaration>,
    /// For a change: its destinations, paths or ids.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The hash by which its replay record knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<[u64; 2]>,
    /// Its tool's words for the story.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Box<Label>>,
    /// The call in its backend's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Stands for the declaration and the inspection that it was permitted under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Key>,
    /// Its input is a person's, and not its script's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
    /// It is left for another run to make.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
    /// Its tool did nothing, and asked for it to be made again at this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<u64>,
    /// A person said to make it again after it was cut off, so it may have taken effect twice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub run: RunId,
    pub step: u32,
}

/// What a call's tool was taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    pub effect: Effect,
    pub capability: Capability,
    /// A built-in tool records a change set before it changes anything.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub builtin: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub consumes: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undo: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Answered {
        output: String,
        bytes: u64,
    },
    /// The tool answered, but its answer could not be handed on.
    Undelivered {
        message: String,
        bytes: u64,
    },
    /// It was invalid or refused, or the tool said that it failed.
    Failed {
        code: ErrorCode,
        message: String,
    },
    /// It started, and whether it took effect is not known.
    Uncertain {
        message: String,
    },
    /// `uncertain`: what was declined was to make it a second time.
    Declined {
        message: String,
        reasons: Vec<ReasonKind>,
        unasked: Option<UnaskedBecause>,
        uncertain: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRecord {
    pub seq: u64,
    pub at: u64,
    pub record: Record,
}

impl JobId {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Run(id) => id.as_str(),
            Self::Call(id) => id.as_str(),
        }
    }
}

impl Record {
    pub fn into_event(self, conversation: &ConversationId, seq: u64, at: u64) -> Event {
        let of_call = |call: ToolCall| match call.run_id {
            Some(_) => EventBody::ScriptCall(call),
            None => EventBody::ToolCall(call),
        };
        let body = match self {
            Self::RunUpdated(run) => EventBody::ScriptRun(*run),
            Self::CallStarted(call) => of_call(call.into_shown()),
            Self::CallSettled { call, outcome, duration_ms } => {
                let undoable = call.declared.is_some_and(|it| it.undo) && outcome.answer_bytes().is_some();
                let mut shown = call.into_shown();
                (shown.duration_ms, shown.undoable) = (duration_ms, undoable);
                outcome.show_in(&mut shown);
                of_call(shown)
            }
            Self::QuestionAsked { request, .. } => EventBody::PermissionRequested(*request),
            Self::QuestionClosed { resolved, .. } => EventBody::PermissionResolved(resolved),
            Self::Tainted(taint) => EventBody::Taint(taint),
            Self::FilesChanged(changed) => EventBody::FilesChanged(changed),
            Self::FilesRestored(restored) => EventBody::FilesRestored(restored),
            Self::LookedAheadAt(read) => EventBody::PlanRead(read),
            Self::CallRestored(restored) => EventBody::CallRestored(restored),
        };
        Event { conversation_id: conversation.clone(), seq, at, body }
    }

    /// The id by which its job can be found: a call's, or a question's. A read has one once it is over.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::CallStarted(call) if call.declared.is_some_and(|it| it.effect == Effect::Read) => None,
            Self::CallStarted(call) | Self::CallSettled { call, .. } => Some(call.id.as_str()),
            Self::QuestionAsked { request, .. } => Some(request.permission_id.as_str()),
            _ => None,
        }
    }
}

impl Call {
    /// Its place in its run. A direct call is the only step of its job.
    pub fn step(&self) -> u32 {
        self.place.as_ref().map_or(1, |place| place.step)
    }

    pub fn is_change(&self) -> bool {
        self.declared.is_some_and(|declared| declared.effect != Effect::Read)
    }

    /// Whether making it a second time could do anything that the first didn't.
    pub fn is_unrepeatable(&self) -> bool {
        self.is_change() || self.declared.is_some_and(|declared| declared.consumes)
    }

    fn into_shown(self) -> ToolCall {
        let mut shown = ToolCall {
            call_id: self.id,
            tool: self.tool,
            input: self.input,
            status: CallStatus::Running,
            ..Default::default()
        };
        (shown.run_id, shown.step) = self.place.map(|place| (place.run, place.step)).unzip();
        (shown.effect, shown.capability) = self.declared.map(|it| (it.effect, it.capability)).unzip();
        (shown.tool_use_id, shown.summary) = (self.tool_use_id, self.summary);
        (shown.edited, shown.edited_by, shown.deferred) = (self.edited, self.edited_by, self.deferred);
        shown
    }
}

impl Outcome {
    pub fn status(&self) -> CallStatus {
        match self {
            Self::Answered { .. } => CallStatus::Success,
            Self::Declined { .. } | Self::Failed { code: ErrorCode::Refused, .. } => CallStatus::Declined,
            Self::Undelivered { .. } | Self::Failed { .. } | Self::Uncertain { .. } => CallStatus::Error,
        }
    }

    /// The `code` of the `ToolError` that it throws.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Answered { .. } | Self::Declined { .. } => None,
            Self::Failed { code, .. } => Some(*code),
            Self::Undelivered { .. } | Self::Uncertain { .. } => Some(ErrorCode::Failed),
        }
    }

    /// The size of the tool's answer, if it gave one, and so did its work.
    pub fn answer_bytes(&self) -> Option<u64> {
        match self {
            Self::Answered { bytes, .. } | Self::Undelivered { bytes, .. } => Some(*bytes),
            Self::Failed { .. } | Self::Uncertain { .. } | Self::Declined { .. } => None,
        }
    }

    pub fn is_uncertain(&self) -> bool {
        matches!(self, Self::Uncertain { .. } | Self::Declined { uncertain: true, .. })
    }

    fn show_in(self, shown: &mut ToolCall) {
        (shown.status, shown.code) = (self.status(), self.code());
        (shown.bytes, shown.uncertain) = (self.answer_bytes(), self.is_uncertain());
        shown.output = Some(match self {
            Self::Answered { output, .. } => output,
            Self::Undelivered { message, .. } | Self::Failed { message, .. } | Self::Uncertain { message } => message,
            Self::Declined { message, reasons, unasked, .. } => {
                (shown.reasons, shown.unasked, shown.unasked_because) = (reasons, unasked.is_some(), unasked);
                message
            }
        });
    }
}
