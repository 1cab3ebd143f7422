//! The one connection on which a host renews its lease and hears from the others, and what it tells them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sluicegate_protocol::ConversationId;
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;

use super::PROMPTLY;
use super::connection::Connection;
use super::database::{Database, RETRY};
use super::forwarding::ForwardedRequests;
use super::lease::Lease;
use crate::sql::{json, sql};
use crate::{JournalError, Notice, Result};

/// Commits are announced apart from their transactions, since NOTIFY makes all commits in a database take turns.
const GATHERING: Duration = Duration::from_millis(25);
/// As many of the longest ids as fit a notification's 8,000 bytes.
const IDS_AT_ONCE: usize = 16;
/// How often a host looks for requests and news when no notification can reach it.
const POLLING: Duration = Duration::from_millis(200);
/// The connection is used at least this often, so that its loss is noticed however long the lease is.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Presence {
    pub db: Arc<Database>,
    pub lease: Lease,
    pub requests: ForwardedRequests,
    notices: mpsc::UnboundedSender<Notice>,
    is_connected: AtomicBool,
    is_poll_due: AtomicBool,
    /// Each with its last `seq`, or none if it was deleted.
    news: Mutex<HashMap<ConversationId, Option<u64>>>,
    has_news: Notify,
}

/// What is sent on the channel `sluicegate`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Notification {
    /// This host has a request or a reply to fetch.
    Fetch(String),
    News {
        from: String,
        of: Vec<(ConversationId, Option<u64>)>,
    },
}

impl Presence {
    pub fn new(db: Arc<Database>, lease: Duration, notices: mpsc::UnboundedSender<Notice>) -> Self {
        Self {
            db,
            lease: Lease::new(lease),
            requests: ForwardedRequests::default(),
            notices,
            is_connected: true.into(),
            is_poll_due: false.into(),
            news: Mutex::default(),
            has_news: Notify::new(),
        }
    }

    pub fn is_in_touch(&self) -> bool {
        self.is_connected.load(Relaxed) && self.lease.is_good()
    }

    pub fn tell(&self, notice: Notice) {
        self.notices.send(notice).ok();
    }

    pub fn announce(&self, id: &ConversationId, last_seq: Option<u64>) {
        let mut news = self.news.lock();
        // News of a deletion makes the others look, so it covers what follows.
        news.entry(id.clone()).and_modify(|seq| *seq = seq.and(last_seq)).or_insert(last_seq);
        self.has_news.notify_one();
    }

    /// Runs until it is dropped.
    pub async fn keep_up(&self) {
        let connected = async {
            loop {
                let Err(error) = self.stay_connected().await;
                if self.is_connected.swap(false, Relaxed) {
                    tracing::warn!("{error} No change runs until it is back.");
                }
                sleep(RETRY).await;
            }
        };
        let announcing = async {
            loop {
                self.has_news.notified().await;
                self.send_news().await;
                sleep(GATHERING).await;
            }
        };
        let fetching = async {
            loop {
                self.requests.exchange(self).await;
                // A poll follows a fetch, so that polls don't pile up while the database is slow.
                if self.is_poll_due.swap(false, Relaxed) {
                    self.tell(Notice::Poll);
                }
            }
        };
        tokio::join!(connected, announcing, fetching);
    }

    pub async fn send_news(&self) {
        let (news, from): (Vec<_>, _) = (self.news.lock().drain().collect(), self.lease.name());
        let notifications: Vec<_> = news
            .chunks(IDS_AT_ONCE)
            .map(|of| json(&Notification::News { from: from.clone(), of: of.into() }))
            .collect();
        if !notifications.is_empty() {
            self.db
                .rows(sql!("SELECT pg_notify('sluicegate', json_array_elements_text($1::json))", json(&notifications)))
                .await
                .ok();
        }
    }

    async fn stay_connected(&self) -> Result<Infallible> {
        let (mut connection, mut notifications) = self.db.connector.connect().await.map_err(JournalError::Away)?;
        let is_listening = self.in_time(connection.listen()).await?;
        self.in_time(self.lease.renew(&mut connection)).await?;
        if !self.is_connected.swap(true, Relaxed) {
            self.db.pool.abandon_older_than(connection.opened);
            tracing::warn!("the journal's database is back");
        }
        let hearing = async {
            while let Some(payload) = notifications.recv().await {
                self.hear(&payload?);
            }
            Err(JournalError::Away("it closed the connection".into()))
        };
        let polling = async {
            loop {
                self.is_poll_due.store(true, Relaxed);
                self.requests.look();
                sleep(if is_listening { self.lease.length } else { POLLING }).await;
            }
        };
        tokio::select! {
            ended = hearing => ended,
            ended = polling => ended,
            ended = self.keep_lease(&mut connection) => ended,
        }
    }

    async fn keep_lease(&self, connection: &mut Connection) -> Result<Infallible> {
        let mut steady_since = Instant::now();
        loop {
            let next_renewal = Instant::now() + self.lease.between_renewals();
            while next_renewal > Instant::now() + HEARTBEAT {
                sleep(HEARTBEAT).await;
                self.in_time(connection.ping()).await?;
            }
            tokio::time::sleep_until(next_renewal.into()).await;
            if !self.lease.is_good() {
                steady_since = Instant::now();
            }
            self.in_time(self.lease.renew(connection)).await?;
            // After an outage of its own, a host gives the others time to come back too.
            if steady_since.elapsed() > self.lease.length && self.in_time(delete_expired_hosts(connection)).await? {
                self.tell(Notice::HostGone);
            }
            self.requests.look();
        }
    }

    fn hear(&self, payload: &str) {
        match serde_json::from_str(payload) {
            Ok(Notification::Fetch(host)) if host == self.lease.name() => self.requests.look(),
            Ok(Notification::News { from, of }) if from != self.lease.name() => {
                for (id, seq) in of {
                    self.tell(seq.map_or(Notice::Deleted(id.clone()), |seq| Notice::Advanced(id, seq)));
                }
            }
            _ => {}
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, impl Into<JournalError>>>) -> Result<T> {
        match tokio::time::timeout(self.lease.length.min(PROMPTLY), work).await {
            Ok(outcome) => outcome.map_err(Into::into),
            Err(_) => Err(JournalError::Away("it didn't answer in time".into())),
        }
    }
}

/// Says whether there were any. Requests that nobody will fetch go too.
async fn delete_expired_hosts(connection: &mut Connection) -> Result<bool> {
    let delete = "WITH unwanted AS (
            DELETE FROM forwarded_requests WHERE sender NOT IN (SELECT name FROM hosts) OR replied < now() - interval '1 minute')
        DELETE FROM hosts WHERE NOT is_live(hosts) RETURNING name";
    Ok(!connection.rows(sql!(delete)).await?.is_empty())
}
