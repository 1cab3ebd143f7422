//! Changing the workspace: each change is on disk in the journal, with its before-image, before it is made.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use sluicegate_journal::changes::{Edit, NewSet, Op, State, Status, hash};
use sluicegate_journal::{Durability, JournalError};

use crate::WorkspaceError;
use crate::disk::fresh_mode;
use crate::marks::{self, Exposure, Part};
use crate::paths::shown;
use crate::view::{self, moved_on};
use crate::{Kind, View};

/// The most entries in a folder that one call moves.
pub(crate) const MOST_MOVED: usize = 20_000;

/// What a call may do while it has the workspace to itself.
pub struct Editor(pub(crate) View);

/// A change that is about to be made.
#[derive(Default)]
struct Draft<'a> {
    ops: Vec<Op>,
    content: &'a [u8],
    before_image: Option<Vec<u8>>,
    /// What each path's new content may hold.
    contents: HashMap<PathBuf, Exposure>,
    /// What the names that a move keeps may hold.
    names: HashMap<PathBuf, Exposure>,
}

impl Deref for Editor {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0
    }
}

impl Editor {
    /// Replaces or creates a file atomically, with its folders. Returns whether it is new.
    pub fn write(&self, path: &Path, content: &[u8]) -> Result<bool, WorkspaceError> {
        self.put(path, content, false)
    }

    /// Like `write`, for content made from the old content, whose mark it therefore keeps.
    pub fn rewrite(&self, path: &Path, content: &[u8]) -> Result<(), WorkspaceError> {
        self.put(path, content, true).map(drop)
    }

    /// Removes a file, a link or an empty folder.
    pub fn delete(&self, path: &Path) -> Result<(), WorkspaceError> {
        self.movable(path)?;
        let (before, before_image) = self.capture(path)?;
        self.commit(Draft { ops: vec![Op::put(path, before, State::Absent)], before_image, ..Draft::default() })
    }

    /// Moves a file, a link or a folder to a path where nothing is.
    pub fn rename(&self, from: &Path, to: &Path) -> Result<(), WorkspaceError> {
        let (files, root) = (self.files(), self.root());
        let kind = self.movable(from)?;
        if files.entry(to).map_err(|error| self.failure(to, &error))?.is_some() {
            return Err(self.failure(to, &ErrorKind::AlreadyExists.into()));
        }
        if to.starts_with(from) {
            return Err(WorkspaceError::Failed(format!("{} can't be moved into itself.", shown(from))));
        }
        let mut pairs = vec![(from.to_owned(), to.to_owned())];
        if kind == Kind::Dir {
            let below =
                files.below(from, MOST_MOVED).map_err(|error| self.failure(from, &error))?.ok_or_else(|| {
                    WorkspaceError::Failed(format!(
                        "{} holds more than {MOST_MOVED} entries. Move it in parts.",
                        shown(from)
                    ))
                })?;
            pairs.extend(below.iter().map(|inner| (from.join(inner), to.join(inner))));
        }
        let judged: HashSet<_> = self.access.caller.places.iter().collect();
        if !pairs.iter().all(|(from, to)| judged.contains(&root.join(from)) && judged.contains(&root.join(to))) {
            return Err(moved_on(&shown(from)));
        }
        let (mut draft, mut emptied) = (Draft { ops: self.missing_folders(to)?, ..Draft::default() }, Vec::new());
        for (from, to) in pairs {
            self.go_on()?;
            let state = files.state(&from).map_err(|error| self.failure(&from, &error))?;
            if from.file_name() == to.file_name() {
                draft.names.insert(to.clone(), self.name_exposure(&from));
            }
            if state.is_dir() {
                draft.ops.push(Op::put(&to, State::Absent, state));
                emptied.push(Op::put(&from, state, State::Absent));
            } else {
                draft.contents.insert(to.clone(), self.content_exposure(&from, state));
                draft.ops.push(Op::Move { from, to, state });
            }
        }
        draft.ops.extend(emptied.into_iter().rev());
        self.commit(draft)
    }

    fn put(&self, path: &Path, content: &[u8], derived: bool) -> Result<bool, WorkspaceError> {
        let (before, before_image) = self.capture(path)?;
        let mode = match before {
            State::Absent => fresh_mode(0o666),
            State::File { mode, .. } => mode,
            State::Dir { .. } => return Err(self.failure(path, &ErrorKind::IsADirectory.into())),
            State::Link { .. } | State::Special => {
                return Err(WorkspaceError::Failed(format!("{} is not a regular file.", shown(path))));
            }
        };
        let after = State::File { hash: hash(content), mode };
        if before != after {
            let mut ops = self.missing_folders(path)?;
            ops.push(Op::put(path, before, after));
            let kept = if derived { self.content_exposure(path, before) } else { Exposure::NONE };
            let contents = HashMap::from([(path.to_owned(), self.access.exposure() | kept)]);
            self.commit(Draft { ops, content, before_image, contents, ..Draft::default() })?;
        }
        Ok(before == State::Absent)
    }

