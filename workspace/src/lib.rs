//! The folder that the built-in tools work in, and the record of their changes that Undo replays.
//!
//! The gate judges the paths that [`resolve`] gives. A call then reaches the disk through its [`Access`], which
//! opens only those paths, one component at a time from the root's handle, and follows no link on the way.
//! The root is opened anew for each call, so a call sees one folder throughout, and an idle workspace holds nothing.
//!
//! A look-ahead works on a copy [`with_overlay`](Workspace::with_overlay), where the same code changes only memory.
//!
//! This crate is a part of `sluicegate`, and has no stable interface of its own.

mod access;
mod diff;
mod disk;
mod editor;
mod error;
mod files;
mod lock;
mod marks;
mod overlay;
mod paths;
mod recorder;
mod recovery;
mod rehearsal;
mod scan;
mod summary;
mod survey;
mod undo;
mod view;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use sluicegate_journal::Store;
use sluicegate_journal::changes::{Hash, State};
use sluicegate_protocol::text;
use tokio::sync::RwLock;

pub use self::access::{Access, Caller};
use self::disk::Disk;
pub use self::disk::{Entry, Kind, is_shortage};
pub use self::editor::Editor;
pub use self::error::WorkspaceError;
use self::files::Files;
pub use self::files::OpenFile;
pub use self::marks::Exposure;
pub use self::overlay::MOST_REHEARSED_BYTES;
use self::overlay::{Found, Overlay};
pub use self::paths::resolve;
pub use self::recovery::{take_back, tidy};
pub use self::rehearsal::Rehearsal;
pub use self::scan::Watch;
pub use self::summary::summary;
pub use self::survey::Mask;
pub use self::undo::{UndoError, Undone, undo};
pub use self::view::View;

/// One folder, and the journal that its changes go to.
pub struct Workspace {
    root: PathBuf,
    store: Arc<Store>,
    max_image_bytes: u64,
    /// First come, first served, so calls that a script didn't await still take effect in its order.
    turns: Arc<RwLock<()>>,
    known: Mutex<scan::Known>,
    overlay: Option<Mutex<Overlay>>,
}

impl Workspace {
    /// Checks that `folder` can be opened, and resolves its path.
    pub fn open(folder: &Path, store: Arc<Store>, max_image_bytes: u64) -> io::Result<Arc<Self>> {
        let root = folder.canonicalize()?;
        Disk::open(&root)?;
        Ok(Self::at(root, store, max_image_bytes))
    }

    /// The workspace at an earlier one's [`root`](Self::root), whether or not a folder is there just now.
    /// Every workspace of this process at the same path shares one queue.
    pub fn at(root: PathBuf, store: Arc<Store>, max_image_bytes: u64) -> Arc<Self> {
        Arc::new(Self {
            turns: turns(&root),
            root,
            store,
            max_image_bytes: max_image_bytes.min(disk::LARGEST_HASHED),
            known: Mutex::default(),
            overlay: None,
        })
    }

    /// The same folder for a look-ahead. Changes to it are kept in memory, where only its own reads see them.
    pub fn with_overlay(&self) -> Arc<Self> {
        Arc::new(Self {
            root: self.root.clone(),
            store: self.store.clone(),
            max_image_bytes: self.max_image_bytes,
            turns: self.turns.clone(),
            known: Mutex::default(),
            overlay: Some(Mutex::default()),
        })
    }

    /// As [`resolve`], for a tool that works through an [`Access`]: it sees the links that an overlay moved or removed.
    ///
    /// A name that isn't there stands for one that differs only as a Mac spells it.
    pub fn resolve(&self, path: &str, home: Option<&Path>) -> Vec<PathBuf> {
        paths::resolve_by(path, Some(&self.root), home, self)
    }

    /// The folder's canonical path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The largest file whose content Undo keeps.
    pub fn max_image_bytes(&self) -> u64 {
        self.max_image_bytes
    }

    /// Whether a before-image of what is now at this absolute path would fit in the journal.
    pub fn can_keep(&self, place: &Path) -> bool {
        let Ok(path) = place.strip_prefix(&self.root) else { return true };
        match Disk::open(&self.root).and_then(|disk| self.files(&disk).entry(path)) {
            Ok(entry) => entry.is_none_or(|entry| entry.kind != Kind::File || entry.bytes <= self.max_image_bytes),
            Err(error) => !is_shortage(&error),
        }
    }

    /// The hash of what the file at this absolute path holds, if there is one.
    pub fn content_hash(&self, place: &Path) -> Option<Hash> {
        let path = place.strip_prefix(&self.root).ok()?;
        let state = Disk::open(&self.root).and_then(|disk| self.files(&disk).state(path)).ok()?;
        if let State::File { hash, .. } = state { Some(hash) } else { None }
    }

    /// What lies below this absolute path, relative to it. Empty unless it is a folder that is small enough to move.
    pub fn contents(&self, place: &Path) -> Vec<PathBuf> {
        let Ok(folder) = place.strip_prefix(&self.root) else { return Vec::new() };
        Disk::open(&self.root)
            .and_then(|disk| self.files(&disk).below(folder, editor::MOST_MOVED))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    fn files<'a>(&'a self, disk: &'a Disk) -> Files<'a> {
        Files { disk, overlay: self.overlay.as_ref() }
    }
}

impl Workspace {
    /// Where the content of an absolute path is, given what an overlay has moved, made or removed.
    fn find(&self, place: &Path) -> Option<Found> {
        match (&self.overlay, place.strip_prefix(&self.root)) {
            (Some(overlay), Ok(path)) => overlay.lock().find(path).ok(),
            _ => Some(Found::Disk(place.to_owned())),
        }
    }
}

impl paths::Lookup for Workspace {
    fn target(&self, place: &Path) -> Option<PathBuf> {
        let Found::Disk(origin) = self.find(place)? else { return None };
        self.root.join(origin).read_link().ok()
    }

    fn real_name(&self, place: &Path) -> Option<String> {
        let exists = |place: &Path| match self.find(place) {
            Some(Found::Disk(origin)) => self.root.join(origin).symlink_metadata().is_ok(),
            found => found.is_some(),
        };
        let name = place.file_name()?.to_str()?;
        let mut others = text::spellings(name);
        others.retain(|other| other != name);
        if others.is_empty() || exists(place) {
            return None;
        }
        others.into_iter().find(|other| exists(&place.with_file_name(other)))
    }
}

fn turns(root: &Path) -> Arc<RwLock<()>> {
    static OPEN: LazyLock<Mutex<HashMap<PathBuf, Weak<RwLock<()>>>>> = LazyLock::new(Mutex::default);
    let mut open = OPEN.lock();
    open.get(root).and_then(Weak::upgrade).unwrap_or_else(|| {
        open.retain(|_, turns| turns.strong_count() > 0);
        let turns = Arc::default();
        open.insert(root.to_owned(), Arc::downgrade(&turns));
        turns
    })
}
