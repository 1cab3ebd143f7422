//! What the gate remembers about one conversation: a fold over [`Fact`]s.

mod contract;
mod counts;
mod deferred;
mod directory;
mod fact;
pub(crate) mod format_2;
mod grants;
mod plans;
mod reading;
mod row;
mod subjects;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Allowed, LastingGrant, RunId, Source};

pub use contract::LeftOutRows;
pub(crate) use contract::{Contract, Entry, Found, RowAnswer};
pub(crate) use deferred::defer_followers;
pub use deferred::{Deferred, DeferredCall};
pub(crate) use directory::MAX_AT_ONCE;
pub use fact::Fact;
pub(crate) use fact::{Change, Given, Step};
pub(crate) use reading::{MAX_LINKS_AT_ONCE, Read, Reading, link_keys};
pub(crate) use row::{Planned, Row, Ruling};
pub(crate) use subjects::Earlier;

use crate::Permit;
use crate::key::Key;
use crate::plan::edit::Correction;
use crate::quarantine::Quarantine;

/// The state of one conversation, as far as the gate is concerned.
///
/// The journal keeps it as a checkpoint, which only the same release reads back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The tokens of the person's own words.
    pub(crate) named: HashSet<Key>,
    pub(crate) reading: reading::Reading,
    pub(crate) directory: directory::Directory,
    /// The first `sensitive` tool that answered.
    pub(crate) secret: Option<String>,
    pub(crate) counts: counts::Counts,
    pub(crate) grants: grants::Grants,
    pub(crate) plans: plans::Plans,
    /// The tools whose last call didn't get through.
    pub(crate) circuits: HashMap<String, Circuit>,
    pub(crate) denials: HashMap<RunId, HashMap<String, u64>>,
    /// By call, each with its run.
    pub(crate) corrections: HashMap<String, (Option<RunId>, Correction)>,
    pub(crate) quarantines: HashMap<RunId, Quarantine>,
    /// The keys under which quarantined runs have stored a stranger's words.
    pub(crate) untrusted_values: HashSet<Key>,
    pub(crate) last_handle: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Circuit {
    pub failures: u64,
    /// When it last failed or was last tried.
    pub since: u64,
}

