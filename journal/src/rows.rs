//! How values are laid out in rows, which is the same in every back end. This is a stored format.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::changes::{Hash, Op, State, Status, hash};
use crate::json::from_bytes;
use crate::replay::Replay;
use crate::{JobId, JournalError, Page, Result, StoredRecord};

pub const RUN: &str = "run";
pub const CALL: &str = "call";

/// The kinds of file, as in `st_mode`.
const FILE: u32 = 0o100_000;
const DIR: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const SPECIAL: u32 = 0o010_000;
/// In the order of their stored numbers.
const STATUSES: [Status; 3] = [Status::Pending, Status::Applied, Status::Undone];

pub fn kind(job: &JobId) -> &'static str {
    match job {
        JobId::Run(_) => RUN,
        JobId::Call(_) => CALL,
    }
}

pub fn job_id(kind: &str, id: String) -> JobId {
    if kind == RUN { JobId::Run(id.into()) } else { JobId::Call(id.into()) }
}

/// The record that should be number `wanted`.
pub fn record(wanted: u64, seq: i64, at: i64, body: &[u8]) -> Result<StoredRecord> {
    let what = || format!("event {wanted}");
    if seq as u64 != wanted {
        return Err(JournalError::DamagedRecord { what: what(), why: "it is missing".into() });
    }
    Ok(StoredRecord { seq: wanted, at: at as u64, record: from_bytes(body, what)? })
}

/// Adds the next row of a replay record, whose first is its header.
pub fn add_part(replay: &mut Option<Replay>, position: i64, checksum: &[u8], body: &[u8]) -> Result<()> {
    let (wanted, what) = (replay.as_ref().map_or(0, |replay| replay.parts.len() + 1), || "its record".to_owned());
    if position != wanted as i64 {
        return Err(JournalError::DamagedRecord { what: what(), why: format!("part {wanted} is missing") });
    }
    if checksum != hash(body) {
        return Err(JournalError::DamagedRecord { what: what(), why: format!("part {wanted} fails its checksum") });
    }
    match replay {
        None => *replay = Some(Replay { header: from_bytes(body, what)?, parts: Vec::new() }),
        Some(replay) => replay.parts.push(from_bytes(body, what)?),
    }
    Ok(())
}

/// Fills a page from `next`, which gives each item with its size. Also says whether any is left.
/// A bad item ends the page, and is an error only at its start.
pub fn page<T>(page: Page, mut next: impl FnMut() -> Result<Option<(usize, Result<T>)>>) -> Result<(Vec<T>, bool)> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    while let Some((size, item)) = next()? {
        bytes += size;
        if !items.is_empty() && (items.len() >= page.count || bytes > page.bytes || item.is_err()) {
            return Ok((items, true));
        }
        items.push(item?);
    }
    Ok((items, false))
}

/// A step's path, where it was moved from, and the states before and after it.
pub fn op_columns(op: &Op) -> (&[u8], Option<&[u8]>, State, State) {
    match op {
        Op::Put { path, before, after } => (bytes(path), None, *before, *after),
        Op::Move { from, to, state } => (bytes(to), Some(bytes(from)), State::Absent, *state),
    }
}

pub fn op(to: Vec<u8>, from: Option<Vec<u8>>, before: State, after: State) -> Op {
    match from {
        Some(from) => Op::Move { from: path(from), to: path(to), state: after },
        None => Op::Put { path: path(to), before, after },
    }
}

pub fn number(status: Status) -> i64 {
    STATUSES.iter().take_while(|earlier| **earlier != status).count() as i64
}

pub fn status(number: i64) -> Status {
    STATUSES.get(number as usize).copied().unwrap_or(Status::Undone)
}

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

/// The place itself, and the bounds between which those under it sort. Without `below` nothing is between them.
pub fn places(place: &Path, below: bool) -> [Vec<u8>; 3] {
    let first = place.join("").into_os_string().into_vec();
    // '0' is the byte after '/'.
    let end = if below { [&first[..first.len() - 1], b"0"].concat() } else { first.clone() };
    [bytes(place).to_vec(), first, end]
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}
