//! The journal's change sets, for the blocking threads on which all work in a workspace is done.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_executor::block_on;
use sluicegate_journal::Store;
use sluicegate_journal::changes::{Edit, Hash, Mark, NewSet, Scan, Set, SetFilter, SetId, StepId};
use sluicegate_journal::{Durability, Result};
use sluicegate_protocol::ConversationId;

/// Writes for one conversation.
pub(crate) struct Recorder {
    store: Arc<Store>,
    conversation: ConversationId,
}

impl Recorder {
    pub fn new(store: &Arc<Store>, conversation: &ConversationId) -> Self {
        Self { store: store.clone(), conversation: conversation.clone() }
    }

    pub fn begin(&self, set: NewSet, durability: Durability) -> Result<(SetId, Vec<StepId>)> {
        block_on(self.store.begin_set(set, durability))
    }

    pub fn edit(&self, edits: impl IntoIterator<Item = Edit>, durability: Durability) -> Result<Vec<StepId>> {
        block_on(self.store.edit_sets(&self.conversation, edits.into_iter().collect(), durability))
    }

    pub fn sets(&self, filter: SetFilter) -> Result<Vec<Set>> {
        block_on(self.store.sets(&self.conversation, filter))
    }

    pub fn scan(&self, set: SetId) -> Result<Scan> {
        block_on(self.store.scan(set))
    }

    pub fn blob(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        block_on(self.store.blob(hash))
    }

    pub fn stored(&self, hashes: impl IntoIterator<Item = Hash>) -> Result<HashSet<Hash>> {
        block_on(self.store.stored_blobs(&self.conversation, hashes.into_iter().collect()))
    }

    pub fn has_blob(&self, hash: Hash) -> Result<bool> {
        Ok(!self.stored([hash])?.is_empty())
    }

    pub fn marks(&self, place: &Path, below: bool) -> Result<Vec<Mark>> {
        block_on(self.store.marks(place, below))
    }
}
