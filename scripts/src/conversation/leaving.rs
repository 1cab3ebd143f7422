//! Taking one conversation out of a host that goes on running: to delete it, or because another host has it or wants it.

use std::sync::Arc;
use std::time::Duration;

use super::Conversation;
use super::errand::Errand;
use super::loaded::LoadedConversation;
use super::residence::Residence;
use crate::error::{ErrorKind, Result};

/// How long calls in flight have to settle before their conversation moves.
pub const HANDOVER: Duration = Duration::from_secs(30);

impl Conversation {
    /// Stops its work and deletes it. Says whether it was there.
    pub(crate) async fn delete(&self) -> Result<bool> {
        match self.delete_here().await {
            Err(error) if error.kind() == ErrorKind::InUse && self.hosts().is_some() => {
                self.send(Errand::Delete).await.inspect(|_| self.0.feed.end())
            }
            outcome => outcome,
        }
    }

    pub(super) async fn delete_here(&self) -> Result<bool> {
        loop {
            let (store, feed) = (self.0.host.journal.store.clone(), self.0.feed.clone());
            // The id may name a new conversation by now.
            let delete = async move { Ok(!feed.has_ended() && store.delete(&feed.id).await.inspect(|_| feed.end())?) };
            let loaded = match self.0.residence.while_away(delete).await? {
                Ok(was_there) => return Ok(was_there),
                Err(loaded) => loaded,
            };
            tokio::join!(loaded.runs.stop(None), loaded.calls.stop(None));
            leave(&self.0.residence, loaded, Duration::ZERO).await;
        }
    }

    /// Parks its jobs and leaves it to another host. Says whether it did.
    pub(super) async fn hand_over(&self, loaded: Arc<LoadedConversation>, to: String, insists: bool) -> bool {
        let is_wanted_here = self.0.tools.has_live_backend() || Arc::strong_count(&self.0.wanted) > 1;
        let moves = (insists || !is_wanted_here) && loaded.begin_handover(to);
        if moves {
            leave(&self.0.residence, loaded, HANDOVER).await;
        }
        moves
    }
}

/// Ends its work here as soon as another host may have taken it over.
pub fn leave_when_lost(residence: Arc<Residence>, loaded: &Arc<LoadedConversation>) {
    let (tenure, loaded) = (loaded.context.log.tenure.clone(), Arc::downgrade(loaded));
    tokio::spawn(async move {
        tenure.ended().await;
        if let Some(loaded) = loaded.upgrade() {
            leave(&residence, loaded, Duration::ZERO).await;
        }
    });
}

/// Winds it down and unloads it, even if the caller stops waiting.
pub async fn leave(residence: &Arc<Residence>, loaded: Arc<LoadedConversation>, grace: Duration) {
    let residence = residence.clone();
    let leaving = tokio::spawn(async move {
        loaded.wind_down(grace).await;
        residence.unload(loaded).await;
    });
    leaving.await.ok();
}
