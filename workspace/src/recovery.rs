//! Settles the changes that were under way when a host died.

use std::sync::Arc;

use sluicegate_journal::Store;
use sluicegate_journal::changes::{Edit, Op, Set, SetFilter, Status};
use sluicegate_journal::{Durability, JournalError};
use sluicegate_protocol::{CallId, ConversationId, Undo};

use crate::disk::Disk;
use crate::recorder::Recorder;
use crate::{Exposure, UndoError, scan, undo};

/// Removes half-written files, and looks at the disk to see which pending changes happened.
/// No call of the conversation may be running.
pub async fn tidy(store: Arc<Store>, conversation: &ConversationId) -> Result<(), JournalError> {
    let sets = store.sets(conversation, SetFilter::Unsettled).await?;
    let recorder = Recorder::new(&store, conversation);
    let settle_all = move || sets.iter().try_for_each(|set| settle(&recorder, set));
    tokio::task::spawn_blocking(settle_all).await.unwrap_or(Err(JournalError::Closed))
}

/// Takes back whatever a call that was cut off had done, so that it can be made again. Says whether that is all of it.
pub async fn take_back(
    store: Arc<Store>,
    conversation: &ConversationId,
    call: &CallId,
    max_image_bytes: u64,
) -> Result<bool, UndoError> {
    let undone = undo(
        store.clone(),
        conversation,
        &[SetFilter::Call(call.clone())],
        &Undo::call(call.clone()),
        max_image_bytes,
        &Arc::default(),
    )
    .await?;
    if !undone.skipped.is_empty() || undone.recorded.values().any(|whole| !whole) {
        return Ok(false);
    }
    let sets = store.sets(conversation, SetFilter::Call(call.clone())).await?;
    store
        .edit_sets(conversation, sets.iter().map(|set| Edit::DropSet(set.id)).collect(), Durability::ProcessDeath)
        .await?;
    Ok(true)
}

fn settle(recorder: &Recorder, set: &Set) -> Result<(), JournalError> {
    // A folder that is away for now, as on an unmounted disk, is settled another time.
    let Ok(disk) = Disk::open(&set.root) else { return Ok(()) };
    let Some(marked) = set.scan else {
        let pending = set.steps.iter().filter(|step| step.status == Status::Pending);
        let judged = pending.map(|step| {
            disk.sweep(step.op.result().0, &set.call);
            if happened(&disk, &step.op) { Edit::SetStatus(step.id, Status::Applied) } else { Edit::DropStep(step.id) }
        });
        return recorder.edit(judged, Durability::PowerCut).map(drop);
    };
    let before = recorder.scan(set.id)?;
    // How a fresh clone differs from the folder that it replaced is not the command's doing.
    if scan::is_of_another(&before, &disk) {
        return recorder
            .edit([Edit::EndScan { set: set.id, whole: false, ops: Vec::new() }], Durability::PowerCut)
            .map(drop);
    }
    // The set doesn't say which of the two the command's conversation had read.
    let exposure = if marked { Exposure::BOTH } else { Exposure::NONE };
    scan::close(recorder, &disk, &set.root, set.id, &before, exposure).map(drop)
}

/// A step whose file has changed again counts as taken: Undo then names the file, and keeps its before-image.
fn happened(disk: &Disk, op: &Op) -> bool {
    let undone = op.reversed();
    let (path, before) = undone.result();
    disk.state(path).ok() != Some(before)
}
