//! `conversation.check`: the gate's opinion of a conversation's tools.

use sluicegate_protocol::ToolCheck;

use super::Conversation;
use crate::error::{Cause, Result};

impl Conversation {
    /// It is never forwarded, since another host wouldn't have the backend's tools, and would find nothing wrong.
    pub async fn check(&self) -> Result<ToolCheck> {
        let loaded = self.loaded().await?;
        let tools = self.tools()?;
        let check = move || loaded.context.gate.check(&tools);
        tokio::task::spawn_blocking(check).await.map_err(|_| Cause::Panicked.error())
    }
}
