//! This host's lease, and the conversations that it holds under it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicegate_protocol::ConversationId;
use tokio::sync::watch;

use super::connection::Connection;
use crate::sql::sql;
use crate::{Ownership, Result};

/// How often a lease is renewed within its length.
const RENEWALS: u32 = 10;

pub struct Lease {
    pub length: Duration,
    state: Mutex<State>,
    /// By this host's clock, which began counting before the database's did.
    until: watch::Sender<Instant>,
}

#[derive(Default)]
struct State {
    name: String,
    held: HashMap<ConversationId, Arc<Holding>>,
}

/// What a write to one conversation is fenced with.
pub struct Holding {
    pub host: String,
    pub epoch: i64,
    pub commits: AtomicI64,
    pub ownership: Arc<Ownership>,
}

impl Lease {
    pub fn new(length: Duration) -> Self {
        Self { length, state: Mutex::default(), until: watch::Sender::new(Instant::now()) }
    }

    pub fn name(&self) -> String {
        self.state.lock().name.clone()
    }

    pub fn between_renewals(&self) -> Duration {
        self.length / RENEWALS
    }

    pub fn is_good(&self) -> bool {
        *self.until.borrow() > Instant::now()
    }

    /// If another host has found this one dead, it loses all that it held, and starts again under a new name.
    pub async fn renew(&self, db: &mut Connection) -> Result<()> {
        // Others look once in each renewal, so they take over within the whole length.
        let (sent, granted) = (Instant::now(), self.length - self.between_renewals());
        let renew = sql!("UPDATE hosts SET renewed = now() WHERE name = $1 RETURNING name", self.name());
        if db.rows(renew).await?.is_empty() {
            let name = format!("{}-{}", std::process::id(), uuid::Uuid::new_v4().simple());
            let lost = self.give_up();
            if lost > 0 {
                tracing::warn!(conversations = lost, "this host's lease ran out, and other hosts may have taken over");
            }
            let insert = "INSERT INTO hosts VALUES ($1, now(), $2 * interval '1 millisecond')";
            db.rows(sql!(insert, name.as_str(), granted.as_millis() as u64)).await?;
            self.state.lock().name = name;
        }
        self.until.send_replace(sent + granted);
        Ok(())
    }

    /// Ends its ownership of every conversation, and says how many there were.
    pub fn give_up(&self) -> usize {
        let State { held, .. } = std::mem::take(&mut *self.state.lock());
        held.values().inspect(|holding| holding.ownership.end()).count()
    }

    /// For a claim that was made as `host`. If that name has been lost since, so is the claim.
    pub fn hold(&self, id: &ConversationId, host: String, epoch: i64) -> Arc<Ownership> {
        let ownership = Arc::new(Ownership::new(Some(self.until.subscribe())));
        let mut state = self.state.lock();
        if host != state.name {
            ownership.end();
            return ownership;
        }
        let holding = Holding { host, epoch, commits: 0.into(), ownership: ownership.clone() };
        state.held.insert(id.clone(), Arc::new(holding)).inspect(|earlier| earlier.ownership.end());
        ownership
    }

    pub fn holding(&self, id: &ConversationId) -> Option<Arc<Holding>> {
        self.state.lock().held.get(id).filter(|holding| !holding.ownership.has_ended()).cloned()
    }

    pub fn let_go(&self, id: &ConversationId) {
        self.state.lock().held.remove(id).inspect(|holding| holding.ownership.end());
    }
}
