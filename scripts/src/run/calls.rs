//! A run's calls, each as it stands.

use std::collections::BTreeMap;

use sluicegate_gate::quarantine::Screen;
use sluicegate_journal::{Call, Outcome};
use sluicegate_protocol::{CallStatus, Label, Tally, UnaskedBecause};

use crate::for_model;

const MOST_TALLIED: usize = 64;

#[derive(Clone, Default)]
pub struct CallTable(BTreeMap<u32, Box<Row>>);

#[derive(Clone)]
struct Row {
    tool: String,
    /// If not, the name is the script's own text.
    is_declared: bool,
    label: Option<Box<Label>>,
    subject: Option<String>,
    status: CallStatus,
    /// It is a change, and it has started.
    began_a_change: bool,
    took_effect: bool,
    uncertain: bool,
    repeated: bool,
    /// Why it was declined without a question.
    unasked: Option<UnaskedBecause>,
    is_deferred: bool,
    /// That a person corrected it, in words for the model.
    correction: Option<String>,
}

pub struct Change<'a> {
    pub step: u32,
    pub subject: Option<&'a str>,
}

impl CallTable {
    /// Without an outcome, it has started.
    pub fn note(&mut self, call: &Call, outcome: Option<&Outcome>) {
        let earlier = self.0.remove(&call.step());
        let row = Row {
            tool: call.tool.clone(),
            is_declared: call.declared.is_some(),
            label: call.label.clone(),
            status: outcome.map_or(CallStatus::Running, Outcome::status),
            began_a_change: call.is_change()
                && (outcome.is_none() || earlier.as_ref().is_some_and(|it| it.began_a_change)),
            took_effect: call.is_change() && outcome.is_some_and(|outcome| outcome.answer_bytes().is_some()),
            uncertain: outcome.is_some_and(Outcome::is_uncertain),
            repeated: call.repeated,
            unasked: if let Some(Outcome::Declined { unasked, .. }) = outcome { *unasked } else { None },
            is_deferred: call.deferred,
            correction: call.edited.then(|| for_model::corrected(call)),
            subject: call.subject.clone().or(earlier.and_then(|earlier| earlier.subject)),
        };
        self.0.insert(call.step(), Box::new(row));
    }

    pub fn note_unsent(&mut self, step: u32) {
        self.0.entry(step).and_modify(|row| row.began_a_change = false);
    }

    /// The changes that a run which `returned` has made aren't listed, so they need no handles.
    pub fn screen(&mut self, screen: &mut Screen, returned: bool) {
        for row in self.0.values_mut() {
            row.subject.take_if(|_| returned && row.took_effect && !row.repeated);
            let name = (!row.is_declared).then_some(&mut row.tool);
            for text in name.into_iter().chain(&mut row.subject).chain(&mut row.correction) {
                *text = screen.text(text);
            }
        }
    }

    pub fn count(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn last_step(&self) -> u32 {
        self.0.last_key_value().map_or(0, |(step, _)| *step)
    }

    /// A change that failed may still have done part of its work.
    pub fn began_a_change(&self) -> bool {
        self.0.values().any(|row| row.began_a_change)
    }

    /// Whether a person or a rule has said no to any call.
    pub fn heard_no(&self) -> bool {
        self.0.values().any(|row| row.status == CallStatus::Declined)
    }

    /// The changes that are known to have happened, by tool.
    pub fn done(&self) -> BTreeMap<&str, Vec<Change<'_>>> {
        let mut done: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.changes(|row| row.took_effect).for_each(|(tool, change)| done.entry(tool).or_default().push(change));
        done
    }

    /// The changes that the person left out of a plan, each with its tool.
    pub fn left_out(&self) -> Vec<(&str, Change<'_>)> {
        let is_left_out = |row: &Row| {
            matches!(row.unasked, Some(UnaskedBecause::Excepted | UnaskedBecause::PassedOver))
                && !row.is_deferred
                && !row.uncertain
        };
        self.changes(is_left_out).filter(|(_, change)| change.subject.is_some()).collect()
    }

    /// The calls that were put off, each with its tool.
    pub fn deferred(&self) -> Vec<(&str, Change<'_>)> {
        self.changes(|row| row.is_deferred).collect()
    }

    /// What the model is told of each call that a person corrected, and that was then made.
    pub fn corrections(&self) -> impl Iterator<Item = (u32, &str)> {
        let made = self.0.iter().filter(|(_, row)| row.status != CallStatus::Declined);
        made.filter_map(|(step, row)| Some((*step, row.correction.as_deref()?)))
    }

    /// Whether the script was given a made-up answer for any call.
    pub fn passed_over(&self) -> bool {
        self.0.values().any(|row| row.unasked == Some(UnaskedBecause::PassedOver))
    }

    /// The same, for a change that may have happened.
    pub fn passed_over_in_doubt(&self) -> bool {
        self.0.values().any(|row| row.unasked == Some(UnaskedBecause::PassedOver) && row.uncertain)
    }

    /// The changes that may have happened, each with its tool.
    pub fn uncertain(&self) -> Vec<(&str, Change<'_>)> {
        self.changes(|row| row.uncertain).collect()
    }

    /// The changes that may have happened twice.
    pub fn repeated(&self) -> Vec<(&str, Change<'_>)> {
        self.changes(|row| row.repeated && row.took_effect).collect()
    }

    /// The busiest tools, busiest first.
    pub fn tally(&self) -> Vec<Tally> {
        let mut by_tool = BTreeMap::new();
        for row in self.0.values() {
            let tally =
                by_tool.entry(&row.tool).or_insert_with(|| Tally { tool: row.tool.clone(), ..Default::default() });
            if tally.label.is_none() {
                tally.label = row.label.as_deref().cloned();
            }
            tally.calls += 1;
            tally.running += u32::from(row.status == CallStatus::Running);
            tally.failed += u32::from(row.status == CallStatus::Error);
            tally.declined += u32::from(row.status == CallStatus::Declined);
        }
        let mut tally: Vec<_> = by_tool.into_values().collect();
        tally.sort_by_key(|tally| std::cmp::Reverse(tally.calls));
        tally.truncate(MOST_TALLIED);
        tally
    }

    /// How many of a tool's calls went wrong in each way, with the model's word for it.
    pub fn faults(&self, tool: &str) -> impl Iterator<Item = (usize, &'static str)> {
        let fault = |row: &Row| match row.status {
            _ if row.uncertain => Some("uncertain"),
            _ if row.is_deferred => Some("deferred"),
            CallStatus::Error => Some("failed"),
            CallStatus::Declined => Some("not allowed"),
            _ => None,
        };
        let count = move |word| self.0.values().filter(|row| row.tool == tool && fault(row) == Some(word)).count();
        let words = ["failed", "not allowed", "deferred", "uncertain"];
        words.into_iter().map(move |word| (count(word), word)).filter(|(count, _)| *count > 0)
    }

    fn changes(&self, wanted: fn(&Row) -> bool) -> impl Iterator<Item = (&str, Change<'_>)> {
        let rows = self.0.iter().filter(move |(_, row)| wanted(row));
        rows.map(|(step, row)| (row.tool.as_str(), Change { step: *step, subject: row.subject.as_deref() }))
    }
}
