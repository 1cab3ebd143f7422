//! The running totals behind the patterns.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Change;
use crate::key::Key;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub turn: Turn,
    pub sends: Day,
    pub payments: Day,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub sends: u64,
    pub deleted: u64,
    pub same: HashMap<Key, u64>,
}

/// The times of the last 24 hours' calls, oldest first. It never holds more, however long the conversation is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Day(VecDeque<u64>);

impl Counts {
    pub fn start_turn(&mut self) {
        self.turn = Turn::default();
    }

    pub fn add(&mut self, change: &Change) {
        *self.turn.same.entry(change.same).or_default() += 1;
        self.turn.deleted += change.deleted.unwrap_or(0);
        if let Some(at) = change.sent {
            self.turn.sends += 1;
            self.sends.add(at);
        }
        if let Some(at) = change.paid {
            self.payments.add(at);
        }
    }
}

impl Day {
    pub fn count(&self, now: u64) -> u64 {
        (self.0.len() - self.expired(now)) as u64
    }

    fn add(&mut self, at: u64) {
        // A clock that is set back must not unsort the times.
        let at = at.max(self.0.back().copied().unwrap_or(0));
        self.0.drain(..self.expired(at));
        self.0.push_back(at);
    }

    fn expired(&self, now: u64) -> usize {
        self.0.partition_point(|at| now.saturating_sub(*at) >= DAY_MS)
    }
}
