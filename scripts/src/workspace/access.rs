//! One call's handle on the workspace: its turn, and what it turned out to read and change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_gate::Policy;
use sluicegate_protocol::{CallId, ConversationId, FileChange, RunId, Source, SourceKind, build};
use tokio_util::sync::CancellationToken;

use super::change::{Hash, Op, State, summary};
use super::disk::{Disk, is_shortage};
use super::paths::shown;
use super::view::{cancelled, unopened};
use super::{Editor, View, Workspace, ledger, lock};
use crate::tool::ToolFailure;

/// Who is calling, and what the gate allowed.
pub struct Caller {
    /// The conversation.
    pub conversation: ConversationId,
    /// The run, unless the call is direct.
    pub run: Option<RunId>,
    /// The call, which names its change set.
    pub call: CallId,
    /// Whether the conversation has read a stranger's words. What it writes is then marked.
    pub tainted: bool,
    /// Says which places are protected or untrusted.
    pub policy: Arc<Policy>,
    /// The absolute paths that the gate judged.
    pub places: Vec<PathBuf>,
}

/// One call's handle on the workspace.
pub struct Access {
    pub(super) workspace: Arc<Workspace>,
    pub(super) caller: Caller,
    pub(super) taken: Mutex<Vec<Op>>,
    read: Mutex<Option<(Source, bool)>>,
}

impl Access {
    /// The handle for one call.
    pub fn new(workspace: Arc<Workspace>, caller: Caller) -> Arc<Self> {
        Arc::new(Self { workspace, caller, taken: Mutex::default(), read: Mutex::default() })
    }

    /// What the call has changed so far, whether or not it succeeded.
    pub fn changed(&self) -> Vec<FileChange> {
        summary(&self.taken.lock())
    }

    /// The first file with a stranger's words that the call read, and whether a mark carried them there.
    pub fn untrusted_read(&self) -> Option<(Source, bool)> {
        self.read.lock().clone()
    }

    /// Notes that the call reads this absolute path, or anything below it, by means of its own.
    pub fn note_read(&self, place: &Path) {
        match Disk::open(&self.workspace.root) {
            Ok(disk) => self.note_below(&disk, place),
            Err(_) if self.caller.policy.is_untrusted(place) => self.note(place, false),
            Err(error) if is_shortage(&error) => self.note(place, true),
            Err(_) => {}
        }
    }

    pub(super) fn note_below(&self, disk: &Disk, place: &Path) {
        self.note_file(disk, place, None);
        match self.workspace.store.read(|db| ledger::marked_below(db, place)) {
            Ok(marked) => marked.iter().for_each(|place| self.note_file(disk, place, None)),
            Err(_) => self.note(place, true),
        }
        for folder in self.caller.policy.rules.untrusted_folders() {
            let folder = self.workspace.root.join(folder);
            let is_open_here = |path| disk.entry(path).is_ok_and(|entry| entry.is_some());
            let exists = || folder.exists() || folder.strip_prefix(&self.workspace.root).is_ok_and(is_open_here);
            if folder.starts_with(place) && exists() {
                self.note(&folder, false);
            }
        }
    }

    /// Runs `work` on a blocking thread, once every change that was asked for earlier is done.
    pub async fn reading<T: Send + 'static>(
        self: &Arc<Self>,
        cancel: &CancellationToken,
        work: impl FnOnce(&View) -> Result<T, ToolFailure> + Send + 'static,
    ) -> Result<T, ToolFailure> {
        self.in_turn(self.workspace.turns.clone().read_owned(), cancel, move |access, cancel| {
            let root = &access.workspace.root;
            let disk = Disk::open(root).map_err(|error| unopened(root, &error))?;
            work(&View { access, disk, cancel })
        })
        .await
    }

    /// Runs `work` on a blocking thread, with the workspace to itself among all processes.
    pub async fn changing<T: Send + 'static>(
        self: &Arc<Self>,
        cancel: &CancellationToken,
        work: impl FnOnce(&Editor) -> Result<T, ToolFailure> + Send + 'static,
    ) -> Result<T, ToolFailure> {
        self.in_turn(self.workspace.turns.clone().write_owned(), cancel, move |access, cancel| {
            let root = &access.workspace.root;
            let (disk, _lock) =
                lock::wait(root, &cancel).map_err(|error| unopened(root, &error))?.ok_or_else(cancelled)?;
            work(&Editor(View { access, disk, cancel }))
        })
        .await
    }

    async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        turn: impl Future<Output: Send + 'static>,
        cancel: &CancellationToken,
        work: impl FnOnce(Arc<Self>, CancellationToken) -> Result<T, ToolFailure> + Send + 'static,
    ) -> Result<T, ToolFailure> {
        // Unconstrained, or Tokio's budget could put off joining the queue and let a later call in first.
        let turn = cancel.run_until_cancelled(tokio::task::unconstrained(turn)).await;
        let (access, cancel) = (self.clone(), cancel.clone());
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            if cancel.is_cancelled() { Err(cancelled()) } else { work(access, cancel) }
        })
        .await
        .unwrap_or_else(|error| Err(ToolFailure::Transport(format!("The tool ended unexpectedly: {error}."))))
    }

    /// `content` is what was read, when the caller has it: the file may have changed again since.
    pub(super) fn note_file(&self, disk: &Disk, place: &Path, content: Option<&[u8]>) {
        if self.read.lock().is_some() {
            return;
        }
        if self.caller.policy.is_untrusted(place) {
            return self.note(place, false);
        }
        let hash = || match (content, place.strip_prefix(&self.workspace.root)) {
            (Some(content), _) => Ok(Some(super::change::hash(content))),
            (None, Ok(path)) => disk.state(path).map(State::hash),
            (None, Err(_)) => Ok(None),
        };
        if self.is_marked(place, hash) {
            self.note(place, true);
        }
    }

    /// A journal that can't be read counts as a yes, and so does a file that there was no descriptor to check.
    pub(super) fn is_marked(&self, place: &Path, hash: impl FnOnce() -> io::Result<Option<Hash>>) -> bool {
        match self.workspace.store.read(|db| ledger::marks(db, place)) {
            Ok(marks) if marks.is_empty() => false,
            Ok(marks) => match hash() {
                Ok(hash) => hash.is_some_and(|hash| marks.contains(&hash)),
                Err(error) => is_shortage(&error),
            },
            Err(_) => true,
        }
    }

    /// Whether what this call writes may hold a stranger's words.
    pub(super) fn is_tainted(&self) -> bool {
        self.caller.tainted || self.read.lock().is_some()
    }

    pub(super) fn note(&self, place: &Path, carried: bool) {
        let label = shown(place.strip_prefix(&self.workspace.root).unwrap_or(place));
        self.read.lock().get_or_insert((build!(Source { kind: SourceKind::Download, label }), carried));
    }
}
