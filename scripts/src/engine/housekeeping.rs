//! What a host does unasked: recovery after a crash, the one timer of all waiting jobs, and expiry.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use sluicegate_journal::now;
use sluicegate_protocol::ConversationId;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::{Engine, Inner};
use crate::error::Result;

const SWEEP_EVERY: Duration = Duration::from_secs(10);
const EXPIRE_EVERY: Duration = Duration::from_secs(10 * 60);
const VISITS_AT_ONCE: usize = 16;
/// The timer reads the journal no more often than this, and at least this often, since the clock may be set.
const TIMER_PACE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];
/// How soon it looks again at a job that is due, or after a failure.
const TIMER_RETRY: Duration = Duration::from_secs(2);
/// A journal that seems to have lain unused for this long more likely has a clock that is wrong.
const UNLIKELY_GAP_MS: u64 = 300 * 24 * 60 * 60 * 1000;
/// For how long such a clock is then not believed.
const DISTRUST_MS: u64 = 24 * 60 * 60 * 1000;

impl Engine {
    pub(super) fn start_housekeeping(&self) {
        let this = self.clone();
        tokio::spawn(async move {
            let ready = this.0.ready.clone().drop_guard();
            let last_use = this.store().last_use().await.ok().flatten();
            let clock_lead = last_use.map(|at| now().saturating_sub(at)).filter(|gap| *gap > UNLIKELY_GAP_MS);
            if clock_lead.is_some() {
                tracing::warn!(
                    "by this clock the journal was last used over 300 days ago, so nothing expires for a day"
                );
            }
            this.recover_interrupted().await;
            // A shared journal may be large, and other hosts use it while it expires anyway.
            let ready = Some(ready).filter(|_| this.store().hosts().is_none());
            this.expire(clock_lead).await;
            drop(ready);
            let (engine, timer) = (Arc::downgrade(&this.0), this.0.host.timer.clone());
            drop(this);
            tokio::join!(wake_on_time(&engine, &timer), sweep(&engine, clock_lead));
        });
    }

    /// Closes the jobs of dead hosts that aren't durable, and stores that their others wait.
    pub(super) async fn recover_interrupted(&self) {
        let ids = self.store().interrupted().await.inspect_err(|error| tracing::warn!("{error}"));
        self.visit(ids.unwrap_or_default(), false).await;
    }

    /// One that a live process owns stays as it is.
    async fn visit(&self, ids: Vec<ConversationId>, keeps_jobs: bool) {
        let visit = |id| async move {
            let visited = async { self.handle(&id).await?.visit(keeps_jobs).await };
            visited.await.inspect_err(|error| tracing::debug!(conversation = %id, "{error}")).ok();
        };
        futures_util::stream::iter(ids).for_each_concurrent(VISITS_AT_ONCE, visit).await;
    }

    /// Wakes the jobs that are due, and says how long it is until it has to look again.
    async fn wake_due(&self) -> Result<Duration> {
        let timers = self.store().timers().await?;
        self.0.host.workers.parked.store(timers.waiting, Relaxed);
        let next = timers.next.map_or(TIMER_PACE[1], |at| Duration::from_millis(at.saturating_sub(now())));
        let next = next.min(if timers.due.is_empty() { TIMER_PACE[1] } else { TIMER_RETRY });
        self.visit(timers.due, true).await;
        Ok(next)
    }

    /// `clock_lead` is how far the clock may be ahead.
    async fn expire(&self, clock_lead: Option<u64>) {
        let host = &self.0.host;
        let now = now() - clock_lead.filter(|_| now() < host.started_at + DISTRUST_MS).unwrap_or(0).min(now());
        let held = self.0.conversations.lock().values().filter_map(|known| Some(known.held()?.id().clone())).collect();
        match self.store().expire(self.0.journal_options.expiry(&host.limits, now, held)).await {
            Ok(expired) if expired.is_empty() => {}
            Ok(expired) => {
                tracing::warn!(
                    conversations = expired.len(),
                    "expired from the journal, by journal.days or journal.max_mb"
                );
                for id in expired {
                    tracing::info!(conversation = ?id.as_str(), "expired");
                    self.forget(&id, |known| !known.is_loaded());
                }
            }
            Err(error) => tracing::warn!("old conversations could not be expired: {error}"),
        }
    }
}

async fn wake_on_time(engine: &Weak<Inner>, changed: &Notify) {
    while let Some(engine) = engine.upgrade().map(Engine).filter(|engine| !engine.0.host.is_draining()) {
        let next = engine.wake_due().await.unwrap_or(TIMER_RETRY);
        drop(engine);
        tokio::join!(sleep(TIMER_PACE[0]), timeout(next, changed.notified())).1.ok();
    }
}

async fn sweep(engine: &Weak<Inner>, clock_lead: Option<u64>) {
    let mut expired = Instant::now();
    loop {
        sleep(SWEEP_EVERY).await;
        let Some(engine) = engine.upgrade().map(Engine) else { return };
        engine.0.conversations.lock().retain(|_, known| known.is_needed());
        engine.0.host.toolboxes.sweep();
        if expired.elapsed() >= EXPIRE_EVERY {
            expired = Instant::now();
            engine.expire(clock_lead).await;
        }
    }
}
