//! Sluicegate's gate: a pure function that allows, asks about or refuses one tool call.
//!
//! [`authorize_tool`] judges a [`Call`] by a [`Policy`] and a [`History`]. It changes nothing: whatever should be
//! remembered comes back as [`Fact`]s, for the host to store and apply. Each rule has a file in `rules/`.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod call;
mod config;
mod destination;
mod history;
mod key;
mod observe;
mod permit;
mod places;
mod pointer;
mod policy;
mod profile;
mod question;
mod rules;
mod shell;

pub use call::{Call, RunScope};
pub use config::Rules;
pub use destination::trusted::check_trusted_destination;
pub use history::{Fact, History};
pub use observe::{Observed, Outcome, observe};
pub use permit::Permit;
pub use policy::Policy;
pub use profile::{Origin, Profile};
pub use question::{Answer, Question};

use call::Case;
use rules::{catastrophe, hold, mode, patterns, refusal, runaway, taint};
use sluicegate_protocol::Decision;

/// What the gate makes of a call.
#[derive(Debug)]
pub enum Verdict {
    /// It may run.
    Allow(Permit),
    /// The person decides. The answer comes back through [`resolve`].
    Ask(Question),
    /// It would ask, but the answer is a no without asking.
    Decline(Question, Unasked),
    /// No answer could let it run.
    Refuse(Refusal),
}

/// Why a question isn't put to the person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unasked {
    /// Nobody is there.
    Unattended,
    /// They have said no to this tool often enough in this run.
    DeniedTooOften,
}

/// A no that isn't the person's to overrule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// For the model: why, and what to do.
    pub text: String,
}

/// What comes of an answer.
#[derive(Debug)]
pub enum Resolution {
    /// The call may run.
    Allow(Permit),
    /// The answer was no. The facts count it.
    Deny(Vec<Fact>),
    /// The answer was yes, but the call has become one that is refused.
    Refuse(Refusal),
}

/// Judges one call. `call.at` is the only clock.
pub fn authorize_tool(policy: &Policy, history: &History, call: Call) -> Verdict {
    let case = Case::new(policy, history, &call);
    if let Some(refusal) = refusal::check(&case) {
        return Verdict::Refuse(refusal);
    }
    let concerns: Vec<_> = [catastrophe::check, patterns::check, hold::check, taint::check, mode::check]
        .iter()
        .flat_map(|check| check(&case))
        .filter(|concern| !history.grants.cover(&case, concern))
        .collect();
    if concerns.is_empty() {
        let facts = permit::facts(&case);
        return Verdict::Allow(Permit::new(call, facts));
    }
    let unasked = match policy.attended {
        true => runaway::denied_too_often(&case).then_some(Unasked::DeniedTooOften),
        false => Some(Unasked::Unattended),
    };
    let question = Question::new(call, concerns);
    match unasked {
        Some(why) => Verdict::Decline(question, why),
        None => Verdict::Ask(question),
    }
}

/// Takes the answer to a question. A decision that wasn't on offer is a no.
pub fn resolve(policy: &Policy, history: &History, mut question: Question, answer: Answer) -> Resolution {
    if answer.decision == Decision::Deny || !question.choices().contains(&answer.decision) {
        return Resolution::Deny(runaway::denial(&question.call).into_iter().collect());
    }
    // The policy and the counts may have moved while the question waited.
    question.call.at = answer.at;
    let case = Case::new(policy, history, &question.call);
    if let Some(refusal) = refusal::check(&case) {
        return Resolution::Refuse(refusal);
    }
    let mut facts = permit::facts(&case);
    facts.extend(question.grant(&answer, case.units).map(Fact::Granted));
    Resolution::Allow(Permit::new(question.call, facts))
}
