//! Waiting for the other end of a channel without going to sleep, for as long as that pays.
//!
//! Waking a process costs more than judging a quick call, and leaves both ends on one core, with cold caches.

use std::time::{Duration, Instant};

/// About what two quick calls take.
const PATIENCE: Duration = Duration::from_micros(60);
const MOST_PENALTY: u32 = 63;

#[derive(Default)]
pub struct Spin {
    /// Roughly doubles with each wait that took too long, so that a slow tool or a busy machine wastes little.
    penalty: u32,
    /// Waits to sleep through before another is tried awake.
    to_skip: u32,
}

impl Spin {
    /// Repeats `attempt` for a moment, giving way to any other thread that wants the core. Says whether it succeeded.
    pub fn briefly(&mut self, mut attempt: impl FnMut() -> bool) -> bool {
        if let Some(left) = self.to_skip.checked_sub(1) {
            self.to_skip = left;
            return false;
        }
        let began = Instant::now();
        loop {
            if attempt() {
                self.penalty /= 2;
                return true;
            }
            std::thread::yield_now();
            if began.elapsed() >= PATIENCE {
                break;
            }
        }
        self.penalty = (2 * self.penalty + 1).min(MOST_PENALTY);
        self.to_skip = self.penalty / 2;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_that_is_always_slow_is_seldom_waited_for_awake() {
        let (mut spin, mut awake) = (Spin::default(), 0);
        for _ in 0..320 {
            let mut tried = false;
            assert!(!spin.briefly(|| {
                tried = true;
                false
            }));
            awake += u32::from(tried);
        }
        assert_eq!(awake, 15);
    }
}
