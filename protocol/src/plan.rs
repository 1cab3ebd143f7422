//! Plans: the calls that a run is about to make, put to the person as one question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CallStatus, Effect, PermissionId, Phrase, Reason, RunId};

/// A question's plan in brief. `permission.plan` gives its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlanOverview {
    /// The plan in one sentence, made from its rows and not from the script's account of itself. A second names what
    /// is held back as unusual.
    pub summary: String,
    /// How many rows it has.
    pub rows: u32,
    /// The number of the row that waits. It is 1 in a run's first plan.
    #[serde(default = "first_row")]
    pub asked: u32,
    /// Whether the look-ahead reached the script's end. If not, more calls and questions may follow.
    pub complete: bool,
    /// The numbers of the rows that stand apart from the rest.
    pub unusual: Vec<u32>,
    /// What the rows come to, tool by tool.
    pub totals: Vec<PlanTotal>,
    /// Every role that any of its rows needs.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub roles: Vec<String>,
    /// Why the plan as a whole asks, each reason once.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub reasons: Vec<Reason>,
}

fn first_row() -> u32 {
    1
}

/// A whole plan, as a dry run gives it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The plan in one sentence. A second names what is held back as unusual.
    pub summary: String,
    /// The calls that were not run.
    pub rows: Vec<PlanRow>,
    /// Whether the look-ahead reached the script's end.
    pub complete: bool,
    /// The numbers of the rows that stand apart from the rest.
    pub unusual: Vec<u32>,
    /// What the rows come to, tool by tool.
    pub totals: Vec<PlanTotal>,
}

/// One tool's rows in one currency, added up. It holds only what is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanTotal {
    /// The tool.
    pub tool: String,
    /// Its rows.
    pub calls: u32,
    /// The distinct destinations of those that change anything.
    pub recipients: u64,
    /// The things that they act on.
    pub items: u64,
    /// The money that they move, in whole units.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// The code of its currency, if the tool declares one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Its tool's `label.do`, such as "Refund {n} orders".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

/// One call that a run is about to make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanRow {
    /// Its number, which it keeps in its run's later plans. So those may leave numbers out.
    pub row: u32,
    /// Rows about one thing, such as a refund and its confirmation, share this number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<u32>,
    /// The rows whose answers it holds. It is left out with any of them.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub uses: Vec<u32>,
    /// Its tool.
    pub tool: String,
    /// What the gate takes it to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The call in one line.
    pub summary: String,
    /// Its whole input. What isn't known yet is between `⟦` and `⟧`: `⟦row 2: /id⟧` is that part of an earlier row's
    /// answer, and `⟦a number⟧` is something that the script will work out.
    pub input: Value,
    /// Where it sends data.
    pub destinations: Vec<PlanDestination>,
    /// Every reason that the gate would have to ask about it.
    pub reasons: Vec<Reason>,
    /// The money that it moves, in whole units.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    /// The code of its currency, if the tool declares one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    /// Why it stands apart. A yes to the plan leaves such a row out with its group, unless it is in `include`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unusual: Option<String>,
    /// Why no answer to the plan covers it. It asks when its turn comes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asks_again: Option<String>,
    /// For a change to files: a unified diff, unless they are binary or large.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The role that a yes to it needs. If its reasons have several, this is the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// Whom or what its group is about, if the record that it was made from has a name. A stranger may have written it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// How many things it acts on, if more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<u64>,
    /// It moves money, and how much isn't known yet or can't be read.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub amount_unknown: bool,
    /// `unusual`, sentence by sentence.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub unusual_because: Vec<Phrase>,
    /// `asksAgain`, with its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asks_again_because: Option<Phrase>,
}

/// Where a row sends data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanDestination {
    /// The address, URL or account, as parsed.
    pub text: String,
    /// For a developer: in which tool's answer and at which JSON Pointer it first appeared, or what else it came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// `source`, in words for the person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Phrase>,
}

/// The params of `permission.plan`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ListRows {
    /// A question that has a plan.
    pub permission_id: PermissionId,
    /// Only rows with a greater number.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub after: u32,
    /// At most this many; 500 by default. Large rows come fewer at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
}

/// The result of `permission.plan`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RowList {
    /// In order.
    pub rows: Vec<PlanRow>,
    /// Whether there are rows after these.
    pub more: bool,
}

/// A read that the host really made while it looked ahead. The run makes it again, unless its tool is `pure`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanRead {
    /// The run.
    pub run_id: RunId,
    /// The tool.
    pub tool: String,
    /// Its input as valid JSON text, shortened to 2,000 characters.
    pub input: String,
    /// How it ended.
    pub status: CallStatus,
}

/// How a call differs from the row of the approved plan that was next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    /// The row.
    pub row: u32,
    /// The row's input, to set beside the question's.
    pub planned: Value,
    /// JSON Pointers to the first 20 places where the two differ.
    pub fields: Vec<String>,
}

impl Plan {
    /// The plan without its rows, or the reasons that they ask for.
    pub fn overview(&self) -> PlanOverview {
        PlanOverview {
            summary: self.summary.clone(),
            rows: self.rows.len() as u32,
            asked: self.rows.first().map_or(1, |first| first.row),
            complete: self.complete,
            unusual: self.unusual.clone(),
            totals: self.totals.clone(),
            roles: Reason::roles(self.rows.iter().flat_map(|row| &row.reasons)),
            reasons: Vec::new(),
        }
    }
}

impl ListRows {
    /// Asks for the rows after `after`.
    pub fn new(permission_id: PermissionId, after: u32) -> Self {
        Self { permission_id, after, limit: None }
    }
}
