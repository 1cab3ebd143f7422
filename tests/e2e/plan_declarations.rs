//! What a backend can say to make its plans truer, and how rows are grouped.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;

fn shop(host: &Backend, id: &str, refund: Value) -> Chat {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    let order = |n| json!({"id": format!("ord_{n}"), "email": format!("c{n}@shop.example")});
    let mut spec = json!({"name": "refund", "effect": "pay", "amount": "/amount"});
    spec.as_object_mut().unwrap().extend(refund.as_object().unwrap().clone());
    let tools = [
        Tool::fixed(json!({"name": "orders", "effect": "read"}), (1..=4).map(order).collect()),
        Tool::new(spec, |call| Ok(json!({"cents": call.input["amount"].as_u64().unwrap() * 100}))),
        Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"})),
        Tool::new(json!({"name": "write_reply", "effect": "read", "pure": true}), |_| {
            Ok(DRAFTS.fetch_add(1, Ordering::Relaxed).into())
        }),
    ];
    host.open(id, json!({"profile": "standard", "workspace": host.scratch.workspace}), tools)
}

fn plan(chat: &Chat, script: &str) -> Value {
    chat.ok("run_script", json!({"title": "Try", "script": script, "dryRun": true}))["plan"].clone()
}

fn column(plan: &Value, field: &str) -> Value {
    plan["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

const REFUND_AND_TELL: &str = "for (const [n, order] of (await tools.orders()).entries()) {
    const { cents } = await tools.refund({ order: order.id, amount: 40 + n });
    await tools.send({ to: order.email, body: `We refunded $${(cents / 100).toFixed(2)}` });
}";

#[test]
fn a_number_that_is_worked_out_from_an_answer_is_a_gap_and_is_left_out_with_its_row() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    let planned = plan(&chat, REFUND_AND_TELL);
    assert_eq!(planned["rows"][3]["input"]["body"], "We refunded $⟦a number⟧");
    assert_eq!(column(&planned, "uses"), json!([null, [1], null, [3], null, [5], null, [7]]));

    chat.answer_all(json!({"decision": "allow-plan", "except": [3]}));
    chat.value(REFUND_AND_TELL);
    let sent: Vec<_> = chat.invoked("send").iter().map(|mail| mail["body"].clone()).collect();
    assert_eq!(sent, ["We refunded $40.00", "We refunded $42.00", "We refunded $43.00"]);
    assert_eq!(chat.questions().len(), 1);
}

#[test]
fn a_catch_round_the_whole_loop_loses_no_row_of_a_later_item_that_is_partly_left_out() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    chat.answer_all(json!({"decision": "allow-plan", "except": [6, 8]}));
    chat.value(&format!("try {{ {REFUND_AND_TELL} }} catch {{}}"));
    assert_eq!((chat.invoked("refund").len(), chat.invoked("send").len(), chat.questions().len()), (4, 2, 1));
}

#[test]
fn a_row_that_names_two_items_joins_neither_and_asks_again_if_one_is_passed_over() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    let script = "for (const order of await tools.orders()) {
        await tools.refund({ order: order.id, amount: 40 });
        await tools.send({ to: order.email, body: 'We refunded you' });
    }
    await tools.send({ to: 'north@shop.example', body: 'We refunded ord_2 and ord_4' });";
    assert_eq!(column(&plan(&chat, script), "group"), json!([1, 1, 3, 3, 5, 5, 7, 7, 9]));

    let run = chat.start(script);
    let id = &chat.question(0)["permissionId"];
    chat.ok(
        "permission.respond",
        json!({"permissionId": id, "decision": "allow-plan", "except": [3, 4], "include": [9]}),
    );
    let again = chat.question(1);
    assert_says(&again["reasons"], "written before row 3 was left out");
    chat.answer(&again, "deny");
    run.wait();
    assert_eq!((chat.invoked("refund").len(), chat.invoked("send").len()), (3, 3));
}

