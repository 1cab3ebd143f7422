//! Requests that one host passes to another, and their replies.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use sluicegate_protocol::ConversationId;
use tokio::sync::{Notify, oneshot};

use super::database::{RETRY, Repeat};
use super::presence::{Presence, Word};
use super::statement::{json, sql};
use crate::{Delivery, JournalError, LetterId, Notice, Result};

#[derive(Default)]
pub struct Letters {
    /// Those that this host has sent.
    awaited: Mutex<HashMap<i64, oneshot::Sender<Delivery>>>,
    /// Those that it has taken, and not yet answered.
    in_hand: Mutex<HashSet<i64>>,
    due: Notify,
}

impl Letters {
    pub async fn post(
        &self,
        host: &Presence,
        to: &str,
        about: &ConversationId,
        body: String,
    ) -> Result<oneshot::Receiver<Delivery>> {
        let insert = sql!(
            "INSERT INTO letters (id, sender, recipient, conversation, body)
            VALUES (nextval('letter_ids'), $1, $2, $3, $4) RETURNING id, pg_notify('sluicegate', $5)",
            host.lease.name(),
            to,
            about.as_str(),
            body,
            json(&Word::Mail(to.into())),
        );
        let id = host.db.run(vec![insert], Repeat::Unsafe).await?[0][0].try_get(0)?;
        let (sender, delivery) = oneshot::channel();
        self.awaited.lock().insert(id, sender);
        // The reply may have come already.
        self.look();
        Ok(delivery)
    }

    pub async fn reply(&self, host: &Presence, LetterId(id): LetterId, body: String) {
        let reply = || {
            sql!(
                "UPDATE letters SET body = NULL, reply = $2, replied = now() WHERE id = $1
                RETURNING pg_notify('sluicegate', json_build_object('mail', sender)::text)",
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

    /// Runs until it is dropped.
    pub async fn exchange(&self, host: &Presence) {
        loop {
            self.due.notified().await;
            // It looks again with each renewal of the lease.
            self.fetch(host).await.inspect_err(|error| tracing::debug!("{error}")).ok();
        }
    }

    async fn fetch(&self, host: &Presence) -> Result<()> {
        let awaited: Vec<_> = self.awaited.lock().keys().copied().collect();
        let in_hand: Vec<_> = self.in_hand.lock().iter().copied().collect();
        let take = sql!(
            "WITH taken AS (
                UPDATE letters SET taken = true WHERE recipient = $1 AND reply IS NULL AND id <> ALL ($2)
                RETURNING id, conversation, body)
            SELECT * FROM taken ORDER BY id",
            host.lease.name(),
            in_hand
        );
        for row in host.db.rows(take).await? {
            let (id, about): (i64, String) = (row.try_get(0)?, row.try_get(1)?);
            self.in_hand.lock().insert(id);
            host.tell(Notice::Letter { id: LetterId(id), about: about.into(), body: row.try_get(2)? });
        }
        if awaited.is_empty() {
            return Ok(());
        }
        let collect = sql!(
            "DELETE FROM letters WHERE id = ANY ($1)
                AND (reply IS NOT NULL OR recipient NOT IN (SELECT name FROM hosts WHERE is_live(hosts)))
            RETURNING id, taken, reply",
            awaited.clone()
        );
        // A crash of the database empties the table.
        let missing = sql!("SELECT unnest($1::bigint[]) EXCEPT SELECT id FROM letters WHERE id = ANY ($1)", awaited);
        let [collected, missing] = host.db.each([collect, missing]).await?;
        let deliver = |id, delivery| self.awaited.lock().remove(&id).map(|waiter| waiter.send(delivery));
        for row in collected {
            let unanswered = if row.try_get(1)? { Delivery::Unanswered } else { Delivery::Unread };
            deliver(row.try_get(0)?, row.try_get::<_, Option<String>>(2)?.map_or(unanswered, Delivery::Answered));
        }
        for row in missing {
            deliver(row.try_get(0)?, Delivery::Unanswered);
        }
        Ok(())
    }
}
