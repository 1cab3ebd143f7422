//! All the rows of a question's plan, for a front that shows them itself.

use sluicegate_protocol::{ListRows, PermissionRequested, PlanRow};
use sluicegate_scripts::Conversation;

use crate::Error;

/// A question with no plan has none.
pub(crate) async fn all(conversation: &Conversation, question: &PermissionRequested) -> Result<Vec<PlanRow>, Error> {
    let (mut rows, mut more) = (Vec::new(), question.plan.is_some());
    while more {
        let page = conversation.plan(ListRows::new(question.permission_id.clone(), rows.len() as u32)).await?;
        more = page.more;
        rows.extend(page.rows);
    }
    Ok(rows)
}
