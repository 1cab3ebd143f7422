//! The one connection on which a host renews its lease and hears from the others, and what it tells them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::poll_fn;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sluicegate_protocol::ConversationId;
use tokio::sync::{Notify, mpsc};
use tokio_postgres::{AsyncMessage, Client};

use super::database::{Database, RETRY};
use super::forwarding::ForwardedRequests;
use super::lease::Lease;
use crate::sql::{json, sql};
use crate::{JournalError, Notice, Result};

/// Commits are announced apart from their transactions, since NOTIFY makes all commits in a database take turns.
const GATHERING: Duration = Duration::from_millis(25);
/// As many of the longest ids as fit a notification's 8,000 bytes.
const IDS_AT_ONCE: usize = 16;

pub struct Presence {
    pub db: Arc<Database>,
    pub lease: Lease,
    pub requests: ForwardedRequests,
    notices: mpsc::UnboundedSender<Notice>,
    is_connected: AtomicBool,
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
        let (requests, news, has_news) = Default::default();
        Self { db, lease: Lease::new(lease), requests, notices, is_connected: true.into(), news, has_news }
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
                tokio::time::sleep(RETRY).await;
            }
        };
        let announcing = async {
            loop {
                self.has_news.notified().await;
                self.send_news().await;
                tokio::time::sleep(GATHERING).await;
            }
        };
        tokio::join!(connected, announcing, self.requests.exchange(self));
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
        let (client, mut connection) =
            self.in_time(async { Ok(self.db.address.config.connect(self.db.tls.clone()).await?) }).await?;
        let listening = async {
            loop {
                match poll_fn(|context| connection.poll_message(context)).await.transpose()? {
                    Some(AsyncMessage::Notification(said)) => self.hear(said.payload()),
                    Some(_) => {}
                    None => return Err(JournalError::Away("it closed the connection".into())),
                }
            }
        };
        tokio::select! {
            ended = listening => ended,
            ended = self.keep_lease(&client) => ended,
        }
    }

    async fn keep_lease(&self, client: &Client) -> Result<Infallible> {
        self.in_time(self.db.set_up(client)).await?;
        self.in_time(async { Ok(client.batch_execute("LISTEN sluicegate").await?) }).await?;
        let (mut steady_since, mut polled) = (Instant::now(), None::<Instant>);
        loop {
            if !self.lease.is_good() {
                steady_since = Instant::now();
            }
            self.in_time(self.lease.renew(client)).await?;
            if !self.is_connected.swap(true, Relaxed) {
                tracing::warn!("the journal's database is back");
            }
            // After an outage of its own, a host gives the others time to come back too.
            if steady_since.elapsed() > self.lease.length && self.in_time(delete_expired_hosts(client)).await? {
                self.tell(Notice::HostGone);
            }
            if polled.is_none_or(|at| at.elapsed() > self.lease.length) {
                polled = Some(Instant::now());
                self.tell(Notice::Poll);
            }
            self.requests.look();
            tokio::time::sleep(self.lease.between_renewals()).await;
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

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Err(JournalError::Away("it didn't answer within the lease".into()));
        tokio::time::timeout(self.lease.length, work).await.unwrap_or_else(late)
    }
}

/// Says whether there were any. Requests that nobody will fetch go too.
async fn delete_expired_hosts(client: &Client) -> Result<bool> {
    let delete = "WITH unwanted AS (
            DELETE FROM forwarded_requests WHERE sender NOT IN (SELECT name FROM hosts) OR replied < now() - interval '1 minute')
        DELETE FROM hosts WHERE NOT is_live(hosts)";
    Ok(client.execute(delete, &[]).await? > 0)
}
