//! What the person reads in a terminal.

use serde_json::{Value, json};
use sluicegate_protocol::{Decision, PermissionRequested, PlanRow};
use sluicegate_ui_events::terminal::Listing;
use sluicegate_ui_events::{Asked, Selection, Stories, Story, row_numbers, terminal};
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

/// The story of the run "r".
fn folded(bodies: impl IntoIterator<Item = Value>) -> Story {
    let mut stories = Stories::default();
    for (seq, body) in (1..).zip(bodies) {
        stories
            .apply(&serde_json::from_value(with(body, json!({"conversationId": "c", "seq": seq, "at": 0}))).unwrap());
    }
    stories.get(&"r".into()).unwrap().clone()
}

fn request(changes: Value) -> PermissionRequested {
    let request = json!({
        "permissionId": "p", "callId": "c", "toolName": "send_email", "summary": "send_email to ana@example.com",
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
    insta::assert_snapshot!(terminal::question(&request(json!({})), &[], 60).join("\n"));
}

#[test]
fn padding_cannot_hide_the_end_of_a_command() {
    let command = format!("echo start{}; echo end", " ".repeat(10_000));
    let shown = terminal::question(&request(json!({"input": {"command": command}})), &[], 5000).join("\n");
    assert!(["echo start", "[6029 characters not shown]", "; echo end"].iter().all(|part| shown.contains(part)));
}

#[test]
fn hostile_text_stays_inert_indented_and_within_the_width() {
    let told =
        story(json!({"state": "failed", "title": HOSTILE, "note": HOSTILE, "progress": {"done": 9, "total": 1}}));
    let asked = request(json!({"toolName": HOSTILE, "input": {HOSTILE: HOSTILE}, "destinations": [HOSTILE]}));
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

fn row(number: u32, changes: Value) -> PlanRow {
    let to = format!("user{number}@example.com");
    let row = json!({
        "row": number, "tool": "send_email", "summary": format!("send_email to {to}"),
        "input": {"to": to, "subject": "Reminder", "body": format!("Hello User{number}, your invoice is late. Please pay it.")},
        "destinations": [{"text": to, "source": "list_invoices's answer, at /*/email"}],
        "reasons": [{"kind": "taint", "text": format!("You didn't name {to}.")}],
    });
    serde_json::from_value(with(row, changes)).unwrap()
}

#[test]
fn a_plan_shows_what_stands_apart_then_what_is_shared_and_what_differs() {
    let mut rows: Vec<_> = (1..=12).map(|number| row(number, json!({}))).collect();
    rows[6] = row(7, json!({"unusual": "Its address is from a message's body."}));
    rows[11] = row(12, json!({"asksAgain": "Where it goes isn't known until an earlier row has run."}));
    let plan =
        json!({"summary": "Send 12 emails to 12 people", "rows": 12, "complete": false, "unusual": [7], "totals": []});
    let asked = request(
        json!({"plan": plan, "reasons": rows[0].reasons, "choices": ["allow-plan", "allow", "allow-run", "deny"]}),
    );
    insta::assert_snapshot!(terminal::plan_question(&asked, &Listing::brief(&rows, 80), 80).join("\n"));

    let mut selection = Selection::default();
    assert_eq!(
        selection.meaning(&rows),
        "10 of the 12 rows, once each. You will be asked again about row 12. Left out: row 7."
    );
    selection.leave_out(&row_numbers("2-4, 7", &rows).unwrap());
    selection.take_in(&row_numbers("3 7 12", &rows).unwrap(), &rows);
    let answer = selection.answer("p".into());
    assert_eq!((answer.except, answer.include), (vec![2, 4], vec![7]));
    assert!(selection.meaning(&rows).starts_with("9 of the 12 rows, once each. You will be asked again about row 12."));
    for wrong in ["0", "13", "4-2", "two", "-1", "1-99999999999", "1.5"] {
        assert!(row_numbers(wrong, &rows).is_err(), "{wrong}");
    }
}

/// A later plan, whose first row waits.
fn later_plan(rows: &[PlanRow]) -> PermissionRequested {
    let plan = json!({
        "summary": "Send more", "rows": rows.len(), "asked": rows[0].row, "complete": true, "unusual": [], "totals": [],
    });
    request(json!({"plan": plan, "choices": ["allow-plan", "allow", "allow-run", "deny"]}))
}

#[test]
fn a_later_plans_rows_go_by_their_own_numbers_and_are_left_out_with_those_they_use() {
    let asks_again = json!({"uses": [9], "asksAgain": "Its amount isn't known yet."});
    let rows = [row(4, json!({})), row(8, json!({})), row(9, json!({"uses": [2, 8]})), row(30, asks_again)];
    let shown = terminal::plan_question(&later_plan(&rows), &Listing::brief(&rows, 80), 80).join("\n");
    assert!(shown.contains("Row 4 waits now"), "{shown}");
    assert_eq!(row_numbers("8-30", &rows).unwrap(), [8, 9, 30].into());
    assert_eq!(row_numbers("1", &rows).unwrap_err(), "“1” is not a row. This plan has rows 4, 8-9, 30.");

    let mut selection = Selection::default();
    selection.leave_out(&[8].into());
    selection.take_in(&[9].into(), &rows);
    assert_eq!(
        selection.meaning(&rows),
        "1 of the 4 rows, once each. Left out: row 8. Left out with what they use: rows 9, 30."
    );
    selection.take_in(&[8].into(), &rows);
    assert_eq!(selection.meaning(&rows), "3 of the 4 rows, once each. You will be asked again about row 30.");
    assert_eq!(selection.meaning(&rows[3..]), "its one row, once.");
}

#[test]
fn no_other_yes_is_taken_while_it_could_run_an_unticked_row() {
    let rows = [row(4, json!({"unusual": "You left it out before."})), row(8, json!({}))];
    let taken = |selection: &Selection| {
        [Decision::Allow, Decision::AllowRun, Decision::AllowAlways, Decision::AllowPlan, Decision::Deny]
            .map(|decision| selection.check(&later_plan(&rows), &rows, decision).is_ok())
    };
    let mut selection = Selection::default();
    assert_eq!(taken(&selection), [false, false, false, true, true]);
    selection.take_in(&[4].into(), &rows);
    assert_eq!(taken(&selection), [true; 5]);
    selection.leave_out(&[8].into());
    assert_eq!(taken(&selection), [false, false, false, true, true]);
}

#[test]
fn an_unknown_part_is_explained_and_never_split_and_money_has_its_currency() {
    let paid = |number: u32| {
        let memo =
            format!("We have refunded your order at ⟦the time, about 9:0{number}⟧ ⟦row {number}: /id⟧ as you asked");
        row(number, json!({"input": {"cents": 79950, "memo": memo}, "amount": 799.5, "currency": "USD"}))
    };
    let rows = [paid(1), paid(2)];
    let shown = terminal::plan_question(&later_plan(&rows), &Listing::brief(&rows, 200), 200).join("\n");
    for words in ["799.5 USD · memo: ‹⟦the time, about 9:02⟧ ⟦row 2: /id⟧›", "between ⟦ and ⟧ isn't known yet"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn the_parts_of_a_listing_hold_each_row_once_under_its_heading() {
    let rows: Vec<_> = (1..=300).map(|number| row(number, json!({}))).collect();
    let parts: Vec<_> = Listing::whole(&rows, 200).parts(2000).iter().map(|part| part.lines().join("\n")).collect();
    assert!(parts.len() > 5 && parts.iter().all(|part| part.len() <= 2000 && part.contains("subject: Reminder")));
    let all = parts.concat();
    assert!((1..=300).all(|number| all.matches(&format!("│ to: user{number}@example.com")).count() == 1));
}

#[test]
fn rows_that_differ_only_slightly_are_told_apart() {
    let inputs = [
        json!({"text": "aaaa bbbb cccc dddd eeee ffff é"}),
        json!({"text": "aaaa bbbb cccc dddd eeee ffff è", "cc": 1}),
    ];
    let rows: Vec<_> = (1..).zip(inputs).map(|(number, input)| row(number, json!({"input": input}))).collect();
    let shown = Listing::whole(&rows, 200).lines().join("\n");
    for words in ["ffff ‹…›", "1 │ text: ‹é› · goes to user1@", "2 │ text: ‹è› · cc: 1 · goes to user2@"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn hostile_text_in_a_plan_stays_inert_and_indented() {
    let hostile = |number: u32| {
        let changes = json!({
            "tool": HOSTILE, "summary": HOSTILE, "input": {HOSTILE: HOSTILE, "own": format!("{number}{HOSTILE}")},
            "destinations": [{"text": HOSTILE, "source": HOSTILE}], "reasons": [{"kind": "mode", "text": HOSTILE}],
            "diff": HOSTILE, "unusual": (number == 1).then_some(HOSTILE), "asksAgain": (number == 2).then_some(HOSTILE),
        });
        row(number, changes)
    };
    let rows: Vec<_> = (1..=4).map(hostile).collect();
    let plan = json!({"summary": HOSTILE, "rows": 4, "complete": true, "unusual": [1], "totals": []});
    let differs = json!({"row": 1, "planned": {"body": HOSTILE}, "fields": ["/body", HOSTILE]});
    let asked = request(json!({"plan": plan, "differs": differs}));
    for width in 20..60 {
        let mut lines = terminal::plan_question(&asked, &Listing::with_diffs(&rows, width), width);
        lines.extend(terminal::opened(&rows[0], width));
        assert!(!lines.concat().contains(|c: char| c.is_control() || c == '\u{202e}'), "{lines:?}");
        assert!(
            lines[1..].iter().all(|line| line.width() <= width && (line.is_empty() || line.starts_with("  "))),
            "{lines:?}"
        );
    }
}

#[test]
fn a_question_shows_how_it_differs_and_what_it_could_not_list() {
    let differs = json!({"row": 3, "planned": {"to": ["bo@example.com"], "cc": "x"}, "fields": ["/to", "/cc"]});
    let upcoming = json!({"calls": 9, "destinations": ["bo@example.com"], "unlisted": 8});
    let shown = terminal::question(&request(json!({"differs": differs, "upcoming": upcoming})), &[], 200).join("\n");
    for words in
        ["approved row 3", r#"to was: ["bo@"#, r#"to is now: ["ana@"#, "cc is now: (absent)", "8 more destinations"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn each_call_is_in_one_count() {
    let tally = json!([{"tool": "send_email", "calls": 8, "failed": 3, "declined": 4}]);
    let mut story = story(json!({"state": "failed", "stop": "shutdown", "calls": 8, "tally": tally, "cancelled": 5}));
    let calls = [
        (json!({"status": "success"}), None),
        (json!({"status": "error"}), None),
        (json!({"status": "error", "uncertain": true}), None),
        (json!({"status": "declined", "code": "refused"}), None),
        (json!({"status": "declined", "unasked": true, "unaskedBecause": "deniedTooOften"}), None),
        (json!({"status": "declined"}), Some(json!({"decision": "deny", "message": "Not Bo"}))),
        (json!({"status": "declined"}), Some(json!({"decision": "expired"}))),
        (json!({"status": "error"}), Some(json!({"decision": "deny", "stopped": true}))),
    ];
    for (step, (call, answer)) in (1..).zip(calls) {
        let id = format!("c{step}");
        let base = json!({"callId": id, "step": step, "tool": "send_email", "input": "{}"});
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
            "? Step 4 of “Chase invoices” has a question about send_email",
            "  │ Remind Ana",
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
            "  send_email ×1 (1 failed)",
            "  Step 4 (send_email): allowed once by Ada",
            "  Step 4 (send_email): Bo B said no to the tool's question",
            "  Step 4 (send_email): no answer in time to the tool's question",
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
