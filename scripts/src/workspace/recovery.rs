//! Settles the changes that were under way when a host died.

use sluicegate_protocol::ConversationId;

use super::change::Op;
use super::disk::Disk;
use super::ledger::{self, Status};
use super::scan;
use crate::journal::{JournalError, Store};

/// Removes half-written files, and looks at the disk to see which pending changes happened.
/// No call of the conversation may be running.
pub fn tidy(store: &Store, conversation: &ConversationId) -> Result<(), JournalError> {
    for set in store.read(|db| ledger::unsettled_sets(db, conversation))? {
        // A folder that is away for now, as on an unmounted disk, is settled another time.
        let Ok(disk) = Disk::open(&set.root) else { continue };
        if let Some(marked) = set.scan {
            let before = store.read(|db| ledger::scan(db, set.id))?;
            // How a fresh clone differs from the folder that it replaced is not the command's doing.
            if scan::is_of_another(&before, &disk) {
                store.write(true, |db| ledger::end_scan(db, set.id, false))?;
            } else {
                scan::close(store, &disk, &set.root, set.id, &before, marked)?;
            }
        } else {
            let pending = set.steps.iter().filter(|step| step.status == Status::Pending);
            let judged: Vec<_> = pending.map(|step| (step, happened(&disk, &step.op))).collect();
            judged.iter().for_each(|(step, _)| disk.sweep(step.op.result().0, &set.call));
            store.write(true, |db| {
                judged.iter().try_for_each(|(step, it)| ledger::settle(db, step.id, it.then_some(Status::Applied)))
            })?;
        }
    }
    Ok(())
}

/// A step whose file has changed again counts as taken: Undo then names the file, and keeps its before-image.
fn happened(disk: &Disk, op: &Op) -> bool {
    let undone = op.reversed();
    let (path, before) = undone.result();
    disk.state(path).ok() != Some(before)
}
