//! Modes, questions and answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};

use crate::redact::Redactor;
use crate::{Capability, ConversationId, Phrase, RunId};

/// How much a conversation may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mode {
    /// Only reads run.
    Plan,
    /// Asks about everything but reads.
    #[default]
    Default,
    /// Asks about everything but reads and reversible writes.
    AcceptEdits,
    /// Asks about payments, and about tools that declare no `effect`.
    Auto,
    /// Asks about nothing. Patterns, the breaker and holds still apply.
    BypassPermissions,
}

/// An answer to a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// This call.
    Allow,
    /// This tool, for the rest of the run.
    AllowRun,
    /// This tool, in this conversation.
    AllowAlways,
    /// No. With `plans`, it is a no to the rest of the run's changes too.
    #[default]
    Deny,
    /// Nobody answered, which is a no. Only the host gives this one.
    Expired,
    /// Exactly the calls of the plan, once each, in its run.
    AllowPlan,
}

/// Why the gate asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReasonKind {
    /// The command could wipe the workspace, a home, the root or a disk.
    Catastrophe,
    /// The calls add up to something large.
    Pattern,
    /// The call is outside the conversation's hold.
    Hold,
    /// The conversation has read a stranger's words, and this call could act on them.
    Taint,
    /// The mode, or the operator, asks about this tool.
    #[default]
    Mode,
    /// The call was cut off, and may or may not have taken effect. A yes runs it again.
    Uncertain,
    /// The call differs from the plan that was approved, or is a row that the approval didn't cover.
    Plan,
    /// The command does something grave, such as using `sudo` or forcing a push.
    Risk,
    /// The tool or its backend asks, or couldn't check the call.
    Tool,
    /// One of the operator's `[[gate.rules]]` asks, or couldn't be evaluated.
    Rule,
}

/// One reason for a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reason {
    /// Which rule asks.
    pub kind: ReasonKind,
    /// The reason in words for the person.
    pub text: String,
    /// Only someone with this role can say yes to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The key of its first sentence in the schema's `wording`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub code: String,
    /// What fills that template.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub values: Map<String, Value>,
    /// Its other sentences. `text` has them all.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub details: Vec<Phrase>,
}

/// A named, narrower set of capabilities. A call outside it asks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Hold {
    /// What the person knows it as.
    pub name: String,
    /// What it lets through without a question.
    pub capabilities: Vec<Capability>,
}

/// A yes given ahead to one tool's mode and pattern questions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// The tool's name.
    pub tool: String,
    /// How many recipients, items or else calls it covers.
    pub limit: u64,
    /// When its count starts again; never by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<Per>,
    /// It also answers the taint question of a call that has no destination or link.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub after_reading: bool,
}

/// When a grant's count starts again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Per {
    /// At each `turn.start`.
    Turn,
}

/// A yes that still stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastingGrant {
    /// What `grant.withdraw` takes.
    pub grant_id: String,
    /// The tool that it covers.
    pub tool: String,
    /// The kinds of question that it answers.
    pub reasons: Vec<ReasonKind>,
    /// The backend gave it ahead. Otherwise it is a person's answer.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub ahead: bool,
    /// The run that it ends with, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// What is left of its limit, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<u64>,
    /// When its count starts again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<Per>,
    /// It covers destinations that its question didn't show.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub any_destination: bool,
    /// In a list of several conversations: which it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<ConversationId>,
    /// Whose conversation that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// Who gave it, if they were named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// The params of `grant.list`. Without `conversationId`, it lists the person's "always" answers in every conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListGrants {
    /// Only this conversation's grants, of every kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<ConversationId>,
    /// Only this user's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_id: Option<String>,
    /// Only this tenant's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The last page's `next`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

/// The result of `grant.list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrantList {
    /// By tool.
    pub grants: Vec<LastingGrant>,
    /// Present when there may be more. Pass it as `after`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// The params of `grant.withdraw`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct GrantRef {
    /// From `grant.list`.
    pub grant_id: String,
}

impl Reason {
    #[doc(hidden)]
    pub fn new(kind: ReasonKind, first: Phrase, details: Vec<Phrase>) -> Self {
        let text = Phrase::joined([&first].into_iter().chain(&details));
        Self { kind, text, role: None, code: first.code, values: first.values, details }
    }

    /// Its sentences, in order.
    pub fn phrases(&self) -> Vec<Phrase> {
        let rest = format!(" {}", Phrase::joined(&self.details));
        let text = self.text.strip_suffix(&rest).unwrap_or(&self.text).to_owned();
        let first = Phrase { code: self.code.clone(), values: self.values.clone(), text };
        [first].into_iter().chain(self.details.iter().cloned()).collect()
    }

    #[doc(hidden)]
    pub fn redacted(&self, redactor: &Redactor) -> Self {
        let mut phrases: Vec<_> = self.phrases().iter().map(|phrase| phrase.redacted(redactor)).collect();
        Self { role: self.role.clone(), ..Self::new(self.kind, phrases.remove(0), phrases) }
    }

    /// The roles that a yes to all of these needs, each once.
    pub fn roles<'a>(reasons: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut listed = std::collections::HashSet::new();
        reasons.into_iter().filter_map(|reason| reason.role.clone()).filter(|it| listed.insert(it.clone())).collect()
    }
}

impl Hold {
    /// A hold that lets these capabilities through.
    pub fn new(name: impl Into<String>, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        Self { name: name.into(), capabilities: capabilities.into_iter().collect() }
    }
}

impl Grant {
    /// A grant for up to `limit` recipients, items or else calls of `tool`.
    pub fn new(tool: impl Into<String>, limit: u64) -> Self {
        Self { tool: tool.into(), limit, per: None, after_reading: false }
    }

    /// Starts its count again at each turn.
    pub fn per_turn(self) -> Self {
        Self { per: Some(Per::Turn), ..self }
    }

    /// Has it answer the taint question too, for a call that has no destination or link.
    pub fn after_reading(self) -> Self {
        Self { after_reading: true, ..self }
    }
}
