//! A call beside what the person has decided about its run. A yes to a plan covers exactly its rows, once each, and a
//! no covers every later change.

use serde_json::Value;
use sluicegate_protocol::{Effect, Phrase, Reason, ReasonKind, phrase};

use super::{Concern, secrets};
use crate::call::Case;
use crate::history::{Contract, Earlier, Found, LeftOutRows, RowAnswer, Ruling};
use crate::key::Key;
use crate::plan::subject::Subject;
use crate::terms::Seen;
use crate::{Call, Correction, Fact, Foresight, History, Origin, Outcome, Permit, Unasked, pointer};

/// A person who has answered only one call of this many plans is shown no more of them in that run.
const MOST_PARTIAL_ANSWERS: usize = 3;

/// What a decision that stands already makes of a call.
pub(crate) enum Decided {
    No(Unasked),
    /// It is left out, and it has yet to be found out whether its script can go on from that.
    LeftOut,
}

pub(crate) fn decided(case: &Case, has_concerns: bool) -> Option<Decided> {
    let Case { history, call, .. } = case;
    if history.plans.is_refused(call.run_id()?) && (call.is_change() || uses_up(call) || has_concerns) {
        return Some(Decided::No(Unasked::AfterNo));
    }
    let found = case.row.filter(Found::is_left_out)?;
    let row = found.row.number;
    Some(match found.contract.left_out_rows {
        Some(LeftOutRows::Throw) => Decided::No(Unasked::Excepted),
        Some(LeftOutRows::PassOver) => Decided::No(Unasked::PassedOver { row }),
        None => Decided::LeftOut,
    })
}

/// Whether this is a run's first change that can't be taken back, and nobody has seen what follows it.
pub(crate) fn must_look_ahead(case: &Case) -> bool {
    let is_due = case.call.run.as_ref().is_some_and(|run| run.foresight == Foresight::Due);
    let is_final = is_final(case.call) || uses_up(case.call) && case.call.retry.is_none();
    is_due && case.can_ask() && is_final && contract(case).is_none()
}

/// Whether to look ahead for a question about this call.
pub(crate) fn wants_plan(case: &Case) -> bool {
    case.call.retry.is_none()
        && contract(case).is_none_or(|it| it.partial_answers() < MOST_PARTIAL_ANSWERS && !it.is_of_format_2())
}

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let about_row = case.row.and_then(|found| row_concern(case, found));
    let is_expected = case.row.is_some_and(|found| matches!(found.row.ruling, Ruling::Approved | Ruling::Free));
    if is_expected || !case.call.is_change() {
        return about_row.into_iter().collect();
    }
    [earlier(case), about_row.or_else(|| unplanned(case))].into_iter().flatten().collect()
}

/// The reason to ask about a call that has none of its own.
pub(crate) fn on_behalf_of_later_calls(case: &Case) -> Option<Concern> {
    let Case { history, call, .. } = case;
    let run = call.run.as_ref()?;
    if let Foresight::LaterRowAsks(why) = &run.foresight {
        return Some(Concern::new(ReasonKind::Plan, why.clone()));
    }
    let is_granted = history.grants.newest(call).is_some() || history.grants.ahead(case).count() > 0;
    let goes_call_by_call = contract(case)?.partial_answers() > 0 && case.row.is_none();
    (goes_call_by_call && is_final(call) && !is_granted)
        .then(|| Concern::new(ReasonKind::Plan, phrase!(OneCallAllowed)))
}

fn row_concern(case: &Case, Found { plan, row, contract, .. }: Found) -> Option<Concern> {
    let number = row.number;
    let why = match (row.ruling, contract.passed_over.get(row.known_passed.unwrap_or(0))) {
        (Ruling::Approved | Ruling::Free, Some(passed)) if row.sums_up => phrase!(WrittenBeforeLeftOut, row = passed),
        (Ruling::Approved, _) if case.history.secret.is_some() && row.has_gaps() => {
            phrase!(RowMayCarrySecrets, row = number)
        }
        (Ruling::Approved | Ruling::Free, _) => return None,
        (Ruling::AsksAgain, _) if row.is_outdated => {
            phrase!(WrittenBeforeEdit)
        }
        (Ruling::Excepted, _) => phrase!(RowLeftOut, row = number),
        (Ruling::Unusual | Ruling::AsksAgain, _) => {
            phrase!(RowNotCovered, row = number)
        }
    };
    Some(for_no_grant(&format!("{} {number}", plan.question), why, Vec::new()))
}

fn earlier(case: &Case) -> Option<Concern> {
    let why = why_again(case.history.plans.earlier(case.call)?);
    Some(for_no_grant(&case.call.key().to_string(), why, Vec::new()))
}

pub(crate) fn why_again(earlier: Earlier) -> Phrase {
    match earlier {
        Earlier::Made => phrase!(DoneBefore),
        Earlier::LeftOut => phrase!(LeftOutBefore),
        Earlier::Deferred => phrase!(DeferredBefore),
        Earlier::Refused => phrase!(RefusedBefore),
    }
}