    fn movable(&self, path: &Path) -> Result<Kind, WorkspaceError> {
        if path.as_os_str().is_empty() {
            return Err(WorkspaceError::Refused("The workspace itself can't be moved or deleted.".into()));
        }
        Ok(self.entry(path)?.kind)
    }

    fn capture(&self, path: &Path) -> Result<(State, Option<Vec<u8>>), WorkspaceError> {
        self.files().capture(path, self.workspace().max_image_bytes).map_err(|error| self.failure(path, &error))
    }

    fn content_exposure(&self, path: &Path, state: State) -> Exposure {
        let place = self.root().join(path);
        let unmarked = Exposure { untrusted: self.access.is_a_strangers(&place), secret: false };
        unmarked | self.access.content_exposure(&place, || Ok(state.hash()))
    }

    fn name_exposure(&self, path: &Path) -> Exposure {
        let place = self.root().join(path);
        let untrusted = place.parent().is_some_and(|folder| self.policy().is_untrusted(folder));
        Exposure { untrusted, secret: false } | self.access.name_exposure(&place)
    }

    fn marks(&self, draft: &Draft) -> Vec<Edit> {
        let mut marks = Vec::new();
        for op in &draft.ops {
            let (path, state) = op.result();
            let place = self.root().join(path);
            if let (Some(exposure), Some(hash)) = (draft.contents.get(path), state.hash()) {
                marks.extend(exposure.marks(&place, Part::Content(hash)));
            }
            if marks::makes_a_name(op) {
                let kept = draft.names.get(path).copied().unwrap_or_default();
                marks.extend((self.access.exposure() | kept).marks(&place, Part::Name));
            }
        }
        marks
    }

    fn missing_folders(&self, path: &Path) -> Result<Vec<Op>, WorkspaceError> {
        let mut ops = Vec::new();
        for folder in path.ancestors().skip(1) {
            match self.files().entry(folder).map_err(|error| self.failure(path, &error))? {
                None => ops.push(Op::put(folder, State::Absent, State::Dir { mode: fresh_mode(0o777) })),
                Some(entry) if entry.kind == Kind::Dir => break,
                Some(_) => return Err(self.failure(path, &ErrorKind::NotADirectory.into())),
            }
        }
        ops.reverse();
        Ok(ops)
    }

    fn commit(&self, mut draft: Draft) -> Result<(), WorkspaceError> {
        let workspace = self.workspace();
        if let Some(overlay) = &workspace.overlay {
            let marked = draft.contents.into_iter().filter(|(_, it)| it.untrusted).map(|(path, _)| path).collect();
            return self.rehearse(overlay, &draft.ops, draft.content, &marked);
        }
        let marks = self.marks(&draft);
        let replaced = draft.ops.iter().find_map(|op| match op {
            Op::Put { before, .. } if *before != State::Absent && !before.is_dir() => Some(*before),
            _ => None,
        });
        let whole = replaced.is_none() || draft.before_image.is_some();
        let image =
            replaced.and_then(State::hash).zip(draft.before_image).map(|(hash, image)| Edit::KeepBlob(hash, image));
        let set = NewSet {
            whole,
            ops: draft.ops.clone(),
            with: image.into_iter().chain(marks).collect(),
            ..self.access.new_set()
        };
        let (_, steps) = self.access.recorder.begin(set, Durability::PowerCut).map_err(unrecorded)?;

        let (mut taken, mut outcome) = self.take_steps(&draft.ops, draft.content);
        // Undo would replay these steps on the folder that is there now.
        if self.disk.has_left(&workspace.root) {
            (taken, outcome) = (0, Err(view::replaced()));
        }
        let settled =
            |(index, step)| if index < taken { Edit::SetStatus(step, Status::Applied) } else { Edit::DropStep(step) };
        if let Err(error) =
            self.access.recorder.edit(steps.into_iter().enumerate().map(settled), Durability::ProcessDeath)
        {
            // The steps stay pending, and Undo handles those by looking at the disk.
            tracing::warn!(%error, "a change could not be marked as made");
        }
        self.access.taken.lock().extend(draft.ops.drain(..taken));
        outcome
    }

    /// Also gives how many of them stay taken.
    pub(crate) fn take_steps(&self, ops: &[Op], content: &[u8]) -> (usize, Result<(), WorkspaceError>) {
        let (files, call, mut taken) = (self.files(), &self.access.caller.call, 0);
        let outcome = ops.iter().try_for_each(|op| {
            files.apply(op, content, call).map(|()| taken += 1).map_err(|error| self.failure(op.result().0, &error))
        });
        // A change that fails halfway is taken back, as far as the disk allows.
        while outcome.is_err() && taken > 0 && files.apply(&ops[taken - 1].reversed(), &[], call).is_ok() {
            taken -= 1;
        }
        (taken, outcome)
    }
}

pub(crate) fn unrecorded(error: JournalError) -> WorkspaceError {
    WorkspaceError::Failed(format!("Nothing was changed, because the journal could not record it: {error}"))
}
