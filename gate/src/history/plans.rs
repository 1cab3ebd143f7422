//! The plans that the person has answered in this turn.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_protocol::{PermissionId, RunId};

use crate::Call;
use crate::key::Key;
use crate::plan::stand_in;
use crate::terms::Seen;

/// A plan with the person's ruling on each row. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    pub(crate) question: PermissionId,
    pub(crate) run: RunId,
    pub(crate) rows: Vec<Row>,
    /// Set for `allow-run`: the rows are only those that it holds back, and any other call is as if there were no plan.
    #[serde(default)]
    pub(crate) is_partial: bool,
    /// The person was told that these are all the calls.
    #[serde(default)]
    pub(crate) is_complete: bool,
    /// Who said yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub number: u32,
    pub tool: String,
    /// The call. For a row with a template, the call with a null input.
    pub call: Key,
    /// Its input, if that holds stand-ins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<Value>,
    /// With a template: how far the call was shown to reach, which no stand-in may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Key>,
    pub seen: Vec<Seen>,
    pub ruling: Ruling,
}

/// In the order in which equal rows are matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ruling {
    Approved,
    /// It asks, unless the person takes it in.
    Unusual,
    /// It asks, whatever the person says of the plan.
    AsksAgain,
    /// It is declined.
    Excepted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plans(Vec<Standing>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Standing {
    plan: Planned,
    used: HashSet<u32>,
    /// The furthest row that a call has matched, or come in the place of.
    reached: u32,
    /// The real values behind its stand-ins, by row and JSON Pointer.
    #[serde(with = "pairs")]
    values: HashMap<(u32, String), Value>,
    /// The links in those values that no stranger wrote, each with its row.
    links: HashSet<(u32, Key)>,
    run_is_over: bool,
    turn_is_over: bool,
}

/// The row that a call is.
pub(crate) struct Found<'a> {
    pub question: &'a PermissionId,
    pub row: &'a Row,
    /// Every row of its plan.
    pub rows: &'a [Row],
    links: &'a HashSet<(u32, Key)>,
}

impl Found<'_> {
    /// Whether the person approved this link as a stand-in, such as that of a payment page which an earlier row made.
    pub fn stood_in_for(&self, link: Key) -> bool {
        let places =
            self.row.template.iter().filter(|_| self.row.ruling == Ruling::Approved).flat_map(stand_in::places);
        places.into_iter().any(|(row, _)| self.links.contains(&(row, link)))
    }
}

