//! The script's clock. Every reading comes from the host or is reported to it, so that a run can be replayed.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use sluicegate_protocol::frame::Reading;

/// The most entries in one `Clock` frame. That many fit within the smallest frame limit.
const REPORT_ENTRIES: usize = 4096;

pub struct Clock {
    /// Readings from the run's record. They are used first, and not reported.
    recorded: VecDeque<Reading>,
    unreported: Vec<Reading>,
    /// During a replay, the time that new deadlines count from.
    then: Option<u64>,
    /// How far timers that were fired early have moved this clock ahead of the real one.
    skew: Duration,
    /// How long timers have stood still. Deadlines are kept without it, so that it moves them all at once.
    delay: Duration,
}

impl Clock {
    pub fn new(recorded: Vec<Reading>, then: Option<u64>) -> Self {
        Self { recorded: recorded.into(), unreported: Vec::new(), then, skew: Duration::ZERO, delay: Duration::ZERO }
    }

    /// One reading for the script, in milliseconds since the epoch.
    pub fn read(&mut self) -> u64 {
        if let Some(at) = take_one(&mut self.recorded) {
            return at;
        }
        let at = millis(self.now());
        match self.unreported.last_mut() {
            Some(last) if last.at == at && last.times < u32::MAX => last.times += 1,
            _ => self.unreported.push(Reading { at, times: 1 }),
        }
        at
    }

    pub fn is_report_full(&self) -> bool {
        self.unreported.len() >= REPORT_ENTRIES
    }

    /// The readings that the host hasn't heard of, if there are any.
    pub fn take_report(&mut self) -> Option<Vec<Reading>> {
        (!self.unreported.is_empty()).then(|| std::mem::take(&mut self.unreported))
    }

    pub fn delay(&mut self, ms: u64) {
        self.delay += Duration::from_millis(ms);
    }

    pub fn set_then(&mut self, then: Option<u64>) {
        self.then = then;
    }

    /// When a timer that is armed now falls due, as time since the epoch. This is not a reading.
    pub fn deadline(&self, delay: Duration) -> Duration {
        (self.then.map_or_else(|| self.now(), Duration::from_millis) + delay).saturating_sub(self.delay)
    }

    /// Moves the clock up to the deadline of a timer that was fired early. A replay fires them all early, and doesn't.
    pub fn skip_to(&mut self, deadline: u64) {
        if self.then.is_none() {
            self.skew += (Duration::from_millis(deadline) + self.delay).saturating_sub(self.now());
        }
    }

    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + self.skew
    }
}

pub fn millis(time: Duration) -> u64 {
    time.as_millis().try_into().unwrap_or(u64::MAX)
}

fn take_one(readings: &mut VecDeque<Reading>) -> Option<u64> {
    while readings.front()?.times == 0 {
        readings.pop_front();
    }
    let first = readings.front_mut()?;
    first.times -= 1;
    Some(first.at)
}
