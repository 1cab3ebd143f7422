//! The changes that a look-ahead has rehearsed, in memory. `files.rs` lays them over the disk.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;
use sluicegate_journal::changes::{Op, State};
use sluicegate_journal::now;

use crate::{Entry, Kind};

/// The most that one look-ahead's rehearsed content and paths may come to.
pub const MOST_REHEARSED_BYTES: usize = 64 << 20;
/// What a path costs besides its name and content.
const NODE_BYTES: usize = 256;
const LONGEST_NAME: usize = 255;

#[derive(Default)]
pub(crate) struct Overlay {
    /// A path in here hides whatever the disk has at it and below it.
    nodes: BTreeMap<PathBuf, Node>,
    bytes: usize,
    /// A change was left out for lack of room.
    pub is_full: bool,
    /// The size of the diffs that have been made so far.
    pub diff_bytes: usize,
}

struct Node {
    /// Nothing if it was removed.
    found: Option<Found>,
    /// It may hold a stranger's words.
    is_marked: bool,
}

/// Where to find what a path stands for.
#[derive(Clone)]
pub(crate) enum Found {
    /// At this path on the disk, which is another one if it was moved.
    Disk(PathBuf),
    Memory(Made),
}

/// A file or a folder that a rehearsal made.
#[derive(Clone)]
pub(crate) struct Made {
    pub state: State,
    pub content: Arc<[u8]>,
    modified: i64,
}

impl Overlay {
    /// Fails as the system would, where the overlay shows that nothing is there.
    pub fn find(&self, path: &Path) -> Result<Found, Errno> {
        let (mut reached, mut hides_disk) = (PathBuf::new(), false);
        for name in path {
            reached.push(name);
            match self.nodes.get(&reached).map(|node| &node.found) {
                None if !hides_disk => {}
                None if name.len() > LONGEST_NAME => return Err(Errno::NAMETOOLONG),
                None | Some(None) => return Err(Errno::NOENT),
                Some(Some(found)) if reached == path => return Ok(found.clone()),
                Some(Some(Found::Memory(made))) if made.state.is_dir() => hides_disk = true,
                // A folder is moved by making a new one, so whatever was moved is not a folder.
                Some(Some(_)) => return Err(Errno::NOTDIR),
            }
        }
        Ok(Found::Disk(path.to_owned()))
    }

    /// The paths directly in `folder` that a rehearsal has touched.
    pub fn touched_in(&self, folder: &Path) -> Vec<PathBuf> {
        let later = self.nodes.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded)).map(|(path, _)| path);
        later
            .take_while(|path| path.starts_with(folder))
            .filter(|path| path.parent() == Some(folder))
            .cloned()
            .collect()
    }

    pub fn is_marked(&self, path: &Path) -> bool {
        self.nodes.get(path).is_some_and(|node| node.is_marked)
    }

    pub fn mark(&mut self, path: &Path) {
        if let Some(node) = self.nodes.get_mut(path) {
            node.is_marked = true;
        }
    }

    /// Whether a change of these steps and this content fits. If not, the overlay is full from now on.
    pub fn admit(&mut self, ops: &[Op], content: &[u8]) -> bool {
        let replaced = ops.iter().filter_map(|op| self.nodes.get(op.result().0));
        let freed: usize = replaced.map(Node::content_bytes).sum();
        let added = content.len() + ops.iter().flat_map(Op::paths).map(path_bytes).sum::<usize>();
        self.is_full |= self.bytes + added > MOST_REHEARSED_BYTES + freed;
        !self.is_full
    }

    /// Takes one step, which the caller has found to be possible. `content` is what a `Put` leaves in a file.
    pub fn apply(&mut self, op: &Op, content: &[u8]) {
        let (found, is_marked) = match op {
            Op::Put { after: State::Absent, .. } => (None, false),
            Op::Put { after, .. } => {
                let content = if after.is_dir() { &[] } else { content };
                (Some(Found::Memory(Made { state: *after, content: content.into(), modified: now() as i64 })), false)
            }
            Op::Move { from, .. } => {
                let moved = (self.find(from).ok(), self.is_marked(from));
                self.set(from, Node { found: None, is_marked: false });
                moved
            }
        };
        self.set(op.result().0, Node { found, is_marked });
    }

    fn set(&mut self, path: &Path, node: Node) {
        self.bytes += path_bytes(path) + node.content_bytes();
        if let Some(old) = self.nodes.insert(path.to_owned(), node) {
            self.bytes -= path_bytes(path) + old.content_bytes();
        }
    }
}

impl Node {
    fn content_bytes(&self) -> usize {
        match &self.found {
            Some(Found::Disk(origin)) => origin.as_os_str().len(),
            Some(Found::Memory(made)) => made.content.len(),
            None => 0,
        }
    }
}

impl Made {
    pub fn entry(&self, name: &OsStr) -> Entry {
        let (kind, mode) = match self.state {
            State::Dir { mode } => (Kind::Dir, mode),
            State::File { mode, .. } => (Kind::File, mode),
            State::Absent | State::Link { .. } | State::Special => (Kind::Special, 0),
        };
        let (bytes, modified) = (self.content.len() as u64, self.modified);
        Entry { name: name.to_owned(), kind, bytes, modified, mode, touched: modified / 1000, stamp: modified }
    }
}

fn path_bytes(path: &Path) -> usize {
    NODE_BYTES + path.as_os_str().len()
}
