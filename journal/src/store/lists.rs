//! The lists that reach across conversations.

use sluicegate_protocol::{
    Activity, ChangeOutcome, ConversationId, ListQuestions, ListedConversation, ListedQuestion, PermissionRequested,
    Reason,
};

use super::Store;
use crate::sql::{Row, Statement, json, sql, values};
use crate::{Record, Result, UndoState, now};

/// A change's place in the list: its time, and then its number.
pub type Position = (i64, i64);

#[derive(Clone, Debug)]
pub struct ActivityFilter {
    pub conversation: Option<ConversationId>,
    pub user: Option<String>,
    pub tool: Option<String>,
    pub since: i64,
    pub before: Position,
    pub limit: usize,
}

impl Store {
    /// In the order of their ids' bytes, starting after `after`.
    pub async fn conversations(&self, user: Option<&str>, after: &str, most: usize) -> Result<Vec<ListedConversation>> {
        let whose = if user.is_some() { "user_id = $1" } else { "$1 IS NULL" };
        let query = format!(
            "SELECT id, user_id, touched,
                (SELECT count(*) FROM open_questions WHERE conversation = conversations.id
                    AND (expires_at IS NULL OR expires_at > $4))
            FROM conversations WHERE {whose} AND id > $2 ORDER BY id LIMIT $3"
        );
        let listed = |row: &Row| {
            Ok(ListedConversation {
                conversation_id: row.get::<String>(0)?.into(),
                user_id: row.get(1)?,
                used_at: row.get(2)?,
                questions: row.get(3)?,
            })
        };
        self.all(sql!(query, user, after, most, now()), listed).await
    }

    /// The questions that wait, oldest first, starting after this time and id. Each comes with its own.
    pub async fn questions(
        &self,
        list: &ListQuestions,
        after: (i64, &str),
        most: usize,
    ) -> Result<Vec<(i64, ListedQuestion)>> {
        let mut values = values![after.0, after.1, now(), most];
        let mut conditions = String::new();
        for (condition, value) in [
            ("open.conversation = ?", list.conversation_id.as_ref().map(ToString::to_string)),
            ("question = ?", list.permission_id.as_ref().map(ToString::to_string)),
            ("user_id = ?", list.user_id.clone()),
            ("tenant = ?", list.tenant.clone()),
            ("replace(roles, ?, '') <> roles", list.role.as_ref().map(role_line)),
        ] {
            if let Some(value) = value {
                values.push(value.into());
                conditions += &format!(" AND {}", condition.replace('?', &format!("${}", values.len())));
            }
        }
        let query = format!(
            "SELECT body, events.at, page.conversation, user_id, tenant, page.at
            FROM (SELECT open.conversation, question, open.at, user_id, tenant
                FROM open_questions AS open JOIN conversations ON id = open.conversation
                WHERE (open.at, question) > ($1, $2) AND (expires_at IS NULL OR expires_at > $3){conditions}
                ORDER BY open.at, question LIMIT $4) AS page
            JOIN events ON subject = question ORDER BY page.at, question"
        );
        let listed = |row: &Row| {
            let Record::QuestionAsked { request, .. } = row.parse(0, "a question")? else { return Ok(None) };
            let (at, conversation_id) = (row.get(1)?, row.get::<String>(2)?.into());
            let (user_id, tenant) = (row.get(3)?, row.get(4)?);
            Ok(Some((row.get(5)?, ListedQuestion { question: *request, conversation_id, user_id, tenant, at })))
        };
        Ok(self.all(Statement::Query(query.into(), values), listed).await?.into_iter().flatten().collect())
    }

    /// Newest first.
    pub async fn activity(&self, filter: ActivityFilter) -> Result<Vec<(Position, Activity)>> {
        let mut values = values![filter.since, filter.before.0, filter.before.1, filter.limit];
        let conversation = filter.conversation.map(|id| id.to_string());
        let mut conditions = String::new();
        for (column, value) in [("conversation", conversation), ("user_id", filter.user), ("tool", filter.tool)] {
            if let Some(value) = value {
                values.push(value.into());
                conditions += &format!(" AND {column} = ${}", values.len());
            }
        }
        // Each is a subquery of one value, which a planner can't turn into a scan of a whole table.
        let steps = "FROM change_sets AS sets JOIN change_steps ON change_set = sets.id
            WHERE sets.conversation = page.conversation AND sets.call = page.call";
        let query = format!(
            "SELECT body, at, id, conversation, user_id, outcome,
                (SELECT state FROM undoable_calls WHERE undoable_calls.call = page.call),
                (SELECT count(*) {steps} AND whole) > 0, (SELECT min(status) {steps}) = 2
            FROM (SELECT * FROM activity WHERE at >= $1 AND (at, id) < ($2, $3){conditions}
                ORDER BY at DESC, id DESC LIMIT $4) AS page
            ORDER BY at DESC, id DESC"
        );
        self.all(Statement::Query(query.into(), values), change).await
    }
}

/// A question's `roles`, as they are stored.
pub(super) fn roles_of(request: &PermissionRequested) -> String {
    let of_rows = request.plan.iter().flat_map(|plan| &plan.roles);
    Reason::roles(&request.reasons).iter().chain(of_rows).map(role_line).collect()
}

fn role_line(role: &String) -> String {
    format!("\n{}", json(role))
}

fn change(row: &Row) -> Result<(Position, Activity)> {
    let at_backend: Option<UndoState> =
        row.get::<Option<&str>>(6)?.map(|_| row.parse(6, "a call's state")).transpose()?;
    let undone = at_backend == Some(UndoState::Undone) || row.get::<Option<bool>>(8)? == Some(true);
    let item = Activity {
        conversation_id: row.get::<String>(3)?.into(),
        user_id: row.get(4)?,
        at: row.get(1)?,
        outcome: row.get::<&str>(5)?.parse().unwrap_or(ChangeOutcome::Uncertain),
        undoable: (at_backend.is_some() || row.get(7)?) && !undone,
        undone,
        undo_uncertain: at_backend == Some(UndoState::Unknown),
        ..row.parse(0, "a change")?
    };
    Ok(((row.get(1)?, row.get(2)?), item))
}
