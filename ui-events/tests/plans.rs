//! A plan at a terminal: what is shown, and what the person's ticks come to.

mod examples;

use examples::{HOSTILE, request, with};
use serde_json::{Value, json};
use sluicegate_protocol::{Decision, PermissionRequested, PlanRow, PlanTotal, plain};
use sluicegate_ui_events::Selection;
use sluicegate_ui_events::terminal::PlanView;
use unicode_width::UnicodeWidthStr;

fn mail(number: u32, changes: Value) -> PlanRow {
    let to = format!("user{number}@example.com");
    let origin = json!({"code": "fromField", "text": "the “email” field of “List orders”"});
    let row = json!({
        "row": number, "tool": "send_email", "effect": "send", "summary": format!("Send email to {to}"),
        "input": {"to": to, "subject": "Reminder", "body": format!("Hello User{number}, your invoice is late. Please pay it.")},
        "destinations": [{"text": to, "source": "list_orders's answer, at /*/email", "origin": origin}],
        "reasons": [{"kind": "pattern", "text": format!("This would be the {number}th message.")}],
    });
    serde_json::from_value(with(row, changes)).unwrap()
}

/// All the refunds, and then a mail for each that doesn't use its answer. The third is unusual.
fn refunds(customers: u32) -> Vec<PlanRow> {
    let refund = |n: u32| {
        let amount = if n == 3 { 1250.5 } else { 20.0 + f64::from(n) };
        let row = json!({
            "row": n, "group": n, "about": format!("Customer {n}"), "tool": "refund_order", "effect": "pay",
            "summary": format!("Refund order: {}, order id o{n}", plain::money(amount, Some("USD"))),
            "input": {"order_id": format!("o{n}"), "amount": amount}, "amount": amount, "currency": "USD",
            "destinations": [], "reasons": [], "unusual": (n == 3).then_some("This is 50 times the usual amount here."),
        });
        serde_json::from_value(row).unwrap()
    };
    (1..=customers).map(refund).chain((1..=customers).map(|n| mail(customers + n, json!({"group": n})))).collect()
}

fn asked(rows: &[PlanRow]) -> PermissionRequested {
    let totals: Vec<PlanTotal> = serde_json::from_value(json!([
        {"tool": "refund_order", "calls": 0, "recipients": 0, "items": 0, "currency": "USD", "action": "Refund {n} orders"},
        {"tool": "send_email", "calls": 0, "recipients": 0, "items": 0, "action": "Send {n} emails"},
    ]))
    .unwrap();
    let plan = json!({
        "summary": plain::sentence(&totals, &rows.iter().collect::<Vec<_>>()), "rows": rows.len(), "asked": rows[0].row,
        "complete": true, "unusual": [], "totals": totals,
        "reasons": [{"kind": "mode", "text": "This pays money."}, {"kind": "pattern", "text": "This sends many messages."}],
    });
    let schemas = json!({"refund_order": {"properties": {"order_id": {"title": "Order"}}}});
    request(json!({"plan": plan, "inputSchemas": schemas, "choices": ["allow-plan", "allow", "allow-run", "deny"]}))
}

fn shown(rows: &[PlanRow], view: impl Fn(PlanView) -> Vec<String>) -> String {
    view(PlanView { question: &asked(rows), selection: &Selection::new(rows.to_vec(), &[]), width: 200 }).join("\n")
}

fn leave_out(selection: &mut Selection, list: &str) {
    selection.leave_out(&selection.read(list).unwrap());
}

fn take_in(selection: &mut Selection, list: &str) {
    selection.take_in(&selection.read(list).unwrap());
}

#[test]
fn a_plan_has_a_line_for_each_group_and_those_that_stand_apart_come_first() {
    let mut rows = refunds(13);
    rows[4].role = Some("manager".into());
    rows[14].asks_again = Some("Where it goes isn't known yet.".into());
    let selection = Selection::new(rows.clone(), &[]);
    insta::assert_snapshot!(PlanView { question: &asked(&rows), selection: &selection, width: 120 }.brief().join("\n"));
}

