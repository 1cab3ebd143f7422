//! The lists that reach across conversations.

use sluicegate_gate::Key;
use sluicegate_protocol::{
    Activity, CallId, ChangeOutcome, ConversationId, ListConversations, ListGrants, ListQuestions, ListedConversation,
    ListedQuestion, PermissionRequested, Reason,
};

use super::Store;
use crate::sql::{Row, Statement, Value, json, sql, values};
use crate::{Record, Result, UndoState, now};

/// A change's place in the list: its time, and then its number.
pub type Position = (i64, i64);

#[derive(Clone, Debug)]
pub struct ActivityFilter {
    pub conversation: Option<ConversationId>,
    pub user: Option<String>,
    pub tenant: Option<String>,
    pub tool: Option<String>,
    pub since: i64,
    pub before: Position,
    pub limit: usize,
}

impl Store {
    /// In the order of their ids' bytes.
    pub async fn conversations(&self, list: &ListConversations, most: usize) -> Result<Vec<ListedConversation>> {
        let mut values = values![list.after.as_deref().unwrap_or_default(), most, now()];
        let names = "lower(id || ' ' || coalesce(user_id, '') || ' ' || coalesce(tenant, ''))";
        let search = format!("replace({names}, lower(?), '') <> {names}");
        let conditions = conditions(
            &mut values,
            [
                ("user_id = ?", list.user_id.clone()),
                ("tenant = ?", list.tenant.clone()),
                (&search, list.search.clone().filter(|text| !text.is_empty())),
            ],
        );
        let query = format!(
            "SELECT id, user_id, touched,
                (SELECT count(*) FROM open_questions WHERE conversation = conversations.id
                    AND (expires_at IS NULL OR expires_at > $3)), tenant
            FROM conversations WHERE id > $1{conditions} ORDER BY id LIMIT $2"
        );
        let listed = |row: &Row| {
            Ok(ListedConversation {
                conversation_id: row.get::<String>(0)?.into(),
                user_id: row.get(1)?,
                used_at: row.get(2)?,
                questions: row.get(3)?,
                tenant: row.get(4)?,
            })
        };
        self.all(Statement::Query(query.into(), values), listed).await
    }

    /// The conversations in which a person has ever given a lasting yes, each with its user, in the order of their ids.
    pub async fn granting(&self, list: &ListGrants, most: usize) -> Result<Vec<(ConversationId, Option<String>)>> {
        let mut values = values![list.after.as_deref().unwrap_or_default(), most];
        let conditions =
            conditions(&mut values, [("user_id = ?", list.user_id.clone()), ("tenant = ?", list.tenant.clone())]);
        let query = format!(
            r#"SELECT id, user_id FROM conversations WHERE id > $1{conditions}
            AND id IN (SELECT conversation FROM facts WHERE substr(body, 1, 10) = '{{"granted"') ORDER BY id LIMIT $2"#
        );
        self.all(Statement::Query(query.into(), values), |row| Ok((row.get::<String>(0)?.into(), row.get(1)?))).await
    }

    /// The calls that changed any of these records after `call` began, and that haven't been undone.
    pub async fn changed_since(&self, call: &CallId, records: &[Key]) -> Result<Vec<CallId>> {
        let query =
            "SELECT later.call FROM changed_records JOIN activity AS later ON later.id = changed_records.activity
            WHERE record = $1 AND later.call <> $2 AND later.outcome <> 'failed'
            AND changed_records.activity > (SELECT min(own.id + 0) FROM activity AS own WHERE own.call = $2)
            AND NOT EXISTS (SELECT 1 FROM undoable_calls WHERE undoable_calls.call = later.call AND state = $3)";
        let of_record = |record: &Key| sql!(query, record.to_string(), call.as_str(), json(&UndoState::Undone));
        let found = self.driver.read(records.iter().map(of_record).collect()).await?;
        found.iter().flatten().map(|row| Ok(row.get::<String>(0)?.into())).collect()
    }

    /// The questions that wait, oldest first, starting after this time and id. Each comes with its own.
    pub async fn questions(
        &self,
        list: &ListQuestions,
        after: (i64, &str),
        most: usize,
    ) -> Result<Vec<(i64, ListedQuestion)>> {
        let mut values = values![after.0, after.1, now(), most];
        let conditions = conditions(
            &mut values,
            [
                ("open.conversation = ?", list.conversation_id.as_ref().map(ToString::to_string)),
                ("question = ?", list.permission_id.as_ref().map(ToString::to_string)),
                ("user_id = ?", list.user_id.clone()),
                ("tenant = ?", list.tenant.clone()),
                ("replace(roles, ?, '') <> roles", list.role.as_ref().map(role_line)),
            ],
        );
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
        let conditions = conditions(
            &mut values,
            [
                ("conversation = ?", conversation),
                ("user_id = ?", filter.user),
                ("tool = ?", filter.tool),
                ("conversation IN (SELECT id FROM conversations WHERE tenant = ?)", filter.tenant),
            ],
        );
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

/// SQL for each condition that has a value, which is added to `values` and takes the place of its `?`.
fn conditions<const N: usize>(values: &mut Vec<Value>, wanted: [(&str, Option<String>); N]) -> String {
    let mut conditions = String::new();
    for (condition, value) in wanted.into_iter().filter(|(_, value)| value.is_some()) {
        values.push(value.into());
        conditions += &format!(" AND {}", condition.replace('?', &format!("${}", values.len())));
    }
    conditions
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
