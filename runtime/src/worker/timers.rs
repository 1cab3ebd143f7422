//! The deadlines of a script's timers.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Timers {
    order: BTreeSet<(Instant, u32)>,
    deadlines: HashMap<u32, Instant>,
}

impl Timers {
    pub fn set(&mut self, id: u32, ms: f64) {
        // The cast makes NaN and negative delays zero, and caps the rest at 49 days.
        let deadline = Instant::now() + Duration::from_millis((ms as u32).into());
        self.clear(id);
        self.deadlines.insert(id, deadline);
        self.order.insert((deadline, id));
    }

    pub fn clear(&mut self, id: u32) {
        if let Some(deadline) = self.deadlines.remove(&id) {
            self.order.remove(&(deadline, id));
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.order.first().map(|(deadline, _)| *deadline)
    }

    pub fn take_due(&mut self) -> Option<u32> {
        let (_, id) = *self.order.first().filter(|(deadline, _)| *deadline <= Instant::now())?;
        self.clear(id);
        Some(id)
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }
}
