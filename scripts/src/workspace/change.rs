//! A change to the workspace as data: steps that can be taken in either direction.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sluicegate_protocol::{ChangeKind, FileChange, build};

use super::paths::shown;

/// The SHA-256 of a file's content or a link's target. It names the image that holds those bytes.
pub(super) type Hash = [u8; 32];

pub(super) fn hash(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Absent,
    File {
        hash: Hash,
        mode: u32,
    },
    Dir {
        mode: u32,
    },
    Link {
        hash: Hash,
    },
    /// A pipe, a socket or a device. No image of one can be kept.
    Special,
}

/// One step of a change. Paths are relative to the workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Put {
        path: PathBuf,
        before: State,
        after: State,
    },
    /// A rename of anything but a folder. It needs no image.
    Move {
        from: PathBuf,
        to: PathBuf,
        state: State,
    },
}

impl State {
    pub fn hash(self) -> Option<Hash> {
        match self {
            Self::File { hash, .. } | Self::Link { hash } => Some(hash),
            Self::Absent | Self::Dir { .. } | Self::Special => None,
        }
    }

    pub fn is_dir(self) -> bool {
        matches!(self, Self::Dir { .. })
    }
}

impl Op {
    pub fn put(path: &Path, before: State, after: State) -> Self {
        Self::Put { path: path.to_owned(), before, after }
    }

    pub fn reversed(&self) -> Self {
        match self.clone() {
            Self::Put { path, before, after } => Self::Put { path, before: after, after: before },
            Self::Move { from, to, state } => Self::Move { from: to, to: from, state },
        }
    }

    /// The path that it leaves in a new state, and that state.
    pub fn result(&self) -> (&Path, State) {
        match self {
            Self::Put { path, after: state, .. } | Self::Move { to: path, state, .. } => (path, *state),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let from = match self {
            Self::Put { .. } => None,
            Self::Move { from, .. } => Some(from.as_path()),
        };
        from.into_iter().chain([self.result().0])
    }

    pub fn is_on_folder(&self) -> bool {
        matches!(self, Self::Put { before, after, .. } if before.is_dir() || after.is_dir())
    }
}

/// The folders that hold any of `paths`. Reports leave these out: naming a file says enough about its folder.
pub(super) fn holders<'a>(paths: impl IntoIterator<Item = &'a Path>) -> HashSet<&'a Path> {
    paths.into_iter().flat_map(|path| path.ancestors().skip(1)).collect()
}

/// What `ops` come to, path by path.
pub(super) fn summary(ops: &[Op]) -> Vec<FileChange> {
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
        build!(FileChange { path: shown(path), kind, from: from.map(shown) })
    };
    net.into_iter().map(change).collect()
}
