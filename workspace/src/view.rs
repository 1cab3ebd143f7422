//! Reading the workspace during one call's turn.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sluicegate_gate::Policy;
use sluicegate_protocol::text;
use tokio_util::sync::CancellationToken;

use crate::WorkspaceError;
use crate::disk::{Disk, is_absence, is_shortage};
use crate::files::Files;
use crate::paths::{LONGEST_PATH, shown};
use crate::{Access, Entry, Exposure, Kind, OpenFile, Workspace};

/// What a call may do while it has its turn to read. Paths are relative to the workspace, whose own is empty.
pub struct View {
    pub(crate) access: Arc<Access>,
    pub(crate) disk: Disk,
    pub(crate) cancel: CancellationToken,
}

impl View {
    /// The workspace's canonical path.
    pub fn root(&self) -> &Path {
        &self.workspace().root
    }

    /// The policy that the call was judged by.
    pub fn policy(&self) -> &Policy {
        &self.access.caller.policy
    }

    /// Fails once the call is cancelled.
    pub fn go_on(&self) -> Result<(), WorkspaceError> {
        if self.cancel.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    /// Where a path from the call's input leads.
    pub fn locate(&self, written: &str) -> Result<PathBuf, WorkspaceError> {
        self.pick(written, |mut places| places.pop())
    }

    /// The same, but a link at the end stands for itself.
    pub fn locate_name(&self, written: &str) -> Result<PathBuf, WorkspaceError> {
        self.pick(written, |places| places.into_iter().next())
    }

    /// What is at `path`, which must exist.
    pub fn entry(&self, path: &Path) -> Result<Entry, WorkspaceError> {
        let entry = self.files().entry(path).and_then(|entry| entry.ok_or(ErrorKind::NotFound.into()));
        entry.map_err(|error| self.failure(path, &error))
    }

    /// A folder's entries by name, without the protected ones.
    pub fn list(&self, folder: &Path) -> Result<Vec<Entry>, WorkspaceError> {
        self.list_and_count_protected(folder).map(|(entries, _)| entries)
    }

    /// The same, and how many it left out.
    pub fn list_and_count_protected(&self, folder: &Path) -> Result<(Vec<Entry>, usize), WorkspaceError> {
        if self.entry(folder)?.kind != Kind::Dir {
            return Err(WorkspaceError::Failed(format!("{} is not a folder. Use Read for a file.", shown(folder))));
        }
        let mut entries = self.files().list(folder).map_err(|error| self.failure(folder, &error))?;
        let place = self.root().join(folder);
        let is_protected = |entry: &mut Entry| self.policy().protection(&place.join(&entry.name), false).is_some();
        let protected = entries.extract_if(.., is_protected).count();
        Ok((entries, protected))
    }

    /// Opens a file. The caller must [`reveal`](Self::reveal) it if any of it reaches the answer.
    pub fn open(&self, path: &Path) -> Result<OpenFile, WorkspaceError> {
        if let Some(why) = self.policy().protection(&self.root().join(path), false) {
            return Err(WorkspaceError::Refused(format!("{} is protected: {why}.", shown(path))));
        }
        self.files().file(path).map_err(|error| self.failure(path, &error))
    }

    /// A handle on a folder or a file, for a jail to mount. By its path it might mount another.
    pub fn handle(&self, path: &Path) -> Result<OwnedFd, WorkspaceError> {
        self.disk.handle(path).map_err(|error| self.failure(path, &error))
    }

    /// A file's content, or `None` if it is longer than `most` bytes.
    pub fn read(&self, path: &Path, most: u64) -> Result<Option<Vec<u8>>, WorkspaceError> {
        let (file, mut content) = (self.open(path)?, Vec::new());
        if file.size() > most {
            return Ok(None);
        }
        file.take(most + 1).read_to_end(&mut content).map_err(|error| self.failure(path, &error))?;
        Ok((content.len() as u64 <= most).then_some(content))
    }

    /// Notes that the answer draws on this file, so that an untrusted or marked one taints the conversation.
    pub fn reveal(&self, path: &Path, content: Option<&[u8]>) {
        self.access.note_file(self.files(), &self.root().join(path), content);
    }

    /// Notes that the answer holds this path. A stranger may have chosen a name in it that is in an untrusted folder, or
    /// is marked.
    pub fn reveal_name(&self, path: &Path) {
        let place = self.root().join(path);
        if let Some(folder) = place.parent().filter(|folder| self.policy().is_untrusted(folder)) {
            self.access.note(folder, false);
        }
        self.found_names(&place).for_each(|name| self.access.note_marked(name, self.access.name_exposure(name)));
    }

    /// Whether this path can be shown without marking the conversation.
    pub fn has_a_safe_name(&self, path: &Path) -> bool {
        let place = self.root().join(path);
        !self.policy().is_untrusted(&place)
            && self.found_names(&place).all(|name| self.access.name_exposure(name) == Exposure::NONE)
    }

    /// A place and the folders above it, but for those that the call's own input named.
    fn found_names<'a>(&'a self, place: &'a Path) -> impl Iterator<Item = &'a Path> {
        let was_given = |name: &Path| name == self.root() || self.access.caller.places.iter().any(|it| it == name);
        place.ancestors().take_while(move |name| !was_given(name))
    }

    /// Words a system error about `path` for the model.
    pub fn failure(&self, path: &Path, error: &io::Error) -> WorkspaceError {
        if is_shortage(error) {
            return unopened(self.root(), error);
        }
        let name = shown(path);
        WorkspaceError::Failed(match error.kind() {
            ErrorKind::NotFound => match self.look_alike(path) {
                Some(real) => format!("{name} does not exist, but {real:?} does. Copy that name exactly."),
                None => format!("{name} does not exist. Use LS or Glob to see what does."),
            },
            ErrorKind::IsADirectory => format!("{name} is a folder, not a file. Use LS to list it."),
            ErrorKind::NotADirectory => format!("{name} can't be reached: part of its path is not a folder."),
            ErrorKind::AlreadyExists => format!("{name} already exists. Choose another name, or Delete it first."),
            ErrorKind::DirectoryNotEmpty => format!("{name} is a folder that is not empty. Delete its contents first."),
            _ => format!("{name} can't be used: {error}."),
        })
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.access.workspace
    }

    pub(crate) fn files(&self) -> Files<'_> {
        self.workspace().files(&self.disk)
    }

