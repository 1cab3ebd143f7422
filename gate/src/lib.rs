//! Sluicegate's gate: a pure function that allows, asks about or refuses one tool call.
//!
//! [`authorize_tool`] judges a [`Call`] by a [`Policy`] and a [`History`]. It changes nothing: whatever should be
//! remembered comes back as [`Fact`]s, for the host to store and apply. Each rule has a file in `rules/`.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod answer;
mod call;
mod check;
mod config;
mod destination;
mod free_text;
mod history;
mod inspection;
mod items;
mod key;
mod money;
mod observe;
mod origin;
mod permit;
mod places;
pub mod plan;
mod pointer;
mod policy;
mod profile;
pub mod quarantine;
mod question;
pub mod records;
mod rules;
mod schema;
mod settings;
mod shell;
mod summary;
mod terms;
mod trust;

pub use answer::{Answer, Unfit};
pub use call::{Call, Foresight, Retry, RunScope};
pub use check::check_tools;
pub use config::{Patterns, Rules};
pub use destination::trusted::check_trusted_destination;
pub use history::{Deferred, DeferredCall, Fact, History, LeftOutRows};
pub use inspection::Inspected;
pub use key::Key;
pub use observe::{Observed, Outcome, observe, observe_quote};
pub use permit::Permit;
pub use plan::edit::Correction;
pub use policy::Policy;
pub use profile::{Origin, Profile};
pub use question::Question;
pub use rules::catastrophe::CommandCheck;
pub use rules::quota::QuotaUse;
pub use schema::check_pointers;
pub use terms::Terms;
pub use trust::is_saved_mail;

use sluicegate_protocol::{Reason, ReasonKind};

use call::Case;
use question::Grounds;
use rules::plan::Decided;
use rules::{Concern, directory, refusal, runaway};

/// What the gate makes of a call.
#[derive(Debug)]
pub enum Verdict {
    /// It may run.
    Allow(Permit),
    /// The person decides. The answer comes back through [`resolve`].
    Ask(Question),
    /// It would ask, but the answer is a no without asking.
    Decline(Question, Unasked),
    /// It can't be judged until the host has looked ahead from it.
    LookAhead,
    /// The person corrected it. It is to be checked and judged afresh, with their input.
    Correct(Correction),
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
    /// They left this call out of a plan.
    Excepted,
    /// They left this row out, and its script is to get a stand-in for it.
    PassedOver { row: u32 },
    /// They have said no to something else in this run.
    AfterNo,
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
    /// It was no. The facts count it.
    No(Vec<Fact>),
    /// How the call stands after a yes, or after a no that only leaves its row out. It asks again if it has a reason that
    /// wasn't shown.
    Judged(Box<Verdict>),
}

/// Judges one call. `call.at` is the only clock.
pub fn authorize_tool(policy: &Policy, history: &History, call: Call) -> Verdict {
    judge(policy, history, call, |_| false, Vec::new())
}

/// Takes the answer to a question about `call`. A decision that wasn't on offer is a no.
///
/// In a run with plans, apply [`Terms::decision`] to the history first.
pub fn resolve(policy: &Policy, history: &History, call: Call, terms: &Terms, answer: &Answer) -> Resolution {
    if !terms.is_yes(answer) {
        let as_new = Call { retry: None, ..call.clone() };
        let is_left_out = |row| history.plans.find(&as_new).is_some_and(|it| it.row.number == row && it.is_left_out());
        return match terms.not_repeated(answer).is_some_and(is_left_out) {
            true => Resolution::Judged(Box::new(authorize_tool(policy, history, as_new))),
            false => Resolution::No(runaway::denial(&call)),
        };
    }
    if terms.is_to_rows(answer) {
        return Resolution::Judged(Box::new(authorize_tool(policy, history, call)));
    }
    let is_corrected = answer.only_edit().is_some_and(|edit| call.is_corrected_to(edit));
    if !is_corrected && !terms.is_about(&call) {
        return Resolution::Judged(Box::new(authorize_tool(policy, history, Call { has_changed: true, ..call })));
    }
    if let Some(edit) = answer.only_edit().filter(|_| !is_corrected) {
        let row = history.plans.find(&call).map(|found| found.row.number);
        let correction = Correction::new(edit, edit.clone(), row, answer.by.clone());
        return Resolution::Judged(Box::new(Verdict::Correct(correction)));
    }
    let is_answered = |concern: &Concern| match concern.reason.kind {
        ReasonKind::Plan if is_corrected => true,
        ReasonKind::Taint if is_corrected => rules::plan::answers_taint(history, &terms.seen),
        _ => terms.showed(concern) && answer.may_answer(concern),
    };
    // The policy and the counts may have moved while the question waited.
    let lasting = terms.grant(&call, answer).into_iter().collect();
    Resolution::Judged(Box::new(judge(policy, history, call, is_answered, lasting)))
}

/// The roles that a yes to a call would need, or why no yes could let it run.
pub fn needed_roles(policy: &Policy, history: &History, call: &Call) -> Result<Vec<String>, Refusal> {
    let case = Case::new(policy, history, call);
    refusal::check(&case).map_or_else(|| Ok(Reason::roles(rules::concerns(&case).iter().map(|it| &it.reason))), Err)
}

fn judge(
    policy: &Policy,
    history: &History,
    call: Call,
    answered: impl Fn(&Concern) -> bool,
    lasting: Vec<Fact>,
) -> Verdict {
    let case = Case::new(policy, history, &call);
    let concerns = rules::concerns(&case);
    let decided = match rules::plan::decided(&case, !concerns.is_empty()) {
        Some(Decided::LeftOut) => return Verdict::LookAhead,
        Some(Decided::No(why)) => Some(why),
        None => None,
    };
    if decided.is_none() {
        if let Some(correction) = rules::plan::correction(&case) {
            return Verdict::Correct(correction);
        }
        if let Some(refusal) = refusal::check(&case) {
            return Verdict::Refuse(refusal);
        }
        if concerns.is_empty() && rules::plan::must_look_ahead(&case) {
            return Verdict::LookAhead;
        }
    }
    if decided.is_none() && concerns.iter().all(|concern| answered(concern) || rules::plan::covers(&case, concern)) {
        let planted = concerns.is_empty().then(|| directory::planted(&case)).flatten();
        let facts = permit::facts(&case).into_iter().chain(planted).chain(lasting).collect();
        return Verdict::Allow(Permit::new(facts, call));
    }
    let unasked = match case.can_ask() {
        _ if decided.is_some() => decided,
        true => runaway::denied_too_often(&case).then_some(Unasked::DeniedTooOften),
        false => Some(Unasked::Unattended),
    };
    let question = Question::new(Grounds::of(&case, concerns), call);
    match unasked {
        Some(why) => Verdict::Decline(question, why),
        None => Verdict::Ask(question),
    }
}
