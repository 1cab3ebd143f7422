//! What a tool declares about itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool's declaration. The gate loosens nothing that is not declared here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolSpec {
    /// What scripts and the model call it.
    pub name: String,
    /// What it does, for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema that every input is checked against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
    /// The JSON Schema of its answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// With `text`, an answer stays text even when it reads as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// With `false`, only direct calls reach it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scriptable: Option<bool>,
    /// How long one call may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// What it does. Absent: an irreversible, open-world write with untrusted output, which asks in `auto` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// Whether its output, errors included, may hold a stranger's words, or which parts of its answer may.
    /// Absent: any free text that its input didn't hold may, and all that a read brings from outside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untrusted: Option<Untrusted>,
    /// A write that stays in the person's own space and can be taken back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reversible: Option<bool>,
    /// The inputs that say where data goes: addresses, URLs, accounts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destinations: Option<Pointers>,
    /// Its input reaches outsiders even without a destination.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open_world: Option<bool>,
    /// The list that it acts on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Pointers>,
    /// The sum of money.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<Pointers>,
    /// The currency of that sum: a code such as `USD`, or a pointer to one in the input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// That sum is in the currency's smallest unit, such as cents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minor_units: Option<bool>,
    /// The shell text of an `exec` tool; `/command` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Pointers>,
    /// The inputs that are file paths.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paths: Option<Pointers>,
    /// What a conversation must hold to call it; by default it follows from the effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capability: Option<Capability>,
    /// URLs in its output may be followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links: Option<bool>,
    /// A second call with the same `callId` has no further effect, so a durable run repeats one that was cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
    /// A read that uses something up, such as a queue's next message. It is never made ahead of its turn, or twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consumes: Option<bool>,
    /// A read whose answer depends only on its input, and costs time or money. A run gets its look-ahead's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pure: Option<bool>,
    /// The parts of its answer that are destinations which its owner stands behind, such as a directory's addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vouches: Option<Pointers>,
    /// Its answer holds secrets, such as a passport or card number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<bool>,
    /// With no destination in its input, a call stays in the person's own space and is judged as a reversible write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_when_empty: Option<bool>,
    /// What the person is told that its calls did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// Each call is shown to the backend with `tool.inspect` before it is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspect: Option<bool>,
    /// Undo takes its calls back, with `tool.undo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<bool>,
    /// Why findings of `conversation.check` are no mistakes. Each reason accepts one: that whose field it names, or else the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<Vec<String>>,
    /// With `false`, a call that was undone can't be made again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redo: Option<bool>,
    /// How many of its calls may run at once in a run, from 1 to 1,024, in the place of `parallel_calls`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u16>,
}

/// A tool's calls in the person's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Label {
    /// For one call: "Read an email".
    pub one: String,
    /// For several, with `{n}` for their number: "Read {n} emails".
    pub many: String,
    /// For a plan, with `{n}` for the number of calls, or of `items` if the tool declares them: "Refund {n} orders".
    #[serde(default, rename = "do", skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

/// One JSON Pointer into a tool's input or answer, or several. A `*` segment stands for every element of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a JSON Pointer such as \"/to\", or a list of them")]
pub enum Pointers {
    /// One pointer.
    One(String),
    /// Several.
    Many(Vec<String>),
}

/// What of a tool's output a stranger may have written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false, or JSON Pointers into the answer such as [\"/*/body\"]")]
pub enum Untrusted {
    /// All of it, or none.
    Whole(bool),
    /// Only these parts of its answer.
    Parts(Pointers),
}

/// What a call does to the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Creates or changes something.
    Write,
    /// Removes something.
    Delete,
    /// Says something to someone.
    Send,
    /// Moves money.
    Pay,
    /// Runs a command.
    #[default]
    Exec,
}

/// A kind of power that a conversation or a run may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Capability {
    /// Reading the person's own data.
    Read,
    /// Reading from outside.
    Web,
    /// Writing and deleting.
    Write,
    /// Running commands.
    Exec,
    /// Sending.
    Message,
    /// Paying.
    Pay,
    /// Calling an MCP server, on top of what the tool itself needs.
    Mcp,
}

/// How a script receives an answer that is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Output {
    /// As it is.
    Text,
    /// Parsed when it is JSON. This is the default.
    Json,
}

