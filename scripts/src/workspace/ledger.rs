//! The workspace's tables in the journal: change sets, their steps, images and taint marks.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Params, Result, Row, Transaction, params};
use sluicegate_protocol::{CallId, ConversationId, FileChange, RunId};

use super::Caller;
use super::change::{Hash, Op, State, hash, summary};
use super::scan::{Scan, Seen};
use crate::journal::now;

const FILE: u32 = 0o100_000;
const DIR: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const SPECIAL: u32 = 0o010_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// Recorded, and perhaps taken.
    Pending = 0,
    Applied = 1,
    Undone = 2,
}

/// The changes of one call.
pub(super) struct Set {
    pub id: i64,

    pub call: CallId,
    pub root: PathBuf,
    pub whole: bool,
    /// Set while a command runs: whether what it writes gets marked.
    pub scan: Option<bool>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub id: i64,
    pub position: i64,
    pub status: Status,
    pub op: Op,
}

/// When the conversation last changed a file, or undid a change, in epoch milliseconds.
pub fn newest_change(db: &Connection, conversation: &ConversationId) -> Result<Option<u64>> {
    let sql = "SELECT max(at) FROM change_sets WHERE conversation = ?";
    Ok(db.query_row(sql, [conversation.as_str()], |row| row.get::<_, Option<i64>>(0))?.map(|at| at as u64))
}

/// What one call did to the workspace.
pub fn changes_of(db: &Connection, conversation: &ConversationId, call: &CallId) -> Result<Vec<FileChange>> {
    Ok(sets_of_call(db, conversation, call)?.iter().flat_map(|set| summary(&set.ops())).collect())
}

/// Drops a conversation's change sets and the images that nothing else needs. Marks belong to files, so they stay.
pub fn forget(db: &Transaction, conversation: &ConversationId) -> Result<()> {
    let id = [conversation.as_str()];
    for table in ["change_steps", "scanned_files"] {
        let sets = "SELECT id FROM change_sets WHERE conversation = ?";
        db.execute(&format!("DELETE FROM {table} WHERE change_set IN ({sets})"), id)?;
    }
    if db.execute("DELETE FROM change_sets WHERE conversation = ?", id)? > 0 {
        // A command that is running may yet need any image.
        db.execute(
            "DELETE FROM images WHERE NOT EXISTS (SELECT 1 FROM change_sets WHERE scan IS NOT NULL) AND hash NOT IN (
                SELECT before_hash FROM change_steps WHERE before_hash IS NOT NULL
                UNION SELECT after_hash FROM change_steps WHERE after_hash IS NOT NULL)",
            [],
        )?;
    }
    Ok(())
}

impl Set {
    pub fn ops(&self) -> Vec<Op> {
        self.steps.iter().map(|step| step.op.clone()).collect()
    }
}

pub(super) fn add_set(db: &Connection, caller: &Caller, root: &Path, whole: bool, scan: Option<bool>) -> Result<i64> {
    let (conversation, run) = (caller.conversation.as_str(), caller.run.as_ref().map(RunId::as_str));
    db.prepare_cached("INSERT INTO change_sets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?.insert(params![
        conversation,
        run,
        caller.call.as_str(),
        bytes(root),
        now() as i64,
        whole,
        scan
    ])
}

pub(super) fn save_scan(db: &Connection, set: i64, scan: &Scan) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO scanned_files VALUES (?, ?, ?, ?, ?)")?;
    scan.iter().try_for_each(|(path, seen)| {
        insert.execute(params![set, bytes(path), mode(seen.state), seen.state.hash(), seen.stamp]).map(drop)
    })
}

pub(super) fn scan(db: &Connection, set: i64) -> Result<Scan> {
    let seen = |row: &Row| Ok((path(row.get(0)?), Seen { state: state(row.get(1)?, row.get(2)?), stamp: row.get(3)? }));
    db.prepare("SELECT path, mode, hash, stamp FROM scanned_files WHERE change_set = ?")?
        .query_map([set], seen)?
        .collect()
}

pub(super) fn end_scan(db: &Connection, set: i64, whole: bool) -> Result<()> {
    db.execute("DELETE FROM scanned_files WHERE change_set = ?", [set])?;
    db.execute("UPDATE change_sets SET scan = NULL, whole = ? WHERE id = ?", params![whole, set]).map(drop)
}

/// Restarts the time for which the set's images are kept.
pub(super) fn touch(db: &Connection, set: i64) -> Result<()> {
    db.prepare_cached("UPDATE change_sets SET at = ? WHERE id = ?")?.execute([now() as i64, set]).map(drop)
}

/// Returns the steps' ids. Positions leave room for the steps that a forced Undo adds on either side.
pub(super) fn add_steps(db: &Connection, set: i64, ops: &[Op], status: Status) -> Result<Vec<i64>> {
    (0..).zip(ops).map(|(index, op)| save_step(db, None, set, 3 * index, status, op)).collect()
}

/// Adds a step or, given its id, replaces it.
pub(super) fn save_step(db: &Connection, id: Option<i64>, set: i64, at: i64, status: Status, op: &Op) -> Result<i64> {
    let (path, from, before, after) = match op {
        Op::Put { path, before, after } => (path, None, *before, *after),
        Op::Move { from, to, state } => (to, Some(bytes(from)), State::Absent, *state),
    };
    let (before, after) = ((mode(before), before.hash()), (mode(after), after.hash()));
    db.prepare_cached("INSERT OR REPLACE INTO change_steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.insert(params![
        id,
        set,
        at,
        status as i64,
        bytes(path),
        from,
        before.0,
        before.1,
        after.0,
        after.1
    ])
}

