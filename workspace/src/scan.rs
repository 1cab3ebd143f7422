//! Records what a shell command changes, by comparing the workspace before and after it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use sluicegate_journal::changes::{Edit, Hash, NewSet, Op, Scan, Seen, SetId, State};
use sluicegate_journal::{Durability, JournalError, now};

use crate::WorkspaceError;
use crate::disk::{Disk, is_shortage};
use crate::editor::unrecorded;
use crate::recorder::Recorder;
use crate::view::replaced;
use crate::{Editor, Entry, Exposure, Kind, Mask};

/// Before-images for one command. Files past this are still watched, but their changes can't be undone.
const MOST_KEPT: u64 = 256 << 20;
const BATCH_BYTES: usize = 8 << 20;

/// The stamps and hashes of the last scan, so that an unchanged file is not read again.
pub(crate) type Known = HashMap<PathBuf, (i64, Hash)>;

/// A command's change set, open while the command runs.
pub struct Watch<'a> {
    editor: &'a Editor,
    set: SetId,
    before: Scan,
    masks: BTreeMap<PathBuf, Mask>,
}

impl Editor {
    /// Saves the workspace's before-images, ahead of a command that may read or change any of it.
    pub fn watch(&self) -> Result<Watch<'_>, WorkspaceError> {
        let recorder = &self.access.recorder;
        let (entries, masks) = self.survey()?;
        let identity = self.disk.identity().map_err(|error| self.failure(Path::new(""), &error))?;
        self.access.note_below(&self.disk, self.root());
        self.access.note_saved_mail(entries.iter().map(|(path, _)| self.root().join(path)));
        // The set comes first: while it is open, no image is dropped as unused.
        let set = NewSet { scan: Some(self.access.exposure() != Exposure::NONE), ..self.access.new_set() };
        let (set, _) = recorder.begin(set, Durability::ProcessDeath).map_err(unrecorded)?;
        let saved = self.keep(entries).and_then(|mut before| {
            let left_out = masks.iter().filter(|(_, mask)| **mask != Mask::Pinned);
            before.extend(left_out.map(|(path, _)| (path.clone(), Seen { state: State::Absent, stamp: None })));
            // The root's own row tells a finished scan of an empty workspace from one that never finished.
            // Its stamp says which folder was scanned.
            before.insert(PathBuf::new(), Seen { state: State::Dir { mode: 0 }, stamp: Some(identity) });
            recorder.edit([Edit::SaveScan(set, before.clone())], Durability::PowerCut).map_err(unrecorded)?;
            Ok(before)
        });
        let give_up = || recorder.edit([Edit::EndScan { set, whole: true, ops: Vec::new() }], Durability::ProcessDeath);
        let before = saved.inspect_err(|_| drop(give_up()))?;
        Ok(Watch { editor: self, set, before, masks })
    }

    fn keep(&self, entries: Vec<(PathBuf, Entry)>) -> Result<Scan, WorkspaceError> {
        let (workspace, recorder) = (self.workspace(), &self.access.recorder);
        let (mut known, settled) = (Known::new(), now() as i64 / 1000 - 2);
        let earlier = std::mem::take(&mut *workspace.known.lock());
        let (mut scan, mut room, mut batch, mut batched) = (Scan::new(), MOST_KEPT, Vec::new(), 0);
        let save = |batch: Vec<Edit>| recorder.edit(batch, Durability::ProcessDeath).map_err(unrecorded);
        let kept = recorder.stored(earlier.values().map(|(_, hash)| *hash)).unwrap_or_default();
        for (path, entry) in entries {
            self.go_on()?;
            let mut seen = Seen { state: unread(&entry), stamp: Some(entry.stamp) };
            if entry.kind != Kind::Dir && entry.bytes <= room.min(workspace.max_image_bytes) {
                room -= entry.bytes;
                if let Some(&(_, hash)) = earlier.get(&path).filter(|it| it.0 == entry.stamp && kept.contains(&it.1)) {
                    seen.state = State::File { hash, mode: entry.mode };
                } else if let Some((state, image)) = self.image(&path)? {
                    seen = Seen { state, stamp: seen.stamp.filter(|_| entry.touched < settled) };
                    batched += image.len();
                    batch.extend(state.hash().map(|hash| Edit::KeepBlob(hash, image)));
                }
                if let (State::File { hash, .. }, Some(stamp)) = (seen.state, seen.stamp) {
                    known.insert(path.clone(), (stamp, hash));
                }
            }
            scan.insert(path, seen);
            if batched > BATCH_BYTES {
                save(std::mem::take(&mut batch))?;
                batched = 0;
            }
        }
        save(batch)?;
        *workspace.known.lock() = known;
        Ok(scan)
    }

    /// `None` for a file that can't be read or has grown too large.
    fn image(&self, path: &Path) -> Result<Option<(State, Vec<u8>)>, WorkspaceError> {
        match self.disk.capture(path, self.workspace().max_image_bytes) {
            Ok((state, image)) => Ok(image.map(|image| (state, image))),
            Err(error) if is_shortage(&error) => Err(self.failure(path, &error)),
            Err(_) => Ok(None),
        }
    }
}

