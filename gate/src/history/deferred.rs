//! The rows that a run puts off: which go with them, and the exact calls that they come to when it ends.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::contract::{Contract, Entry};
use super::row::{Row, Ruling};
use crate::plan::stand_in;

/// What a run that is over has put off.
#[derive(Debug, Default)]
pub struct Deferred {
    pub calls: Vec<DeferredCall>,
    /// The tool of each row that can't be made exactly, because its script would have worked it out.
    pub lost: Vec<String>,
}

#[derive(Debug)]
pub struct DeferredCall {
    pub row: u32,
    pub group: u32,
    pub tool: String,
    /// Its stand-ins are for the answers of the calls before it here.
    pub input: Value,
}

/// Some rows, which later ones may go with.
#[derive(Default)]
pub(super) struct Leaders {
    rows: HashSet<u32>,
    groups: HashSet<u32>,
}

impl Leaders {
    pub fn add(&mut self, row: &Row) {
        self.rows.insert(row.number);
        self.groups.extend(row.group);
    }

    pub fn lead(&self, row: &Row) -> bool {
        row.group.is_some_and(|group| self.groups.contains(&group)) || row.uses.iter().any(|it| self.rows.contains(it))
    }
}

/// Defers the rows that use a deferred row, and the rest of its group after it. `rows` are in order.
pub(crate) fn defer_followers<'a>(rows: impl IntoIterator<Item = &'a mut Row>) {
    let mut deferred = Leaders::default();
    for row in rows {
        if row.ruling != Ruling::Excepted && deferred.lead(row) {
            row.defer();
        }
        if row.is_deferred {
            deferred.add(row);
        }
    }
}

impl Contract {
    /// After a look-ahead in which they threw: whether every deferred row could still be made exactly.
    pub fn would_keep_all_deferred(&self) -> bool {
        let mut come_to = Leaders::default();
        self.entries().filter(|entry| entry.row.is_deferred).all(|Entry { row, is_reached, .. }| {
            let is_kept = *is_reached || come_to.lead(row) && !row.is_computed;
            come_to.add(row);
            is_kept
        })
    }

    /// The deferred rows that the script came to, and those that go with them. `inputs` has each row's as the script
    /// gave it, in the run or else in a look-ahead.
    pub fn deferred(&self, mut inputs: HashMap<u32, Value>) -> Deferred {
        let (mut deferred, mut come_to, mut kept) = (Deferred::default(), Leaders::default(), HashSet::new());
        for Entry { row, is_reached, .. } in self.entries().filter(|entry| entry.row.is_deferred) {
            if !is_reached && !come_to.lead(row) {
                continue;
            }
            come_to.add(row);
            let may_be_made_up = row.sums_up || row.uses.iter().any(|used| self.is_left_out(*used));
            let is_made_up = row.is_computed && (!is_reached || may_be_made_up && !self.passed_over.is_empty());
            let input = inputs.remove(&row.number).filter(|_| !is_made_up).map(|input| self.corrected(row, &input));
            match input.filter(|input| stand_in::places(input).iter().all(|(used, _)| kept.contains(used))) {
                Some(input) => {
                    kept.insert(row.number);
                    let group = row.group.unwrap_or(row.number);
                    deferred.calls.push(DeferredCall { row: row.number, group, tool: row.tool.clone(), input });
                }
                None => deferred.lost.push(row.tool.clone()),
            }
        }
        deferred
    }
}
