//! What the host stores for the gate. This is a stored format: add to it, and change nothing.

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Grant, PermissionId, ReasonKind, RunId, RunState, Source, SourceKind};
use url::Url;

use super::reading::link_keys;
use super::{LeftOutRows, Planned, RowAnswer};
use crate::destination::named;
use crate::key::Key;
use crate::plan::edit::Correction;
use crate::plan::subject::Subject;

/// One thing to remember. Words, addresses and URLs are kept only as hashes, except in a plan's stand-ins and
/// in a person's corrections.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fact {
    /// The person spoke.
    Turn {
        named: Vec<Key>,
        /// Their words aren't known, as over MCP, so this may be only the model's next attempt.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_wordless: bool,
    },
    /// A run's plans, grants and denials are over.
    RunEnded {
        run: RunId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        state: Option<RunState>,
    },
    /// Something untrusted was read, and these destinations were in it.
    Read {
        source: Source,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<Step>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        seen: Vec<Key>,
        /// The fields of the answer that they were in, each with how many of them, in their order.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        fields: Vec<(String, usize)>,
        /// The links that the backend reported with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        links: Vec<Key>,
        /// It taints only the run of its step.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        quarantined: bool,
    },
    /// These destinations of the last `Read` were only inside longer texts, and in no field of their own.
    Mentioned { seen: Vec<Key> },
    /// A `links` tool returned these URLs.
    Links { links: Vec<Key> },
    /// A call's input held these URLs, so a tool that returns one is echoing it. `None`: too many to keep.
    Supplied { urls: Option<Vec<Key>> },
    /// A change was permitted.
    Changed(Change),
    /// The backend's grants, in place of its earlier ones.
    Ahead { grants: Vec<Grant> },
    /// The person gave a lasting yes.
    Granted(Given),
    /// A permitted call counts against the limits of its tool's grants.
    Used { tool: String, run: Option<RunId>, units: u64 },
    /// A question in a run got a no.
    Denied { run: RunId, tool: String },
    /// A question about this tool and input got a no, in a run or outside one.
    DeniedCall { same: Key, at: u64 },
    /// A call timed out, or its transport failed.
    Unreachable { tool: String, at: u64 },
    /// A call was let through an open circuit.
    Trial { tool: String, at: u64 },
    /// A tool that had been failing answered.
    Reached { tool: String },
    /// The turn is over.
    TurnEnded,
    /// The person said yes to a plan.
    Planned(Planned),
    /// A call came for this row.
    RowUsed { question: PermissionId, row: u32 },
    /// Format 2 has this, and the gate doesn't need it.
    RowPassed {},
    /// A row that others stand on has answered.
    RowAnswered {
        question: PermissionId,
        row: u32,
        #[serde(flatten)]
        answer: RowAnswer,
    },
    /// What a run's script is given for the rows that are left out.
    LeftOut { run: RunId, rows: LeftOutRows },
    /// This row was cut off, and the person said not to make it again.
    NotRepeated { run: RunId, row: u32 },
    /// A question in a run with plans got a no. The subjects are those of its plan, if the person said so.
    Refused { run: RunId, subjects: Vec<Subject> },
    /// A run was permitted a change that can't be taken back.
    Made { run: RunId, subject: Subject },
    /// Its tool said that it failed.
    NotMade { run: RunId, subject: Subject },
    /// A tool's answer vouched for these.
    Vouched { destinations: Vec<Key> },
    /// An input that nobody approved held these words and tokens, under taint. `None`: too many to keep.
    Planted {
        parts: Option<Vec<Key>>,
        /// It held too many numbers to keep, and `parts` has the rest.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        many_numbers: bool,
    },
    /// A `sensitive` tool answered.
    Secret { tool: String },
    /// A grant was taken back.
    Withdrawn { grant: String },
    /// A run is ending, and another is to make its deferred rows.
    Deferred { from: RunId, to: RunId },
    /// A call is made with the person's input. `call` stands for it as its job gave it.
    Corrected { run: Option<RunId>, call: String, correction: Correction },
    /// A run is quarantined, and these stand for more of the texts that may leave it.
    Quarantined { run: RunId, clean: Vec<Key> },
    /// What a quarantined run read from here may be read back, so the mark stays.
    Escaped { source: Source },
    /// A quarantined run stored what may be a stranger's words under this key.
    StoredUntrusted { key: Key },
    /// Handles have been given out up to this number.
    Handles { last: u64 },
}

/// A place in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step(pub(crate) RunId, pub(crate) u32);

/// What the patterns count of one change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The tool and its whole input.
    pub(crate) same: Key,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sent: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) paid: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deleted: Option<u64>,
    /// The items of an irreversible write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) written: Option<u64>,
    /// How many of its recipients were new in its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) people: Option<u64>,
    /// Their destinations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) reached: Vec<Key>,
}

/// A lasting yes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub(crate) tool: String,
    /// Absent when it is for the whole conversation.
    pub(crate) run: Option<RunId>,
    pub(crate) kinds: Vec<ReasonKind>,
    /// What its question showed, sorted.
    pub(crate) shown: Vec<Key>,
    pub(crate) anywhere: bool,
    pub(crate) left: Option<u64>,
    /// Who said yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<String>,
    /// The fingerprint of the tool's declaration. Absent in a grant that an earlier release stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) declaration: Option<Key>,
    /// The call that it answered could be taken back, so it covers none that can't.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) only_reversible: bool,
}

impl Fact {
    /// A turn starts with these words of the person's own.
    pub fn turn_started(message: &str) -> Self {
        Self::Turn { named: named::by_person(message), is_wordless: message.is_empty() }
    }

    /// A run is over.
    pub fn run_ended(run: &RunId, state: RunState) -> Self {
        Self::RunEnded { run: run.clone(), state: Some(state) }
    }

    /// Whether it is about what a call was given or how its tool is, and not about what anyone has read.
    pub fn outlasts_a_look_ahead(&self) -> bool {
        use Fact::{Planted, Reached, Supplied, Trial, Unreachable};
        matches!(self, Supplied { .. } | Planted { .. } | Unreachable { .. } | Trial { .. } | Reached { .. })
    }

    /// Replaces the backend's grants. One that is unchanged keeps its count.
    pub fn grants_given(grants: &[Grant]) -> Self {
        Self::Ahead { grants: grants.to_vec() }
    }

    /// Whether it makes the conversation tainted.
    pub fn taints(&self) -> bool {
        matches!(self, Self::Read { quarantined: false, .. } | Self::Escaped { .. })
    }

    /// A tainted conversation's id was opened again after its records had gone. The model may still hold what it read.
    pub fn read_before_expiry() -> Self {
        Self::read_elsewhere(
            Source { kind: SourceKind::App, label: "something in a part that has since expired".into() },
            &[],
        )
    }

    /// The same for one that had read secrets.
    pub fn secret_before_expiry() -> Self {
        Self::Secret { tool: "a part that has since expired".into() }
    }

    /// The model read something without this host.
    pub fn read_elsewhere(source: Source, links: &[String]) -> Self {
        let urls = links.iter().filter_map(|link| Url::parse(link).ok());
        Self::Read {
            source,
            step: None,
            seen: Vec::new(),
            fields: Vec::new(),
            links: urls.flat_map(link_keys).collect(),
            quarantined: false,
        }
    }
}
