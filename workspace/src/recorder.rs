//! The journal's change sets, for the blocking threads on which all work in a workspace is done.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_executor::block_on;
use sluicegate_journal::changes::{ChangeSets, Edit, Hash, Mark, NewSet, Scan, Set, SetFilter, SetId, StepId};
use sluicegate_journal::{Durability, Result};
use sluicegate_protocol::ConversationId;

#[derive(Clone)]
pub(crate) struct Recorder(pub Arc<dyn ChangeSets>);

impl Recorder {
    pub fn begin(&self, set: NewSet, durability: Durability) -> Result<(SetId, Vec<StepId>)> {
        block_on(self.0.begin_set(set, durability))
    }

    pub fn edit(&self, edits: impl IntoIterator<Item = Edit>, durability: Durability) -> Result<Vec<StepId>> {
        block_on(self.0.edit_sets(edits.into_iter().collect(), durability))
    }

    pub fn sets(&self, conversation: &ConversationId, filter: SetFilter) -> Result<Vec<Set>> {
        block_on(self.0.sets(conversation, filter))
    }

    pub fn scan(&self, set: SetId) -> Result<Scan> {
        block_on(self.0.scan(set))
    }

    pub fn blob(&self, hash: Hash) -> Result<Option<Vec<u8>>> {
        block_on(self.0.blob(hash))
    }

    pub fn stored(&self, hashes: impl IntoIterator<Item = Hash>) -> Result<HashSet<Hash>> {
        block_on(self.0.stored_blobs(hashes.into_iter().collect()))
    }

    pub fn has_blob(&self, hash: Hash) -> Result<bool> {
        Ok(!self.stored([hash])?.is_empty())
    }

    pub fn marks(&self, place: &Path, below: bool) -> Result<Vec<Mark>> {
        block_on(self.0.marks(place, below))
    }
}
