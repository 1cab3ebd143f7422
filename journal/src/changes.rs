//! Changes to a workspace as data: steps that can be taken in either direction, and the blobs that they need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use sluicegate_protocol::{CallId, ConversationId, RunId};

/// The SHA-256 of a file's content or a link's target. It names the blob that holds those bytes.
pub type Hash = [u8; 32];

pub fn hash(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SetId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(pub i64);

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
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
    /// A pipe, a socket or a device. No copy of one can be kept.
    Special,
}

/// One step of a change. Paths are relative to the workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    Put {
        path: PathBuf,
        before: State,
        after: State,
    },
    /// A rename of anything but a folder. It needs no blob.
    Move {
        from: PathBuf,
        to: PathBuf,
        state: State,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Recorded, and perhaps taken.
    Pending,
    Applied,
    Undone,
}

/// The changes of one call.
#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    pub id: SetId,
    pub call: CallId,
    pub root: PathBuf,
    /// Every before-image was kept.
    pub whole: bool,
    /// Set while a command runs: whether what it writes gets marked.
    pub scan: Option<bool>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: StepId,
    /// Steps begin three apart, which leaves room for those that a forced Undo adds on either side.
    pub position: i64,
    pub status: Status,
    pub op: Op,
}

#[derive(Debug)]
pub struct NewSet {
    pub conversation: ConversationId,
    pub run: Option<RunId>,
    pub call: CallId,
    pub root: PathBuf,
    pub whole: bool,
    pub scan: Option<bool>,
    pub ops: Vec<Op>,
    /// Blobs and marks, to be stored with it.
    pub with: Vec<Edit>,
}

#[derive(Debug)]
pub enum Edit {
    KeepBlob(Hash, Vec<u8>),
    /// Older marks stay, since Undo may bring their content back.
    Mark(Mark),
    SetStatus(StepId, Status),
    /// For a step that never happened.
    DropStep(StepId),
    /// For a set that was taken back so that its call can be made again.
    DropSet(SetId),
    AddStep {
        set: SetId,
        position: i64,
        status: Status,
        op: Op,
    },
    ReplaceStep(SetId, Step),
    /// Restarts the time for which the set's blobs are kept.
    Touch(SetId),
    SaveScan(SetId, Scan),
    /// A command's changes become the set's steps, applied.
    EndScan {
        set: SetId,
        whole: bool,
        ops: Vec<Op>,
    },
}

#[derive(Clone, Debug)]
pub enum SetFilter {
    Run(RunId),
    Call(CallId),
    /// With a step that leaves something at this path in its workspace.
    Changing(PathBuf),
    /// With a pending step, or a scan that never ended.
    Unsettled,
}

/// This content at this absolute path may hold a stranger's words.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    pub place: PathBuf,
    pub hash: Hash,
}

/// The workspace at one moment. A path that is `Absent` here is left out, with all below it.
pub type Scan = BTreeMap<PathBuf, Seen>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seen {
    pub state: State,
    /// `None` if the file was so new that another change might have left its stamp alone.
    pub stamp: Option<i64>,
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

impl Set {
    pub fn ops(&self) -> Vec<Op> {
        self.steps.iter().map(|step| step.op.clone()).collect()
    }
}
