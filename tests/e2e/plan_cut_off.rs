//! A crash cuts off an approved row, and the person says whether to make it again.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::{assert_says, eventually};

const ITEM: &str = "await tools.refund({ order: order.id, amount: 40 });
    await tools.send({ to: order.email, body: `We refunded ${order.id}` });";

/// The refunds of the orders in `stuck` never answer.
fn shop(host: &Backend, stuck: &'static [&str]) -> Chat {
    let order = |n| json!({"id": format!("ord_{n}"), "email": format!("c{n}@shop.example")});
    let tools = [
        Tool::fixed(json!({"name": "orders", "effect": "read"}), (1..=4).map(order).collect()),
        Tool::new(json!({"name": "refund", "effect": "pay", "amount": "/amount"}), |call| {
            if stuck.iter().any(|order| call.input["order"] == *order) {
                call.until_closed();
            }
            Ok(json!({}))
        }),
        Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"})),
    ];
    host.open("c", json!({"profile": "standard"}), tools)
}

/// Approves the plan, kills the host once it has made `calls`, and gives each question after that `decision`.
fn cut_off(script: &str, stuck: &'static [&str], calls: usize, decision: &str) -> (Backend, Chat, Value) {
    let job = json!({"title": "Refunds", "script": script, "toolUseId": "job"});
    let host = Backend::start();
    let chat = shop(&host, stuck);
    let _run = chat.send("run_script", job.clone());
    chat.answer(&chat.question(0), "allow-plan");
    eventually("the calls", || (chat.invoked("refund").len() + chat.invoked("send").len() == calls).then_some(()));
    host.kill();

    let host = host.restart();
    let chat = shop(&host, &[]);
    let run = chat.send("run_script", job);
    for index in 0..stuck.len() {
        let question = chat.question(index);
        assert_says(&question["reasons"][0]["text"], "A no leaves it out with the rest of its item (Send ×1)");
        chat.answer(&question, decision);
    }
    let result = run.wait();
    assert_eq!((&result["ok"], chat.questions().len()), (&json!(true), stuck.len()), "{result}");
    (host, chat, result)
}

fn made(chat: &Chat, tool: &str, field: &str) -> Value {
    chat.invoked(tool).iter().map(|input| input[field].clone()).collect()
}

#[test]
fn the_other_items_go_on_however_the_loop_is_written() {
    let each_call = ITEM.replace("});", "}).catch(() => {});");
    for (body, is_mistaken) in [(ITEM, true), (&format!("try {{ {ITEM} }} catch {{}}"), false), (&each_call, false)] {
        let script = format!("for (const order of await tools.orders()) {{ {body} }}");
        let (_host, chat, result) = cut_off(&script, &["ord_2"], 3, "deny");
        assert_eq!(made(&chat, "refund", "order"), json!(["ord_3", "ord_4"]), "{body}");
        assert_eq!(made(&chat, "send", "to"), json!(["c3@shop.example", "c4@shop.example"]), "{body}");
        let text = result["text"].as_str().unwrap();
        assert_says(text, "Uncertain, so check before you repeat them: refund at step 4");
        assert!(!text.contains("didn't run: refund"), "{text}");
        assert_says(text, "refund ×4 (1 uncertain)");
        assert_eq!(text.contains("made-up answers"), is_mistaken, "{text}");
    }
}

#[test]
fn rows_that_were_in_flight_together_are_each_asked_about() {
    let script = "const orders = await tools.orders();
        for (const part of [orders.slice(0, 2), orders.slice(2)]) {
            await Promise.all(part.map(async (order) => { ITEM }));
        }";
    let (_host, chat, _) = cut_off(&script.replace("ITEM", ITEM), &["ord_1", "ord_2"], 2, "deny");
    let mut sent: Vec<_> = chat.invoked("send").iter().map(|mail| mail["body"].to_string()).collect();
    sent.sort();
    assert_eq!(sent, [r#""We refunded ord_3""#, r#""We refunded ord_4""#]);
    assert_eq!(chat.invoked("refund").len(), 2);
}

#[test]
fn the_model_is_told_of_a_row_that_may_have_been_made_twice() {
    let script = format!("for (const order of await tools.orders()) {{ {ITEM} }}");
    let (_host, chat, result) = cut_off(&script, &["ord_2"], 3, "allow");
    assert_eq!(made(&chat, "refund", "order"), json!(["ord_2", "ord_3", "ord_4"]));
    assert_says(&result["text"], "may have happened twice: refund at step 4");
}
