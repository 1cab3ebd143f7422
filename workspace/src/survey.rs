//! Walks the workspace ahead of a shell command, for what it could change and what its jail must guard.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::WorkspaceError;
use crate::paths::shown;
use crate::summary::holders;
use crate::{Editor, Entry, Kind, is_shortage};

const MOST_ENTRIES: usize = 500_000;
/// Each mask is a mount, and the time that bubblewrap takes grows with the square of their number.
const MOST_MASKS: usize = 1000;
/// Folders that a tool can make again come last in the line for before-images.
const REBUILT: [&str; 6] = ["node_modules", "target", ".venv", "venv", "__pycache__", ".cache"];

/// How a jail must treat one place in the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    /// A protected file.
    HiddenFile,
    /// A protected folder.
    HiddenFolder,
    /// It may be read but not changed.
    ReadOnly,
    /// A folder that must keep its name, because that name protects something inside it.
    Pinned,
}

impl Editor {
    /// Everything that a command could change, in the order in which it deserves a before-image, and the masks.
    #[expect(clippy::type_complexity, reason = "two plain collections")]
    pub(crate) fn survey(&self) -> Result<(Vec<(PathBuf, Entry)>, BTreeMap<PathBuf, Mask>), WorkspaceError> {
        let (policy, mut entries, mut masks) = (self.policy(), Vec::new(), BTreeMap::new());
        let mut ahead = VecDeque::from([(PathBuf::new(), false)]);
        while let Some((folder, frozen)) = ahead.pop_front() {
            self.go_on()?;
            let listing = match self.disk.list(&folder) {
                Ok(listing) => listing,
                Err(error) if folder.as_os_str().is_empty() || is_shortage(&error) => {
                    return Err(self.failure(&folder, &error));
                }
                // What can't be listed can't be vouched for.
                Err(_) => {
                    masks.insert(folder, Mask::HiddenFolder);
                    continue;
                }
            };
            for entry in listing {
                let (path, is_folder) = (folder.join(&entry.name), entry.kind == Kind::Dir);
                let place = self.root().join(&path);
                // Nothing can be mounted on a link; what it points to is judged where it lies.
                let guarded = entry.kind != Kind::Link && policy.protection(&place, true).is_some();
                // A socket or a pipe would be a line to a process outside the jail.
                if entry.kind == Kind::Special || guarded && policy.protection(&place, false).is_some() {
                    masks.insert(path, if is_folder { Mask::HiddenFolder } else { Mask::HiddenFile });
                    continue;
                }
                let freezes = !frozen && guarded && !policy.own_files.iter().any(|own| own.starts_with(&place));
                if is_folder && !path.ends_with(".git/objects") {
                    ahead.push_back((path.clone(), frozen || freezes));
                }
                if freezes {
                    masks.insert(path, Mask::ReadOnly);
                } else if !frozen {
                    entries.push((path, entry));
                }
            }
            check_count(&masks)?;
            if entries.len() > MOST_ENTRIES {
                return Err(WorkspaceError::Refused(format!(
                    "The workspace has more than {MOST_ENTRIES} entries, too many to watch for changes. \
                     Use the file tools, or a smaller workspace."
                )));
            }
        }
        let free = |folder: &&Path| {
            !folder.as_os_str().is_empty() && !folder.ancestors().any(|above| masks.contains_key(above))
        };
        let pinned: Vec<_> =
            holders(masks.keys().map(PathBuf::as_path)).into_iter().filter(free).map(Path::to_owned).collect();
        masks.extend(pinned.into_iter().map(|folder| (folder, Mask::Pinned)));
        check_count(&masks)?;
        entries.sort_by_cached_key(|(path, entry)| {
            (path.iter().any(|part| REBUILT.iter().any(|name| part == *name)), entry.bytes)
        });
        Ok((entries, masks))
    }
}

fn check_count(masks: &BTreeMap<PathBuf, Mask>) -> Result<(), WorkspaceError> {
    if masks.len() <= MOST_MASKS {
        return Ok(());
    }
    let mut counts = BTreeMap::<&Path, usize>::new();
    for folder in masks.keys().flat_map(|path| path.ancestors().skip(1)) {
        *counts.entry(folder).or_default() += 1;
    }
    // Folders that hold more than half lie one inside another, so the last is the deepest.
    let crowded = counts.into_iter().rfind(|(_, count)| *count > masks.len() / 2).map(|(folder, _)| folder);
    let place = match crowded.filter(|folder| !folder.as_os_str().is_empty()) {
        Some(folder) => format!(" Most are under {}.", shown(folder)),
        None => String::new(),
    };
    Err(WorkspaceError::Refused(format!(
        "The workspace has more than {MOST_MASKS} protected files and folders, too many to guard from a command.{place} \
         Use the file tools, or ask the person to move them out, or into one folder that gate.protected names, which \
         then counts as one."
    )))
}
