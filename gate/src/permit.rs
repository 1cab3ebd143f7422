//! The gate's yes.

use crate::call::Case;
use crate::rules::{echo, patterns, runaway};
use crate::{Call, Fact};

/// Leave to run one call, with exactly the input that was judged. Only the gate can make one.
#[derive(Debug)]
pub struct Permit {
    call: Call,
    facts: Vec<Fact>,
}

impl Permit {
    pub(crate) fn new(call: Call, facts: Vec<Fact>) -> Self {
        Self { call, facts }
    }

    /// The call that may run.
    pub fn call(&self) -> &Call {
        &self.call
    }

    /// What to store and apply before the next call is judged.
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }
}

/// What permitting a call adds to the history.
pub(crate) fn facts(case: &Case) -> Vec<Fact> {
    let used = case.history.grants.are_counting(&case.tool.name).then(|| Fact::Used {
        tool: case.tool.name.clone(),
        run: case.call.run_id().cloned(),
        units: case.units,
    });
    [patterns::counted(case), used, runaway::trial(case), echo::supplied(case)].into_iter().flatten().collect()
}
