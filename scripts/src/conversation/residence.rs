//! Whether a conversation is in memory. Loading and unloading are tasks that any number of callers can wait for.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::oneshot;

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
            self.start(&mut state, async move {
                if loaded.context.log.flush().await.is_err() && !loaded.context.log.tenure.has_ended() {
                    return Ok(Some(loaded));
                }
                loaded.release().await;
                Ok(None)
            })
        };
        moving.await.ok();
    }

    /// Unloads one that has been wound down, unless it has gone already.
    pub async fn unload(self: &Arc<Self>, loaded: Arc<LoadedConversation>) {
        let moving = {
            let mut state = self.0.lock();
            match &*state {
                State::Moving(moving) => moving.clone(),
                State::Here(here, _) if Arc::ptr_eq(here, &loaded) => self.start(&mut state, async move {
                    loaded.context.log.flush().await.ok();
                    loaded.release().await;
                    Ok(None)
                }),
                _ => return,
            }
        };
        moving.await.ok();
    }

    /// Does `work` while nobody can load the conversation. If it is in memory, gives that instead.
    pub async fn while_away<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Result<T, Arc<LoadedConversation>>> {
        let (sender, outcome) = oneshot::channel();
        let mut work = Some(work.map(|done| drop(sender.send(done))).map(|()| Ok(None)));
        while work.is_some() {
            let moving = match &mut *self.0.lock() {
                State::Here(loaded, _) => return Ok(Err(loaded.clone())),
                State::Moving(moving) => moving.clone(),
                away @ State::Away => self.start(away, work.take().expect("the loop ends when it is taken")),
            };
            moving.await.ok();
        }
        outcome.await.unwrap_or_else(|_| Err(Cause::Panicked.error())).map(Ok)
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