/// Sets a step's status or, with `None`, drops a step that never happened.
pub(super) fn settle(db: &Connection, step: i64, status: Option<Status>) -> Result<()> {
    match status {
        Some(status) => {
            db.prepare_cached("UPDATE change_steps SET status = ? WHERE id = ?")?.execute([status as i64, step])
        }
        None => db.prepare_cached("DELETE FROM change_steps WHERE id = ?")?.execute([step]),
    }
    .map(drop)
}

pub(super) fn sets_of_call(db: &Connection, conversation: &ConversationId, call: &CallId) -> Result<Vec<Set>> {
    sets(db, "call = ?", [conversation.as_str(), call.as_str()])
}

pub(super) fn sets_of_run(db: &Connection, conversation: &ConversationId, run: &RunId) -> Result<Vec<Set>> {
    sets(db, "run = ?", [conversation.as_str(), run.as_str()])
}

pub(super) fn unsettled_sets(db: &Connection, conversation: &ConversationId) -> Result<Vec<Set>> {
    let pending = "SELECT 1 FROM change_steps WHERE change_set = change_sets.id AND status = 0";
    sets(db, &format!("(scan IS NOT NULL OR EXISTS ({pending}))"), [conversation.as_str()])
}

pub(super) fn keep_image(db: &Connection, hash: &Hash, content: &[u8]) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO images VALUES (?, ?)")?.execute(params![hash, content]).map(drop)
}

pub(super) fn has_image(db: &Connection, hash: &Hash) -> Result<bool> {
    db.prepare_cached("SELECT 1 FROM images WHERE hash = ?")?.exists([hash])
}

/// `None` also for an image that is damaged.
pub(super) fn image(db: &Connection, name: &Hash) -> Result<Option<Vec<u8>>> {
    let mut select = db.prepare_cached("SELECT content FROM images WHERE hash = ?")?;
    Ok(select.query_row([name], |row| row.get::<_, Vec<u8>>(0)).optional()?.filter(|content| hash(content) == *name))
}

/// Marks this content at this absolute path. Older marks stay, since Undo may bring their content back.
pub(super) fn mark(db: &Connection, place: &Path, hash: &Hash) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO file_marks VALUES (?, ?)")?.execute(params![bytes(place), hash]).map(drop)
}

pub(super) fn marks(db: &Connection, place: &Path) -> Result<Vec<Hash>> {
    db.prepare_cached("SELECT hash FROM file_marks WHERE place = ?")?
        .query_map([bytes(place)], |row| row.get(0))?
        .collect()
}

pub(super) fn marked_below(db: &Connection, folder: &Path) -> Result<Vec<PathBuf>> {
    let first = folder.join("").into_os_string().into_vec();
    // '0' is the byte after '/'.
    let end = [&first[..first.len() - 1], b"0"].concat();
    let mut select = db.prepare_cached("SELECT DISTINCT place FROM file_marks WHERE place > ? AND place < ?")?;
    select.query_map([first, end], |row| row.get(0).map(path))?.collect()
}

fn sets(db: &Connection, filter: &str, values: impl Params) -> Result<Vec<Set>> {
    let sql =
        format!("SELECT id, call, root, whole, scan FROM change_sets WHERE conversation = ? AND {filter} ORDER BY id");
    let mut steps = db.prepare_cached("SELECT * FROM change_steps WHERE change_set = ? ORDER BY position, id")?;
    let set = |row: &Row| {
        let id = row.get(0)?;
        Ok(Set {
            id,
            call: row.get::<_, String>(1)?.into(),
            root: path(row.get(2)?),
            whole: row.get(3)?,
            scan: row.get(4)?,
            steps: steps.query_map([id], step)?.collect::<Result<_>>()?,
        })
    };
    db.prepare_cached(&sql)?.query_map(values, set)?.collect()
}

fn step(row: &Row) -> Result<Step> {
    let (to, before, after) = (path(row.get(4)?), state(row.get(6)?, row.get(7)?), state(row.get(8)?, row.get(9)?));
    let status = match row.get(3)? {
        0 => Status::Pending,
        1 => Status::Applied,
        _ => Status::Undone,
    };
    let op = match row.get::<_, Option<Vec<u8>>>(5)? {
        Some(from) => Op::Move { from: path(from), to, state: after },
        None => Op::Put { path: to, before, after },
    };
    Ok(Step { id: row.get(0)?, position: row.get(2)?, status, op })
}

fn mode(state: State) -> u32 {
    match state {
        State::Absent => 0,
        State::File { mode, .. } => FILE | mode,
        State::Dir { mode } => DIR | mode,
        State::Link { .. } => LINK,
        State::Special => SPECIAL,
    }
}

fn state(mode: u32, hash: Option<Hash>) -> State {
    match (mode & !0o777, hash) {
        (0, _) => State::Absent,
        (FILE, Some(hash)) => State::File { hash, mode: mode & 0o777 },
        (DIR, _) => State::Dir { mode: mode & 0o777 },
        (LINK, Some(hash)) => State::Link { hash },
        _ => State::Special,
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}
