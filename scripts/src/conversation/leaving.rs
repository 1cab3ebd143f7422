//! Taking one conversation out of a host that goes on running.

use std::sync::Arc;
use std::time::Duration;

use super::Conversation;
use super::loaded::LoadedConversation;
use crate::error::Result;

impl Conversation {
    /// Stops its work and deletes it. Says whether it was there.
    pub(crate) async fn delete(&self) -> Result<bool> {
        loop {
            let (store, feed) = (self.0.host.journal.store.clone(), self.0.feed.clone());
            // The id may name a new conversation by now.
            let delete = async move { Ok(!feed.has_ended() && store.delete(&feed.id).await.inspect(|_| feed.end())?) };
            let loaded = match self.0.residence.while_away(delete).await? {
                Ok(was_there) => return Ok(was_there),
                Err(loaded) => loaded,
            };
            tokio::join!(loaded.runs.stop(None), loaded.calls.stop(None));
            self.leave(loaded, Duration::ZERO).await;
        }
    }

    /// Winds it down and unloads it, even if the caller stops waiting.
    pub(super) async fn leave(&self, loaded: Arc<LoadedConversation>, grace: Duration) {
        let residence = self.0.residence.clone();
        let leaving = tokio::spawn(async move {
            loaded.wind_down(grace).await;
            residence.unload(loaded).await;
        });
        leaving.await.ok();
    }
}
