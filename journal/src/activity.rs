//! The list of changes, which is kept beside the records so that it can be searched across conversations.

use sluicegate_protocol::{Activity, ChangeOutcome, ConversationId};

use crate::json::from_bytes;
use crate::{Outcome, Result};

/// A change's place in the list: its time, and then its number.
pub type Position = (i64, i64);

#[derive(Clone, Debug)]
pub struct ActivityFilter {
    pub conversation: Option<ConversationId>,
    pub user: Option<String>,
    pub tool: Option<String>,
    pub since: i64,
    pub before: Position,
    pub limit: usize,
}

/// A change as a back end reads it.
pub(crate) struct ActivityRow {
    pub position: Position,
    pub conversation: String,
    pub user: Option<String>,
    pub outcome: String,
    pub body: Vec<u8>,
    /// It has a state at its backend, or a change set with every before-image.
    pub is_kept: bool,
    pub is_undone: bool,
}

impl ActivityRow {
    pub fn read(self) -> Result<(Position, Activity)> {
        let mut item: Activity = from_bytes(&self.body, || "a change".into())?;
        (item.conversation_id, item.user_id, item.at) = (self.conversation.into(), self.user, self.position.0 as u64);
        item.outcome = self.outcome.parse().unwrap_or(ChangeOutcome::Uncertain);
        (item.undoable, item.undone) = (self.is_kept && !self.is_undone, self.is_undone);
        Ok((self.position, item))
    }
}

impl Outcome {
    pub(crate) fn of_change(&self) -> ChangeOutcome {
        match self.answer_bytes() {
            Some(_) => ChangeOutcome::Done,
            None if self.is_uncertain() => ChangeOutcome::Uncertain,
            None => ChangeOutcome::Failed,
        }
    }
}
