//! Lasting yeses, and what each covers.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_protocol::{Effect, Grant, LastingGrant, Per, ReasonKind, RunId};

use super::Given;
use crate::call::{Call, Case};
use crate::key::Key;
use crate::rules::{Concern, secrets};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grants {
    /// The person's, by tool.
    given: HashMap<String, Vec<Given>>,
    /// The backend's.
    ahead: Vec<Ahead>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ahead {
    grant: Grant,
    left: u64,
    /// It is kept, so that a backend that reconnects and gives it again doesn't bring it back.
    is_withdrawn: bool,
}

impl Grants {
    /// Whether a concern has been answered already.
    pub fn cover(&self, case: &Case, concern: &Concern) -> bool {
        let kind = concern.reason.kind;
        match kind {
            ReasonKind::Mode | ReasonKind::Pattern => self.ahead(case).next().is_some() || self.answered(case, concern),
            ReasonKind::Plan => concern.shown.is_empty() && self.answered(case, concern),
            ReasonKind::Hold | ReasonKind::Risk => self.answered(case, concern),
            // The taint rule asks `showed` about each destination, and raises only what is left.
            _ => false,
        }
    }

    /// Whether the person has said yes to this concern, with all that it names, for the commands that the call runs.
    fn answered(&self, case: &Case, concern: &Concern) -> bool {
        let mut live = self.live(case, concern.reason.kind).peekable();
        if live.peek().is_none() {
            return false;
        }
        let commands = case.call.command_keys();
        live.any(|given| {
            concern.shown.iter().all(|key| given.showed(*key))
                && (given.anywhere || commands.iter().all(|key| given.showed(*key)))
        })
    }

    /// Whether a grant for this kind of reason covers one thing. Without a key, it is something unreadable.
    pub fn showed(&self, case: &Case, kind: ReasonKind, key: Option<Key>) -> bool {
        let warning = secrets::warned(case.history).filter(|_| kind == ReasonKind::Taint);
        self.live(case, kind).any(|given| {
            let showed = |key: Key| given.showed(key);
            warning.is_none_or(showed) && (given.anywhere && kind == ReasonKind::Taint || key.is_some_and(showed))
        })
    }

    /// The backend's grants that have room for this call.
    pub fn ahead(&self, case: &Case) -> impl Iterator<Item = &Grant> {
        self.ahead.iter().filter(|it| it.grant.tool == case.tool.name && it.left >= case.units).map(|it| &it.grant)
    }

    fn live(&self, case: &Case, kind: ReasonKind) -> impl Iterator<Item = &Given> {
        // A grant that names no declaration may be older than its tool's becoming a payment.
        let given = self.given.get(&case.tool.name).filter(|_| case.tool.effect != Effect::Pay);
        given.into_iter().flatten().filter(move |given| {
            given.is_for(case.call) && given.kinds.contains(&kind) && given.left.is_none_or(|left| left >= case.units)
        })
    }

    /// The person's newest lasting yes that holds for this call.
    pub fn newest(&self, call: &Call) -> Option<&Given> {
        self.given.get(&call.tool.name)?.iter().rfind(|given| given.is_for(call))
    }

    /// Whether any grant for this tool has a limit to count down.
    pub fn are_counting(&self, tool: &str) -> bool {
        self.ahead.iter().any(|it| it.grant.tool == tool && it.left > 0)
            || self.given.get(tool).is_some_and(|given| given.iter().any(|it| it.left.is_some()))
    }

    pub fn add(&mut self, given: &Given) {
        self.given.entry(given.tool.clone()).or_default().push(given.clone());
    }

    pub fn charge(&mut self, tool: &str, run: Option<&RunId>, units: u64) {
        for ahead in self.ahead.iter_mut().filter(|it| it.grant.tool == tool) {
            ahead.left = ahead.left.saturating_sub(units);
        }
        let Some(given) = self.given.get_mut(tool) else { return };
        for given in given.iter_mut().filter(|given| given.applies_in(run)) {
            given.left = given.left.map(|left| left.saturating_sub(units));
        }
        given.retain(|given| given.left != Some(0));
    }

    pub fn replace_ahead(&mut self, grants: &[Grant]) {
        let old = |grant: &Grant| self.ahead.iter().find(|old| old.grant == *grant).cloned();
        let new = |grant: &Grant| Ahead { grant: grant.clone(), left: grant.limit, is_withdrawn: false };
        self.ahead = grants.iter().map(|grant| old(grant).unwrap_or_else(|| new(grant))).collect();
    }

    pub fn start_turn(&mut self) {
        self.ahead.iter_mut().filter(|it| it.renews()).for_each(|it| it.left = it.grant.limit);
    }

    pub fn list(&self) -> Vec<LastingGrant> {
        let ahead = self.ahead.iter().filter(|it| it.left > 0 || it.renews()).map(Ahead::listed);
        let mut all: Vec<_> = ahead.chain(self.given.values().flatten().map(Given::listed)).collect();
        all.sort_by(|one, other| one.tool.cmp(&other.tool));
        all
    }

    pub fn withdraw(&mut self, id: &str) {
        for ahead in self.ahead.iter_mut().filter(|it| it.listed().grant_id == id) {
            (ahead.left, ahead.is_withdrawn) = (0, true);
        }
        self.given.values_mut().for_each(|given| given.retain(|it| it.listed().grant_id != id));
    }

    pub fn end_with(&self, run: &RunId) -> bool {
        self.given.values().flatten().any(|given| given.run.as_ref() == Some(run))
    }

    pub fn end_run(&mut self, run: &RunId) {
        for given in self.given.values_mut() {
            given.retain(|given| given.run.as_ref() != Some(run));
        }
    }
}

impl Ahead {
    fn renews(&self) -> bool {
        self.grant.per == Some(Per::Turn) && !self.is_withdrawn
    }

    fn listed(&self) -> LastingGrant {
        let Self { grant, left, .. } = self;
        let taint = grant.after_reading.then_some(ReasonKind::Taint);
        let reasons = [Some(ReasonKind::Pattern), taint, Some(ReasonKind::Mode)].into_iter().flatten().collect();
        let mut listed =
            LastingGrant { grant_id: id(&json!(grant)), tool: grant.tool.clone(), reasons, ..Default::default() };
        (listed.ahead, listed.left, listed.per) = (true, Some(*left), grant.per);
        listed
    }
}

/// Made from what a grant covers, so that it is the same after a restart.
fn id(covered: &Value) -> String {
    format!("grant_{}", Key::of_input("grant", covered))
}

impl Given {
    fn listed(&self) -> LastingGrant {
        let Self { tool, run, kinds, shown, anywhere, left, .. } = self;
        let mut listed = LastingGrant {
            grant_id: id(&json!([tool, run, kinds, shown, anywhere])),
            tool: tool.clone(),
            reasons: kinds.clone(),
            ..Default::default()
        };
        listed.by = self.by.clone();
        (listed.run_id, listed.left, listed.any_destination) = (run.clone(), *left, *anywhere);
        listed
    }

    fn showed(&self, key: Key) -> bool {
        self.shown.binary_search(&key).is_ok()
    }

    /// Whether it was given for the call's tool as that is now declared, and for a call at least as lasting.
    fn is_for(&self, call: &Call) -> bool {
        self.applies_in(call.run_id())
            && self.declaration.is_none_or(|declaration| declaration == call.tool.declaration)
            && (!self.only_reversible || call.is_reversible())
    }

    fn applies_in(&self, run: Option<&RunId>) -> bool {
        self.run.is_none() || self.run.as_ref() == run
    }
}
