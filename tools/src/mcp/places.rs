//! Bounds the processes and sessions that are started for tenants and their values, and closes those that are idle.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_scripts::CancellationToken;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::server::{Server, State};

/// How often a server that waits for a place looks for one that has become idle.
const LOOK_AGAIN: Duration = Duration::from_millis(200);
/// About how long a process can take to end.
const ENDING: Duration = Duration::from_secs(3);
/// A server that was used this recently keeps its place. It has just listed its tools, or is between two calls.
const JUST_USED: Duration = Duration::from_millis(500);

pub struct Places {
    free: Arc<Semaphore>,
    holders: Mutex<Vec<Weak<Server>>>,
    idle_time: Duration,
}

/// How a server is being used.
pub struct Usage {
    calls: usize,
    since: Instant,
    /// Ends its present connection.
    close: CancellationToken,
}

/// A call in progress, which keeps its server from being closed.
pub struct InUse<'a>(&'a Mutex<Usage>);

impl Places {
    pub fn new(count: usize, idle_time: Duration) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), holders: Mutex::default(), idle_time }
    }

    /// Waits for a place. If none is free, the server that has been idle the longest gives up its own.
    pub async fn take(&self, server: &Arc<Server>) -> OwnedSemaphorePermit {
        let mut waiting = std::pin::pin!(self.free.clone().acquire_owned());
        let mut pause = Duration::ZERO;
        let place = loop {
            match timeout(pause, &mut waiting).await {
                Ok(place) => break place.expect("the semaphore is never closed"),
                Err(_) => pause = if self.close_one() { ENDING } else { LOOK_AGAIN },
            }
        };
        let (mut holders, server) = (self.holders.lock(), Arc::downgrade(server));
        holders.retain(|holder| holder.strong_count() > 0 && !holder.ptr_eq(&server));
        holders.push(server);
        place
    }

    /// Closes the server once it has had no call for the idle time.
    pub async fn close_when_idle(&self, server: &Server) -> std::convert::Infallible {
        loop {
            let idle_for = server.usage.lock().idle_for().unwrap_or_default();
            sleep(self.idle_time.saturating_sub(idle_for).max(LOOK_AGAIN)).await;
            close_if_idle(server, self.idle_time);
        }
    }

    fn close_one(&self) -> bool {
        let mut holders: Vec<_> = self.holders.lock().iter().filter_map(Weak::upgrade).collect();
        holders.sort_by_cached_key(|server| server.usage.lock().since);
        holders.iter().any(|server| close_if_idle(server, JUST_USED))
    }
}

/// It is marked as stopped under the lock, so a call either keeps it open or starts it afresh.
fn close_if_idle(server: &Server, least: Duration) -> bool {
    let usage = server.usage.lock();
    let closes =
        usage.idle_for().is_some_and(|idle| idle >= least) && matches!(*server.state.borrow(), State::Running(_));
    if closes {
        server.state.send_replace(State::Stopped);
        usage.close.cancel();
    }
    closes
}

impl Usage {
    /// A connection has opened. Gives what fires when it is to be closed for being idle.
    pub fn connected(&mut self) -> CancellationToken {
        self.since = Instant::now();
        self.close = CancellationToken::new();
        self.close.clone()
    }

    fn idle_for(&self) -> Option<Duration> {
        (self.calls == 0).then(|| self.since.elapsed())
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self { calls: 0, since: Instant::now(), close: CancellationToken::new() }
    }
}

impl<'a> InUse<'a> {
    pub fn new(server: &'a Server) -> Self {
        server.usage.lock().calls += 1;
        Self(&server.usage)
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        let mut usage = self.0.lock();
        usage.calls -= 1;
        usage.since = Instant::now();
    }
}
