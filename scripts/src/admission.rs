//! A bound on runs at work, and on the queue behind them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Cause, Result};

#[derive(Clone)]
pub struct Admission {
    who: &'static str,
    at_once: usize,
    queued: usize,
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    waking: Arc<Semaphore>,
}

/// A place in the queue, and later a turn. Dropping it frees both.
pub struct Ticket {
    turns: Arc<Semaphore>,
    _place: OwnedSemaphorePermit,
    turn: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(who: &'static str, at_once: usize, queued: usize) -> Self {
        let [places, turns, waking] = [at_once + queued, at_once, 1].map(|count| Arc::new(Semaphore::new(count)));
        Self { who, at_once, queued, places, turns, waking }
    }

    /// For a new run, which is refused when the queue is full.
    pub fn ticket(&self) -> Result<Ticket> {
        let Self { who, at_once, queued, .. } = *self;
        let place =
            self.places.clone().try_acquire_owned().map_err(|_| Cause::Busy { who, at_once, queued }.error())?;
        Ok(Ticket { _place: place, turns: self.turns.clone(), turn: None })
    }

    /// For a parked run, which has been admitted once and so waits instead. The ticket has its turn.
    pub async fn readmit(&self) -> Ticket {
        // One at a time, so that runs which wake together don't fill the queue and make the host busy.
        let _waking = self.waking.acquire().await;
        let place = self.places.clone().acquire_owned().await.expect("the semaphore is never closed");
        let mut ticket = Ticket { _place: place, turns: self.turns.clone(), turn: None };
        ticket.wait_for_turn().await;
        ticket
    }

    /// How many are at work, and how many wait.
    pub fn load(&self) -> (u64, u64) {
        let running = self.at_once - self.turns.available_permits();
        let placed = self.at_once + self.queued - self.places.available_permits();
        (running as u64, placed.saturating_sub(running) as u64)
    }
}

impl Ticket {
    /// A run that waits gives up its turn, or a few open questions would hold up every conversation.
    /// It goes on afterwards even if no turn is free, so only the places bound how many are alive.
    pub fn set_working(&mut self, working: bool) {
        if !working {
            self.turn = None;
        } else if self.turn.is_none() {
            self.turn = self.turns.clone().try_acquire_owned().ok();
        }
    }

    pub async fn wait_for_turn(&mut self) {
        self.turn = self.turns.clone().acquire_owned().await.ok();
    }
}
