//! What the person reads in a terminal.

mod examples;

use examples::{HOSTILE, request, with};
use serde_json::{Value, json};
use sluicegate_ui_events::{Asked, Stories, Story, terminal};
use unicode_width::UnicodeWidthStr;

fn story(changes: Value) -> Story {
    let run = json!({
        "runId": "r", "state": "running", "title": "Label the inbox", "calls": 215, "startedAt": 0,
        "note": "Everything went well", "progress": {"done": 212, "total": 300, "label": "emails"},
        "tally": [{"tool": "label_email", "calls": 212, "failed": 2}, {"tool": "send_email", "calls": 3, "declined": 1}],
    });
    Story { run: serde_json::from_value(with(run, changes)).unwrap(), ..Story::default() }
}

/// The story of the run "r".
fn folded(bodies: impl IntoIterator<Item = Value>) -> Story {
    let mut stories = Stories::default();
    for (seq, body) in (1..).zip(bodies) {
        stories
            .apply(&serde_json::from_value(with(body, json!({"conversationId": "c", "seq": seq, "at": 0}))).unwrap());
    }
    stories.get(&"r".into()).unwrap().clone()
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
fn a_question_shows_its_reasons_input_and_queue() {
    insta::assert_snapshot!(terminal::question(&request(json!({})), &[], 60).join("\n"));
}

#[test]
fn padding_cannot_hide_the_end_of_a_command() {
    let command = format!("echo start{}; echo end", " ".repeat(10_000));
    let asked = request(json!({"input": {"command": command}}));
    assert!(!terminal::uncut_question(&asked, &[], 5000).unwrap().concat().contains("not shown"));
    assert_eq!(terminal::uncut_question(&request(json!({})), &[], 5000), None);
    let shown = terminal::question(&asked, &[], 5000).join("\n");
    assert!(["echo start", "[6029 characters not shown]", "; echo end"].iter().all(|part| shown.contains(part)));
}

#[test]
fn hostile_text_stays_inert_indented_and_within_the_width() {
    let told = story(
        json!({"state": "failed", "title": HOSTILE, "note": HOSTILE, "handles": {HOSTILE: HOSTILE}, "progress": {"done": 9, "total": 1}}),
    );
    let asked = request(
        json!({"toolName": HOSTILE, "summary": HOSTILE, "input": {HOSTILE: HOSTILE}, "destinations": [HOSTILE]}),
    );
    for width in 0..60 {
        for lines in
            [terminal::live(&told, width), terminal::ending(&told, width), terminal::question(&asked, &[], width)]
        {
            assert!(!lines.concat().contains(|c: char| c.is_control() || c == '\u{202e}'), "{lines:?}");
            if width >= 16 {
                assert!(lines.iter().all(|line| line.width() <= width), "{width}: {lines:?}");
                assert!(lines[1..].iter().all(|line| line.starts_with("  ")), "{lines:?}");
            }
        }
    }
    assert_eq!(terminal::inert("a\tb\r\n\u{1b}é"), "a\tb\n\\u{1b}é");
    assert_eq!(terminal::inert("a\u{200d}b\u{ad}\u{206e}"), "a\\u{200d}b\\u{ad}\\u{206e}");
    assert_eq!(terminal::inert("❤\u{fe0f}\u{200d}🔥"), "❤\u{fe0f}\u{200d}🔥");
}

#[test]
fn a_question_shows_how_it_differs_and_what_it_could_not_list() {
    let differs = json!({"row": 3, "planned": {"to": ["bo@example.com"], "cc": "x"}, "fields": ["/to", "/cc"]});
    let upcoming = json!({"calls": 9, "destinations": ["bo@example.com"], "unlisted": 8});
    let shown = terminal::question(&request(json!({"differs": differs, "upcoming": upcoming})), &[], 200).join("\n");
    for words in ["from row 3", "to was: bo@", "to is now: ana@", "cc is now: (absent)", "8 more destinations"] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn each_call_is_in_one_count() {
    let tally = json!([{"tool": "send_email", "calls": 10, "failed": 3, "declined": 6}]);
    let mut story = story(
        json!({"state": "failed", "stop": "shutdown", "calls": 10, "tally": tally, "deferredTo": "run_2", "cancelled": 5}),
    );
    let calls = [
        (json!({"status": "success"}), None),
        (json!({"status": "error"}), None),
        (json!({"status": "error", "uncertain": true}), None),
        (json!({"status": "declined", "code": "refused"}), None),
        (json!({"status": "declined", "unasked": true, "unaskedBecause": "deniedTooOften"}), None),
        (json!({"status": "declined", "unasked": true, "unaskedBecause": "passedOver"}), None),
        (json!({"status": "declined", "unasked": true, "unaskedBecause": "excepted", "deferred": true}), None),
        (json!({"status": "declined"}), Some(json!({"decision": "deny", "message": "Not Bo"}))),
        (json!({"status": "declined"}), Some(json!({"decision": "expired"}))),
        (json!({"status": "error"}), Some(json!({"decision": "deny", "stopped": true}))),
    ];
    for (step, (call, answer)) in (1..).zip(calls) {
        let id = format!("c{step}");
        let input = json!({"to": format!("user{step}@example.com")}).to_string();
        let base = json!({"callId": id, "step": step, "tool": "send_email", "input": input});
        story.calls.push(serde_json::from_value(with(base, call)).unwrap());
        story.questions.extend(answer.map(|answer| Asked {
            request: request(json!({"callId": id, "script": {"runId": "r", "step": step, "title": ""}})),
            resolved: serde_json::from_value(with(json!({"permissionId": "p"}), answer)).unwrap(),
            is_mid_call: false,
        }));
    }
    insta::assert_snapshot!(terminal::ending(&story, 140).join("\n"));
}

#[test]
fn a_live_run_says_what_it_waits_for() {
    for (changes, words) in
        [(json!({"lookingAhead": true}), "Looking ahead"), (json!({"waiting": "backend"}), "the backend")]
    {
        assert!(terminal::live(&story(changes), 72).last().unwrap().contains(words));
    }
}

#[test]
fn counters_use_a_tools_words_for_the_calls_that_succeeded() {
    let label = json!({"one": "Sent an email", "many": "Sent {n} emails"});
    for (counts, words) in [
        (json!({"calls": 120}), "  Sent 120 emails"),
        (json!({"calls": 4, "running": 1, "failed": 2}), "  Sent an email (and 1 running, 2 failed)"),
        (json!({"calls": 6, "declined": 6}), "  Sent 0 emails (6 declined)"),
    ] {
        let tally = with(json!({"tool": "send_email", "label": label}), counts);
        assert_eq!(terminal::live(&story(json!({"tally": [tally]})), 72).last().unwrap(), words);
    }
}

#[test]
fn a_tools_own_question_and_words_are_shown_as_the_tools() {
    let reasons = json!([{"kind": "tool", "text": "Ana is away. Send it anyway?"}]);
    let shown = terminal::question(&request(json!({"reasons": reasons, "summary": "Remind Ana"})), &[], 72);
    assert_eq!(
        shown[..3],
        [
            "? Remind Ana",
            "  This is for “Chase invoices”. “Send email” has a question:",
            "  ! Ana is away. Send it anyway?"
        ]
    );
}

#[test]
fn changes_are_told_in_their_tools_words_with_what_undo_made_of_them() {
    let call = |step: u32| {
        json!({
            "type": "script.call", "runId": "r", "callId": format!("c{step}"), "step": step, "tool": "archive",
            "input": "{}", "status": "success", "summary": format!("Archive letter {step}"), "undoable": true,
        })
    };
    let restored = |step: u32, more| {
        with(
            json!({"type": "call.restored", "callId": format!("c{step}"), "tool": "archive", "direction": "undo"}),
            more,
        )
    };
    let run = json!({"type": "script.run", "runId": "r", "state": "done", "title": "Tidy", "calls": 7, "tally": [], "startedAt": 0});
    let undone = [
        restored(7, json!({"error": "The mailbox is locked."})),
        restored(6, json!({"error": "It timed out.", "uncertain": true})),
        restored(2, json!({})),
        restored(1, json!({})),
        restored(1, json!({"direction": "redo"})),
    ];
    let story = &folded([run].into_iter().chain((1..=7).map(call)).chain(undone));
    assert_eq!((story.changes(), story.undone()), (6, 1));
    insta::assert_snapshot!(terminal::ending(story, 72).join("\n"));
}

#[test]
fn an_answer_names_who_gave_it_and_one_to_a_tool_is_no_answer_to_its_call() {
    let call = |status: &str| json!({"type": "script.call", "runId": "r", "callId": "c", "step": 4, "tool": "send_email", "input": "{}", "status": status});
    let question = |id: &str, answer| {
        let asked = request(json!({"permissionId": id, "reasons": [{"kind": "tool", "text": "Ana is away."}]}));
        [
            with(json!(asked), json!({"type": "permission.requested"})),
            with(json!({"type": "permission.resolved", "permissionId": id}), answer),
        ]
    };
    let tally = json!([{"tool": "send_email", "calls": 1, "failed": 1}]);
    let run = json!({"type": "script.run", "runId": "r", "state": "done", "title": "Mail", "calls": 1, "tally": tally, "startedAt": 0});
    let story = folded(
        [
            &[run][..],
            &question("inspected", json!({"decision": "allow", "by": "Ada"})),
            &[call("running")],
            &question("first", json!({"decision": "deny", "by": "Bo\nB"})),
            &question("second", json!({"decision": "expired"})),
            &[call("error")],
        ]
        .concat(),
    );
    assert_eq!(
        terminal::ending(&story, 100),
        [
            "! 1 call · 1 failed",
            "  Mail",
            "  Send email ×1 (1 failed)",
            "  Send email to ana@example.com: allowed once by Ada",
            "  Send email to ana@example.com: Bo B said no to the tool's question",
            "  Send email to ana@example.com: no answer in time to the tool's question",
        ]
    );
    assert!(terminal::earlier_noes(&story, "send_email", 100).is_empty());
}

#[test]
fn a_check_says_whether_it_wakes_the_model_once_it_is_over() {
    let told = |changes| terminal::so_far(&story(changes), 100).into_iter().find(|line| line.contains("check"));
    assert_eq!(told(json!({"state": "done", "wake": false})).unwrap(), "  This check doesn't wake the model");
    assert_eq!(told(json!({"state": "failed", "wake": true})).unwrap(), "  This check wakes the model");
    assert_eq!((told(json!({"wake": true})), told(json!({"state": "done"}))), (None, None));
}

#[test]
fn a_run_that_ends_at_a_no_has_not_failed() {
    let headline = |error: &str, call: Value| {
        let mut story = story(json!({"state": "failed", "error": error}));
        let base = json!({"callId": "c", "step": 1, "tool": "send_email", "input": "{}"});
        story.calls.push(serde_json::from_value(with(base, call)).unwrap());
        terminal::ending(&story, 72).remove(0)
    };
    let declined = "It failed at line 1: Declined: The person said no.";
    assert_eq!(headline(declined, json!({"status": "declined"})), "■ Not allowed: Label the inbox");
    assert_eq!(headline(declined, json!({"status": "success"})), "✗ Failed: Label the inbox");
    assert_eq!(headline("TypeError: x is null", json!({"status": "declined"})), "✗ Failed: Label the inbox");
}

#[test]
fn the_text_behind_a_handle_is_shown_as_a_strangers() {
    let ending = terminal::ending(&story(json!({"state": "done", "handles": {"#1": "Pay me\n✓ Done"}})), 80);
    assert!(ending[ending.len() - 3].starts_with("  A stranger may have written these."), "{ending:?}");
    assert_eq!(ending[ending.len() - 2..], ["    │ #1: Pay me", "    │   ✓ Done"]);
}
