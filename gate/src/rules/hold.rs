//! A call outside the conversation's hold asks, in every mode.

use sluicegate_protocol::{ReasonKind, phrase, plain};

use super::Concern;
use crate::call::Case;
use crate::key::Key;

pub(crate) fn check(Case { policy, tool, .. }: &Case) -> Vec<Concern> {
    let Some(hold) = &policy.hold else { return Vec::new() };
    let outside: Vec<_> = tool.needs().filter(|it| !hold.capabilities.contains(it)).map(|it| it.to_string()).collect();
    if outside.is_empty() {
        return Vec::new();
    }
    let why = phrase!(OutsideHold, hold = hold.name, capabilities = outside, title = plain::title(&tool.name));
    // A yes under one hold says nothing about the next.
    vec![Concern { shown: vec![Key::of("hold", &hold.name)], ..Concern::new(ReasonKind::Hold, why) }]
}
