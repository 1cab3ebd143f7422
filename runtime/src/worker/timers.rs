//! The deadlines of a script's timers. None fires by itself: the host is told the earliest, and fires it.
//! The host can then record their order among the answers, for replay.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use sluicegate_protocol::frame::{Alarm, FromWorker};

use super::clock::millis;

#[derive(Default)]
pub struct Timers {
    /// Deadlines and keys. Deadlines keep their fraction of a millisecond, so that rounding never reorders two.
    order: BTreeSet<(Duration, u64)>,
    deadlines: HashMap<u64, Duration>,
    last_key: u64,
    /// The key in the last `Alarm` frame.
    announced: Option<u64>,
}

impl Timers {
    /// Returns the new timer's key.
    pub fn arm(&mut self, deadline: Duration) -> u64 {
        self.last_key += 1;
        self.deadlines.insert(self.last_key, deadline);
        self.order.insert((deadline, self.last_key));
        self.last_key
    }

    /// Returns its deadline in milliseconds, if it was still armed.
    pub fn disarm(&mut self, key: u64) -> Option<u64> {
        let deadline = self.deadlines.remove(&key)?;
        self.order.remove(&(deadline, key));
        Some(millis(deadline))
    }

    /// An `Alarm` frame, if the earliest timer is not the one that the host last heard of.
    pub fn take_announcement(&mut self) -> Option<FromWorker> {
        let alarm = self.order.first().map(|&(deadline, key)| Alarm { key, at: millis(deadline) });
        let key = alarm.map(|alarm| alarm.key);
        (std::mem::replace(&mut self.announced, key) != key).then_some(FromWorker::Alarm(alarm))
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }
}
