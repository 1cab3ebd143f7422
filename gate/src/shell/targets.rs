//! Which paths a command must not wipe unasked.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::state::FOLDER;
use super::{Alarm, DOWNLOADED, Shell, UNKNOWN, is_unknown};

/// As the last part of a path: every file under the folder, at any depth.
pub(super) const EVERYTHING_BELOW: &str = "**";
pub(super) const UNKNOWN_TARGET: Alarm = Alarm::Unchecked("its target is only known once it has started");

const HOMES: [&str; 2] = ["/home", "/Users"];
const SYSTEM: [&str; 14] = [
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/opt", "/sbin", "/usr", "/usr/bin", "/usr/lib", "/var",
    "/Library", "/System",
];
const DISKS: [&str; 13] =
    ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper/", "loop", "root"];
/// What is moved here is as good as lost.
pub(super) const SCRATCH: [&str; 4] = ["/dev", "/tmp", "/var/tmp", "/private/tmp"];
/// Compiling a glob costs about as much as reading this many bytes.
const GLOB_COST: usize = 2_000;

impl Shell {
    /// Judges the removal of a path and all that is under it.
    pub(super) fn remove(&mut self, operand: &str) -> Result<(), Alarm> {
        if operand.is_empty() {
            return Ok(());
        }
        let path = self.emptied(operand)?;
        if self.is_computed(operand)? {
            return Err(Alarm::Unchecked("it removes a folder that is only known once it has started"));
        }
        self.lock_out(operand)?;
        let workspace = [self.workspace.clone()];
        if self.reaches(&path, &workspace)? { Err(Alarm::Wipes("the workspace".to_owned())) } else { Ok(()) }
    }

    /// Judges moving a path to another place.
    pub(super) fn move_away(&mut self, source: &str, target: &str) -> Result<(), Alarm> {
        let target = self.absolute(target);
        let is_under = |folder: &str| Path::new(&target).starts_with(folder);
        let is_lost = SCRATCH.into_iter().any(is_under) && !is_under(&self.workspace);
        // Renaming what is unknown loses nothing, and nor does gathering the workspace's files elsewhere.
        let gathers = self.emptied(source)? == self.workspace && self.absolute(source) != self.workspace;
        if is_lost || !gathers && !self.is_computed(source)? { self.remove(source) } else { Ok(()) }
    }

    /// Whether a path might be any folder, for all that is known of it.
    pub(super) fn is_computed(&mut self, operand: &str) -> Result<bool, Alarm> {
        let path = self.emptied(operand)?.replace(DOWNLOADED, UNKNOWN);
        let Some((_, known)) = path.rsplit_once(UNKNOWN) else { return Ok(false) };
        let name = path.rsplit('/').next().unwrap_or_default();
        let mut own = [&self.workspace, &self.home].into_iter().flat_map(|it| Path::new(it).ancestors());
        Ok(is_unknown(&name.replace(['*', '?', '.'], ""))
            || known.strip_prefix('/').is_some_and(|end| own.any(|folder| folder.ends_with(end))))
    }

    pub(super) fn folders_that_matter(&self) -> BTreeSet<&Path> {
        let folders = [&self.workspace, &self.home, "/root"].into_iter().chain(SYSTEM);
        folders.flat_map(|folder| Path::new(folder).ancestors()).collect()
    }

    /// Judges a change to everything under a path that leaves the files there. The workspace can bear that.
    pub(super) fn lock_out(&mut self, operand: &str) -> Result<(), Alarm> {
        let path = self.emptied(operand)?;
        let is_a_home = Path::new(&path).parent().is_some_and(|parent| HOMES.iter().any(|it| parent == Path::new(it)));
        let homes = [&self.home, "/root", HOMES[0], HOMES[1]].map(str::to_owned);
        let what = if path == "/" {
            "the whole file system"
        } else if is_a_home || self.reaches(&path, &homes)? {
            "a home folder"
        } else if self.reaches(&path, &SYSTEM.map(str::to_owned))? {
            "a system folder"
        } else {
            return Ok(());
        };
        Err(Alarm::Wipes(what.to_owned()))
    }

