//! Which paths a command must not wipe unasked.

use std::path::Path;

use globset::GlobBuilder;

use super::{Alarm, Shell, UNKNOWN};

const HOMES: [&str; 2] = ["/home", "/Users"];
const SYSTEM: [&str; 14] = [
    "/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/opt", "/sbin", "/usr", "/usr/bin", "/usr/lib", "/var",
    "/Library", "/System",
];
const DISKS: [&str; 13] =
    ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "md", "dm-", "mapper/", "loop", "root"];
/// Compiling a glob costs about as much as reading this many bytes.
const GLOB_COST: usize = 2_000;

impl Shell {
    /// Judges the removal of a path and all that is under it.
    pub(super) fn remove(&mut self, operand: &str) -> Result<(), Alarm> {
        if operand.is_empty() {
            return Ok(());
        }
        let path = self.emptied(operand)?;
        if path.rsplit('/').next() == Some(UNKNOWN) {
            return Err(Alarm::Unchecked("it removes a folder that is only known once it has started"));
        }
        self.lock_out(operand)?;
        let workspace = [self.workspace.clone()];
        if self.reaches(&path, &workspace)? { Err(Alarm::Wipes("the workspace".to_owned())) } else { Ok(()) }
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

    /// Judges writing over a file.
    pub(super) fn overwrite(&mut self, operand: &str) -> Result<(), Alarm> {
        let path = self.absolute(operand);
        self.budget.spend(path.len())?;
        let is_disk = |device: &str| device.starts_with(['*', '\0']) || DISKS.iter().any(|it| device.starts_with(it));
        if path.strip_prefix("/dev/").is_some_and(is_disk) { Err(Alarm::Wipes("a disk".to_owned())) } else { Ok(()) }
    }

    /// Resolved by its text alone: links aren't followed.
    pub(super) fn absolute(&self, operand: &str) -> String {
        let folder = if operand.starts_with('/') { String::new() } else { self.variable("PWD") };
        let mut parts = Vec::new();
        for part in folder.split('/').chain(operand.split('/')) {
            match part {
                "" | "." => {}
                ".." if parts.last() == Some(&UNKNOWN) => {}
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
        if candidates.is_empty() || !path.contains(['*', '?', '[']) {
            return Ok(false);
        }
        self.budget.spend(GLOB_COST + 100 * path.len())?;
        // Braces are expanded already, and would nest in the glob.
        let glob = GlobBuilder::new(&path.replace(['{', '}'], "?")).literal_separator(true).build();
        Ok(glob.map(|glob| glob.compile_matcher()).is_ok_and(|glob| candidates.iter().any(|it| glob.is_match(it))))
    }
}
