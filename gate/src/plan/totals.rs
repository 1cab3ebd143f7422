//! What a plan's rows come to. Nothing that is unknown is counted.

use std::collections::HashSet;

use sluicegate_protocol::PlanTotal;

use super::stand_in;
use crate::call::Case;
use crate::destination::Destination;

/// One tool's rows in one currency.
pub(super) struct Batch<'a> {
    pub total: PlanTotal,
    pub rows: Vec<&'a Case<'a>>,
}

/// In the order of their first rows.
pub(super) fn of<'a>(cases: &[&'a Case<'a>]) -> Vec<Batch<'a>> {
    let mut batches: Vec<Batch> = Vec::new();
    for case in cases {
        let mut total = PlanTotal { tool: case.tool.name.clone(), ..Default::default() };
        total.currency = case.call.currency();
        match batches.iter_mut().find(|batch| batch.total == total) {
            Some(batch) => batch.rows.push(case),
            None => batches.push(Batch { total, rows: vec![case] }),
        }
    }
    batches.iter_mut().for_each(Batch::add_up);
    batches
}

impl<'a> Batch<'a> {
    /// Where its changes are known to go, each place once.
    pub fn destinations(&self) -> Vec<&'a Destination> {
        let mut listed = HashSet::new();
        let all = self.rows.iter().filter(|case| case.call.is_change()).flat_map(|case| &case.destinations);
        all.filter(|it| !stand_in::is_in_text(&it.to_string()) && listed.insert(it.to_string())).collect()
    }

    fn add_up(&mut self) {
        self.total.calls = self.rows.len() as u32;
        self.total.items = self.rows.iter().map(|case| case.items).sum();
        self.total.recipients = self.destinations().into_iter().map(Destination::recipients).sum();
        let amounts: Vec<_> = self.rows.iter().filter_map(|case| case.call.signed_amount()).collect();
        // Money that moves one way doesn't cancel what moves the other.
        let moved: f64 = amounts.iter().map(|amount| amount.abs()).sum();
        let sign = if amounts.iter().all(|amount| *amount < 0.0) { -1.0 } else { 1.0 };
        // Rounded, so that 0.1 and 0.2 come to 0.3.
        self.total.amount = (!amounts.is_empty()).then(|| sign * (moved * 1e8).round() / 1e8);
    }
}
