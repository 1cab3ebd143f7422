//! What the gate remembers about one conversation: a fold over [`Fact`]s.

mod counts;
mod directory;
mod fact;
mod grants;
mod plans;
mod reading;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sluicegate_protocol::{Allowed, LastingGrant, PermissionId, RunId, Source};

pub(crate) use directory::MAX_AT_ONCE;
pub use fact::Fact;
pub(crate) use fact::{Change, Given, Step};
pub(crate) use plans::{Found, Planned, Row, Ruling};
pub(crate) use reading::{MAX_LINKS_AT_ONCE, Read, link_keys};

use crate::Permit;
use crate::key::Key;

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
            Fact::Turn { named } => {
                self.named.extend(named);
                self.counts.start_turn();
                self.grants.start_turn();
                self.plans.end_turn();
            }
            Fact::TurnEnded => self.plans.end_turn(),
            Fact::RunEnded { run } => {
                self.denials.remove(run);
                self.grants.end_run(run);
                self.plans.end_run(run);
            }
            Fact::Read { source, step, seen, fields, links } => {
                self.reading.read(source, step, seen, fields);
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
            Fact::RowPassed { question, row } => self.plans.mark_passed(question, *row),
            Fact::RowUsed { question, row } => self.plans.mark_used(question, *row),
            Fact::RowAnswered { question, row, values, links } => self.plans.bind(question, *row, values, links),
            Fact::Vouched { destinations } => self.directory.vouch(destinations),
            Fact::Planted { parts, many_numbers } => self.directory.plant(parts.as_deref(), *many_numbers),
            Fact::Secret { tool } => self.secret = Some(tool.clone()),
            Fact::Withdrawn { grant } => self.grants.withdraw(grant),
            Fact::Reached { tool } => drop(self.circuits.remove(tool)),
        }
    }

    /// Whether the conversation has read anything that may hold a stranger's words.
    pub fn is_tainted(&self) -> bool {
        !self.reading.sources().is_empty()
    }

    /// Whether the conversation has read anything that holds secrets.
    pub fn has_secrets(&self) -> bool {
        self.secret.is_some()
    }

    /// The approved rows of a run's plan that never ran, with the question that showed them.
    pub fn rows_left_by(&self, run: &RunId) -> Option<(PermissionId, Vec<u32>)> {
        self.plans.left_by(run).map(|(question, rows)| (question.clone(), rows)).filter(|(_, rows)| !rows.is_empty())
    }

    /// The grants that still stand, by tool.
    pub fn lasting_grants(&self) -> Vec<LastingGrant> {
        self.grants.list()
    }

    /// Whether the end of this run could change anything.
    pub fn remembers(&self, run: &RunId) -> bool {
        self.denials.contains_key(run) || self.grants.end_with(run) || self.has_plans()
    }

    /// What let a call through that had no answer of its own, and whose word that was. Ask before its facts are applied.
    pub fn what_allowed(&self, permit: &Permit) -> (Allowed, Option<String>) {
        let planned = permit.facts().iter().find_map(|fact| match fact {
            Fact::RowUsed { question, row } => self.plans.approver(question, *row),
            _ => None,
        });
        match (planned, self.grants.newest(permit.call())) {
            (Some(by), _) => (Allowed::Plan, by),
            (None, Some(given)) => (Allowed::Grant, given.by.clone()),
            (None, None) => (Allowed::Settings, None),
        }
    }

    /// Whether the end of the turn would change anything.
    pub fn has_plans(&self) -> bool {
        !self.plans.is_empty()
    }

    /// Whether it has read from this source before.
    pub fn has_read(&self, source: &Source) -> bool {
        self.reading.has_read(source)
    }
}
