//! How paths and the states of files are stored.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::workspace::change::{Hash, State};

const FILE: u32 = 0o100_000;
const DIR: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const SPECIAL: u32 = 0o010_000;

pub fn mode(state: State) -> u32 {
    match state {
        State::Absent => 0,
        State::File { mode, .. } => FILE | mode,
        State::Dir { mode } => DIR | mode,
        State::Link { .. } => LINK,
        State::Special => SPECIAL,
    }
}

pub fn state(mode: u32, hash: Option<Hash>) -> State {
    match (mode & !0o777, hash) {
        (0, _) => State::Absent,
        (FILE, Some(hash)) => State::File { hash, mode: mode & 0o777 },
        (DIR, _) => State::Dir { mode: mode & 0o777 },
        (LINK, Some(hash)) => State::Link { hash },
        _ => State::Special,
    }
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}
