//! What would have let a run's calls through, in the command line's terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use sluicegate_protocol::{Builtin, CallStatus, Grant, ReasonKind, ToolCall, text};
use sluicegate_scripts::Declared;

/// A line for each built-in that a run's error names and the command left out.
pub fn missing_builtins(error: &str, builtins: &[Builtin]) -> Vec<String> {
    let all = [("Bash", Builtin::Shell), ("web_fetch", Builtin::Web)].into_iter();
    all.filter(|(tool, builtin)| error.contains(tool) && !builtins.contains(builtin))
        .map(|(tool, builtin)| format!("To give the script {tool}, pass --builtins files,{builtin}."))
        .collect()
}

/// A line for each tool whose question got a no because nobody could be asked.
pub fn unasked(calls: &[ToolCall], tools: &[Arc<Declared>], grants: &[Grant]) -> Vec<String> {
    let mut gravest = BTreeMap::new();
    for call in calls.iter().filter(|call| call.status == CallStatus::Declined) {
        for &reason in &call.reasons {
            gravest.entry(call.tool.as_str()).and_modify(|kind| *kind = reason.min(*kind)).or_insert(reason);
        }
    }
    let advise = |(tool, reason): (&str, ReasonKind)| {
        let made = calls.iter().filter(|call| call.tool == tool).count() as u64;
        let given = grants.iter().find(|grant| grant.tool == tool).map(|grant| grant.limit);
        let limit = made.max(given.unwrap_or(0).saturating_mul(2)).max(100);
        let grant =
            format!("--grant {} (up to {})", text::quoted(&format!("{tool}:{limit}")), text::count(limit, "call"));
        let reversible = tools.iter().any(|it| it.spec().name == tool && it.spec().reversible == Some(true));
        let remedy = match reason {
            ReasonKind::Mode | ReasonKind::Pattern if given.is_some() => format!("Its grant ran out: pass {grant}."),
            ReasonKind::Mode if reversible => format!("To allow it, pass --mode acceptEdits, or {grant}."),
            ReasonKind::Mode => format!("To allow it, pass --mode auto, or {grant}."),
            ReasonKind::Pattern => format!("Its calls add up to something large. To allow them, pass {grant}."),
            ReasonKind::Taint => {
                "The conversation has read untrusted text, so no flag allows it. Run this in a terminal \
                                  or, for a destination, list it under gate.trusted_destinations in a --config file."
                    .to_owned()
            }
            _ => "No flag allows it: run this in a terminal.".to_owned(),
        };
        format!("{tool} needed a yes, and there is no terminal to ask at. {remedy}")
    };
    gravest.into_iter().map(advise).collect()
}