impl Plans {
    pub fn find(&self, call: &Call) -> Option<Found<'_>> {
        if self.0.is_empty() || call.retry.is_some() {
            return None;
        }
        let (key, without_input) = (call.key(), call.key_without_input());
        let candidates = self.0.iter().rev().flat_map(|standing| {
            let is_call = move |row: &&Row| match &row.template {
                None => row.call == key,
                Some(template) => {
                    row.call == without_input
                        && stand_in::matches(template, &call.input, &standing.values)
                        && row.reach.is_none_or(|reach| reach == call.reach())
                }
            };
            let Planned { question, rows, .. } = &standing.plan;
            standing.unused().filter(is_call).map(move |row| Found { question, row, rows, links: &standing.links })
        });
        // Equal rows stand for equal calls, so it doesn't matter which of them was the one left out.
        let mut best: Option<Found> = None;
        for found in candidates {
            if found.row.ruling == Ruling::Approved {
                return Some(found);
            }
            best = best.filter(|best| best.row.ruling <= found.row.ruling).or(Some(found));
        }
        best
    }

    /// The row of `tool` that this run is expected to make next, or else one that was held back.
    pub fn next_row(&self, run: &RunId, tool: &str) -> Option<(&PermissionId, &Row)> {
        let standing = self.0.iter().rfind(|standing| standing.plan.run == *run).filter(|it| !it.plan.is_partial)?;
        let rows = || standing.unused().filter(|row| row.tool == tool);
        let held_back = || rows().find(|row| matches!(row.ruling, Ruling::Excepted | Ruling::Unusual));
        Some((&standing.plan.question, rows().find(|row| row.number > standing.reached).or_else(held_back)?))
    }

    /// The row of this run's plan that an equal call has used already.
    pub fn repeated_by(&self, call: &Call) -> Option<u32> {
        let (standing, key) = (self.0.iter().rfind(|it| Some(&it.plan.run) == call.run_id())?, call.key());
        standing
            .plan
            .rows
            .iter()
            .find(|row| row.call == key && standing.used.contains(&row.number))
            .map(|row| row.number)
    }

    /// Who approved this row, if it was approved.
    pub fn approver(&self, question: &PermissionId, row: u32) -> Option<Option<String>> {
        let plan = &self.0.iter().find(|standing| standing.plan.question == *question)?.plan;
        plan.rows.iter().any(|it| it.number == row && it.ruling == Ruling::Approved).then(|| plan.by.clone())
    }

    pub fn was_complete(&self, run: &RunId) -> bool {
        self.0.iter().rfind(|it| it.plan.run == *run).is_some_and(|it| it.plan.is_complete && !it.turn_is_over)
    }

    /// The approved rows of this run's plan that no call has used.
    pub fn left_by(&self, run: &RunId) -> Option<(&PermissionId, Vec<u32>)> {
        let standing = self.0.iter().rfind(|standing| standing.plan.run == *run)?;
        let left = standing.unused().filter(|row| row.ruling == Ruling::Approved).map(|row| row.number);
        Some((&standing.plan.question, left.collect()))
    }

    /// The parts of a row's answer that later rows stand on.
    pub fn wanted_from(&self, question: &PermissionId, row: u32) -> Vec<String> {
        let standing = self.0.iter().filter(|standing| standing.plan.question == *question);
        let templates = standing.flat_map(|standing| &standing.plan.rows).filter_map(|row| row.template.as_ref());
        let wanted: HashSet<_> = templates.flat_map(stand_in::places).filter(|place| place.0 == row).collect();
        wanted.into_iter().map(|(_, pointer)| pointer).collect()
    }

    /// A run's new plan takes the place of its last, but what the person left out stays out.
    pub fn add(&mut self, plan: &Planned) {
        // A host that died before it acted on an answer takes that answer again.
        if self.0.iter().any(|standing| standing.plan.question == plan.question) {
            return;
        }
        for standing in self.0.iter_mut().filter(|standing| standing.plan.run == plan.run) {
            standing.plan.rows.retain(|row| row.ruling == Ruling::Excepted);
        }
        let (used, values, links) = Default::default();
        self.0.push(Standing {
            plan: plan.clone(),
            used,
            reached: 0,
            values,
            links,
            run_is_over: false,
            turn_is_over: false,
        });
    }

    pub fn mark_used(&mut self, question: &PermissionId, row: u32) {
        if let Some(standing) = self.named(question) {
            standing.used.insert(row);
        }
        self.mark_passed(question, row);
    }

    pub fn mark_passed(&mut self, question: &PermissionId, row: u32) {
        if let Some(standing) = self.named(question) {
            standing.reached = standing.reached.max(row);
        }
    }

    pub fn bind(&mut self, question: &PermissionId, row: u32, values: &[(String, Value)], links: &[Key]) {
        if let Some(standing) = self.named(question) {
            standing.links.extend(links.iter().map(|link| (row, *link)));
            standing.values.extend(values.iter().map(|(pointer, value)| ((row, pointer.clone()), value.clone())));
        }
    }

    /// Every yes ends with its turn. A row that was held back stays so for as long as its run lasts.
    pub fn end_turn(&mut self) {
        for standing in &mut self.0 {
            standing.turn_is_over = true;
            standing.plan.rows.retain(|row| row.ruling != Ruling::Approved);
        }
        self.0.retain(|standing| !standing.run_is_over);
    }

    pub fn end_run(&mut self, run: &RunId) {
        self.0.iter_mut().filter(|standing| standing.plan.run == *run).for_each(|it| it.run_is_over = true);
        self.0.retain(|standing| !(standing.run_is_over && standing.turn_is_over));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn named(&mut self, question: &PermissionId) -> Option<&mut Standing> {
        self.0.iter_mut().find(|standing| standing.plan.question == *question)
    }
}

impl Standing {
    fn unused(&self) -> impl Iterator<Item = &Row> {
        self.plan.rows.iter().filter(|row| !self.used.contains(&row.number))
    }
}

/// A map whose keys JSON can't have, as a list.
mod pairs {
    use super::*;

    type Values = HashMap<(u32, String), Value>;

    pub fn serialize<S: serde::Serializer>(values: &Values, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(values)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Values, D::Error> {
        Vec::deserialize(from).map(Values::from_iter)
    }
}
