//! Whether a conversation is in memory. Loading and unloading are tasks that any number of callers can wait for.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::loaded::LoadedConversation;
use crate::error::{Cause, Result};

type Move = Shared<BoxFuture<'static, Result<()>>>;

#[derive(Default)]
pub struct Residence(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Away,
    Moving(Move),
    /// With when it was last used.
    Here(Arc<LoadedConversation>, Instant),
}

impl Residence {
    pub async fn get<F>(self: &Arc<Self>, load: impl Fn() -> F) -> Result<Arc<LoadedConversation>>
    where
        F: Future<Output = Result<Arc<LoadedConversation>>> + Send + 'static,
    {
        loop {
            let moving = match &mut *self.0.lock() {
                State::Here(loaded, used) => {
                    *used = Instant::now();
                    return Ok(loaded.clone());
                }
                State::Moving(moving) => moving.clone(),
                away @ State::Away => self.start(away, load().map(|loaded| loaded.map(Some))),
            };
            moving.await?;
        }
    }

    /// It is idle when no job or request has it. If the journal can't take all of it, it stays.
    pub async fn unload_if_idle(self: &Arc<Self>, idle: Duration) {
        let moving = {
            let mut state = self.0.lock();
            let loaded = match &*state {
                State::Here(loaded, used) if Arc::strong_count(loaded) == 1 && used.elapsed() >= idle => loaded.clone(),
                _ => return,
            };
            self.start(&mut state, async move { Ok(loaded.release().await.is_err().then_some(loaded)) })
        };
        moving.await.ok();
    }

    pub fn is_away(&self) -> bool {
        matches!(*self.0.lock(), State::Away)
    }

    /// `work` gives what is in memory afterwards.
    fn start(
        self: &Arc<Self>,
        state: &mut State,
        work: impl Future<Output = Result<Option<Arc<LoadedConversation>>>> + Send + 'static,
    ) -> Move {
        let residence = self.clone();
        let task = tokio::spawn(async move {
            let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Cause::Panicked.error()));
            let (loaded, outcome) = outcome.map_or_else(|error| (None, Err(error)), |loaded| (loaded, Ok(())));
            *residence.0.lock() = loaded.map_or(State::Away, |loaded| State::Here(loaded, Instant::now()));
            outcome
        });
        let moving = task.map(|joined| joined.unwrap_or_else(|_| Err(Cause::ShuttingDown.error()))).boxed().shared();
        *state = State::Moving(moving.clone());
        moving
    }
}
