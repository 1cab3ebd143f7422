//! The gate's yes.

use sluicegate_protocol::PermissionId;

use crate::call::Case;
use crate::rules::{echo, patterns, plan, runaway};
use crate::{Call, Fact, quarantine};

/// Leave to run one call, with exactly the input that was judged. Only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    call: Call,
    facts: Vec<Fact>,
}

impl Permit {
    /// What to learn if the call turns out to have had no effect.
    pub fn not_made(&self) -> Option<Fact> {
        self.facts().iter().find_map(|fact| match fact {
            Fact::Made { run, subject } => Some(Fact::NotMade { run: run.clone(), subject: subject.clone() }),
            _ => None,
        })
    }

    pub(crate) fn new(facts: Vec<Fact>, call: Call) -> Self {
        Self { call, facts }
    }

    /// The call that may run.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// Whether it uses up a row of a plan, or part of a grant's limit.
    pub fn spends_a_yes(&self) -> bool {
        self.facts.iter().any(|fact| matches!(fact, Fact::Used { .. } | Fact::RowUsed { .. }))
    }

    /// The row of a plan that it is, with the question that showed that.
    pub fn row(&self) -> Option<(&PermissionId, u32)> {
        self.facts.iter().find_map(|fact| match fact {
            Fact::RowUsed { question, row } => Some((question, *row)),
            _ => None,
        })
    }

    /// What to store and apply before the next call is judged.
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }
}

/// What permitting a call adds to the history.
pub(crate) fn facts(case: &Case) -> Vec<Fact> {
    // A retry was counted the first time.
    if case.call.retry.is_some() {
        return runaway::trial(case).into_iter().chain(plan::reached(case)).collect();
    }
    let used = case.history.grants.are_counting(&case.tool.name).then(|| Fact::Used {
        tool: case.tool.name.clone(),
        run: case.call.run_id().cloned(),
        units: case.units,
    });
    [
        patterns::counted(case),
        used,
        runaway::trial(case),
        echo::supplied(case),
        plan::reached(case),
        plan::made(case.call),
        quarantine::carried_out(case),
    ]
    .into_iter()
    .flatten()
    .collect()
}