#[test]
fn rows_are_grouped_by_a_loops_order_or_a_written_amount_unless_that_is_unclear() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    let steps = "const amounts = [1200, 35.5, 900];
        const refund = (n) => tools.refund({ amount: amounts[n] });
        const tell = (n, body = 'It is on its way') => tools.send({ to: `c${n}@shop.example`, body });
        const written = ['$1,200.00', '$35.50', '$900.00'];";
    let each = |steps: &str| format!("for (const n of [0, 1, 2]) {{ {steps} }}");
    let scripts = [
        (each("await refund(n); await tell(n)"), json!([1, 1, 3, 3, 5, 5])),
        (each("await tell(n); await refund(n)"), json!([1, 1, 3, 3, 5, 5])),
        (each("await refund(n); await tell(n)") + "await tell(9)", json!([1, 1, 3, 3, 5, 5, 7])),
        (each("await tell(n); await refund(n)") + "await tell(9)", json!([1, 2, 3, 4, 5, 6, 7])),
        (each("await refund(n)") + each("await tell(n, written[n])").as_str(), json!([1, 2, 3, 1, 2, 3])),
        (each("await refund(n); await tell(n, written[2 - n])"), json!([1, 2, 3, 3, 2, 1])),
    ];
    for (script, groups) in scripts {
        assert_eq!(column(&plan(&chat, &format!("{steps} {script}")), "group"), groups, "{script}");
    }
}

#[test]
fn a_retry_of_a_whole_item_has_the_row_that_succeeded_unticked() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    static HAS_FAILED: AtomicU32 = AtomicU32::new(0);
    chat.serve("send", |_| match HAS_FAILED.fetch_add(1, Ordering::Relaxed) {
        0 => Err("The mail server is busy".into()),
        _ => Ok(json!({})),
    });
    chat.answer_all(json!({"decision": "allow-plan"}));
    chat.value(
        "for (const order of await tools.orders()) {
            const item = async () => {
                await tools.refund({ order: order.id, amount: 40 });
                await tools.send({ to: order.email, body: 'We refunded you' });
            };
            await item().catch(item);
        }",
    );
    assert_eq!(chat.questions()[1]["plan"]["unusual"], json!([9]));
    assert_eq!((chat.invoked("refund").len(), chat.invoked("send").len()), (4, 5));
}

#[test]
fn an_inspections_answer_takes_the_place_of_a_stand_in() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({"inspect": true}));
    chat.serve("tool.inspect", |call| {
        Ok(json!({"answer": {"cents": call.input["input"]["amount"].as_u64().unwrap() * 100}}))
    });
    let planned = plan(&chat, REFUND_AND_TELL);
    assert_eq!(
        (&planned["rows"][3]["input"]["body"], &planned["rows"][3]["uses"]),
        (&json!("We refunded $41.00"), &json!([3]))
    );

    chat.answer_all(json!({"decision": "allow-plan", "except": [3]}));
    chat.value(REFUND_AND_TELL);
    assert_eq!([chat.invoked("refund").len(), chat.invoked("send").len(), chat.questions().len()], [3, 3, 1]);
}

#[test]
fn rows_that_draw_on_one_record_are_a_group_and_a_summary_asks_again_if_one_is_passed_over() {
    let script = "const orders = await tools.orders();
        for (const order of orders) await tools.refund({ order: order.id, amount: 49 });
        for (const order of orders) await tools.send({ to: order.email, body: 'We have refunded you' });
        await tools.send({ to: 'boss@shop.example', body: `Refunded ${orders.length} customers` });";
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    assert_eq!(column(&plan(&chat, script), "group"), json!([1, 2, 3, 4, 1, 2, 3, 4, 9]));

    let run = chat.start(script);
    let id = &chat.question(0)["permissionId"];
    let answer = json!({"permissionId": id, "decision": "allow-plan", "except": [2, 6], "include": [9]});
    chat.ok("permission.respond", answer);
    let second = chat.question(1);
    assert_eq!((&second["plan"]["asked"], &second["input"]["body"]), (&json!(9), &json!("Refunded 4 customers")));
    assert_says(&second["reasons"], "written before row 2 was left out");
    chat.answer(&second, "deny");
    run.wait();
    assert_eq!([chat.invoked("refund").len(), chat.invoked("send").len()], [3, 3]);
}

