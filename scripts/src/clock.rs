//! The time as the state machines are told it.

use std::pin::Pin;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::{Instant, Sleep};

/// Time since the epoch.
pub type Time = Duration;

/// Starts from the system's clock and then never jumps, so that setting that clock changes no run's bounds.
pub struct Clock {
    origin: (Instant, Time),
    sleep: Pin<Box<Sleep>>,
    set_for: Option<Time>,
}

/// Counts time only while it is running.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stopwatch {
    counted: Duration,
    since: Option<Time>,
}

pub fn millis(time: Duration) -> u64 {
    time.as_millis() as u64
}

fn system_time() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Clock {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { origin: (now, system_time()), sleep: Box::pin(tokio::time::sleep_until(now)), set_for: None }
    }

    pub fn now(&self) -> Time {
        self.origin.1 + self.origin.0.elapsed()
    }

    /// This clock's time for a time by the system's, in epoch milliseconds.
    pub fn translate(&self, system_ms: u64) -> u64 {
        let drift = self.now().as_micros() as i128 - system_time().as_micros() as i128;
        system_ms.saturating_add_signed((drift / 1000) as i64)
    }

    /// Waits for ever without a deadline. Cancelling this loses nothing.
    pub async fn reach(&mut self, deadline: Option<Time>) {
        let Some(deadline) = deadline else { return std::future::pending().await };
        if deadline <= self.now() {
            return;
        }
        if self.set_for.replace(deadline) != Some(deadline) {
            self.sleep.as_mut().reset(self.origin.0 + deadline.saturating_sub(self.origin.1));
        }
        self.sleep.as_mut().await;
    }
}

impl Stopwatch {
    pub fn at(counted: Duration) -> Self {
        Self { counted, since: None }
    }

    pub fn set_running(&mut self, running: bool, now: Time) {
        if running != self.is_running() {
            *self = Self { counted: self.read(now), since: running.then_some(now) };
        }
    }

    pub fn is_running(&self) -> bool {
        self.since.is_some()
    }

    pub fn add(&mut self, time: Duration) {
        self.counted += time;
    }

    pub fn read(&self, now: Time) -> Duration {
        self.counted + self.since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    /// When it will read `limit`, if it is running.
    pub fn reaches(&self, limit: Duration) -> Option<Time> {
        Some(self.since? + limit.saturating_sub(self.counted))
    }
}
