//! What a plan's rows come to. Nothing that is unknown is counted.

use std::collections::{BTreeSet, HashSet};

use sluicegate_protocol::{Effect, PlanRow, PlanTotal, plain};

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

/// The whole plan in words, and then the rows that are `held` back as unusual. A frontend may show nothing else.
pub(super) fn summary(totals: &[PlanTotal], rows: &[PlanRow], held: &BTreeSet<u32>) -> String {
    let whole = plain::sentence(totals, &rows.iter().collect::<Vec<_>>());
    let held: Vec<_> = rows.iter().filter(|row| held.contains(&row.row)).collect();
    // A plan of one row is shown as one call, and a yes to that covers it.
    if held.is_empty() || rows.len() == 1 {
        return whole;
    }
    let which = if held.len() == rows.len() { "all of it".into() } else { plain::sentence(totals, &held) };
    format!("{whole}. Not covered by a plain yes, as something there is unusual: {which}")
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
