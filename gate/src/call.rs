//! One call, and everything that a rule may look at when it judges it.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_protocol::{Capability, Effect, RunId};

use crate::destination::Destination;
use crate::{History, Policy, Profile};

/// A call to be judged.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Arc<Profile>,
    pub input: Value,
    /// Every path that it touches, absolute and resolved.
    pub places: Vec<PathBuf>,
    /// No before-image can be kept, whatever the tool declares.
    pub irreversible: bool,
    /// Absent for the model's direct calls.
    pub run: Option<RunScope>,
    /// Epoch milliseconds.
    pub at: u64,
}

/// The run that makes a call.
#[derive(Clone, Debug)]
pub struct RunScope {
    pub id: RunId,
    pub step: u32,
    /// What the run has narrowed itself to.
    pub capabilities: Option<Vec<Capability>>,
}

impl Call {
    pub(crate) fn run_id(&self) -> Option<&RunId> {
        self.run.as_ref().map(|run| &run.id)
    }

    pub(crate) fn is_change(&self) -> bool {
        self.tool.effect != Effect::Read
    }

    pub(crate) fn is_reversible(&self) -> bool {
        self.tool.reversible && !self.irreversible
    }
}

/// A call before the gate, with what several rules need worked out once.
pub(crate) struct Case<'a> {
    pub policy: &'a Policy,
    pub history: &'a History,
    pub call: &'a Call,
    pub tool: &'a Profile,
    pub destinations: Vec<Destination>,
    pub recipients: u64,
    pub items: u64,
    /// What it takes from a grant's limit: its recipients, its items, or else one.
    pub units: u64,
}

impl<'a> Case<'a> {
    pub fn new(policy: &'a Policy, history: &'a History, call: &'a Call) -> Self {
        let destinations = call.tool.destinations(&call.input);
        let recipients = if call.is_change() { destinations.iter().map(Destination::recipients).sum() } else { 0 };
        let items = call.tool.items(&call.input);
        let counted_items = if recipients == 0 || call.tool.effect == Effect::Delete { items } else { 0 };
        let units = recipients.max(counted_items);
        Self { policy, history, call, tool: &call.tool, destinations, recipients, items, units }
    }
}
