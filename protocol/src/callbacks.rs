//! What the host and a backend say to each other about a call, besides `tool.invoke`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, ConversationId, Direction, Effect};

/// The result of `tool.inspect`, whose params are those of `tool.invoke`: a backend's word on a call that has yet to be judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Inspection {
    /// The call in one line for the person, such as "Refund $49.00 to Ada".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Where it sends data, if its input doesn't say.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub destinations: Vec<String>,
    /// The sum of money that it moves, in whole units, in place of the declared one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// `read`, when this call of a tool that can also make changes only reads. For the backend's own tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// What it is expected to answer. A look-ahead gives the script this in place of a stand-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    /// A reason to ask the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ask: Option<String>,
    /// A reason to refuse it, which the script and the model get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refuse: Option<String>,
    /// Only someone with this role can say yes to it. This asks even without `ask`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

/// The params of `tool.ask`, a backend's request while it runs a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct AskPerson {
    /// The call.
    pub call_id: CallId,
    /// The question, which has a yes or a no for an answer.
    pub text: String,
    /// It needn't be given, since the call says where it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<ConversationId>,
}

/// The params of `backend.leave`, a backend's last message before it closes its connection. Calls that it has not begun
/// then wait for the next backend, and are not uncertain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Leave {
    /// The ids of the host's requests that it has begun and not answered. It will begin no other.
    pub unanswered: Vec<String>,
}

/// The result of `tool.ask`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PersonSaid {
    /// Whether the person said yes. It is false when nobody answered.
    pub allowed: bool,
}

/// The params of `tool.undo`, the host's request to a backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UndoCall {
    /// Where the call was made.
    pub conversation_id: ConversationId,
    /// The call.
    pub call_id: CallId,
    /// The tool's name.
    pub tool: String,
    /// Its whole input.
    pub input: Value,
    /// Its whole answer.
    pub output: Value,
    /// Whether to take it back or to make it again.
    pub direction: Direction,
    /// The person chose to replace later changes. Without it, refuse if the record has changed since.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub force: bool,
}

/// The result of `tool.undo`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallUndone {
    /// What the next `tool.undo` of this call gets as `output`, such as the id of an event that was made again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

impl Inspection {
    /// Describes the call to the person.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// Adds a destination that the input hides.
    pub fn destination(mut self, destination: impl Into<String>) -> Self {
        self.destinations.push(destination.into());
        self
    }

    /// Says that this call only reads, although its tool can make changes.
    pub fn only_reads(self) -> Self {
        Self { effect: Some(Effect::Read), ..self }
    }

    /// Says how much money the call moves.
    pub fn amount(self, amount: f64) -> Self {
        Self { amount: Some(amount), ..self }
    }

    /// Says what the call is expected to answer, which a look-ahead uses in place of a stand-in.
    pub fn answer(self, answer: Value) -> Self {
        Self { answer: Some(answer), ..self }
    }

    /// Has the person asked, for this reason.
    pub fn ask(self, reason: impl Into<String>) -> Self {
        Self { ask: Some(reason.into()), ..self }
    }

    /// Has someone with this role asked.
    pub fn role(self, role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..self }
    }

    /// Refuses the call, for this reason.
    pub fn refuse(self, reason: impl Into<String>) -> Self {
        Self { refuse: Some(reason.into()), ..self }
    }
}