    /// A name beside `path` that differs from it only in letter case, accents' spelling, spaces or apostrophes.
    fn look_alike(&self, path: &Path) -> Option<String> {
        let folded = |name: &OsStr| text::as_typed(&name.to_string_lossy()).replace('’', "'").to_lowercase();
        let folder = path.parent()?;
        let wanted = folded(path.file_name()?);
        let found = self.files().list(folder).ok()?.into_iter().find(|entry| folded(&entry.name) == wanted)?;
        let real = folder.join(found.name);
        let is_protected = self.policy().protection(&self.root().join(&real), false).is_some();
        (real != path && !is_protected && self.has_a_safe_name(&real)).then(|| shown(&real))
    }

    fn pick(&self, written: &str, pick: fn(Vec<PathBuf>) -> Option<PathBuf>) -> Result<PathBuf, WorkspaceError> {
        let name = text::clip(written, 200);
        if written.len() > LONGEST_PATH || written.contains('\0') {
            let rule = format!("a path has at most {LONGEST_PATH} bytes, and no NUL");
            return Err(WorkspaceError::InvalidInput(format!("{name:?} is not a path: {rule}.")));
        }
        let place = pick(self.workspace().resolve(written, self.policy().home.as_deref())).unwrap_or_default();
        let Ok(path) = place.strip_prefix(self.root()) else {
            return Err(WorkspaceError::Refused(format!("{name} is outside the workspace. Use a path inside it.")));
        };
        if place != self.root() && !self.access.caller.places.contains(&place) {
            return Err(moved_on(&name));
        }
        // Errors name where a link led, and whoever made the link chose that.
        let spelled = self.root().join(written);
        for link in spelled.ancestors().take_while(|link| !place.starts_with(link)) {
            self.access.note_marked(link, self.access.name_exposure(link));
        }
        Ok(path.to_owned())
    }
}

pub(crate) fn cancelled() -> WorkspaceError {
    WorkspaceError::Failed("The call was cancelled.".into())
}

pub(crate) fn unopened(root: &Path, error: &io::Error) -> WorkspaceError {
    WorkspaceError::Failed(why_unopened(root, error))
}

pub(crate) fn why_unopened(root: &Path, error: &io::Error) -> String {
    let root = root.display();
    if is_shortage(error) {
        format!("The host has run out of open files or memory: {error}. Try again later, or raise its limits.")
    } else if is_absence(error) {
        format!("The workspace {root} is gone, or its path now holds a link. Put the folder back, then try again.")
    } else {
        format!("The workspace {root} can't be opened: {error}.")
    }
}

/// The folder that a change was made in is no longer the workspace.
pub(crate) fn replaced() -> WorkspaceError {
    WorkspaceError::Failed(
        "The workspace's folder was replaced or removed during the call. Anything that it changed is in the old \
         folder, which Undo can't reach. Look at the workspace as it is now, then make the call again."
            .into(),
    )
}

/// The disk no longer matches what the gate judged.
pub(crate) fn moved_on(name: &str) -> WorkspaceError {
    WorkspaceError::Failed(format!(
        "{name} changed while the call was waiting, so nothing was done. Make the call again."
    ))
}