impl Watch<'_> {
    /// The places that the jail must guard, relative to the workspace, each folder before what it holds.
    pub fn masks(&self) -> impl Iterator<Item = (&Path, Mask)> {
        self.masks.iter().map(|(path, mask)| (path.as_path(), *mask))
    }

    /// Records what the command changed. Call it once every process of the command has ended.
    pub fn finish(self) -> Result<(), WorkspaceError> {
        let (workspace, access) = (self.editor.workspace(), &self.editor.access);
        let ops =
            close(&access.recorder, &self.editor.disk, &workspace.root, self.set, &self.before, access.exposure());
        let failed =
            |error| WorkspaceError::Failed(format!("The command ran, but its changes are not recorded: {error}"));
        access.taken.lock().extend(ops.map_err(failed)?.ok_or_else(replaced)?);
        Ok(())
    }
}

/// Compares the disk with `before`, and makes the difference the steps of `set`.
/// If the folder has left its path the set gets none, since Undo would replay them on another, and this gives `None`.
pub(crate) fn close(
    recorder: &Recorder,
    disk: &Disk,
    root: &Path,
    set: SetId,
    before: &Scan,
    exposure: Exposure,
) -> Result<Option<Vec<Op>>, JournalError> {
    let (ops, seen_all) = if before.is_empty() { (Vec::new(), true) } else { difference(disk, before) };
    let is_there = !disk.has_left(root);
    let replaced: HashSet<_> = ops.iter().filter_map(|op| op.reversed().result().1.hash()).collect();
    let whole = is_there && seen_all && recorder.stored(replaced.iter().copied())? == replaced;
    let marks = ops.iter().flat_map(|op| exposure.marks_for(root, op));
    let steps = if is_there { ops.clone() } else { Vec::new() };
    recorder.edit(marks.chain([Edit::EndScan { set, whole, ops: steps }]), Durability::PowerCut)?;
    Ok(is_there.then_some(ops))
}

/// Whether `scan` is known to be of another folder than this one.
pub(crate) fn is_of_another(scan: &Scan, disk: &Disk) -> bool {
    let scanned = scan.get(Path::new("")).and_then(|root| root.stamp);
    scanned.zip(disk.identity().ok()).is_some_and(|(scanned, now)| scanned != now)
}

/// The steps from `before` to the disk, and whether all of the disk could be seen.
fn difference(disk: &Disk, before: &Scan) -> (Vec<Op>, bool) {
    let (mut after, mut unlisted, mut ahead) = (BTreeMap::new(), Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = ahead.pop() {
        for entry in disk.list(&folder).inspect_err(|_| unlisted.push(folder.clone())).unwrap_or_default() {
            let path = folder.join(&entry.name);
            let state = match before.get(&path) {
                Some(seen) if seen.state == State::Absent => continue,
                Some(seen) if entry.kind != Kind::Dir && seen.stamp == Some(entry.stamp) => seen.state,
                _ => disk.state(&path).unwrap_or_else(|_| unread(&entry)),
            };
            ahead.extend(state.is_dir().then(|| path.clone()));
            after.insert(path, state);
        }
    }
    let mut ops = Vec::new();
    // Removals go deepest first and the rest shallowest first, so that each step is possible in either direction.
    for (path, Seen { state, .. }) in before.iter().rev() {
        let gone = match after.get(path) {
            Some(now) => now.is_dir() != state.is_dir(),
            None => path.parent().is_some() && !unlisted.iter().any(|folder| path.starts_with(folder)),
        };
        ops.extend((gone && *state != State::Absent).then(|| Op::put(path, *state, State::Absent)));
    }
    for (path, now) in after {
        let was = before.get(&path).map(|seen| seen.state).filter(|was| was.is_dir() == now.is_dir());
        ops.extend((was != Some(now)).then(|| Op::put(&path, was.unwrap_or(State::Absent), now)));
    }
    (ops, unlisted.is_empty())
}

fn unread(entry: &Entry) -> State {
    match entry.kind {
        Kind::File => State::File { hash: entry.fingerprint(), mode: entry.mode },
        Kind::Link => State::Link { hash: entry.fingerprint() },
        Kind::Dir => State::Dir { mode: entry.mode },
        Kind::Special => State::Special,
    }
}
