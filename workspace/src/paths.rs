//! Turns a path as a script wrote it into the places that it names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Linux's limits on a path's length and on the links in it.
pub(crate) const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 40;

/// What resolving needs to know of the files. Its paths are absolute.
pub(crate) trait Lookup {
    /// Where a link leads.
    fn target(&self, place: &Path) -> Option<PathBuf>;

    /// The name that is on disk, if the last one of `place` is only another spelling of it.
    fn real_name(&self, _place: &Path) -> Option<String> {
        None
    }
}

/// The disk as any other program sees it.
struct System;

impl Lookup for System {
    fn target(&self, place: &Path) -> Option<PathBuf> {
        place.read_link().ok()
    }
}

/// The absolute place that `path` names with its last link unfollowed and then, if that differs, followed.
/// It need not exist.
pub fn resolve(path: &str, base: Option<&Path>, home: Option<&Path>) -> Vec<PathBuf> {
    resolve_by(path, base, home, &System)
}

/// The same, among the files that `lookup` sees.
pub(crate) fn resolve_by(path: &str, base: Option<&Path>, home: Option<&Path>, lookup: &dyn Lookup) -> Vec<PathBuf> {
    let written = match (Path::new(path).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.unwrap_or(Path::new("/")).join(path),
    };
    let mut places = vec![walk(&written, false, lookup), walk(&written, true, lookup)];
    places.dedup();
    places
}

/// A path in the workspace as people and scripts see it.
pub(crate) fn shown(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.to_string_lossy().into_owned() }
}

fn walk(path: &Path, follow_last: bool, lookup: &dyn Lookup) -> PathBuf {
    let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let (mut ahead, mut place, mut links) = (parts(path), PathBuf::from("/"), 0);
    while let Some(part) = ahead.pop() {
        if part == ".." {
            place.pop();
        } else if part != "." {
            place.push(part);
            if place.as_os_str().len() <= LONGEST_PATH
                && let Some(name) = lookup.real_name(&place)
            {
                place.set_file_name(name);
            }
            let follow = (follow_last || !ahead.is_empty()) && links < MOST_LINKS;
            if follow
                && place.as_os_str().len() <= LONGEST_PATH
                && let Some(target) = lookup.target(&place)
            {
                links += 1;
                place.pop();
                ahead.extend(parts(&target));
            }
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_resolve_as_the_kernel_would() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("deep")).unwrap();
        symlink(root.join("missing"), root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let places = |path| resolve(path, Some(&root), Some(&root.join("a")));
        assert_eq!(places("deep/../new/./x"), [root.join("a/new/x")]);
        assert_eq!(places("nothing/../deep/x"), [root.join("a/b/x")]);
        assert_eq!(places("dangling"), [root.join("dangling"), root.join("missing")]);
        assert_eq!(places("loop"), [root.join("loop")]);
        assert_eq!(places("~/b"), [root.join("a/b")]);
        assert_eq!(places("~b"), [root.join("~b")]);
    }
}
