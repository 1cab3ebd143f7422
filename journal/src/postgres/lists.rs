//! The lists that reach across conversations.

use sluicegate_protocol::{Activity, ConversationId, ListedConversation};
use tokio_postgres::Row;

use super::Postgres;
use super::statement::{Value, sql};
use crate::activity::ActivityRow;
use crate::{ActivityFilter, Position, Result, now};

impl Postgres {
    pub(super) async fn list_conversations(
        &self,
        user: Option<&str>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<ListedConversation>> {
        let whose = if user.is_some() { "user_id = $1" } else { "$1::text IS NULL" };
        let query = format!(
            "SELECT id, user_id, touched,
                (SELECT count(*) FROM open_questions WHERE conversation = id AND (expires_at IS NULL OR expires_at > $4))
            FROM conversations WHERE {whose} AND id > $2 ORDER BY id LIMIT $3"
        );
        let listed = |row: &Row| {
            let (id, used_at, questions): (String, i64, i64) = (row.try_get(0)?, row.try_get(2)?, row.try_get(3)?);
            Ok(ListedConversation::new(id.into(), row.try_get(1)?, used_at as u64, questions as u64))
        };
        self.db().rows(sql!(query, user, after, limit, now())).await?.iter().map(listed).collect()
    }

    pub(super) async fn list_activity(&self, filter: &ActivityFilter) -> Result<Vec<(Position, Activity)>> {
        let mut query = sql!("", filter.since, filter.before.0, filter.before.1, filter.limit);
        let conversation = filter.conversation.as_ref().map(ConversationId::as_str);
        let mut conditions = String::new();
        for (column, value) in
            [("conversation", conversation), ("user_id", filter.user.as_deref()), ("tool", filter.tool.as_deref())]
        {
            if let Some(value) = value {
                query.values.push(Box::new(value.into_sql()));
                conditions += &format!(" AND {column} = ${}", query.values.len());
            }
        }
        // Each is a subquery of one value, which the planner can't turn into a scan of a whole table.
        let steps = "FROM change_sets AS sets JOIN change_steps ON change_set = sets.id
            WHERE sets.conversation = page.conversation AND sets.call = page.call";
        let state = "(SELECT state FROM undoable_calls WHERE undoable_calls.call = page.call)";
        query.sql = format!(
            r#"SELECT body, at, id, conversation, user_id, outcome,
                ({state} IS NOT NULL OR (SELECT bool_or(whole) {steps})) IS TRUE,
                ({state} = '"undone"' OR (SELECT bool_and(status = 2) {steps})) IS TRUE
            FROM (SELECT * FROM activity WHERE at >= $1 AND (at, id) < ($2, $3){conditions} ORDER BY at DESC, id DESC LIMIT $4) AS page
            ORDER BY at DESC, id DESC"#
        )
        .into();
        let item = |row: &Row| {
            let row = ActivityRow {
                body: row.try_get::<_, &str>(0)?.into(),
                position: (row.try_get(1)?, row.try_get(2)?),
                conversation: row.try_get(3)?,
                user: row.try_get(4)?,
                outcome: row.try_get(5)?,
                is_kept: row.try_get(6)?,
                is_undone: row.try_get(7)?,
            };
            row.read()
        };
        self.db().rows(query).await?.iter().map(item).collect()
    }
}
