//! One call's handle on the workspace: its turn, and what it turned out to read and change.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sluicegate_gate::{Policy, is_saved_mail};
use sluicegate_journal::changes::{Hash, NewSet, Op, State, hash};
use sluicegate_journal::{Durability, JournalError, now};
use sluicegate_protocol::{CallId, ConversationId, FileChange, RunId, Source, SourceKind};
use tokio_util::sync::CancellationToken;

use crate::WorkspaceError;
use crate::disk::{Disk, is_shortage};
use crate::editor::MOST_MOVED;
use crate::files::Files;
use crate::marks::{Exposure, Part};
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
    /// What the conversation has read. What it writes is marked with that.
    pub exposure: Exposure,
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
    secret: Mutex<Option<String>>,
    /// The marked names in the workspace, read when first needed. Nothing if the journal couldn't be read.
    marked_names: OnceLock<Option<HashMap<PathBuf, Exposure>>>,
    /// In epoch seconds.
    began: i64,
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
            secret: Mutex::default(),
            marked_names: OnceLock::new(),
            began: now() as i64 / 1000,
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

    /// The first file that the call read which may hold secrets.
    pub fn secret_read(&self) -> Option<String> {
        self.secret.lock().clone()
    }

    /// Marks what a tool has changed at the call's places, or below them, by means of its own. `exposure` is the
    /// conversation's now that the call has answered, since a tool that fetches a stranger's words may save them too.
    pub async fn mark_changes(self: &Arc<Self>, exposure: Exposure) -> Result<(), JournalError> {
        let exposure = exposure | self.exposure();
        if exposure == Exposure::NONE {
            return Ok(());
        }
        let access = self.clone();
        tokio::task::spawn_blocking(move || access.mark_touched(exposure)).await.unwrap_or(Err(JournalError::Closed))
    }

    fn mark_touched(&self, exposure: Exposure) -> Result<(), JournalError> {
        let root = &self.workspace.root;
        let Ok(disk) = Disk::open(root) else { return Ok(()) };
        // What is in a folder that was moved keeps its times.
        let may_have_moved =
            self.caller.places.len() > 1 && (self.untrusted_read().is_some() || self.secret_read().is_some());
        let mut paths = BTreeSet::new();
        for path in self.caller.places.iter().filter_map(|place| place.strip_prefix(root).ok()) {
            paths.extend(path.ancestors().map(Path::to_owned));
            let below = Files::on(&disk).below(path, MOST_MOVED).ok().flatten().unwrap_or_default();
            paths.extend(below.iter().map(|inner| path.join(inner)));
        }
        // A file's clock may be a tick behind.
        let is_changed = |path: &&PathBuf| {
            disk.entry(path).ok().flatten().is_some_and(|entry| may_have_moved || entry.touched >= self.began - 1)
        };
        let changed = paths.iter().filter(|path| !path.as_os_str().is_empty()).filter(is_changed);
        let steps = changed.filter_map(|path| Some(Op::put(path, State::Absent, disk.state(path).ok()?)));
        self.recorder.edit(steps.flat_map(|op| exposure.marks_for(root, &op)), Durability::PowerCut).map(drop)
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
            Ok(disk) => {
                self.note_below(&disk, place);
                if let Ok(folder) = place.strip_prefix(&self.workspace.root) {
                    let below = Files::on(&disk).below(folder, MOST_MOVED).ok().flatten().unwrap_or_default();
                    self.note_saved_mail(below.iter().map(|inner| place.join(inner)));
                }
            }
            Err(_) if self.caller.policy.is_untrusted(place) => self.note(place, false),
            Err(error) if is_shortage(&error) => self.note(place, true),
            Err(_) => {}
        }
    }

    /// For a call that may read any of these absolute paths.
    pub(crate) fn note_saved_mail(&self, mut places: impl Iterator<Item = PathBuf>) {
        if let Some(mail) = places.find(|place| is_saved_mail(place)) {
            self.note(&mail, false);
        }
    }

    pub(crate) fn note_below(&self, disk: &Disk, place: &Path) {
        self.note_file(Files::on(disk), place, None);
        match self.recorder.marks(place, true) {
            Ok(mut marks) => {
                marks.dedup_by(|one, other| one.place == other.place);
                for mark in marks {
                    self.note_file(Files::on(disk), &mark.place, None);
                    // The place's own name is one that the call's input held.
                    let path = mark.place.strip_prefix(&self.workspace.root).ok().filter(|_| mark.place != place);
                    if path.is_some_and(|path| !matches!(disk.entry(path), Ok(None))) {
                        self.note_marked(&mark.place, self.name_exposure(&mark.place));
                    }
                }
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
        if self.is_a_strangers(place) {
            self.note(place, false);
        }
        let found = || match (content, place.strip_prefix(&self.workspace.root)) {
            (Some(content), _) => Ok(Some(hash(content))),
            (None, Ok(path)) => files.state(path).map(State::hash),
            (None, Err(_)) => Ok(None),
        };
        self.note_marked(place, self.content_exposure(place, found));
    }

    /// Whether a file is a stranger's by where or what it is, whoever wrote it.
    pub(crate) fn is_a_strangers(&self, place: &Path) -> bool {
        self.caller.policy.is_untrusted(place) || is_saved_mail(place)
    }

    /// What the marks on a file say of the content that it has. A journal that can't be read counts as a stranger's
    /// words, and so does a file that there was no descriptor to check.
    pub(crate) fn content_exposure(&self, place: &Path, hash: impl FnOnce() -> io::Result<Option<Hash>>) -> Exposure {
        let is_rehearsed = match (&self.workspace.overlay, place.strip_prefix(&self.workspace.root)) {
            (Some(overlay), Ok(path)) => overlay.lock().is_marked(path),
            _ => false,
        };
        let stored = match self.recorder.marks(place, false) {
            Ok(marks) if marks.is_empty() => Exposure::NONE,
            Ok(marks) => match hash() {
                Ok(Some(hash)) => Exposure::of(Part::Content(hash), &marks),
                Err(error) if is_shortage(&error) => Exposure::UNTRUSTED,
                Ok(None) | Err(_) => Exposure::NONE,
            },
            Err(_) => Exposure::UNTRUSTED,
        };
        stored | Exposure { untrusted: is_rehearsed, secret: false }
    }

    /// What the marks say of the last component of this absolute path.
    pub(crate) fn name_exposure(&self, place: &Path) -> Exposure {
        let read = || {
            let mut names = HashMap::<_, Exposure>::new();
            for mark in self.recorder.marks(&self.workspace.root, true).ok()? {
                let exposure = Exposure::of(Part::Name, std::slice::from_ref(&mark));
                let known = names.entry(mark.place).or_default();
                *known = *known | exposure;
            }
            Some(names)
        };
        match self.marked_names.get_or_init(read) {
            Some(names) => names.get(place).copied().unwrap_or_default(),
            None => Exposure::UNTRUSTED,
        }
    }

    /// What may be in anything that this call writes.
    pub(crate) fn exposure(&self) -> Exposure {
        self.caller.exposure | Exposure { untrusted: self.read.lock().is_some(), secret: self.secret.lock().is_some() }
    }

    pub(crate) fn note_marked(&self, place: &Path, exposure: Exposure) {
        if exposure.untrusted {
            self.note(place, true);
        }
        if exposure.secret {
            self.secret.lock().get_or_insert_with(|| self.label(place));
        }
    }

    fn label(&self, place: &Path) -> String {
        shown(place.strip_prefix(&self.workspace.root).unwrap_or(place))
    }

    pub(crate) fn note(&self, place: &Path, carried: bool) {
        self.read
            .lock()
            .get_or_insert_with(|| (Source { kind: SourceKind::Download, label: self.label(place) }, carried));
    }
}