#[test]
fn totals_are_kept_apart_by_currency_and_thresholds_count_whole_units() {
    let host = Backend::start();
    let chat = shop(&host, "c", json!({"currency": "/currency", "minorUnits": true}));
    let script = "for (const [amount, currency] of [[10000, 'usd'], [900, 'JPY'], [100050, 'USD']])
        await tools.refund({ amount, currency })";
    let planned = plan(&chat, script);
    assert_eq!(planned["summary"], "Refund 2 times, $1,100.50 in all; Refund: 900 JPY");
    let is_large = |reasons: &Value| reasons.to_string().contains("This moves");
    assert_eq!(
        column(&planned, "reasons").as_array().unwrap().iter().map(is_large).collect::<Vec<_>>(),
        [false, false, true]
    );

    let wrong = json!({"tools": [{"name": "pay", "effect": "pay", "currency": "$"}]});
    assert_says(host.chat("d").err("conversation.open", wrong), "Give a code such as");
}

#[test]
fn a_pure_read_is_made_once_even_across_a_restart() {
    let script = "await tools.refund({ amount: 1 });
        for (const n of [1, 2, 3]) await tools.send({ to: 'a@shop.example', body: await tools.write_reply({ n }) });";
    let job = json!({"title": "Reply", "script": script, "toolUseId": "job"});
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    let _run = chat.send("run_script", job.clone());
    let question = chat.question(0);
    let shown = column(&chat.ok("permission.plan", json!({"permissionId": question["permissionId"]})), "input");
    assert_eq!(chat.invoked("write_reply").len(), 3);
    host.kill();

    let host = host.restart();
    let chat = shop(&host, "c", json!({}));
    chat.answer(&question, "allow-plan");
    assert_eq!(chat.ok("run_script", job)["ok"], true);
    assert_eq!((chat.invoked("write_reply").len(), &chat.invoked("send")[..]), (0, &shown.as_array().unwrap()[1..]));
}

#[test]
fn a_file_that_is_left_out_takes_with_it_only_the_mail_that_quotes_it() {
    let script = "await tools.refund({ amount: 5 });
    for (const order of await tools.orders()) {
        await tools.Write({ file_path: `${order.id}.md`, content: `A quote for ${order.id}` });
        await tools.send({ to: order.email, body: await tools.Read({ file_path: `${order.id}.md` }) });
    }";
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    assert_eq!(column(&plan(&chat, script), "uses"), json!([null, null, [2], null, [4], null, [6], null, [8]]));

    chat.answer_all(json!({"decision": "allow-plan", "except": [4]}));
    chat.value(script);
    let sent: Vec<_> = chat.invoked("send").iter().map(|mail| mail["body"].clone()).collect();
    assert_eq!(sent, ["A quote for ord_1", "A quote for ord_3", "A quote for ord_4"]);
}

#[test]
fn a_left_out_row_is_remembered_until_the_person_has_spoken() {
    let script = "for (const order of await tools.orders()) await tools.refund({ order: order.id, amount: 49 })";
    let host = Backend::start();
    let chat = shop(&host, "c", json!({}));
    chat.answer_all(json!({"decision": "allow-plan", "except": [2]}));
    chat.value(script);
    for (message, unusual) in [("", json!([2])), ("Refund them all after all", json!([]))] {
        chat.turn(message);
        assert_eq!(plan(&chat, script)["unusual"], unusual);
    }
}
