//! The workspace's tables: change sets and their steps, scans, blobs and marks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use sluicegate_protocol::{ConversationId, RunId};

use super::rows::{self, bytes, mode, number, path, state};
use super::{Durability, Store};
use crate::changes::*;
use crate::sql::{Row, Statement, Value, insert, sql, values};
use crate::{Result, now};

/// A table and its columns, as [`step_values`] gives them.
const STEPS: &str =
    "change_steps (position, status, path, moved_from, before_mode, before_hash, after_mode, after_hash, change_set)";
const USE_IMAGE: &str = "INSERT INTO image_uses SELECT $1, hash FROM images WHERE hash = $2 ON CONFLICT DO NOTHING";

impl Store {
    /// Adds a set with its steps pending. Gives its id and theirs.
    pub async fn begin_set(&self, set: NewSet, durability: Durability) -> Result<(SetId, Vec<StepId>)> {
        let NewSet { conversation, run, call, root, whole, scan, ops, with } = set;
        let mut statements = vec![sql!(
            "INSERT INTO change_sets (conversation, run, call, root, at, whole, scan)
            VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
            conversation.as_str(),
            run.as_ref().map(RunId::as_str),
            call.as_str(),
            bytes(&root),
            now(),
            whole,
            scan,
        )];
        let newest = "(SELECT max(id) FROM change_sets WHERE conversation = $9 AND call = $10)";
        for (index, op) in (0..).zip(&ops) {
            let values = step_values(3 * index, Status::Pending, op, values![conversation.as_str(), call.as_str()]);
            statements.push(add_step(newest, values));
        }
        statements.extend(with.into_iter().flat_map(|each| edit(&conversation, each)));
        let added = self.driver.write_as_owner(&conversation, statements, durability).await?;
        Ok((SetId(added[0][0].get(0)?), step_ids(&added[1..])?))
    }

    /// Makes these edits to a conversation's sets, all or none. Gives the ids of the steps that they add.
    pub async fn edit_sets(&self, id: &ConversationId, edits: Vec<Edit>, how: Durability) -> Result<Vec<StepId>> {
        let statements = edits.into_iter().flat_map(|each| edit(id, each)).collect();
        step_ids(&self.driver.write_as_owner(id, statements, how).await?)
    }

    /// Oldest first.
    pub async fn sets(&self, conversation: &ConversationId, filter: SetFilter) -> Result<Vec<Set>> {
        let condition = match &filter {
            SetFilter::Run(_) => "run = $2",
            SetFilter::Call(_) => "call = $2",
            SetFilter::Changing(_) => {
                "EXISTS (SELECT 1 FROM change_steps WHERE change_set = change_sets.id AND path = $2)"
            }
            SetFilter::Unsettled => {
                "(scan IS NOT NULL OR (SELECT min(status) FROM change_steps WHERE change_set = change_sets.id) = 0)"
            }
        };
        let value = || match &filter {
            SetFilter::Run(run) => Value::from(run.as_str()),
            SetFilter::Call(call) => call.as_str().into(),
            SetFilter::Changing(path) => bytes(path).into(),
            SetFilter::Unsettled => Value::Text(None),
        };
        let chosen = format!("FROM change_sets WHERE conversation = $1 AND {condition}");
        let queries = [
            format!("SELECT id, call, root, whole, scan {chosen} ORDER BY id"),
            format!("SELECT * FROM change_steps WHERE change_set IN (SELECT id {chosen}) ORDER BY position, id"),
        ];
        let [sets, steps] = self.rows_of_each(queries.map(|query| sql!(query, conversation.as_str(), value()))).await?;
        let mut by_set: HashMap<i64, Vec<Step>> = HashMap::new();
        for row in steps {
            let op = rows::op(row.get(4)?, row.get(5)?, state(&row, 6)?, state(&row, 8)?);
            let step = Step { id: StepId(row.get(0)?), position: row.get(2)?, status: rows::status(row.get(3)?), op };
            by_set.entry(row.get(1)?).or_default().push(step);
        }
        let set = |row: Row| {
            Ok(Set {
                id: SetId(row.get(0)?),
                call: row.get::<String>(1)?.into(),
                root: path(row.get(2)?),
                whole: row.get(3)?,
                scan: row.get(4)?,
                steps: by_set.remove(&row.get(0)?).unwrap_or_default(),
            })
        };
        sets.into_iter().map(set).collect()
    }

    pub async fn scan(&self, set: SetId) -> Result<Scan> {
        let query = sql!("SELECT path, mode, hash, stamp FROM scanned_files WHERE change_set = $1", set.0);
        let seen = |row: &Row| Ok((path(row.get(0)?), Seen { state: state(row, 1)?, stamp: row.get(3)? }));
        self.all(query, seen).await.map(Scan::from_iter)
    }