/// A set of built-in tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Builtin {
    /// Read, LS, Glob, Grep, Write, Edit, Move and Delete.
    Files,
    /// Bash.
    Shell,
    /// `web_fetch`.
    Web,
}

/// A tool as the model is given it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolDefinition {
    /// Its name.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Value,
}

impl ToolSpec {
    /// A tool that declares only its name and effect.
    pub fn new(name: impl Into<String>, effect: Effect) -> Self {
        Self { name: name.into(), effect: Some(effect), ..Self::default() }
    }

    /// Sets what the model is told about it.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Sets the JSON Schema of its input.
    pub fn input_schema(self, schema: Value) -> Self {
        Self { input_schema: Some(schema), ..self }
    }

    /// Declares that its output may hold a stranger's words.
    pub fn untrusted(self) -> Self {
        Self { untrusted: Some(true.into()), ..self }
    }

    /// Declares that no stranger can write to what it returns.
    pub fn trusted(self) -> Self {
        Self { untrusted: Some(false.into()), ..self }
    }

    /// Declares that its writes can be taken back.
    pub fn reversible(self) -> Self {
        Self { reversible: Some(true), ..self }
    }

    /// Declares which inputs say where data goes.
    pub fn destinations<'a>(self, pointers: impl IntoIterator<Item = &'a str>) -> Self {
        Self { destinations: Some(pointers.into_iter().collect()), ..self }
    }

    /// Declares which input is the sum of money.
    pub fn amount(self, pointer: &str) -> Self {
        Self { amount: Some(Pointers::One(pointer.into())), ..self }
    }

    /// Declares that sum's currency: a code such as `USD`, or a pointer to one in the input.
    pub fn currency(self, code_or_pointer: impl Into<String>) -> Self {
        Self { currency: Some(code_or_pointer.into()), ..self }
    }

    /// Declares that the sum is in its currency's smallest unit, such as cents.
    pub fn minor_units(self) -> Self {
        Self { minor_units: Some(true), ..self }
    }

    /// Declares a read whose answer depends only on its input, so that a run gets its look-ahead's answer.
    pub fn pure(self) -> Self {
        Self { pure: Some(true), ..self }
    }

    /// Declares a read that uses something up, so that no look-ahead makes it.
    pub fn consumes(self) -> Self {
        Self { consumes: Some(true), ..self }
    }

    /// Declares which parts of its answer are destinations that its owner stands behind.
    pub fn vouches<'a>(self, pointers: impl IntoIterator<Item = &'a str>) -> Self {
        Self { vouches: Some(pointers.into_iter().collect()), ..self }
    }

    /// Declares that its answer holds secrets.
    pub fn sensitive(self) -> Self {
        Self { sensitive: Some(true), ..self }
    }

    /// Declares that a call with no destination stays in the person's own space.
    pub fn private_when_empty(self) -> Self {
        Self { private_when_empty: Some(true), ..self }
    }

    /// Sets how many of its calls may run at once in a run.
    pub fn concurrency(self, calls: u16) -> Self {
        Self { concurrency: Some(calls), ..self }
    }

    /// Accepts one finding of a check, for this reason.
    pub fn checked(mut self, reason: impl Into<String>) -> Self {
        self.checked.get_or_insert_default().push(reason.into());
        self
    }

    /// Sets the words for one call and for several, where `{n}` stands for their number.
    pub fn label(self, one: impl Into<String>, many: impl Into<String>) -> Self {
        Self { label: Some(Label { one: one.into(), many: many.into(), action: None }), ..self }
    }

    /// Adds to its [`label`](Self::label) the words for a plan, such as "Refund {n} orders".
    pub fn label_do(mut self, action: impl Into<String>) -> Self {
        self.label.get_or_insert_default().action = Some(action.into());
        self
    }
}

impl Pointers {
    /// The pointers, however many there are.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(pointer) => std::slice::from_ref(pointer),
            Self::Many(pointers) => pointers,
        }
    }
}

impl<'a> FromIterator<&'a str> for Pointers {
    fn from_iter<I: IntoIterator<Item = &'a str>>(pointers: I) -> Self {
        Self::Many(pointers.into_iter().map(str::to_owned).collect())
    }
}

impl From<bool> for Untrusted {
    fn from(is_untrusted: bool) -> Self {
        Self::Whole(is_untrusted)
    }
}
