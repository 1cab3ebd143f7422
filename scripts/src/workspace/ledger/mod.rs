//! The workspace's tables in the journal. This file has the change sets and their steps.

mod columns;
mod images;
mod marks;
mod scans;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Params, Result, Row, Transaction, params};
use sluicegate_protocol::{CallId, ConversationId, FileChange, RunId};

use self::columns::{bytes, mode, path, state};
pub(super) use self::images::{has_image, image, keep_image};
pub(super) use self::marks::{mark, marked_below, marks};
pub(super) use self::scans::{end_scan, save_scan, scan};
use super::Caller;
use super::change::{Op, State, summary};
use crate::journal::now;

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
