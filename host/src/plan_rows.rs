//! All the rows of a question's plan, for a front that shows them itself.

use sluicegate_protocol::{ListRows, PermissionRequested, PlanRow};
use sluicegate_scripts::Conversation;

use crate::Error;

/// A question with no plan has none.
pub(crate) async fn all(conversation: &Conversation, question: &PermissionRequested) -> Result<Vec<PlanRow>, Error> {
    let mut rows: Vec<PlanRow> = Vec::new();
    let mut more = question.plan.is_some();
    while more {
        let after = rows.last().map_or(0, |last| last.row);
        let page = conversation.plan(ListRows::new(question.permission_id.clone(), after)).await?;
        more = page.more;
        rows.extend(page.rows);
    }
    Ok(rows)
}
