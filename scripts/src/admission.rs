//! A bound on runs at work, and on the queue behind them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, ErrorKind, Result};

pub struct Admission {
    who: &'static str,
    at_once: usize,
    queued: usize,
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
}

/// A place in the queue, and later a turn. Dropping it frees both.
pub struct Ticket {
    turns: Arc<Semaphore>,
    _place: OwnedSemaphorePermit,
    turn: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(who: &'static str, at_once: usize, queued: usize) -> Self {
        Self {
            who,
            at_once,
            queued,
            places: Arc::new(Semaphore::new(at_once + queued)),
            turns: Arc::new(Semaphore::new(at_once)),
        }
    }

    pub fn ticket(&self) -> Result<Ticket> {
        let Self { who, at_once, queued, .. } = self;
        let busy = |_| {
            Error::new(
                ErrorKind::Busy,
                format!(
                    "{who} is busy, with {at_once} runs at work and {queued} waiting. Try again when one has ended."
                ),
            )
        };
        Ok(Ticket {
            _place: self.places.clone().try_acquire_owned().map_err(busy)?,
            turns: self.turns.clone(),
            turn: None,
        })
    }

    /// How many are at work, and how many wait.
    pub fn load(&self) -> (u64, u64) {
        let running = self.at_once - self.turns.available_permits();
        let placed = self.at_once + self.queued - self.places.available_permits();
        (running as u64, placed.saturating_sub(running) as u64)
    }
}

impl Ticket {
    /// A run that waits for a person lends its turn, or a few open questions would hold up every conversation.
    /// It goes on when answered even if no turn is free, so only the places bound how many are alive.
    pub fn set_working(&mut self, working: bool) {
        self.turn = self
            .turn
            .take()
            .filter(|_| working)
            .or_else(|| working.then(|| self.turns.clone().try_acquire_owned().ok())?);
    }

    pub async fn wait_for_turn(&mut self) {
        self.turn = self.turns.clone().acquire_owned().await.ok();
    }
}
