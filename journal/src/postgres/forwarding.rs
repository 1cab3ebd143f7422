//! Requests that one host passes to another, and their replies.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use sluicegate_protocol::ConversationId;
use tokio::sync::{Notify, oneshot};

use super::database::{RETRY, Repeat};
use super::presence::{Notification, Presence};
use crate::sql::{json, sql};
use crate::{Delivery, JournalError, Notice, RequestId, Result};

#[derive(Default)]
pub struct ForwardedRequests {
    /// Those that this host has sent.
    awaited: Mutex<HashMap<i64, oneshot::Sender<Delivery>>>,
    /// Those that it has taken, and not yet answered.
    in_hand: Mutex<HashSet<i64>>,
    due: Notify,
}

impl ForwardedRequests {
    pub async fn send(
        &self,
        host: &Presence,
        to: &str,
        about: &ConversationId,
        body: String,
    ) -> Result<oneshot::Receiver<Delivery>> {
        let insert = sql!(
            "INSERT INTO forwarded_requests (id, sender, recipient, conversation, body)
            VALUES (nextval('request_ids'), $1, $2, $3, $4) RETURNING id, pg_notify('sluicegate', $5)",
            host.lease.name(),
            to,
            about.as_str(),
            body,
            json(&Notification::Fetch(to.into())),
        );
        let id = host.db.run(vec![insert], Repeat::Unsafe).await?[0][0].get(0)?;
        let (sender, delivery) = oneshot::channel();
        self.awaited.lock().insert(id, sender);
        // The reply may have come already.
        self.look();
        Ok(delivery)
    }

    pub async fn reply(&self, host: &Presence, RequestId(id): RequestId, body: String) {
        let reply = || {
            sql!(
                "UPDATE forwarded_requests SET body = NULL, reply = $2, replied = now() WHERE id = $1
                RETURNING pg_notify('sluicegate', json_build_object('fetch', sender)::text)",
                id,
                body.as_str()
            )
        };
        while host.db.rows(reply()).await.is_err_and(|error| !matches!(error, JournalError::Closed)) {
            host.db.runtime.spawn(async { tokio::time::sleep(RETRY).await }).await.ok();
        }
        self.in_hand.lock().remove(&id);
    }

    pub fn look(&self) {
        self.due.notify_one();
    }

    /// Waits until it is told to look, and then takes this host's requests and replies.
    pub async fn exchange(&self, host: &Presence) {
        self.due.notified().await;
        // It looks again with each renewal of the lease.
        self.fetch(host).await.inspect_err(|error| tracing::debug!("{error}")).ok();
    }

    async fn fetch(&self, host: &Presence) -> Result<()> {
        let awaited: Vec<_> = self.awaited.lock().keys().copied().collect();
        let in_hand: Vec<_> = self.in_hand.lock().iter().copied().collect();
        let take = sql!(
            "WITH taken AS (
                UPDATE forwarded_requests SET taken = true WHERE recipient = $1 AND reply IS NULL AND id NOT IN (SELECT json_array_elements_text($2::json)::bigint)
                RETURNING id, conversation, body)
            SELECT * FROM taken ORDER BY id",
            host.lease.name(),
            json(&in_hand)
        );
        for row in host.db.rows(take).await? {
            let (id, about): (i64, String) = (row.get(0)?, row.get(1)?);
            self.in_hand.lock().insert(id);
            host.tell(Notice::Request { id: RequestId(id), about: about.into(), body: row.get(2)? });
        }
        if awaited.is_empty() {
            return Ok(());
        }
        let ids = "SELECT json_array_elements_text($1::json)::bigint";
        let collect = format!(
            "DELETE FROM forwarded_requests WHERE id IN ({ids})
                AND (reply IS NOT NULL OR recipient NOT IN (SELECT name FROM hosts WHERE is_live(hosts)))
            RETURNING id, taken, reply"
        );
        // A crash of the database empties the table.
        let missing = format!("{ids} EXCEPT SELECT id FROM forwarded_requests WHERE id IN ({ids})");
        let found = host.db.run([collect, missing].map(|it| sql!(it, json(&awaited))).into(), Repeat::Safe).await?;
        let [collected, missing] = &found[..] else { unreachable!("each statement has its rows") };
        let deliver = |id, delivery| self.awaited.lock().remove(&id).map(|waiter| waiter.send(delivery));
        for row in collected {
            let unanswered = if row.get(1)? { Delivery::Unanswered } else { Delivery::Unread };
            deliver(row.get(0)?, row.get::<Option<String>>(2)?.map_or(unanswered, Delivery::Answered));
        }
        for row in missing {
            deliver(row.get(0)?, Delivery::Unanswered);
        }
        Ok(())
    }
}