impl History {
    /// Takes in one fact. Facts must come in the order in which they were made.
    pub fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Turn { named, is_wordless } => {
                self.named.extend(named);
                self.counts.start_turn();
                self.grants.start_turn();
                if *is_wordless { self.plans.subjects.forget_refused() } else { self.plans.end_turn() }
            }
            Fact::TurnEnded => self.plans.end_turn(),
            Fact::RunEnded { run, state } => {
                self.denials.remove(run);
                self.quarantines.remove(run);
                self.corrections.retain(|_, (own, _)| own.as_ref() != Some(run));
                self.grants.end_run(run);
                self.plans.end_run(run, *state);
            }
            Fact::Read { source, step, seen, fields, links, quarantined } => {
                let own = step.as_ref().filter(|_| *quarantined).and_then(|Step(run, _)| self.quarantines.get_mut(run));
                own.map_or(&mut self.reading, |own| &mut own.reading).read(source, step, seen, fields);
                self.reading.offer(links);
            }
            Fact::Mentioned { seen } => self.reading.mention(seen),
            Fact::Links { links } => self.reading.offer(links),
            Fact::Supplied { urls } => self.reading.supply(urls.as_deref()),
            Fact::Changed(change) => self.counts.add(change),
            Fact::Ahead { grants } => self.grants.replace_ahead(grants),
            Fact::Granted(given) => self.grants.add(given),
            Fact::Used { tool, run, units } => self.grants.charge(tool, run.as_ref(), *units),
            Fact::Denied { run, tool } => {
                *self.denials.entry(run.clone()).or_default().entry(tool.clone()).or_default() += 1;
            }
            Fact::DeniedCall { same, at } => self.counts.deny(*same, *at),
            Fact::Unreachable { tool, at } => {
                let circuit = self.circuits.entry(tool.clone()).or_default();
                *circuit = Circuit { failures: circuit.failures + 1, since: *at };
            }
            Fact::Trial { tool, at } => self.circuits.entry(tool.clone()).or_default().since = *at,
            Fact::Planned(plan) => self.plans.add(plan),
            Fact::RowPassed {} => {}
            Fact::RowUsed { question, row } => {
                if let Some(contract) = self.plans.asked_by(question) {
                    contract.reach(*row);
                }
            }
            Fact::RowAnswered { question, row, answer } => {
                if let Some(contract) = self.plans.asked_by(question) {
                    contract.answer(*row, answer);
                }
            }
            Fact::LeftOut { run, rows } => {
                if let Some(contract) = self.plans.contract_mut(run) {
                    contract.left_out_rows = Some(*rows);
                }
            }
            Fact::NotRepeated { run, row } => self.plans.leave_out(run, *row),
            Fact::Refused { run, subjects } => self.plans.refuse(run, subjects),
            Fact::Made { run, subject } => self.plans.note_made(run, subject),
            Fact::NotMade { run, subject } => self.plans.note_failed(run, subject),
            Fact::Vouched { destinations } => self.directory.vouch(destinations),
            Fact::Planted { parts, many_numbers } => self.directory.plant(parts.as_deref(), *many_numbers),
            Fact::Secret { tool } => self.secret = Some(tool.clone()),
            Fact::Withdrawn { grant } => self.grants.withdraw(grant),
            Fact::Reached { tool } => drop(self.circuits.remove(tool)),
            Fact::Deferred { from, to } => {
                self.plans.hand_on(from, to);
                if let Some(quarantine) = self.quarantines.remove(from) {
                    self.quarantines.insert(to.clone(), quarantine);
                }
            }
            Fact::Quarantined { run, clean } => self.quarantines.entry(run.clone()).or_default().clean.extend(clean),
            Fact::Escaped { source } => self.reading.read(source, &None, &[], &[]),
            Fact::StoredUntrusted { key } => drop(self.untrusted_values.insert(*key)),
            Fact::Handles { last } => self.last_handle = *last,
            Fact::Corrected { run, call, correction } => {
                self.corrections.insert(call.clone(), (run.clone(), correction.clone()));
            }
        }
    }

    pub fn correction(&self, call: &str) -> Option<&Correction> {
        self.corrections.get(call).map(|(_, correction)| correction)
    }

    pub fn has_deferred(&self, run: &RunId) -> bool {
        self.plans.contract(Some(run)).is_some_and(|it| it.entries().any(|entry| entry.row.is_deferred))
    }

    /// What a run has put off, given its rows' inputs.
    pub fn deferred(&self, run: &RunId, inputs: HashMap<u32, serde_json::Value>) -> Deferred {
        self.plans.contract(Some(run)).map(|contract| contract.deferred(inputs)).unwrap_or_default()
    }

    /// Whether the person has said yes to a row of this tool that has yet to run.
    pub fn awaits(&self, run: &RunId, tool: &str) -> bool {
        self.unreached_rows(run).contains_key(tool)
    }

    /// Whether the conversation has read anything that may hold a stranger's words.
    pub fn is_tainted(&self) -> bool {
        !self.reading.sources().is_empty()
    }

    /// The same, or whether this run has in its quarantine.
    pub fn is_tainted_in(&self, run: Option<&RunId>) -> bool {
        self.readings(run).any(|reading| !reading.sources().is_empty())
    }

    pub fn is_quarantined(&self, run: &RunId) -> bool {
        self.quarantines.contains_key(run)
    }

    pub fn has_given_handles(&self) -> bool {
        self.last_handle > 0
    }

    /// What the conversation has read, and then what this run has in its quarantine.
    pub(crate) fn readings(&self, run: Option<&RunId>) -> impl DoubleEndedIterator<Item = &Reading> + use<'_> {
        let own = run.and_then(|run| self.quarantines.get(run));
        [&self.reading].into_iter().chain(own.map(|own| &own.reading))
    }

    /// Whether the conversation has read anything that holds secrets.
    pub fn has_secrets(&self) -> bool {
        self.secret.is_some()
    }

    /// How many approved rows of each tool no call of this run has come for.
    pub fn unreached_rows(&self, run: &RunId) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        let entries = self.plans.contract(Some(run)).into_iter().flat_map(Contract::entries);
        for entry in entries.filter(|entry| entry.row.ruling == Ruling::Approved && !entry.is_reached) {
            *counts.entry(entry.row.tool.clone()).or_default() += 1;
        }
        counts
    }

    pub fn is_left_out(&self, run: &RunId, row: u32) -> bool {
        self.plans.contract(Some(run)).is_some_and(|contract| contract.is_left_out(row))
    }

    /// Whether a run's script has been given a made-up answer, and so is mistaken about what it did.
    pub fn has_passed_over(&self, run: &RunId) -> bool {
        self.plans.contract(Some(run)).is_some_and(|contract| !contract.passed_over.is_empty())
    }

    /// Whether a run has rows that are left out, and it isn't settled what its script is given for them.
    pub fn has_unsettled_rows(&self, run: &RunId) -> bool {
        let unsettled = self.plans.contract(Some(run)).filter(|contract| contract.left_out_rows.is_none());
        unsettled.is_some_and(|contract| contract.entries().any(|entry| entry.row.ruling == Ruling::Excepted))
    }

    /// After a look-ahead in which those rows threw: whether the script went on to the others.
    pub fn went_on_from_errors(&self, run: &RunId, returned: bool, died_of_one: bool) -> bool {
        self.plans.contract(Some(run)).is_some_and(|contract| {
            let went_on = returned || !contract.is_complete() && !died_of_one;
            went_on && contract.has_lost_only_what_was_left_out() && contract.would_keep_all_deferred()
        })
    }

    /// The highest number that a run's rows have.
    pub fn last_row(&self, run: &RunId) -> u32 {
        self.plans.contract(Some(run)).map_or(0, Contract::last_number)
    }

    /// The grants that still stand, by tool.
    pub fn lasting_grants(&self) -> Vec<LastingGrant> {
        self.grants.list()
    }

    /// Whether the end of this run could change anything.
    pub fn remembers(&self, run: &RunId) -> bool {
        let has_corrections = self.corrections.values().any(|(own, _)| own.as_ref() == Some(run));
        has_corrections
            || self.is_quarantined(run)
            || self.denials.contains_key(run)
            || self.grants.end_with(run)
            || self.plans.remembers(run)
    }

    /// What let a call through that had no answer of its own, and whose word that was. Ask before its facts are applied.
    pub fn what_allowed(&self, permit: &Permit) -> (Allowed, Option<String>) {
        let contract = self.plans.contract(permit.call().run_id());
        let planned = permit.row().and_then(|(_, row)| contract?.approver(row).cloned());
        match (planned, self.grants.newest(permit.call())) {
            (Some(by), _) => (Allowed::Plan, by),
            (None, Some(given)) => (Allowed::Grant, given.by.clone()),
            (None, None) => (Allowed::Settings, None),
        }
    }

    /// Whether the end of the turn would change anything.
    pub fn remembers_turn(&self) -> bool {
        !self.plans.subjects.is_empty()
    }

    /// Whether it has read from this source before.
    pub fn has_read(&self, source: &Source) -> bool {
        self.reading.has_read(source)
    }
}
