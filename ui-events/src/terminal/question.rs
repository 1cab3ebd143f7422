//! A question, with all that the person needs to answer it.

use serde_json::Value;
use sluicegate_protocol::{PermissionRequested, text};

use super::layout::wrap;

/// How much of each end of a long field is shown.
const FIELD_END_CHARS: usize = 2000;

/// The call that waits, why it asks, its real input, where it goes and what is queued behind it.
pub fn question(request: &PermissionRequested, width: usize) -> Vec<String> {
    let tool = &request.tool_name;
    let heading = match &request.script {
        Some(script) => format!("Step {} of “{}” wants to call {tool}", script.step, script.title),
        None => format!("A call to {tool} waits for you"),
    };
    let mut lines = wrap("? ", "  ", &heading.replace('\n', " "), width);
    let mut add = |lead, margin, text: &str| lines.extend(wrap(lead, margin, text, width));
    for reason in &request.reasons {
        add("  ! ", "    ", &reason.text);
    }
    match &request.input {
        Value::Object(fields) if !fields.is_empty() => {
            for (name, value) in fields {
                add("  │ ", "  │   ", &both_ends(&format!("{name}: {}", plain(value))));
            }
        }
        other => add("  │ ", "  │   ", &both_ends(&other.to_string())),
    }
    // A lasting yes covers exactly the destinations shown, so none is left out.
    if !request.destinations.is_empty() {
        add("  Goes to: ", "    ", &request.destinations.join(", "));
    }
    let upcoming = &request.upcoming;
    if upcoming.calls > 0 {
        let mut queued = format!("{} to {tool}", text::count(upcoming.calls, "more call"));
        if !upcoming.destinations.is_empty() {
            queued += &format!(", going to {}", upcoming.destinations.join(", "));
        }
        add("  Queued: ", "    ", &queued);
    }
    lines
}

fn plain(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), str::to_owned)
}

/// Keeps the end as well as the start, since padding would otherwise hide what a command ends with.
fn both_ends(field: &str) -> String {
    let (start, left) = text::cut(field, FIELD_END_CHARS);
    if left <= FIELD_END_CHARS {
        return field.to_owned();
    }
    let hidden = left - FIELD_END_CHARS;
    let end: String = field[start.len()..].chars().skip(hidden).collect();
    format!("{start}\n[{} not shown]\n{end}", text::count(hidden, "character"))
}
