//! What an undo comes to, file by file, for the person.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use sluicegate_journal::changes::{Op, State};
use sluicegate_protocol::redact::Redactor;
use sluicegate_protocol::{RestoreAction, Restored, Skipped};

use super::model::Model;
use super::plan::NOT_EMPTY;
use crate::diff::{self, MOST_DIFF_BYTES, Side};
use crate::paths::shown;
use crate::summary::holders;

/// A file as the ops leave it, and where and how it began.
#[derive(Clone, Copy)]
struct Net<'a> {
    origin: &'a Path,
    before: State,
    after: State,
}

/// With a model, which must still describe the disk, each file gets its diff.
pub(super) fn restored(ops: &[&Op], model: Option<&Model>, redactor: &Redactor) -> Vec<Restored> {
    let holders = holders(ops.iter().flat_map(|op| op.paths()));
    let mut files: BTreeMap<&Path, Net> = BTreeMap::new();
    let mut removed = Vec::new();
    for op in ops.iter().filter(|op| !(op.is_on_folder() && holders.contains(op.result().0))) {
        match op {
            Op::Put { path, before, after } => {
                files.entry(path).or_insert(Net { origin: path, before: *before, after: *after }).after = *after;
            }
            Op::Move { from, to, state } => {
                let moved = files.remove(from.as_path()).unwrap_or(Net { origin: from, before: *state, after: *state });
                removed.extend(files.insert(to, moved).map(|replaced| (replaced.origin, replaced)));
            }
        }
    }
    let mut room = MOST_DIFF_BYTES;
    let changed =
        |(path, net): &(&Path, Net)| net.before != net.after || net.origin != *path && net.after != State::Absent;
    let entry = |(path, net): (&Path, Net)| {
        let (path, action) = match net {
            Net { after: State::Absent, .. } => (net.origin, RestoreAction::Remove),
            Net { before: State::Absent, .. } => (path, RestoreAction::Recreate),
            _ if net.origin != path => (path, RestoreAction::Move),
            _ => (path, RestoreAction::Restore),
        };
        let diff = model.filter(|_| room > 0).and_then(|model| diff(model, path, net, redactor));
        room = room.saturating_sub(diff.as_ref().map_or(0, String::len));
        let from = (action == RestoreAction::Move).then(|| shown(net.origin));
        Restored { path: shown(path), action, from, diff }
    };
    removed.into_iter().chain(files).filter(changed).map(entry).collect()
}

/// A folder that stays is named only when no file in it is.
pub(super) fn skipped(skipped: &BTreeMap<PathBuf, String>, ops: &[&Op]) -> Vec<Skipped> {
    let named = skipped.keys().map(PathBuf::as_path).chain(ops.iter().flat_map(|op| op.paths()));
    let holders: HashSet<_> = holders(named);
    let shown_alone = skipped.iter().filter(|(path, reason)| *reason != NOT_EMPTY || !holders.contains(path.as_path()));
    shown_alone.map(|(path, reason)| Skipped { path: shown(path), reason: reason.clone() }).collect()
}

fn diff(model: &Model, path: &Path, net: Net, redactor: &Redactor) -> Option<String> {
    if net.before.hash() == net.after.hash() {
        return None;
    }
    let side = |state, path| {
        Some(Side { path: (state != State::Absent).then_some(path), text: diff::text(model.content(state)?)? })
    };
    Some(diff::unified(&side(net.before, net.origin)?, &side(net.after, path)?, redactor).to_string())
}
