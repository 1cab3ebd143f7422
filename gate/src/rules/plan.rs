//! A call beside the plans that the person has answered. A yes to a plan covers exactly its rows, once each.

use sluicegate_protocol::{PermissionId, ReasonKind};

use super::Concern;
use crate::Fact;
use crate::call::Case;
use crate::history::{Found, Row, Ruling};
use crate::key::Key;

/// Where a call that asks stands with those plans.
#[derive(Clone, Debug)]
pub(crate) enum Standing {
    Unplanned,
    /// It is a row that the yes didn't cover.
    Uncovered,
    /// It came in the place of this row of this question's plan.
    Differs(PermissionId, u32),
}

pub(crate) fn standing(case: &Case) -> Standing {
    match (&case.row, expected(case)) {
        (Some(found), _) if found.row.ruling != Ruling::Approved => Standing::Uncovered,
        (None, Some((question, row))) => Standing::Differs(question.clone(), row.number),
        _ => Standing::Unplanned,
    }
}

pub(crate) fn is_excepted(case: &Case) -> bool {
    case.row.as_ref().is_some_and(|found| found.row.ruling == Ruling::Excepted)
}

/// A row that wasn't covered asks, and so does a change that comes in a row's place.
pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let Some(found) = &case.row else {
        return unplanned(case).map(|text| Concern::new(ReasonKind::Plan, text)).into_iter().collect();
    };
    let number = found.row.number;
    let text = match found.row.ruling {
        Ruling::Approved => return Vec::new(),
        Ruling::Unusual => format!("This is row {number} of the plan. It stood apart, and you didn't tick it."),
        Ruling::AsksAgain => format!("This is row {number} of the plan, which a yes to the plan doesn't cover."),
        Ruling::Excepted => format!("This is row {number} of the plan, which you left out."),
    };
    // Naming the row keeps any grant from covering it.
    let shown = vec![Key::of("row", &format!("{} {number}", found.question))];
    vec![Concern { shown, ..Concern::new(ReasonKind::Plan, text) }]
}

/// Why a call that is no row asks, if it does.
fn unplanned(case: &Case) -> Option<String> {
    let (call, plans) = (case.call, &case.history.plans);
    let is_beyond = call.is_change() && !call.is_reversible() && plans.was_complete(call.run_id()?);
    Some(match (expected(case), plans.repeated_by(call).filter(|_| call.is_change())) {
        (_, Some(number)) => format!("This is row {number} of the plan again. Your yes covered it once."),
        (Some((_, Row { number, ruling: Ruling::Excepted | Ruling::Unusual, .. })), _) => {
            format!("This call may be row {number} of the plan, which you left out.")
        }
        (Some((_, Row { number, .. })), _) => {
            format!("This call differs from row {number} of the plan that you approved.")
        }
        (None, None) if is_beyond => "This call isn't in the plan that you approved.".into(),
        (None, None) => return None,
    })
}

/// Whether the call is an approved row that showed this concern.
pub(crate) fn covers(case: &Case, concern: &Concern) -> bool {
    let Some(found) = case.row.as_ref().filter(|found| found.row.ruling == Ruling::Approved) else { return false };
    match concern.reason.kind {
        ReasonKind::Catastrophe | ReasonKind::Uncertain => false,
        // When a row is left out, "the 20th send" falls on another.
        ReasonKind::Pattern => {
            let same_tool = found.rows.iter().filter(|row| row.tool == case.tool.name);
            same_tool.flat_map(|row| &row.seen).any(|seen| seen.covers(concern))
        }
        _ => found.row.seen.iter().any(|seen| seen.covers(concern)),
    }
}

pub(crate) fn used(case: &Case) -> Option<Fact> {
    let used = |found: &Found| Fact::RowUsed { question: found.question.clone(), row: found.row.number };
    case.row.as_ref().map(used).or_else(|| passed(case))
}

/// The next call is set beside the row after this one.
pub(crate) fn passed(case: &Case) -> Option<Fact> {
    let (question, row) = expected(case).filter(|_| case.row.is_none())?;
    Some(Fact::RowPassed { question: question.clone(), row: row.number })
}

fn expected<'a>(case: &Case<'a>) -> Option<(&'a PermissionId, &'a Row)> {
    let run = case.call.run_id().filter(|_| case.call.is_change() && case.call.retry.is_none())?;
    let plans = &case.history.plans;
    plans.next_row(run, &case.tool.name).filter(|_| plans.repeated_by(case.call).is_none())
}