#[test]
fn nothing_for_a_developer_is_shown() {
    let mut rows = refunds(4);
    for (refund, row) in (1..).zip(&mut rows[4..]) {
        row.uses = vec![refund];
        row.input["body"] = format!("Your reference is ⟦row {refund}: /refund_id⟧.").into();
    }
    let listed = shown(&rows, |plan| plan.whole());
    assert!(listed.contains("    │ body: Your reference is ⟨the refund id from “Refund order”⟩."), "{listed}");
    let opened = shown(&rows, |plan| plan.opened(&[1, 5].into()));
    assert!(opened.contains("user5@example.com, from the “email” field of “List orders”"), "{opened}");
    assert!(!listed.contains("th message"), "{listed}");
    for text in [listed, opened] {
        assert!(!text.contains(['/', '_', '⟦', '{']) && !text.contains("tep "), "{text}");
    }
}

#[test]
fn a_group_is_left_out_or_taken_in_whole_and_the_headline_follows() {
    let rows = refunds(4);
    let plan = asked(&rows).plan.unwrap();
    let mut selection = Selection::new(rows, &[]);
    let state = |selection: &Selection| {
        let answer = selection.answer("p".into());
        (selection.headline(&plan), answer.except, answer.include)
    };
    assert_eq!(
        state(&selection),
        ("Refund 3 orders, $67.00 in all; Send 3 emails to 3 people".into(), vec![3, 7], vec![])
    );
    take_in(&mut selection, "7");
    leave_out(&mut selection, "1");
    leave_out(&mut selection, "only 6");
    assert_eq!(
        state(&selection),
        ("Refund 3 orders, $1,296.50 in all; Send 2 emails to 2 people".into(), vec![1, 5, 6], vec![3])
    );
    leave_out(&mut selection, "1-4");
    assert!(state(&selection).0.starts_with("A yes would now run none of this: Refund 4 orders"));
    for wrong in ["0", "9", "4-2", "two", "-1", "1-99999999999", "1.5", "only", "1 only 2"] {
        assert!(selection.read(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_group_too_large_for_a_line_is_chosen_row_by_row() {
    let selection = Selection::new((1..=7).map(|number| mail(number, json!({"group": 1}))).collect(), &[]);
    assert_eq!(selection.read("2").unwrap(), [2].into());
}

#[test]
fn a_row_that_needs_a_role_is_deferred_with_the_rest_of_its_group_unless_the_answerer_has_it() {
    let mut rows = refunds(4);
    rows[2].role = Some("manager".into());
    let clerk = Selection::new(rows.clone(), &[]);
    assert_eq!(clerk.meaning(), "6 of the 8 rows, once each. Deferred: rows 3, 7.");
    assert!(clerk.answer("p".into()).except.is_empty());
    assert_eq!(Selection::new(rows, &["manager".into()]).meaning(), "6 of the 8 rows, once each. Left out: rows 3, 7.");
}

#[test]
fn a_later_plans_rows_go_by_their_own_numbers_and_are_left_out_with_those_they_use() {
    let asks_again = json!({"uses": [9], "asksAgain": "Its amount isn't known yet."});
    let rows = vec![mail(4, json!({})), mail(8, json!({})), mail(9, json!({"uses": [2, 8]})), mail(30, asks_again)];
    let mut selection = Selection::new(rows.clone(), &[]);
    assert_eq!(selection.read("8-30").unwrap(), [8, 9, 30].into());
    assert_eq!(selection.read("1").unwrap_err(), "“1” is not a row. This plan has rows 4, 8-9, 30.");
    leave_out(&mut selection, "8");
    take_in(&mut selection, "9");
    assert_eq!(selection.meaning(), "1 of the 4 rows, once each. Left out: rows 8-9, 30.");
    take_in(&mut selection, "8");
    assert_eq!(selection.meaning(), "3 of the 4 rows, once each. You will be asked again about row 30.");
    assert_eq!(Selection::new(rows[3..].to_vec(), &[]).meaning(), "its one row, once.");
}

#[test]
fn no_other_yes_is_taken_while_it_could_run_an_unticked_row() {
    let taken = |selection: &Selection| {
        [Decision::Allow, Decision::AllowRun, Decision::AllowAlways, Decision::AllowPlan, Decision::Deny]
            .map(|decision| selection.check(&asked(selection.rows()), decision).is_ok())
    };
    let only_the_plan = [false, false, false, true, true];
    let mut selection = Selection::new(vec![mail(4, json!({"unusual": "It is odd."})), mail(8, json!({}))], &[]);
    assert_eq!(taken(&selection), only_the_plan);
    take_in(&mut selection, "4");
    assert_eq!(taken(&selection), [true; 5]);
    leave_out(&mut selection, "8");
    assert_eq!(taken(&selection), only_the_plan);
    assert_eq!(taken(&Selection::new(refunds(4), &[])), only_the_plan, "the unusual refund's mail is unticked");
}

#[test]
fn an_unknown_part_is_never_split_and_money_is_in_whole_units() {
    let paid = |number: u32| {
        let memo = format!("We have refunded your order at ⟦the time, about 9:0{number}⟧ as you asked");
        mail(number, json!({"input": {"cents": 79950, "memo": memo}, "amount": 799.5, "currency": "USD"}))
    };
    let listed = shown(&[paid(1), paid(2)], |plan| plan.every_group());
    assert!(listed.contains("2 │ $799.50 (memo: ‹⟨the time, about 9:02⟩›; goes to user2@"), "{listed}");
}

#[test]
fn a_line_has_its_tools_own_words_and_whatever_tells_it_from_the_others() {
    let rows = [
        mail(
            1,
            json!({"input": {"text": "aaaa bbbb cccc dddd eeee ffff é"}, "summary": "Send email to Ana, who is away"}),
        ),
        mail(2, json!({"input": {"text": "aaaa bbbb cccc dddd eeee ffff è", "cc": 1}})),
    ];
    let listed = shown(&rows, |plan| plan.every_group());
    for words in ["ffff ‹…›", "1 │ Send email to Ana, who is away (text: ‹é›", "2 │ text: ‹è› · cc: 1 · goes to user2@"]
    {
        assert!(listed.contains(words), "{words}: {listed}");
    }
}

#[test]
fn the_pages_hold_each_row_once_under_its_heading_and_tell_of_a_later_warning() {
    let warned = |number: u32| json!({"reasons": [{"kind": "tool", "text": format!("User {number} is away.")}]});
    let rows: Vec<_> =
        (1..=60).map(|number| mail(number, if number > 52 { warned(number) } else { json!({}) })).collect();
    let selection = Selection::new(rows.clone(), &[]);
    let plan = PlanView { question: &asked(&rows), selection: &selection, width: 100 };
    let pages: Vec<_> = std::iter::successors(Some(plan.page(0, 11)), |page| Some(plan.page(page.next?, 11))).collect();
    let texts: Vec<_> = pages.iter().map(|page| page.lines.join("\n")).collect();
    assert!(pages.iter().all(|page| page.lines.len() <= 11) && texts.iter().all(|it| it.contains("subject: Reminder")));
    assert!((1..=60).all(|number| texts.concat().matches(&format!("│ to: user{number}@")).count() == 1));
    for (at, page) in pages.iter().enumerate() {
        assert_eq!(page.has_warning_after, texts[at + 1..].concat().contains("is away"), "{at}");
    }
    assert!(pages[0].has_warning_after);
}

#[test]
fn hostile_text_in_a_plan_stays_inert_and_indented() {
    let hostile = |number: u32| {
        let changes = json!({
            "tool": HOSTILE, "summary": HOSTILE, "input": {HOSTILE: HOSTILE, "own": format!("{number}{HOSTILE}")},
            "destinations": [{"text": HOSTILE, "origin": {"code": "", "text": HOSTILE}}], "about": HOSTILE,
            "reasons": [{"kind": if number == 5 { "tool" } else { "mode" }, "text": HOSTILE}], "diff": HOSTILE,
            "unusual": (number == 1).then_some(HOSTILE), "asksAgain": (number == 2).then_some(HOSTILE),
        });
        mail(number, changes)
    };
    let selection = Selection::new((1..=5).map(hostile).collect(), &[]);
    let plan = json!({"summary": HOSTILE, "rows": 5, "complete": false, "unusual": [1], "totals": []});
    let differs = json!({"row": 1, "planned": {"body": HOSTILE}, "fields": ["/body", HOSTILE]});
    let question = request(json!({"plan": plan, "differs": differs}));
    for width in 20..60 {
        let plan = PlanView { question: &question, selection: &selection, width };
        let lines = [plan.whole(), plan.opened(&[1].into())].concat();
        assert!(!lines.concat().contains(|c: char| c.is_control() || c == '\u{202e}'), "{lines:?}");
        assert!(
            lines[1..].iter().all(|line| line.width() <= width && (line.is_empty() || line.starts_with("  "))),
            "{lines:?}"
        );
    }
}
