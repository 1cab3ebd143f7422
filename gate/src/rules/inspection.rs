//! A backend's own reasons to ask about a call or to refuse it. No mode and no grant answers them.

use sluicegate_protocol::{ReasonKind, phrase};

use super::Concern;
use crate::call::Case;
use crate::key::Key;
use crate::{Call, Inspected};

const REASON_CHARS: usize = 1_000;

pub(crate) fn check(case: &Case) -> Vec<Concern> {
    let why = match case.call.inspected.as_deref() {
        Some(Inspected::Failed(why)) => phrase!(Unchecked, why = shown(case, why)),
        Some(Inspected::Said(said)) => match (&said.ask, &said.role) {
            (Some(reason), _) => phrase!(Quoted, text = shown(case, reason)),
            (None, Some(role)) => phrase!(NeedsRole, role = shown(case, role)),
            (None, None) => return Vec::new(),
        },
        None => return Vec::new(),
    };
    let concern = Concern { shown: Vec::from_iter(warning_key(case.call)), ..Concern::new(ReasonKind::Tool, why) };
    vec![concern.needing(case.call.said().and_then(|said| said.role.clone()))]
}

/// Stands for the inspection's warning, word for word. Every failure says the same of a call: that nobody checked it.
pub(crate) fn warning_key(call: &Call) -> Option<Key> {
    match call.inspected.as_deref()? {
        Inspected::Failed(_) => Some(Key::of("inspection", "failed")),
        Inspected::Said(said) => {
            let warning = said.ask.as_deref().or(said.role.as_deref());
            warning.map(|warning| Key::of("inspection's warning", warning.trim()))
        }
    }
}

/// Why a call that has changed since its yes asks again, when no rule has a reason of its own.
pub(crate) fn changed() -> Concern {
    Concern::new(ReasonKind::Tool, phrase!(ChangedSinceYes))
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
