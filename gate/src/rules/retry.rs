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

pub(crate) fn check(Case { call, .. }: &Case) -> Vec<Concern> {
    if call.retry != Some(Retry::MayRepeat) {
        return Vec::new();
    }
    vec![Concern::new(ReasonKind::Uncertain, phrase!(CutOff))]
}
