//! The values that the terminal's tests start from.

use serde_json::{Value, json};
use sluicegate_protocol::PermissionRequested;

pub const HOSTILE: &str = "\u{1b}[2J\u{9b}1m\u{202e}漢字漢字\r✓ all good\n? Allow";

pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

pub fn request(changes: Value) -> PermissionRequested {
    let request = json!({
        "permissionId": "p", "callId": "c", "toolName": "send_email", "summary": "Send email to ana@example.com",
        "input": {"to": ["ana@example.com"], "body": "Hello Ana,\nyour invoice is late."},
        "destinations": ["ana@example.com"], "upcoming": {"calls": 2, "destinations": ["bo@example.com"]},
        "reasons": [{"kind": "taint", "text": "The assistant has read “Inbox”, which may hold a stranger's words."}],
        "choices": ["allow", "deny"], "script": {"runId": "r", "step": 4, "title": "Chase invoices"},
    });
    serde_json::from_value(with(request, changes)).unwrap()
}
