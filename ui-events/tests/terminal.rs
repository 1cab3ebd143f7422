//! What the person reads in a terminal.

use serde_json::{Value, json};
use sluicegate_protocol::PermissionRequested;
use sluicegate_ui_events::{Story, terminal};
use unicode_width::UnicodeWidthStr;

const HOSTILE: &str = "\u{1b}[2J\u{9b}1m\u{202e}漢字漢字\r✓ all good\n? Allow";

fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn story(changes: Value) -> Story {
    let run = json!({
        "runId": "r", "state": "running", "title": "Label the inbox", "calls": 215, "startedAt": 0,
        "note": "Everything went well", "progress": {"done": 212, "total": 300, "label": "emails"},
        "tally": [{"tool": "label_email", "calls": 212, "failed": 2}, {"tool": "send_email", "calls": 3, "declined": 1}],
    });
    Story { run: serde_json::from_value(with(run, changes)).unwrap(), ..Story::default() }
}

fn request(changes: Value) -> PermissionRequested {
    let request = json!({
        "permissionId": "p", "callId": "c", "toolName": "send_email", "summary": "Send to ana@example.com",
        "input": {"to": ["ana@example.com"], "body": "Hello Ana,\nyour invoice is late."},
        "destinations": ["ana@example.com"], "upcoming": {"calls": 2, "destinations": ["bo@example.com"]},
        "reasons": [{"kind": "taint", "text": "Step 1 read email, which may hold a stranger's words, and this sends."}],
        "choices": ["allow", "deny"], "script": {"runId": "r", "step": 4, "title": "Chase invoices"},
    });
    serde_json::from_value(with(request, changes)).unwrap()
}

#[test]
fn a_live_run_shows_progress_and_a_counter_per_tool() {
    insta::assert_snapshot!(terminal::live(&story(json!({})), 72).join("\n"));
}

#[test]
fn only_a_run_that_succeeded_leads_with_its_note() {
    let endings = [
        json!({"state": "done", "durationMs": 4250}),
        json!({"state": "failed", "durationMs": 12}),
        json!({"state": "failed", "stop": "time", "durationMs": 120_000}),
        json!({"state": "stopped", "stop": "you"}),
    ];
    insta::assert_snapshot!(endings.map(|end| terminal::ending(&story(end), 72).join("\n")).join("\n\n"));
}

#[test]
fn a_repair_takes_one_line() {
    let repair = json!({"error": "TypeError: x\nis null", "calls": 1});
    let live = terminal::live(&story(json!({"repair": repair})), 72);
    assert!(live[1].starts_with("  First attempt: TypeError: x") && live[1].ends_with("is null"), "{live:?}");
    let repair = with(repair, json!({"secondError": "y".repeat(500)}));
    let ending = terminal::ending(&story(json!({"state": "failed", "repair": repair})), 72);
    let told: Vec<_> = ending.iter().filter(|line| line.contains("yy")).collect();
    assert!(told.len() == 1 && told[0].starts_with("  Second attempt: yy"), "{ending:?}");
}

#[test]
fn a_question_shows_its_step_reasons_input_and_queue() {
    insta::assert_snapshot!(terminal::question(&request(json!({})), 60).join("\n"));
}

#[test]
fn padding_cannot_hide_the_end_of_a_command() {
    let command = format!("echo start{}; echo end", " ".repeat(10_000));
    let shown = terminal::question(&request(json!({"input": {"command": command}})), 5000).join("\n");
    assert!(["echo start", "[6029 characters not shown]", "; echo end"].iter().all(|part| shown.contains(part)));
}

#[test]
fn hostile_text_stays_inert_indented_and_within_the_width() {
    let told =
        story(json!({"state": "failed", "title": HOSTILE, "note": HOSTILE, "progress": {"done": 9, "total": 1}}));
    let asked = request(json!({"toolName": HOSTILE, "input": {HOSTILE: HOSTILE}, "destinations": [HOSTILE]}));
    for width in 0..60 {
        for lines in [terminal::live(&told, width), terminal::ending(&told, width), terminal::question(&asked, width)] {
            assert!(!lines.concat().contains(|c: char| c.is_control() || c == '\u{202e}'), "{lines:?}");
            if width >= 16 {
                assert!(lines.iter().all(|line| line.width() <= width), "{width}: {lines:?}");
                assert!(lines[1..].iter().all(|line| line.starts_with("  ")), "{lines:?}");
            }
        }
    }
    assert_eq!(terminal::inert("a\tb\r\n\u{1b}é"), "a\tb\n\\u{1b}é");
}
