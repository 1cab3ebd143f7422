//! What the model is told of a dry run.
#![expect(clippy::disallowed_methods, reason = "a plan is redacted")]

use sluicegate_protocol::{Plan, text};

/// As many rows as fit in about `room` characters.
pub fn describe(plan: &Plan, room: usize) -> String {
    let mut said = format!("This was a dry run, so nothing was changed. It would make these calls: {}.", plan.summary);
    if plan.rows.is_empty() {
        said = "This was a dry run. It came to no call that changes anything or needs a yes.".into();
    }
    let mut rows = plan.rows.iter();
    while said.len() < room
        && let Some(row) = rows.next()
    {
        let unusual = row.unusual.as_ref().map(|why| format!(" Unusual: {why}")).unwrap_or_default();
        said += &text::clip(&format!("\n{}. {}{unusual}", row.row, row.summary), 400);
    }
    if rows.len() > 0 {
        said += &format!("\n({} not shown.)", text::count(rows.len(), "more row"));
    }
    said
}
