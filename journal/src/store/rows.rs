//! How values are laid out in rows. This is a stored format.

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::changes::{Op, State, Status};
use crate::sql::Row;
use crate::{JobId, Result};

const RUN: &str = "run";
const CALL: &str = "call";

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

/// How much one read returns. It always has room for one item.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub count: usize,
    pub bytes: usize,
}

/// A query for at most `$1` rows of `source`, and of those only the first that starts past `$2` bytes.
pub fn paged(columns: &str, source: &str, key: &str) -> String {
    format!(
        "SELECT {columns} FROM {source} AND {key} <= (
            SELECT max({key}) FROM (
                SELECT {key}, sum(size) OVER (ORDER BY {key}) - size AS earlier
                FROM (SELECT {key}, octet_length(body) AS size FROM {source} ORDER BY {key} LIMIT $1) AS sizes
            ) AS sums WHERE earlier <= $2
        ) ORDER BY {key}"
    )
}

impl Page {
    /// Reads rows whose first column is their body, and says whether any is left. A bad one ends the page, and is an
    /// error only at its start.
    pub(super) fn fill<T>(self, rows: &[Row], mut read: impl FnMut(&Row) -> Result<T>) -> Result<(Vec<T>, bool)> {
        let mut items = Vec::new();
        let mut bytes = 0;
        for row in rows {
            bytes += row.get::<&[u8]>(0)?.len();
            let item = read(row);
            if !items.is_empty() && (items.len() >= self.count || bytes > self.bytes || item.is_err()) {
                return Ok((items, true));
            }
            items.push(item?);
        }
        Ok((items, false))
    }
}

/// A step's path, where it was moved from, and the states before and after it.
pub fn op_columns(op: &Op) -> (&[u8], Option<&[u8]>, State, State) {
    match op {
        Op::Put { path, before, after } => (bytes(path), None, *before, *after),
        Op::Move { from, to, state } => (bytes(to), Some(bytes(from)), State::Absent, *state),
    }
}

pub fn op(to: &[u8], from: Option<&[u8]>, before: State, after: State) -> Op {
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

/// From a mode, and the hash in the next column.
pub fn state(row: &Row, index: usize) -> Result<State> {
    let mode = row.get::<i64>(index)? as u32;
    Ok(match (mode & !0o777, row.get(index + 1)?) {
        (0, _) => State::Absent,
        (FILE, Some(hash)) => State::File { hash, mode: mode & 0o777 },
        (DIR, _) => State::Dir { mode: mode & 0o777 },
        (LINK, Some(hash)) => State::Link { hash },
        _ => State::Special,
    })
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

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
