//! A backend's own reasons to ask about a call or to refuse it. No mode and no grant answers them.

use sluicegate_protocol::ReasonKind;

use super::Concern;
use crate::Inspected;
use crate::call::Case;
use crate::key::Key;

const REASON_CHARS: usize = 1_000;

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let (name, text) = match case.call.inspected.as_deref() {
        Some(Inspected::Failed(why)) => ("failed", format!("This call couldn't be checked: {}", shown(case, why))),
        Some(Inspected::Said(said)) => match &said.ask {
            Some(reason) => ("asks", shown(case, reason)),
            None => return Vec::new(),
        },
        None => return Vec::new(),
    };
    // A call is inspected again after its yes. The wording is left out, since a model's differs each time.
    vec![Concern { shown: vec![Key::of("inspection", name)], ..Concern::new(ReasonKind::Tool, text) }]
}

pub(crate) fn stop(case: &Case) -> Option<String> {
    let reason = case.call.said()?.refuse.as_ref()?;
    Some(format!("The backend refused {}: {}", case.tool.name, shown(case, reason)))
}

fn shown(case: &Case, reason: &str) -> String {
    match reason.trim() {
        "" => "It gave no reason.".into(),
        reason => case.policy.redactor.redact(reason).clip(REASON_CHARS),
    }
}