fn unplanned(case: &Case) -> Option<Concern> {
    let Some(contract) = contract(case).filter(|contract| contract.is_binding()) else {
        return case.call.is_of_deferred_run().then(|| Concern::new(ReasonKind::Plan, phrase!(WasDeferred)));
    };
    let why = match contract.repeated_by(case.call) {
        Some(number) => phrase!(RowAgain, row = number),
        None => phrase!(Unplanned),
    };
    Some(match contract.passed_over.first() {
        Some(passed) => {
            for_no_grant(&case.call.key().to_string(), why, vec![phrase!(WrittenBeforeLeftOut, row = passed)])
        }
        None => Concern::new(ReasonKind::Plan, why),
    })
}

/// A concern that names its one call, which keeps any grant from covering it.
fn for_no_grant(call: &str, why: Phrase, details: Vec<Phrase>) -> Concern {
    Concern { shown: vec![Key::of("row", call)], reason: Reason::new(ReasonKind::Plan, why, details) }
}

/// Whether the call is an approved row, and the yes to that answers this concern.
pub(crate) fn covers(case: &Case, concern: &Concern) -> bool {
    let Some(found) = case.row.filter(|found| found.row.ruling == Ruling::Approved) else { return false };
    match concern.reason.kind {
        _ if concern.reason.role.as_ref().is_some_and(|role| !found.plan.roles.contains(role)) => false,
        ReasonKind::Catastrophe | ReasonKind::Uncertain | ReasonKind::Plan => false,
        // When a row is left out, "the 20th send" falls on another.
        ReasonKind::Pattern => found.contract.patterns(&case.tool.name).iter().any(|seen| seen.covers(concern)),
        ReasonKind::Taint => answers_taint(case.history, &found.row.seen),
        _ => found.row.seen.iter().any(|seen| seen.covers(concern)),
    }
}

/// The person saw or wrote where a call goes and what it says, so what was read can't have steered it. Secrets that
/// they weren't warned of still ask.
pub(crate) fn answers_taint(history: &History, seen: &[Seen]) -> bool {
    secrets::warned(history).is_none_or(|warning| seen.iter().any(|seen| seen.1.contains(&warning)))
}

/// What the person made of this call's row, unless the call has that already.
pub(crate) fn correction(case: &Case) -> Option<Correction> {
    let Found { plan, row, contract, .. } = case.row?;
    let edit = row.edit.as_ref().filter(|edit| !case.call.is_corrected_to(edit))?;
    Some(Correction::new(edit, contract.corrected(row, &case.call.input), Some(row.number), plan.by.clone()))
}

pub(crate) fn reached(case: &Case) -> Option<Fact> {
    case.row.map(|found| Fact::RowUsed { question: found.plan.question.clone(), row: found.row.number })
}

/// What a rerun of a failed script mustn't repeat unnoticed. A command's text doesn't say whether it would.
pub(crate) fn made(call: &Call) -> Option<Fact> {
    let run = call.run_id().filter(|_| is_final(call) && call.tool.effect != Effect::Exec)?;
    Some(Fact::Made { run: run.clone(), subject: Subject::of(call) })
}

/// What a call's end adds to its run's plan. `is_trusted` if no stranger can have written its answer.
pub(crate) fn ended(history: &History, permit: &Permit, outcome: Outcome, is_trusted: bool) -> Option<Fact> {
    let call = permit.call();
    let value = match outcome {
        Outcome::Answered { value, .. } => value,
        Outcome::Failed(_) => return permit.not_made(),
        Outcome::Redirected(_) | Outcome::Unreachable => return None,
    };
    let (question, row) = permit.row()?;
    let wanted = history.plans.contract(call.run_id())?.wanted_from(row)?;
    let values: Vec<_> = wanted.iter().filter_map(|at| Some((at.clone(), value.pointer(at)?.clone()))).collect();
    let given = pointer::strings(&call.input, &[]).join("\n").to_lowercase();
    let is_echo = |value: &Value| value.as_str().is_some_and(|text| given.contains(&text.to_lowercase()));
    let echoes = values.iter().filter(|(_, value)| is_echo(value)).map(|(at, _)| at.clone()).collect();
    Some(Fact::RowAnswered { question: question.clone(), row, answer: RowAnswer { values, is_trusted, echoes } })
}

/// Whether it is a change that can't be taken back, on its first attempt.
fn is_final(call: &Call) -> bool {
    call.is_change() && !call.is_reversible() && call.retry.is_none()
}

fn uses_up(call: &Call) -> bool {
    call.tool.consumes && call.tool.origin != Origin::Host
}

fn contract<'a>(case: &Case<'a>) -> Option<&'a Contract> {
    case.history.plans.contract(case.call.run_id())
}
