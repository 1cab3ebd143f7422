//! What a change's steps come to, file by file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use sluicegate_journal::changes::{Op, State};
use sluicegate_protocol::{ChangeKind, FileChange};

use crate::paths::shown;

/// The folders that hold any of `paths`. Reports leave these out: naming a file says enough about its folder.
pub(crate) fn holders<'a>(paths: impl IntoIterator<Item = &'a Path>) -> HashSet<&'a Path> {
    paths.into_iter().flat_map(|path| path.ancestors().skip(1)).collect()
}

/// What `ops` come to, path by path.
pub fn summary(ops: &[Op]) -> Vec<FileChange> {
    let holders = holders(ops.iter().flat_map(Op::paths));
    let mut net: BTreeMap<&Path, (State, State, Option<&Path>)> = BTreeMap::new();
    let mut note = |path, before, after, from| {
        let seen = net.entry(path).or_insert((before, after, from));
        *seen = (seen.0, after, from);
    };
    for op in ops.iter().filter(|op| !(op.is_on_folder() && holders.contains(op.result().0))) {
        match op {
            Op::Put { path, before, after } => note(path, *before, *after, None),
            Op::Move { from, to, state } => {
                note(from, *state, State::Absent, None);
                note(to, State::Absent, *state, Some(from));
            }
        }
    }
    let change = |(path, (before, after, from)): (&Path, (State, State, Option<&Path>))| {
        let kind = match (before, after) {
            (State::Absent, _) => ChangeKind::Created,
            (_, State::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Changed,
        };
        FileChange { path: shown(path), kind, from: from.map(shown) }
    };
    net.into_iter().map(change).collect()
}
