//! Lasting yeses, and what each covers.

use std::collections::HashMap;

use sluicegate_protocol::{Effect, Grant, ReasonKind, RunId};

use super::Given;
use crate::call::Case;
use crate::key::Key;
use crate::rules::Concern;

#[derive(Clone, Debug, Default)]
pub(crate) struct Grants {
    /// The person's, by tool.
    given: HashMap<String, Vec<Given>>,
    /// The backend's, each with what is left of its limit.
    ahead: Vec<(Grant, u64)>,
}

impl Grants {
    /// Whether a concern has been answered already.
    pub fn cover(&self, case: &Case, concern: &Concern) -> bool {
        let kind = concern.reason.kind;
        let ahead = || self.ahead.iter().any(|(grant, left)| grant.tool == case.tool.name && *left >= case.units);
        match kind {
            ReasonKind::Mode | ReasonKind::Pattern => ahead() || self.live(case, kind).next().is_some(),
            ReasonKind::Plan => concern.shown.is_empty() && self.live(case, kind).next().is_some(),
            ReasonKind::Hold => concern.shown.iter().all(|hold| self.showed(case, kind, Some(*hold))),
            // The taint rule asks `showed` about each destination, and raises only what is left.
            _ => false,
        }
    }

    /// Whether a grant for this kind of reason covers one thing. Without a key, it is something unreadable.
    pub fn showed(&self, case: &Case, kind: ReasonKind, key: Option<Key>) -> bool {
        self.live(case, kind).any(|given| {
            given.anywhere && kind == ReasonKind::Taint || key.is_some_and(|it| given.shown.binary_search(&it).is_ok())
        })
    }

    fn live(&self, case: &Case, kind: ReasonKind) -> impl Iterator<Item = &Given> {
        // A tool may have been declared anew, as a payment, since its grant was given.
        let given = self.given.get(&case.tool.name).filter(|_| case.tool.effect != Effect::Pay);
        given.into_iter().flatten().filter(move |given| {
            given.applies_in(case.call.run_id())
                && given.kinds.contains(&kind)
                && given.left.is_none_or(|left| left >= case.units)
        })
    }

    /// Whether any grant for this tool has a limit to count down.
    pub fn are_counting(&self, tool: &str) -> bool {
        self.ahead.iter().any(|(grant, left)| grant.tool == tool && *left > 0)
            || self.given.get(tool).is_some_and(|given| given.iter().any(|it| it.left.is_some()))
    }

    pub fn add(&mut self, given: &Given) {
        self.given.entry(given.tool.clone()).or_default().push(given.clone());
    }

    pub fn charge(&mut self, tool: &str, run: Option<&RunId>, units: u64) {
        for (_, left) in self.ahead.iter_mut().filter(|(grant, _)| grant.tool == tool) {
            *left = left.saturating_sub(units);
        }
        let Some(given) = self.given.get_mut(tool) else { return };
        for given in given.iter_mut().filter(|given| given.applies_in(run)) {
            given.left = given.left.map(|left| left.saturating_sub(units));
        }
        given.retain(|given| given.left != Some(0));
    }

    pub fn replace_ahead(&mut self, grants: &[Grant]) {
        let left = |grant: &Grant| self.ahead.iter().find(|(old, _)| old == grant).map_or(grant.limit, |old| old.1);
        self.ahead = grants.iter().map(|grant| (grant.clone(), left(grant))).collect();
    }

    pub fn end_run(&mut self, run: &RunId) {
        for given in self.given.values_mut() {
            given.retain(|given| given.run.as_ref() != Some(run));
        }
    }
}

impl Given {
    fn applies_in(&self, run: Option<&RunId>) -> bool {
        self.run.is_none() || self.run.as_ref() == run
    }
}
