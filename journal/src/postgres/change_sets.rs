//! The workspace's tables: change sets and their steps, scans, blobs and marks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use async_trait::async_trait;
use sluicegate_protocol::{ConversationId, RunId};
use tokio_postgres::Row;

use super::Postgres;
use super::database::Repeat;
use super::statement::{Statement, column, sql};
use crate::changes::*;
use crate::rows::{self, bytes, mode, number, path};
use crate::{Durability, Result, now};

#[async_trait]
impl ChangeSets for Postgres {
    async fn begin_set(&self, set: NewSet, _: Durability) -> Result<(SetId, Vec<StepId>)> {
        let NewSet { conversation, run, call, root, whole, scan, ops, with } = set;
        let insert = sql!(
            "INSERT INTO change_sets (conversation, run, call, root, at, whole, scan)
            VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
            conversation.as_str(),
            run.as_ref().map(RunId::as_str),
            call.as_str(),
            bytes(&root),
            now(),
            whole,
            scan,
        );
        let mut statements = vec![insert, add_steps(None, 0, Status::Pending, &ops)];
        statements.extend(with.into_iter().flat_map(|each| edit(&conversation, each)));
        let added = self.fenced(&conversation, statements, Repeat::Unsafe).await?;
        let steps = added[1].iter().map(|row| Ok(StepId(row.try_get(0)?))).collect::<Result<_>>()?;
        Ok((SetId(added[0][0].try_get(0)?), steps))
    }

    async fn edit_sets(&self, conversation: &ConversationId, edits: Vec<Edit>, _: Durability) -> Result<Vec<StepId>> {
        let (mut statements, mut adding) = (Vec::new(), Vec::new());
        for each in edits {
            adding.extend(matches!(each, Edit::AddStep { .. }).then_some(statements.len()));
            statements.extend(edit(conversation, each));
        }
        let added = self.fenced(conversation, statements, Repeat::Unsafe).await?;
        adding.into_iter().map(|index| Ok(StepId(added[index][0].try_get(0)?))).collect()
    }

    async fn sets(&self, conversation: &ConversationId, filter: SetFilter) -> Result<Vec<Set>> {
        let (condition, value) = match &filter {
            SetFilter::Run(run) => ("run = $2", Some(run.as_str())),
            SetFilter::Call(call) => ("call = $2", Some(call.as_str())),
            SetFilter::Unsettled => (
                "$2::text IS NULL AND (scan IS NOT NULL OR (SELECT min(status) FROM change_steps WHERE change_set = change_sets.id) = 0)",
                None,
            ),
        };
        let chosen = format!("FROM change_sets WHERE conversation = $1 AND {condition}");
        let queries = [
            format!("SELECT id, call, root, whole, scan {chosen} ORDER BY id"),
            format!(
                "SELECT * FROM change_steps WHERE change_set = ANY (ARRAY(SELECT id {chosen})) ORDER BY position, id"
            ),
        ];
        let [sets, steps] = self.db().each(queries.map(|query| sql!(query, conversation.as_str(), value))).await?;
        let mut by_set: HashMap<i64, Vec<Step>> = HashMap::new();
        for row in steps {
            let op = rows::op(row.try_get(4)?, row.try_get(5)?, state(&row, 6)?, state(&row, 8)?);
            let (id, status) = (StepId(row.try_get(0)?), rows::status(row.try_get(3)?));
            by_set.entry(row.try_get(1)?).or_default().push(Step { id, position: row.try_get(2)?, status, op });
        }
        let set = |row: Row| {
            Ok(Set {
                id: SetId(row.try_get(0)?),
                call: row.try_get::<_, String>(1)?.into(),
                root: path(row.try_get(2)?),
                whole: row.try_get(3)?,
                scan: row.try_get(4)?,
                steps: by_set.remove(&row.try_get(0)?).unwrap_or_default(),
            })
        };
        sets.into_iter().map(set).collect()
    }

    async fn scan(&self, set: SetId) -> Result<Scan> {
        let found =
            self.db().rows(sql!("SELECT path, mode, hash, stamp FROM scanned_files WHERE change_set = $1", set.0));
        let seen = |row: &Row| Ok((path(row.try_get(0)?), Seen { state: state(row, 1)?, stamp: row.try_get(3)? }));
        found.await?.iter().map(seen).collect()
    }

    async fn blob(&self, name: Hash) -> Result<Option<Vec<u8>>> {
        let found = self.db().rows(sql!("SELECT content FROM images WHERE hash = $1", name)).await?;
        Ok(found.first().map(|row| row.try_get::<_, Vec<u8>>(0)).transpose()?.filter(|content| hash(content) == name))
    }