    /// Judges the target of a program that is made for writing over disks.
    pub(super) fn destroy(&mut self, operand: &str) -> Result<(), Alarm> {
        if is_unknown(operand) { Err(UNKNOWN_TARGET) } else { self.overwrite(operand) }
    }

    /// Judges writing over a file.
    pub(super) fn overwrite(&mut self, operand: &str) -> Result<(), Alarm> {
        let path = self.absolute(operand);
        self.budget.spend(path.len())?;
        let is_disk = |device: &str| device.starts_with(['*', '\0']) || DISKS.iter().any(|it| device.starts_with(it));
        if path.strip_prefix("/dev/").is_some_and(is_disk) { Err(Alarm::Wipes("a disk".to_owned())) } else { Ok(()) }
    }

    /// Resolved by its text alone: links aren't followed.
    pub(super) fn absolute(&self, operand: &str) -> String {
        let folder = if operand.starts_with('/') { String::new() } else { self.state.get(FOLDER) };
        let mut parts = Vec::new();
        for part in folder.split('/').chain(operand.split('/')) {
            match part {
                "" | "." => {}
                // It could be any number of levels deep.
                ".." if parts.last().is_some_and(|last: &&str| is_unknown(last)) => {}
                ".." => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        format!("/{}", parts.join("/"))
    }

    /// The folder that is left empty: `a/*` comes to the same as `a`.
    fn emptied(&mut self, operand: &str) -> Result<String, Alarm> {
        let mut path = self.absolute(operand);
        self.budget.spend(path.len())?;
        let matches_all = |name: &str| {
            let is_wild = name.contains('*') && name.chars().all(|letter| "*?.[]!^".contains(letter));
            is_wild || name.starts_with("!(")
        };
        while let Some((folder, _)) = path.rsplit_once('/').filter(|(_, name)| matches_all(name)) {
            path.truncate(folder.len().max(1));
        }
        Ok(path)
    }

    /// Whether a path, which may be a glob, names one of these folders or a folder above one.
    fn reaches(&mut self, path: &str, folders: &[String]) -> Result<bool, Alarm> {
        let depth = Path::new(path).components().count();
        let candidates = folders.iter().flat_map(|folder| Path::new(folder).ancestors());
        let candidates: Vec<_> = candidates.filter(|folder| folder.components().count() == depth).collect();
        if candidates.contains(&Path::new(path)) {
            return Ok(true);
        }
        // A name that is partly known may end in anything. One that is all unknown is judged as computed.
        let part = |name: &str| if is_unknown(name) { name.to_owned() } else { name.replace(['\0', '\x01'], "*") };
        let pattern = path.split('/').map(part).collect::<Vec<_>>().join("/");
        if candidates.is_empty() || !pattern.contains(['*', '?', '[']) {
            return Ok(false);
        }
        Ok(self.glob(&pattern, true)?.is_some_and(|glob| candidates.iter().any(|it| glob.is_match(it))))
    }

    /// Whether one of `find`'s patterns matches.
    pub(super) fn matches(&mut self, pattern: &str, text: &str) -> Result<bool, Alarm> {
        let (start, end) = (pattern.split(['*', '?', '[']).next(), pattern.rsplit(['*', '?', ']']).next());
        let mut pieces = pattern.split(['*', '?']).filter(|_| !pattern.contains('['));
        // Most patterns are ruled out without compiling them.
        let may_match = text.starts_with(start.unwrap_or_default())
            && text.ends_with(end.unwrap_or_default())
            && pieces.all(|piece| text.contains(piece));
        Ok(may_match && self.glob(pattern, false)?.is_some_and(|glob| glob.is_match(text)))
    }

    fn glob(&mut self, pattern: &str, minds_slashes: bool) -> Result<Option<GlobMatcher>, Alarm> {
        self.budget.spend(GLOB_COST + 100 * pattern.len())?;
        // Braces are expanded already, and would nest in the glob.
        let glob = GlobBuilder::new(&pattern.replace(['{', '}'], "?")).literal_separator(minds_slashes).build();
        Ok(glob.ok().map(|glob| glob.compile_matcher()))
    }
}
