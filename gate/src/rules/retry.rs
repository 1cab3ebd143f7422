//! A change that was permitted, and then cut off before it answered.

use sluicegate_protocol::{ReasonKind, phrase};

use super::{Concern, inspection, operator};
use crate::Retry;
use crate::call::Case;

/// To make a call a second time needs the same roles as the first.
pub(crate) fn roles(case: &Case) -> Vec<Concern> {
    if case.call.retry != Some(Retry::MayRepeat) {
        return Vec::new();
    }
    inspection::check(case).into_iter().chain(operator::check(case)).filter(|it| it.reason.role.is_some()).collect()
}

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    if case.call.retry != Some(Retry::MayRepeat) {
        return Vec::new();
    }
    vec![Concern::new(ReasonKind::Uncertain, if row(case).is_some() { phrase!(RowCutOff) } else { phrase!(CutOff) })]
}

/// The row that the call would repeat, which a no leaves out. A plan of format 2 has no groups to leave out with it.
pub(crate) fn row(case: &Case) -> Option<u32> {
    let found = case.row.filter(|found| case.call.retry == Some(Retry::MayRepeat) && !found.contract.is_of_format_2());
    found.map(|found| found.row.number)
}
