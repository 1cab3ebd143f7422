//! One call's handle on the workspace: its turn, and what it turned out to read and change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_gate::Policy;
use sluicegate_journal::changes::{Hash, NewSet, Op, State, hash};
use sluicegate_protocol::{CallId, ConversationId, FileChange, RunId, Source, SourceKind};
use tokio_util::sync::CancellationToken;

use crate::WorkspaceError;
use crate::disk::{Disk, is_shortage};
use crate::files::Files;
use crate::paths::shown;
use crate::recorder::Recorder;
use crate::view::{cancelled, unopened};
use crate::{Editor, View, Workspace, lock, summary};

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
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) caller: Caller,
    pub(crate) recorder: Recorder,
    pub(crate) taken: Mutex<Vec<Op>>,
    /// In a rehearsal, the diff of what the call changed.
    pub(crate) diff: Mutex<String>,
    read: Mutex<Option<(Source, bool)>>,
}

impl Access {
    /// The handle for one call.
    pub fn new(workspace: Arc<Workspace>, caller: Caller) -> Arc<Self> {
        let recorder = Recorder::new(&workspace.store, &caller.conversation);
        Arc::new(Self {
            workspace,
            caller,
            recorder,
            taken: Mutex::default(),
            diff: Mutex::default(),
            read: Mutex::default(),
        })
    }

    /// What the call has changed so far, whether or not it succeeded.
    pub fn changed(&self) -> Vec<FileChange> {
        summary(&self.taken.lock())
    }

    /// The first file with a stranger's words that the call read, and whether a mark carried them there.
    pub fn untrusted_read(&self) -> Option<(Source, bool)> {
        self.read.lock().clone()
    }

    /// Notes that the call reads these absolute paths, or anything below them, by means of its own.
    pub async fn note_reads(self: &Arc<Self>, places: Vec<PathBuf>) {
        let access = self.clone();
        if tokio::task::spawn_blocking(move || places.iter().for_each(|place| access.note_read(place))).await.is_err() {
            self.note(&self.workspace.root, true);
        }
    }

    /// A change set for this call, with nothing in it yet.
    pub(crate) fn new_set(&self) -> NewSet {
        let Caller { conversation, run, call, .. } = &self.caller;
        let (conversation, run, call, root) =
            (conversation.clone(), run.clone(), call.clone(), self.workspace.root.clone());
        NewSet { conversation, run, call, root, whole: true, scan: None, ops: Vec::new(), with: Vec::new() }
    }

    fn note_read(&self, place: &Path) {
        match Disk::open(&self.workspace.root) {
            Ok(disk) => self.note_below(&disk, place),
            Err(_) if self.caller.policy.is_untrusted(place) => self.note(place, false),
            Err(error) if is_shortage(&error) => self.note(place, true),
            Err(_) => {}
        }
    }

    pub(crate) fn note_below(&self, disk: &Disk, place: &Path) {
        self.note_file(Files::on(disk), place, None);
        match self.recorder.marks(place, true) {
            Ok(mut marks) => {
                marks.dedup_by(|one, other| one.place == other.place);
                marks.iter().for_each(|mark| self.note_file(Files::on(disk), &mark.place, None));
            }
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
    pub async fn reading<T: Send + 'static, E: From<WorkspaceError> + Send + 'static>(
        self: &Arc<Self>,
        cancel: &CancellationToken,
        work: impl FnOnce(&View) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.in_turn(self.workspace.turns.clone().read_owned(), cancel, move |access, cancel| {
            let root = &access.workspace.root;
            let disk = Disk::open(root).map_err(|error| unopened(root, &error))?;
            work(&View { access, disk, cancel })
        })
        .await
    }

    /// Runs `work` on a blocking thread, with the workspace to itself among all processes.
    pub async fn changing<T: Send + 'static, E: From<WorkspaceError> + Send + 'static>(
        self: &Arc<Self>,
        cancel: &CancellationToken,
        work: impl FnOnce(&Editor) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.in_turn(self.workspace.turns.clone().write_owned(), cancel, move |access, cancel| {
            let root = &access.workspace.root;
            // A rehearsal only reads the disk, so it keeps no other process waiting.
            if access.workspace.overlay.is_some() {
                let disk = Disk::open(root).map_err(|error| unopened(root, &error))?;
                return work(&Editor(View { access, disk, cancel }));
            }
            let (disk, _lock) =
                lock::wait(root, &cancel).map_err(|error| unopened(root, &error))?.ok_or_else(cancelled)?;
            work(&Editor(View { access, disk, cancel }))
        })
        .await
    }

    async fn in_turn<T: Send + 'static, E: From<WorkspaceError> + Send + 'static>(
        self: &Arc<Self>,
        turn: impl Future<Output: Send + 'static>,
        cancel: &CancellationToken,
        work: impl FnOnce(Arc<Self>, CancellationToken) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        // Unconstrained, or Tokio's budget could put off joining the queue and let a later call in first.
        let turn = cancel.run_until_cancelled(tokio::task::unconstrained(turn)).await;
        let (access, cancel) = (self.clone(), cancel.clone());
        tokio::task::spawn_blocking(move || {
            let _turn = turn;
            if cancel.is_cancelled() { Err(cancelled().into()) } else { work(access, cancel) }
        })
        .await
        .unwrap_or_else(|error| {
            Err(WorkspaceError::Interrupted(format!("The tool ended unexpectedly: {error}.")).into())
        })
    }

    /// `content` is what was read, when the caller has it: the file may have changed again since.
    pub(crate) fn note_file(&self, files: Files, place: &Path, content: Option<&[u8]>) {
        if self.read.lock().is_some() {
            return;
        }
        if self.caller.policy.is_untrusted(place) {
            return self.note(place, false);
        }
        let found = || match (content, place.strip_prefix(&self.workspace.root)) {
            (Some(content), _) => Ok(Some(hash(content))),
            (None, Ok(path)) => files.state(path).map(State::hash),
            (None, Err(_)) => Ok(None),
        };
        if self.is_marked(place, found) {
            self.note(place, true);
        }
    }

    /// A journal that can't be read counts as a yes, and so does a file that there was no descriptor to check.
    pub(crate) fn is_marked(&self, place: &Path, hash: impl FnOnce() -> io::Result<Option<Hash>>) -> bool {
        if let (Some(overlay), Ok(path)) = (&self.workspace.overlay, place.strip_prefix(&self.workspace.root))
            && overlay.lock().is_marked(path)
        {
            return true;
        }
        match self.recorder.marks(place, false) {
            Ok(marks) if marks.is_empty() => false,
            Ok(marks) => match hash() {
                Ok(hash) => hash.is_some_and(|hash| marks.iter().any(|mark| mark.hash == hash)),
                Err(error) => is_shortage(&error),
            },
            Err(_) => true,
        }
    }

    /// Whether what this call writes may hold a stranger's words.
    pub(crate) fn is_tainted(&self) -> bool {
        self.caller.tainted || self.read.lock().is_some()
    }

    pub(crate) fn note(&self, place: &Path, carried: bool) {
        let label = shown(place.strip_prefix(&self.workspace.root).unwrap_or(place));
        self.read.lock().get_or_insert((Source::new(SourceKind::Download, label), carried));
    }
}
