//! `infer` and `quarantine`: a script asks a model, and a stranger's words stay out of its result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallId, ConversationId};

/// The params of `model.infer`, the host's request to a backend that passed `model`. Give the model no tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Infer {
    /// Where the script runs.
    pub conversation_id: ConversationId,
    /// The script's call.
    pub call_id: CallId,
    /// What to ask. It may hold a stranger's words.
    pub prompt: String,
    /// The JSON Schema that the answer has to fit. Without one, it is text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// That of its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_use_id: Option<String>,
}

/// The result of `model.infer`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inferred {
    /// The model's answer. With a schema, it may be the value or its JSON as text.
    pub value: Value,
}

/// The params and the result of `conversation.reveal`, which fills in a text's handles for the person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reveal {
    /// With handles such as `⟦text 3⟧`, or with what they stand for. Never give the latter to the model.
    pub text: String,
}
