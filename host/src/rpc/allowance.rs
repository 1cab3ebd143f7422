//! What one token may have under way at once, over all of its connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sluicegate_protocol::Method;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Error, ErrorKind};

/// More room, kept for answering and stopping, which are how a full token or connection empties.
const RESERVE: usize = 32;
/// POSTs beyond the token's requests. Each has to be read to find out whether it answers or stops.
const SPARE_POSTS: usize = 256;

/// How many of something are in use.
#[derive(Default)]
pub struct Count(Arc<AtomicUsize>);

/// One of a [`Count`], given back when dropped.
pub struct Slot(Arc<AtomicUsize>);

pub struct Allowance {
    most: usize,
    /// Requests whose responses have yet to be written, and event streams.
    requests: Count,
    sockets: Count,
    posts: Count,
    /// Only for a person's token.
    queues: Option<Queues>,
}

/// A small request of these kinds can cost a pass over a whole run or conversation, so they go one at a time.
#[derive(Default)]
struct Queues {
    events: Mutex<()>,
    undo: Mutex<()>,
    respond: Mutex<()>,
}

impl Count {
    pub fn take(&self, most: usize) -> Option<Slot> {
        let slot = |_| Slot(self.0.clone());
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |held| (held < most).then_some(held + 1))
            .ok()
            .map(slot)
    }

    /// As [`Self::take`], but a request that ends other work may go a little past `most`.
    pub(super) fn take_for(&self, method: Method, most: usize) -> Option<Slot> {
        let ends_work = matches!(method, Method::Respond | Method::Stop | Method::TurnEnd);
        self.take(if ends_work { most + RESERVE } else { most })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Allowance {
    pub fn backend(most: usize) -> Self {
        Self { most, requests: Count::default(), sockets: Count::default(), posts: Count::default(), queues: None }
    }

    pub fn person(most: usize) -> Self {
        Self { queues: Some(Queues::default()), ..Self::backend(most) }
    }

    pub fn request(&self, method: Method) -> Result<Slot, Error> {
        self.requests.take_for(method, self.most).ok_or_else(|| busy(self.most, "requests and event streams"))
    }

    pub fn socket(&self) -> Result<Slot, Error> {
        self.sockets.take(self.most).ok_or_else(|| busy(self.most, "WebSockets"))
    }

    pub fn post(&self) -> Result<Slot, Error> {
        let most = self.most + SPARE_POSTS;
        self.posts.take(most).ok_or_else(|| busy(most, "POSTs"))
    }

    /// Waits until a request of this kind may be worked on.
    pub(super) async fn queue(&self, method: Method) -> Option<MutexGuard<'_, ()>> {
        let queues = self.queues.as_ref()?;
        let queue = match method {
            Method::Events => &queues.events,
            Method::Undo => &queues.undo,
            Method::Respond => &queues.respond,
            _ => return None,
        };
        Some(queue.lock().await)
    }
}

pub fn busy(most: usize, what: &str) -> Error {
    Error::new(
        ErrorKind::Busy,
        format!("This token has reached its limit of {most} open {what}. Wait for some to end."),
    )
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_persons_undos_go_one_at_a_time_and_hold_up_nothing_else() {
        let person = Allowance::person(32);
        let first = person.queue(Method::Undo).now_or_never().unwrap();
        assert!(person.queue(Method::Undo).now_or_never().is_none());
        for other in [Method::Respond, Method::Stop, Method::Events] {
            assert!(person.queue(other).now_or_never().is_some());
        }
        drop(first);
        assert!(person.queue(Method::Undo).now_or_never().is_some());
    }
}