    async fn stored_blobs(&self, conversation: &ConversationId, hashes: Vec<Hash>) -> Result<HashSet<Hash>> {
        if hashes.is_empty() {
            return Ok(HashSet::new());
        }
        let count_on = sql!(
            "WITH found AS (SELECT hash FROM images WHERE hash = ANY ($2)),
                used AS (INSERT INTO image_uses SELECT $1, hash FROM found ON CONFLICT DO NOTHING)
            SELECT hash FROM found",
            conversation.as_str(),
            hashes,
        );
        let found = self.fenced(conversation, vec![count_on], Repeat::Unsafe).await?;
        found[0].iter().filter_map(|row| hash_at(row, 0).transpose()).collect()
    }

    async fn marks(&self, place: &Path, below: bool) -> Result<Vec<Mark>> {
        let [exact, first, end] = rows::places(place, below);
        let query = sql!(
            "SELECT place, hash FROM file_marks
            WHERE substr(place, 1, 1000) BETWEEN substr($1::bytea, 1, 1000) AND substr($3::bytea, 1, 1000)
                AND (place = $1 OR place > $2 AND place < $3)",
            exact,
            first,
            end,
        );
        let mark = |row: &Row| Ok(Mark { place: path(row.try_get(0)?), hash: hash_at(row, 1)?.unwrap_or_default() });
        self.db().rows(query).await?.iter().map(mark).collect()
    }
}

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
        Edit::AddStep { set, position, status, op } => vec![add_steps(Some(set), position, status, &[op])],
        Edit::ReplaceStep(set, Step { id, position, status, op }) => {
            let (path, from, before, after) = rows::op_columns(&op);
            let insert = sql!(
                "INSERT INTO change_steps VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                id.0,
                set.0,
                position,
                number(status),
                path,
                from,
                mode(before),
                before.hash(),
                mode(after),
                after.hash(),
            );
            vec![sql!("DELETE FROM change_steps WHERE id = $1", id.0), insert]
        }
        Edit::Touch(set) => vec![sql!("UPDATE change_sets SET at = $2 WHERE id = $1", set.0, now())],
        Edit::SaveScan(set, scan) => {
            let files: Vec<_> = scan.into_iter().collect();
            vec![sql!(
                "INSERT INTO scanned_files SELECT $1, * FROM unnest($2::bytea[], $3::bigint[], $4::bytea[], $5::bigint[])",
                set.0,
                column(&files, |(path, _)| bytes(path)),
                column(&files, |(_, seen)| mode(seen.state)),
                column(&files, |(_, seen)| seen.state.hash()),
                column(&files, |(_, seen)| seen.stamp),
            )]
        }
        Edit::EndScan { set, whole, ops } => vec![
            add_steps(Some(set), 0, Status::Applied, &ops),
            sql!("DELETE FROM scanned_files WHERE change_set = $1", set.0),
            sql!("UPDATE change_sets SET scan = NULL, whole = $2 WHERE id = $1", set.0, whole),
        ],
    }
}

/// Adds them to `set`, or else to the one that was just made. Gives their ids in order.
fn add_steps(set: Option<SetId>, first: i64, status: Status, ops: &[Op]) -> Statement {
    let steps = column(ops, rows::op_columns);
    sql!(
        "WITH added AS (
            INSERT INTO change_steps (change_set, position, status, path, moved_from, before_mode, before_hash, after_mode, after_hash)
            SELECT coalesce($1, currval('change_sets_id_seq')), $2 + 3 * (number - 1), $3, a, b, c, d, e, f
            FROM unnest($4::bytea[], $5::bytea[], $6::bigint[], $7::bytea[], $8::bigint[], $9::bytea[])
                WITH ORDINALITY steps (a, b, c, d, e, f, number)
            RETURNING id, position)
        SELECT id FROM added ORDER BY position",
        set.map(|set| set.0),
        first,
        number(status),
        column(&steps, |step| step.0),
        column(&steps, |step| step.1),
        column(&steps, |step| mode(step.2)),
        column(&steps, |step| step.2.hash()),
        column(&steps, |step| mode(step.3)),
        column(&steps, |step| step.3.hash()),
    )
}

/// From a mode, and the hash in the next column.
fn state(row: &Row, index: usize) -> Result<State> {
    Ok(rows::state(row.try_get::<_, i64>(index)? as u32, hash_at(row, index + 1)?))
}

fn hash_at(row: &Row, index: usize) -> Result<Option<Hash>> {
    Ok(row.try_get::<_, Option<&[u8]>>(index)?.and_then(|hash| hash.try_into().ok()))
}
