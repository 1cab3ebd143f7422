//! A change that is made in a look-ahead's overlay, by the code that would make it on the disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_journal::changes::{Op, State};
use sluicegate_protocol::{decode, text};
use tokio_util::sync::CancellationToken;

use crate::diff::{self, LARGEST_DIFFED, MOST_DIFF_BYTES, Side};
use crate::overlay::Overlay;
use crate::{Access, Caller, Editor, Workspace, WorkspaceError};

/// A longer diff is cut.
const LONGEST_DIFF_CHARS: usize = 64_000;

/// One call's handle on an overlay. It needs no permit, because it can't reach the disk's files to change them.
pub struct Rehearsal {
    access: Arc<Access>,
    cancel: CancellationToken,
    may_read: bool,
}

impl Rehearsal {
    /// Nothing unless `workspace` has an overlay. `may_read` says whether the call's files could be read unasked.
    pub fn new(workspace: Arc<Workspace>, caller: Caller, cancel: CancellationToken, may_read: bool) -> Option<Self> {
        workspace.overlay.is_some().then(|| Self { access: Access::new(workspace, caller), cancel, may_read })
    }

    /// Whether the call's answer may depend on what its files hold.
    pub fn may_read(&self) -> bool {
        self.may_read
    }

    /// As [`Access::changing`].
    pub async fn changing<T: Send + 'static, E: From<WorkspaceError> + Send + 'static>(
        &self,
        work: impl FnOnce(&Editor) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.access.changing(&self.cancel, work).await
    }

    /// What the call did to text files, redacted. Nothing if they may not be read.
    pub fn diff(&self) -> Option<String> {
        Some(self.access.diff.lock().clone()).filter(|diff| self.may_read && !diff.is_empty())
    }

    /// It knows what the call has read.
    pub fn access(&self) -> &Arc<Access> {
        &self.access
    }

    /// Whether the overlay has run out of room, so that it no longer shows what the calls would leave.
    pub fn is_full(&self) -> bool {
        self.access.workspace.overlay.as_ref().is_some_and(|overlay| overlay.lock().is_full)
    }
}

impl Editor {
    /// Takes a change's steps in the overlay. The journal hears nothing of it.
    pub(crate) fn rehearse(
        &self,
        overlay: &Mutex<Overlay>,
        ops: &[Op],
        content: &[u8],
        marked: &HashSet<PathBuf>,
    ) -> Result<(), WorkspaceError> {
        if !overlay.lock().admit(ops, content) {
            return Err(WorkspaceError::Failed("There is no room to rehearse this change.".into()));
        }
        let wants_diff = overlay.lock().diff_bytes < MOST_DIFF_BYTES;
        let diff: String = ops.iter().filter(|_| wants_diff).filter_map(|op| self.diff(op, content)).collect();
        self.take_steps(ops, content).1?;
        let mut overlay = overlay.lock();
        marked.iter().for_each(|path| overlay.mark(path));
        overlay.diff_bytes += diff.len();
        self.access.diff.lock().push_str(&diff);
        Ok(())
    }

    /// For a step that has yet to be taken.
    fn diff(&self, op: &Op, content: &[u8]) -> Option<String> {
        let Op::Put { path, before, after } = op else { return None };
        let after = side(path, *after, || (content.len() <= LARGEST_DIFFED).then(|| content.to_vec()))?;
        let before = side(path, *before, || self.read(path, LARGEST_DIFFED as u64).ok()?)?;
        let diff = diff::unified(&before, &after, &self.policy().redactor);
        Some(match diff.cut(LONGEST_DIFF_CHARS) {
            (whole, 0) => whole.to_owned(),
            (head, left) => format!("{head}\n… and {}\n", text::count(left, "more character")),
        })
    }
}

fn side(path: &Path, state: State, content: impl FnOnce() -> Option<Vec<u8>>) -> Option<Side<'_>> {
    match state {
        State::Absent => Some(Side { path: None, text: String::new() }),
        State::File { .. } => Some(Side { path: Some(path), text: diff::text(decode::lossless(content()?, None)?.0)? }),
        State::Dir { .. } | State::Link { .. } | State::Special => None,
    }
}
