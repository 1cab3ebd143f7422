//! What a backend said of a call before it was judged, and what the call then comes to.

use serde_json::Value;
use sluicegate_protocol::Inspection;

use crate::destination::Destination;
use crate::profile::Amount;
use crate::{Call, Origin, Profile};

/// What came of showing a call to its backend.
#[derive(Clone, Debug)]
pub enum Inspected {
    Said(Inspection),
    /// It failed or timed out, for this reason.
    Failed(String),
}

impl Call {
    pub(crate) fn said(&self) -> Option<&Inspection> {
        match self.inspected.as_deref()? {
            Inspected::Said(inspection) => Some(inspection),
            Inspected::Failed(_) => None,
        }
    }

    /// A backend knows its own tools. What it says of any other can only tighten the verdict.
    pub(crate) fn is_backends_own(&self) -> bool {
        self.tool.origin == Origin::Backend
    }

    /// The line that the person is shown for it, if that is its backend's.
    pub(crate) fn said_summary(&self) -> Option<&str> {
        self.said()?.summary.as_deref().filter(|it| self.is_backends_own() && !it.trim().is_empty())
    }

    /// Those in its input, and then those that the input hides.
    pub(crate) fn destinations(&self) -> Vec<Destination> {
        let mut all = self.tool.destinations(&self.input);
        for hidden in self.hidden_destinations() {
            if !all.iter().any(|known| known.to_string() == hidden.to_string()) {
                all.push(hidden);
            }
        }
        all
    }

    pub(crate) fn hidden_destinations(&self) -> impl Iterator<Item = Destination> {
        self.said().into_iter().flat_map(|said| &said.destinations).flat_map(|text| self.tool.destinations_in(text))
    }

    /// What its backend expects it to answer.
    pub fn expected_answer(&self) -> Option<&Value> {
        self.said().filter(|_| self.is_backends_own())?.answer.as_ref()
    }

    pub(crate) fn currency(&self) -> Option<String> {
        self.tool.unit.currency(&self.input)
    }

    fn declared_amount(&self) -> Amount {
        match self.tool.amount(&self.input) {
            Amount::Sum(_) if self.tool.unit.is_unreadable(&self.input) => Amount::Unreadable,
            Amount::Sum(sum) => Amount::Sum(self.tool.unit.in_whole_units(sum, &self.input)),
            other => other,
        }
    }

    /// Its amount, below zero if it is written so.
    pub(crate) fn signed_amount(&self) -> Option<f64> {
        let Amount::Sum(sum) = self.amount() else { return None };
        let is_minus = |value: &&Value| value.to_string().trim_start_matches(['"', ' ']).starts_with('-');
        let is_negative = match self.said().and_then(|said| said.amount) {
            Some(said) => said < 0.0,
            None => self.tool.amount_values(&self.input).iter().all(is_minus),
        };
        Some(if is_negative { -sum } else { sum })
    }

    /// The money that it moves, in whole units.
    pub(crate) fn amount(&self) -> Amount {
        let Some(said) = self.said().and_then(|said| said.amount).map(f64::abs) else { return self.declared_amount() };
        match self.declared_amount() {
            _ if !said.is_finite() => Amount::Unreadable,
            _ if self.is_backends_own() => Amount::Sum(said),
            Amount::Sum(declared) => Amount::Sum(declared.max(said)),
            Amount::Undeclared => Amount::Sum(said),
            Amount::Unreadable => Amount::Unreadable,
        }
    }

    /// The declaration that applies, which for a `privateWhenEmpty` tool depends on whether the call goes anywhere.
    pub(crate) fn judged_as(&self) -> &Profile {
        let is_known = !self.tool.inspects || self.said().is_some();
        self.tool.private().filter(|_| is_known && self.destinations().is_empty()).unwrap_or(&self.tool)
    }
}
