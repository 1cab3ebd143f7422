//! What the person has decided about each run that is under way, and what the runs of this turn have left behind.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{PermissionId, RunId, RunState};

use super::contract::{Contract, Found};
use super::row::{Planned, Row, Ruling};
use super::subjects::{Earlier, Subjects};
use crate::Call;
use crate::plan::subject::Subject;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plans {
    contracts: HashMap<RunId, Contract>,
    /// The runs that have had a no.
    refused: HashSet<RunId>,
    /// Each run's changes that can't be taken back.
    made: HashMap<RunId, Vec<Subject>>,
    pub subjects: Subjects,
    /// The deferred rows of each run: its own, or those that it was made for.
    deferred: HashMap<RunId, Subjects>,
}

impl Plans {
    pub fn contract(&self, run: Option<&RunId>) -> Option<&Contract> {
        self.contracts.get(run?)
    }

    pub fn contract_mut(&mut self, run: &RunId) -> Option<&mut Contract> {
        self.contracts.get_mut(run)
    }

    /// The contract that this question's plan is a part of.
    pub fn asked_by(&mut self, question: &PermissionId) -> Option<&mut Contract> {
        self.contracts.values_mut().find(|contract| contract.has_question(question))
    }

    pub fn find(&self, call: &Call) -> Option<Found<'_>> {
        let contract = self.contract(call.run_id())?;
        let found = contract.find(call);
        found.filter(Found::is_left_out).or_else(|| contract.left_out_source(call)).or(found)
    }

    pub fn add(&mut self, plan: &Planned) {
        let contract = self.contracts.entry(plan.run.clone()).or_default();
        // A host that died before it acted on an answer takes that answer again.
        if !contract.has_question(&plan.question) {
            contract.add(plan);
            note_left_out(&mut self.subjects, contract);
            for Row { subject, .. } in contract.entries().map(|entry| &entry.row).filter(|row| row.is_deferred) {
                let deferred = self.deferred.entry(plan.run.clone()).or_default();
                subject.iter().for_each(|subject| deferred.add(subject, Earlier::Deferred));
            }
        }
    }

    pub fn leave_out(&mut self, run: &RunId, row: u32) {
        if let Some(contract) = self.contracts.get_mut(run) {
            contract.leave_out(row);
            note_left_out(&mut self.subjects, contract);
        }
    }

    /// What became of an earlier change with this call's subject.
    pub fn earlier(&self, call: &Call) -> Option<Earlier> {
        let own = call.run.as_ref().filter(|run| run.is_deferred).map(|run| &run.id);
        let deferred = self.deferred.iter().filter(|(run, _)| Some(*run) != own).map(|(_, subjects)| subjects);
        deferred.chain([&self.subjects]).filter_map(|subjects| subjects.find(call)).min()
    }

    /// `to` is to make the deferred rows of `from`.
    pub fn hand_on(&mut self, from: &RunId, to: &RunId) {
        let subjects = self.deferred.remove(from).unwrap_or_default();
        self.deferred.insert(to.clone(), subjects);
    }

    pub fn refuse(&mut self, run: &RunId, subjects: &[Subject]) {
        self.refused.insert(run.clone());
        subjects.iter().for_each(|subject| self.subjects.add(subject, Earlier::Refused));
    }

    pub fn is_refused(&self, run: &RunId) -> bool {
        self.refused.contains(run)
    }

    pub fn note_made(&mut self, run: &RunId, subject: &Subject) {
        self.made.entry(run.clone()).or_default().push(subject.clone());
    }

    /// Whether a call is a row over again, which was irreversible and isn't known to have failed.
    pub fn would_make_twice(&self, call: &Call) -> bool {
        let is_repeat = self.contract(call.run_id()).is_some_and(|contract| contract.repeated_by(call).is_some());
        is_repeat && call.run_id().and_then(|run| self.made.get(run)).is_some_and(|it| it.contains(&Subject::of(call)))
    }

    pub fn note_failed(&mut self, run: &RunId, subject: &Subject) {
        let Some(made) = self.made.get_mut(run) else { return };
        if let Some(index) = made.iter().rposition(|it| it == subject) {
            made.swap_remove(index);
        }
    }

    /// A row stays left out for as long as its run lasts, too.
    pub fn end_turn(&mut self) {
        self.subjects = Subjects::default();
        self.contracts.values().for_each(|contract| note_left_out(&mut self.subjects, contract));
    }

    /// Every yes ends with its run.
    pub fn end_run(&mut self, run: &RunId, state: Option<RunState>) {
        self.refused.remove(run);
        self.deferred.remove(run);
        let made = self.made.remove(run).unwrap_or_default();
        if matches!(state, Some(RunState::Failed | RunState::Stopped)) {
            made.iter().for_each(|subject| self.subjects.add(subject, Earlier::Made));
        }
        if let Some(contract) = self.contracts.remove(run)
            && state == Some(RunState::Stopped)
        {
            let left = contract.entries().filter(|entry| !entry.is_reached).filter_map(|it| it.row.subject.as_ref());
            left.for_each(|subject| self.subjects.add(subject, Earlier::Refused));
        }
    }

    pub fn remembers(&self, run: &RunId) -> bool {
        let has_changes = self.made.contains_key(run) || self.deferred.contains_key(run);
        self.contracts.contains_key(run) || self.refused.contains(run) || has_changes
    }
}

fn note_left_out(subjects: &mut Subjects, contract: &Contract) {
    let left_out = contract.entries().map(|entry| &entry.row).filter(|row| row.ruling == Ruling::Excepted);
    left_out
        .filter(|row| !row.is_deferred)
        .filter_map(|row| row.subject.as_ref())
        .for_each(|subject| subjects.add(subject, Earlier::LeftOut));
}
