//! The rules, one to a file.

pub(crate) mod catastrophe;
pub(crate) mod directory;
pub(crate) mod echo;
pub(crate) mod hold;
pub(crate) mod inspection;
pub(crate) mod mode;
pub(crate) mod operator;
pub(crate) mod patterns;
pub(crate) mod plan;
pub(crate) mod quota;
pub(crate) mod refusal;
pub(crate) mod retry;
pub(crate) mod risk;
pub(crate) mod runaway;
pub(crate) mod secrets;
pub(crate) mod taint;
pub(crate) mod vouching;

use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{Phrase, Reason, ReasonKind};

use crate::call::Case;
use crate::key::Key;

/// One rule's reason to ask.
pub(crate) struct Concern {
    pub reason: Reason,
    /// The particular things that it puts to the person, which are all that a lasting yes covers.
    pub shown: Vec<Key>,
}

/// Every reason to ask about a call that no grant answers, gravest first.
pub(crate) fn concerns(case: &Case) -> Vec<Concern> {
    let checks: &[fn(&Case) -> Vec<Concern>] = match case.call.retry {
        None => &[
            catastrophe::check,
            risk::check,
            secrets::check,
            inspection::check,
            operator::check,
            quota::check,
            plan::check,
            patterns::check,
            hold::check,
            taint::check,
            mode::check,
        ],
        Some(_) if case.call.has_changed => &[
            retry::check,
            catastrophe::check,
            risk::check,
            secrets::check,
            inspection::check,
            operator::check,
            patterns::check,
            hold::check,
            taint::check,
            mode::check,
        ],
        // The rest were answered when it was first permitted.
        Some(_) => &[retry::check, retry::roles, hold::check],
    };
    let mut open: Vec<_> = checks.iter().flat_map(|check| check(case)).collect();
    open.retain(|concern| !case.history.grants.cover(case, concern));
    if open.is_empty() && case.call.has_changed {
        open.push(inspection::changed());
    }
    if open.is_empty() {
        open.extend(plan::on_behalf_of_later_calls(case));
    }
    open
}

impl Concern {
    pub fn redacted(&self, redactor: &Redactor) -> Reason {
        self.reason.redacted(redactor)
    }

    fn needing(mut self, role: Option<String>) -> Self {
        self.reason.role = role;
        self
    }

    fn new(kind: ReasonKind, phrase: Phrase) -> Self {
        Self { reason: Reason::new(kind, phrase, Vec::new()), shown: Vec::new() }
    }
}

/// "1st", "22nd", "113th".
fn ordinal(number: u64) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}
