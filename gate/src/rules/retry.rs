//! A change that was permitted, and then cut off before it answered.

use std::collections::BTreeMap;

use sluicegate_protocol::{ReasonKind, phrase, plain, text};

use super::{Concern, inspection, operator};
use crate::Retry;
use crate::call::Case;
use crate::history::Ruling;

const MOST_TOOLS: usize = 4;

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
    let mut lost: BTreeMap<_, usize> = BTreeMap::new();
    let followers = row(case).zip(case.row).into_iter().flat_map(|(row, found)| found.contract.followers(row));
    for follower in followers.filter(|row| row.ruling != Ruling::Excepted || row.is_deferred) {
        *lost.entry(plain::title(&follower.tool)).or_default() += 1;
    }
    let rows = text::list(lost.iter().map(|(tool, count)| format!("{tool} ×{count}")), MOST_TOOLS);
    let why = match row(case) {
        None => phrase!(CutOff),
        Some(_) if lost.is_empty() => phrase!(RowCutOff),
        Some(_) => phrase!(RowCutOffWithOthers, rows = rows),
    };
    vec![Concern::new(ReasonKind::Uncertain, why)]
}

/// The row that the call would repeat, which a no leaves out. A plan of format 2 has no groups to leave out with it.
pub(crate) fn row(case: &Case) -> Option<u32> {
    let found = case.row.filter(|found| case.call.retry == Some(Retry::MayRepeat) && !found.contract.is_of_format_2());
    found.map(|found| found.row.number)
}
