//! What a plan's rows come to. Nothing that is unknown is counted.

use std::collections::HashSet;

use sluicegate_protocol::{Effect, PlanTotal, plain};

use super::stand_in;
use crate::call::Case;
use crate::destination::Destination;
use crate::{Origin, Profile};

/// One for each tool and currency, in the order of their first rows.
pub(super) fn of(cases: &[&Case]) -> Vec<PlanTotal> {
    let mut batches: Vec<(_, Vec<&Case>)> = Vec::new();
    for case in cases {
        let kind = (&case.tool.name, case.call.currency());
        match batches.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, rows)) => rows.push(case),
            None => batches.push((kind, vec![case])),
        }
    }
    batches.iter().map(|(_, rows)| total(rows)).collect()
}

fn total(rows: &[&Case]) -> PlanTotal {
    let mut listed = HashSet::new();
    let destinations = rows.iter().filter(|case| case.call.is_change()).flat_map(|case| &case.destinations);
    let known = destinations.filter(|it| !stand_in::is_in_text(&it.to_string()) && listed.insert(it.to_string()));
    let amounts: Vec<_> = rows.iter().filter_map(|case| case.call.signed_amount()).collect();
    PlanTotal {
        tool: rows[0].tool.name.clone(),
        calls: rows.len() as u32,
        recipients: known.map(Destination::recipients).sum(),
        items: rows.iter().map(|case| case.items).sum(),
        amount: plain::total(&amounts),
        currency: rows[0].call.currency(),
        action: action(rows[0].tool),
    }
}

fn action(tool: &Profile) -> Option<String> {
    match (tool.origin, tool.effect) {
        (Origin::Builtin, Effect::Exec) => Some("Run {n} commands".into()),
        (Origin::Builtin, Effect::Write | Effect::Delete) => Some(format!("{} {{n}} files", tool.name)),
        _ => tool.action.clone(),
    }
}
