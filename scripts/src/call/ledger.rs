//! A run's calls, counted by tool.

use std::collections::BTreeMap;

use sluicegate_protocol::{CallStatus, Effect, Tally, ToolCall, build};

#[derive(Default)]
pub struct Ledger {
    tally: BTreeMap<String, Tally>,
    /// Changes that are known to have happened.
    pub done: BTreeMap<String, u32>,
    /// Changes that may have happened, as a tool and a step.
    pub uncertain: Vec<(String, u32)>,
    /// Whether any change has started. One that failed may still have done part of its work.
    pub began_a_change: bool,
    /// Whether a person or a rule has said no to any call.
    pub heard_no: bool,
    /// Goes up with every count.
    pub version: u64,
}

impl Ledger {
    /// Counts a call as it stands. `was_running` says that its start was counted.
    pub fn count(&mut self, call: &ToolCall, was_running: bool) {
        self.version += 1;
        self.heard_no |= call.status == CallStatus::Declined;
        let tally = self.tally.entry(call.tool.clone()).or_insert_with(|| build!(Tally { tool: call.tool.clone() }));
        if was_running {
            tally.running -= 1;
        } else {
            tally.calls += 1;
        }
        match call.status {
            CallStatus::Running => tally.running += 1,
            CallStatus::Error => tally.failed += 1,
            CallStatus::Declined => tally.declined += 1,
            _ => {}
        }
        if call.effect.is_none_or(|effect| effect == Effect::Read) {
            return;
        }
        self.began_a_change |= call.status == CallStatus::Running;
        if call.uncertain {
            self.uncertain.push((call.tool.clone(), call.step.unwrap_or_default()));
        } else if call.bytes.is_some() {
            // It answered, even if the answer could not be handed on.
            *self.done.entry(call.tool.clone()).or_default() += 1;
        }
    }

    pub fn calls(&self) -> u32 {
        self.tally.values().map(|tally| tally.calls).sum()
    }

    /// The 64 busiest, busiest first.
    pub fn tally(&self) -> Vec<Tally> {
        let mut tally: Vec<_> = self.tally.values().collect();
        tally.sort_by_key(|tally| std::cmp::Reverse(tally.calls));
        tally.into_iter().take(64).cloned().collect()
    }
}