    /// Nothing also for a blob that is damaged.
    pub async fn blob(&self, name: Hash) -> Result<Option<Vec<u8>>> {
        let query = sql!("SELECT content FROM images WHERE hash = $1", name);
        Ok(self.first(query, |row| row.get::<&[u8]>(0).map(Vec::from)).await?.filter(|content| hash(content) == name))
    }

    /// Those of `hashes` that are stored. They are then kept for as long as this conversation is.
    pub async fn stored_blobs(&self, id: &ConversationId, hashes: Vec<Hash>) -> Result<HashSet<Hash>> {
        if hashes.is_empty() {
            return Ok(HashSet::new());
        }
        let queries = [USE_IMAGE, "SELECT hash FROM image_uses WHERE conversation = $1 AND hash = $2"];
        let statements = hashes.into_iter().flat_map(|hash| queries.map(|query| sql!(query, id.as_str(), hash)));
        let found = self.driver.write_as_owner(id, statements.collect(), Durability::ProcessDeath).await?;
        found.iter().flatten().map(|row| row.get(0)).collect()
    }

    /// The marks on this absolute path and, with `below`, on everything under it.
    pub async fn marks(&self, place: &Path, below: bool) -> Result<Vec<Mark>> {
        let [exact, first, end] = rows::places(place, below);
        // PostgreSQL's index holds only the start of a path.
        let query = "SELECT place, hash FROM file_marks WHERE (place = $1 OR place > $2 AND place < $3)
            AND substr(place, 1, 1000) BETWEEN substr($1, 1, 1000) AND substr($3, 1, 1000)";
        self.all(sql!(query, exact, first, end), |row| Ok(Mark { place: path(row.get(0)?), hash: row.get(1)? })).await
    }
}

/// Only a step that is added gives a row.
fn edit(conversation: &ConversationId, edit: Edit) -> Vec<Statement> {
    match edit {
        Edit::KeepBlob(hash, content) => vec![
            sql!("INSERT INTO images VALUES ($1, $2) ON CONFLICT DO NOTHING", hash, content),
            sql!("INSERT INTO image_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", conversation.as_str(), hash),
        ],
        Edit::Mark(Mark { place, hash }) => {
            vec![sql!("INSERT INTO file_marks VALUES ($1, $2) ON CONFLICT DO NOTHING", bytes(&place), hash)]
        }
        Edit::SetStatus(step, status) => {
            vec![sql!("UPDATE change_steps SET status = $2 WHERE id = $1", step.0, number(status))]
        }
        Edit::DropStep(step) => vec![sql!("DELETE FROM change_steps WHERE id = $1", step.0)],
        Edit::DropSet(set) => vec![
            sql!("DELETE FROM change_steps WHERE change_set = $1", set.0),
            sql!("DELETE FROM change_sets WHERE id = $1", set.0),
        ],
        Edit::AddStep { set, position, status, op } => {
            vec![add_step("$9", step_values(position, status, &op, values![set.0]))]
        }
        Edit::ReplaceStep(set, Step { id, position, status, op }) => {
            let replace =
                "UPDATE change_steps SET position = $1, status = $2, path = $3, moved_from = $4, before_mode = $5,
                before_hash = $6, after_mode = $7, after_hash = $8, change_set = $9 WHERE id = $10";
            vec![Statement::Query(replace.into(), step_values(position, status, &op, values![set.0, id.0]))]
        }
        Edit::Touch(set) => vec![sql!("UPDATE change_sets SET at = $2 WHERE id = $1", set.0, now())],
        Edit::SaveScan(set, scan) => Vec::from_iter(insert(
            "scanned_files (change_set, path, mode, hash, stamp)",
            scan.iter()
                .map(|(path, seen)| values![set.0, bytes(path), mode(seen.state), seen.state.hash(), seen.stamp]),
        )),
        Edit::EndScan { set, whole, ops } => {
            let steps = (0..).zip(&ops).map(|(index, op)| step_values(3 * index, Status::Applied, op, values![set.0]));
            let end = [
                sql!("DELETE FROM scanned_files WHERE change_set = $1", set.0),
                sql!("UPDATE change_sets SET scan = NULL, whole = $2 WHERE id = $1", set.0, whole),
            ];
            insert(STEPS, steps).into_iter().chain(end).collect()
        }
    }
}

/// `set` is the SQL for its set's id.
fn add_step(set: &str, values: Vec<Value>) -> Statement {
    let add = format!("INSERT INTO {STEPS} VALUES ($1, $2, $3, $4, $5, $6, $7, $8, {set}) RETURNING id");
    Statement::Query(add.into(), values)
}

fn step_values(position: i64, status: Status, op: &Op, more: Vec<Value>) -> Vec<Value> {
    let (path, from, before, after) = rows::op_columns(op);
    let own = values![position, number(status), path, from, mode(before), before.hash(), mode(after), after.hash()];
    own.into_iter().chain(more).collect()
}

fn step_ids(added: &[Vec<Row>]) -> Result<Vec<StepId>> {
    added.iter().flatten().map(|row| row.get(0).map(StepId)).collect()
}
