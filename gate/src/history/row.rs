//! A row of a plan as the gate keeps it. This is a stored format.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_protocol::{PermissionId, RunId};

use crate::key::Key;
use crate::plan::stand_in;
use crate::plan::subject::Subject;
use crate::terms::Seen;

/// A plan with the person's ruling on each row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    pub(crate) question: PermissionId,
    pub(crate) run: RunId,
    /// In the order of their calls.
    pub(crate) rows: Vec<Row>,
    /// The yes was to its first call or its tool, and not to the plan. The rows are only those that it leaves out.
    #[serde(default)]
    pub(crate) is_partial: bool,
    /// The person was told that these are all the calls.
    #[serde(default)]
    pub(crate) is_complete: bool,
    /// When its look-ahead began. A plan without this numbers its rows afresh, and so replaces the run's earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<u64>,
    /// The row that was asked about. Its number is taken, even if the yes was to that call alone.
    #[serde(default)]
    pub(crate) asked: u32,
    /// Who said yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<String>,
    /// Their roles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) roles: Vec<String>,
    /// Nobody said yes: the host deferred the rows that would ask.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_unasked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub number: u32,
    pub tool: String,
    /// The call. For a row with a template, the call with a null input.
    pub call: Key,
    /// Its input, if parts of that are unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Value>,
    /// With a template: how far the call was shown to reach, which no unknown part may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Key>,
    /// With a template: its backend's summary, if that is what was shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Key>,
    pub seen: Vec<Seen>,
    pub ruling: Ruling,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,
    /// The rows whose answers it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<u32>,
    /// Absent if no other row is about the same thing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<u32>,
    /// It speaks of several groups, so it may be untrue once a row has been passed over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sums_up: bool,
    /// How many rows the person knew to be passed over before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_passed: Option<usize>,
    /// The files that it would be the first to write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub creates: Vec<Key>,
    /// What its files held when its diff was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<Key>,
    /// The roles that a yes to it needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    /// Its script works a part of it out from an answer that wasn't known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_computed: bool,
    /// It is left out of this run, for another to make.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deferred: bool,
    /// Its input as the person corrected it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Value>,
    /// It may hold a value that was corrected in another row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    /// It would repeat a change that has been made, so what its group says of that change is true without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
}

impl Row {
    pub fn defer(&mut self) {
        (self.ruling, self.is_deferred) = (Ruling::Excepted, true);
    }

    pub fn has_gaps(&self) -> bool {
        self.template.as_ref().is_some_and(|template| !stand_in::gaps(template).is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ruling {
    Approved,
    /// A yes to the plan leaves it out, unless the person takes it in.
    Unusual,
    /// It asks when its turn comes.
    AsksAgain,
    /// It is left out.
    Excepted,
    /// It needed no yes, and has none.
    Free,
}
