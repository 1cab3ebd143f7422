//! A change that was permitted, and then cut off before it answered.

use sluicegate_protocol::ReasonKind;

use super::Concern;
use crate::Retry;
use crate::call::Case;

pub(crate) fn check(Case { call, tool, .. }: &Case) -> Vec<Concern> {
    if call.retry != Some(Retry::MayRepeat) {
        return Vec::new();
    }
    let text = format!(
        "This call of {} was cut off before it answered, so it may already have taken effect. A yes runs it again.",
        tool.name
    );
    vec![Concern::new(ReasonKind::Uncertain, text)]
}
