//! The running totals behind the patterns.

use std::collections::{HashMap, HashSet, VecDeque};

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
    /// The items of irreversible writes.
    pub written: u64,
    /// How many recipients the destinations in `reached` stand for.
    pub people: u64,
    pub reached: HashSet<Key>,
    pub same: HashMap<Key, u64>,
    /// The noes to each call. They lapse after a day, since a backend may never start another turn.
    pub denied: HashMap<Key, Day>,
}

/// The times of the last 24 hours' calls, oldest first. It never holds more, however long the conversation is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Day(VecDeque<u64>);

impl Counts {
    pub fn start_turn(&mut self) {
        self.turn = Turn::default();
    }

    pub fn deny(&mut self, same: Key, at: u64) {
        self.turn.denied.entry(same).or_default().add(at);
    }

    pub fn add(&mut self, change: &Change) {
        *self.turn.same.entry(change.same).or_default() += 1;
        self.turn.deleted += change.deleted.unwrap_or(0);
        self.turn.written += change.written.unwrap_or(0);
        self.turn.people += change.people.unwrap_or(0);
        self.turn.reached.extend(&change.reached);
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
