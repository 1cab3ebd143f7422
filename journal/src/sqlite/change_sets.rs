//! The workspace's tables: change sets and their steps, scans, blobs and marks.

use std::collections::HashSet;
use std::path::Path;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};
use sluicegate_protocol::{ConversationId, RunId};

use super::Sqlite;
use super::append::execute;
use crate::changes::*;
use crate::rows::{self, bytes, mode, number, path, state};
use crate::{Durability, Result, now};

#[async_trait]
impl ChangeSets for Sqlite {
    async fn begin_set(&self, set: NewSet, durability: Durability) -> Result<(SetId, Vec<StepId>)> {
        self.write(durability, move |db| {
            set.with.iter().try_for_each(|each| edit(db, each).map(drop))?;
            let (conversation, run) = (set.conversation.as_str(), set.run.as_ref().map(RunId::as_str));
            let values =
                params![conversation, run, set.call.as_str(), bytes(&set.root), now() as i64, set.whole, set.scan];
            let id =
                SetId(db.prepare_cached("INSERT INTO change_sets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?.insert(values)?);
            Ok((id, add_steps(db, id, &set.ops, Status::Pending)?))
        })
        .await
    }

    async fn edit_sets(&self, _: &ConversationId, edits: Vec<Edit>, durability: Durability) -> Result<Vec<StepId>> {
        self.write(durability, move |db| {
            Ok(edits.iter().filter_map(|each| edit(db, each).transpose()).collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn sets(&self, conversation: &ConversationId, filter: SetFilter) -> Result<Vec<Set>> {
        let conversation = conversation.clone();
        self.read(move |db| Ok(sets(db, &conversation, &filter)?)).await
    }

    async fn scan(&self, set: SetId) -> Result<Scan> {
        self.read(move |db| {
            let seen = |row: &Row| {
                Ok((path(row.get(0)?), Seen { state: state(row.get(1)?, row.get(2)?), stamp: row.get(3)? }))
            };
            let mut query = db.prepare("SELECT path, mode, hash, stamp FROM scanned_files WHERE change_set = ?")?;
            Ok(query.query_map([set.0], seen)?.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn blob(&self, name: Hash) -> Result<Option<Vec<u8>>> {
        self.read(move |db| {
            let mut query = db.prepare_cached("SELECT content FROM images WHERE hash = ?")?;
            Ok(query
                .query_row([name], |row| row.get::<_, Vec<u8>>(0))
                .optional()?
                .filter(|content| hash(content) == name))
        })
        .await
    }

    async fn stored_blobs(&self, _: &ConversationId, hashes: Vec<Hash>) -> Result<HashSet<Hash>> {
        self.read(move |db| {
            let mut query = db.prepare_cached("SELECT 1 FROM images WHERE hash = ?")?;
            let stored =
                hashes.into_iter().filter_map(|hash| query.exists([hash]).map(|it| it.then_some(hash)).transpose());
            Ok(stored.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn marks(&self, place: &Path, below: bool) -> Result<Vec<Mark>> {
        let places = rows::places(place, below);
        self.read(move |db| {
            let mut query =
                db.prepare_cached("SELECT place, hash FROM file_marks WHERE place = ? OR place > ? AND place < ?")?;
            let marks = query.query_map(places, |row| Ok(Mark { place: path(row.get(0)?), hash: row.get(1)? }))?;
            Ok(marks.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }
}

/// Drops a conversation's change sets and the blobs that nothing else needs. Marks belong to files, so they stay.
pub fn forget(db: &Connection, conversation: &ConversationId) -> rusqlite::Result<()> {
    let (id, sets) = ([conversation.as_str()], "SELECT id FROM change_sets WHERE conversation = ?1");
    if !db.prepare(sets)?.exists(id)? {
        return Ok(());
    }
    let blobs_of = |test: &str| {
        format!(
            "SELECT before_hash FROM change_steps WHERE change_set {test} ({sets}) AND before_hash IS NOT NULL
            UNION SELECT after_hash FROM change_steps WHERE change_set {test} ({sets}) AND after_hash IS NOT NULL
            UNION SELECT hash FROM scanned_files WHERE change_set {test} ({sets}) AND hash IS NOT NULL"
        )
    };
    // A command that is running elsewhere may yet need a blob that nothing names.
    let no_command = "NOT EXISTS (SELECT 1 FROM change_sets WHERE scan IS NOT NULL AND conversation != ?1)";
    let (own, others) = (blobs_of("IN"), blobs_of("NOT IN"));
    db.execute(&format!("DELETE FROM images WHERE ({no_command} OR hash IN ({own})) AND hash NOT IN ({others})"), id)?;
    for table in ["change_steps", "scanned_files"] {
        db.execute(&format!("DELETE FROM {table} WHERE change_set IN ({sets})"), id)?;
    }
    db.execute("DELETE FROM change_sets WHERE conversation = ?", id).map(drop)
}

/// Gives the id of a step that it adds.
fn edit(db: &Connection, edit: &Edit) -> rusqlite::Result<Option<StepId>> {
    match edit {
        Edit::AddStep { set, position, status, op } => {
            return save_step(db, None, *set, *position, *status, op).map(Some);
        }
        Edit::ReplaceStep(set, step) => drop(save_step(db, Some(step.id), *set, step.position, step.status, &step.op)?),
        Edit::KeepBlob(hash, content) => {
            execute(db, "INSERT OR IGNORE INTO images VALUES (?, ?)", params![hash, content])?
        }
        Edit::Mark(Mark { place, hash }) => {
            execute(db, "INSERT OR IGNORE INTO file_marks VALUES (?, ?)", params![bytes(place), hash])?
        }
        Edit::SetStatus(step, status) => {
            execute(db, "UPDATE change_steps SET status = ? WHERE id = ?", params![number(*status), step.0])?
        }
        Edit::DropStep(step) => execute(db, "DELETE FROM change_steps WHERE id = ?", params![step.0])?,
        Edit::DropSet(set) => {
            execute(db, "DELETE FROM change_steps WHERE change_set = ?", params![set.0])?;
            execute(db, "DELETE FROM change_sets WHERE id = ?", params![set.0])?;
        }
        Edit::Touch(set) => execute(db, "UPDATE change_sets SET at = ? WHERE id = ?", params![now() as i64, set.0])?,
        Edit::SaveScan(set, scan) => scan.iter().try_for_each(|(path, seen)| {
            let values = params![set.0, bytes(path), mode(seen.state), seen.state.hash(), seen.stamp];
            execute(db, "INSERT INTO scanned_files VALUES (?, ?, ?, ?, ?)", values)
        })?,
        Edit::EndScan { set, whole, ops } => {
            add_steps(db, *set, ops, Status::Applied)?;
            execute(db, "DELETE FROM scanned_files WHERE change_set = ?", params![set.0])?;
            execute(db, "UPDATE change_sets SET scan = NULL, whole = ? WHERE id = ?", params![whole, set.0])?;
        }
    }
    Ok(None)
}

fn add_steps(db: &Connection, set: SetId, ops: &[Op], status: Status) -> rusqlite::Result<Vec<StepId>> {
    (0..).zip(ops).map(|(index, op)| save_step(db, None, set, 3 * index, status, op)).collect()
}

fn save_step(
    db: &Connection,
    id: Option<StepId>,
    set: SetId,
    position: i64,
    status: Status,
    op: &Op,
) -> rusqlite::Result<StepId> {
    let ((path, from, before, after), id, status) = (rows::op_columns(op), id.map(|id| id.0), number(status));
    let values =
        params![id, set.0, position, status, path, from, mode(before), before.hash(), mode(after), after.hash()];
    db.prepare_cached("INSERT OR REPLACE INTO change_steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .insert(values)
        .map(StepId)
}

fn sets(db: &Connection, conversation: &ConversationId, filter: &SetFilter) -> rusqlite::Result<Vec<Set>> {
    let (condition, value) = match filter {
        SetFilter::Run(run) => ("run = ?", Some(run.as_str())),
        SetFilter::Call(call) => ("call = ?", Some(call.as_str())),
        SetFilter::Unsettled => (
            "(scan IS NOT NULL OR EXISTS (SELECT 1 FROM change_steps WHERE change_set = change_sets.id AND status = 0))",
            None,
        ),
    };
    let query = format!(
        "SELECT id, call, root, whole, scan FROM change_sets WHERE conversation = ? AND {condition} ORDER BY id"
    );
    let mut steps = db.prepare_cached("SELECT * FROM change_steps WHERE change_set = ? ORDER BY position, id")?;
    let set = |row: &Row| {
        let id = row.get(0)?;
        Ok(Set {
            id: SetId(id),
            call: row.get::<_, String>(1)?.into(),
            root: path(row.get(2)?),
            whole: row.get(3)?,
            scan: row.get(4)?,
            steps: steps.query_map([id], step)?.collect::<rusqlite::Result<_>>()?,
        })
    };
    let values = rusqlite::params_from_iter([conversation.as_str()].into_iter().chain(value));
    db.prepare_cached(&query)?.query_map(values, set)?.collect()
}

fn step(row: &Row) -> rusqlite::Result<Step> {
    let op = rows::op(row.get(4)?, row.get(5)?, state(row.get(6)?, row.get(7)?), state(row.get(8)?, row.get(9)?));
    Ok(Step { id: StepId(row.get(0)?), position: row.get(2)?, status: rows::status(row.get(3)?), op })
}
