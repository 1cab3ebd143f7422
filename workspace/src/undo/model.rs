//! The disk as it would be after the steps that are planned so far.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use sluicegate_journal::changes::{Hash, Op, Set, SetFilter, State};

use crate::disk::Disk;
use crate::recorder::Recorder;

pub(super) struct Model<'a> {
    disk: &'a Disk,
    store: &'a Recorder,
    max_image_bytes: u64,
    real: HashMap<PathBuf, State>,
    /// Where content that is small enough to keep lies now.
    sources: HashMap<Hash, PathBuf>,
    planned: BTreeMap<PathBuf, State>,
}

impl<'a> Model<'a> {
    pub fn new(disk: &'a Disk, store: &'a Recorder, max_image_bytes: u64) -> Self {
        Self { disk, store, max_image_bytes, real: HashMap::new(), sources: HashMap::new(), planned: BTreeMap::new() }
    }

    pub fn restart(&mut self) {
        self.planned.clear();
    }

    /// The error is a reason, in words for the person.
    pub fn state(&mut self, path: &Path) -> Result<State, String> {
        if let Some(state) = self.planned.get(path).or(self.real.get(path)) {
            return Ok(*state);
        }
        let unreadable = |error| format!("It can't be read: {error}.");
        let state = self.disk.state(path).map_err(unreadable)?;
        if let Some(hash) = state.hash()
            && self.disk.entry(path).map_err(unreadable)?.is_some_and(|entry| entry.bytes <= self.max_image_bytes)
        {
            self.sources.insert(hash, path.to_owned());
        }
        self.real.insert(path.to_owned(), state);
        Ok(state)
    }

    pub fn is_empty(&self, folder: &Path) -> bool {
        let later = self.planned.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        let mut planned = later.take_while(|(path, _)| path.starts_with(folder));
        // A folder that can't be listed is either only planned, or will refuse to be removed.
        let real = self.disk.list(folder).unwrap_or_default();
        planned.all(|(_, state)| *state == State::Absent)
            && real.iter().all(|entry| self.planned.contains_key(&folder.join(&entry.name)))
    }

    pub fn apply(&mut self, op: &Op) {
        if let Op::Move { from, .. } = op {
            self.planned.insert(from.clone(), State::Absent);
        }
        let (path, state) = op.result();
        self.planned.insert(path.to_owned(), state);
    }

    /// Whether the journal has, or can be given, all that it takes to make `state` again.
    pub fn can_make(&self, state: State) -> bool {
        state.hash().is_none_or(|hash| self.sources.contains_key(&hash) || self.store.has_blob(hash).unwrap_or(false))
    }

    /// The conversation's change sets that changed this path.
    pub fn sets_changing(&self, path: &Path) -> Result<Vec<Set>, String> {
        self.store
            .sets(SetFilter::Changing(path.to_owned()))
            .map_err(|error| format!("Its history can't be read: {error}"))
    }

    /// Each file that was looked at, as it is on the disk.
    pub fn seen(&self) -> impl Iterator<Item = (PathBuf, State)> {
        self.real.iter().map(|(path, state)| (path.clone(), *state))
    }

    pub fn on_disk(&self, hash: &Hash) -> Option<Vec<u8>> {
        let (state, image) = self.disk.capture(self.sources.get(hash)?, self.max_image_bytes).ok()?;
        image.filter(|_| state.hash() == Some(*hash))
    }

    pub fn content(&self, state: State) -> Option<Vec<u8>> {
        match state {
            State::Absent => Some(Vec::new()),
            State::File { hash, .. } => self.on_disk(&hash).or_else(|| self.store.blob(hash).ok()?),
            State::Dir { .. } | State::Link { .. } | State::Special => None,
        }
    }
}
