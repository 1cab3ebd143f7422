//! A person's corrections.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat};
use crate::billing::{RULES, billing, mailed, plain_loop, refunded, to, update};
use crate::office::kinds;
use crate::scratch::{assert_says, eventually};

fn refund(amount: impl Into<Value>) -> Value {
    json!({"orderId": "order-ann", "amount": amount.into()})
}

fn rows(chat: &Chat, question: &Value) -> Value {
    chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}))["rows"].take()
}

#[test]
fn a_wrong_edit_is_refused_with_its_reason_even_with_no_backend_and_the_question_stays_open() {
    let host = Backend::with_config(&format!("[redact]\nvalues = ['hunter22']\n{RULES}"));
    let call =
        billing(&host, json!({})).ok("call_tool", json!({"tool": "refund", "input": refund(49), "detachAfter": 0}));
    assert_eq!(call["detached"], true);
    let host = host.restart();
    let chat = host.chat("c");
    let question = crate::billing::waiting(&chat).remove(0);
    let edit = |input: Value| to(&question, json!({"decision": "allow", "input": input, "by": "Kim"}));
    for (input, code, words) in [
        (refund("lots"), -32602, "amount"),
        (refund(901), -32602, "Nobody refunds that much"),
        (refund(501), -32003, "manager"),
        (json!({"orderId": "hunter22", "amount": 1}), -32602, "holds a secret"),
    ] {
        let error = chat.err("permission.respond", edit(input));
        assert_eq!(error["code"], code, "{error}");
        assert_says(error, words);
    }
    assert_eq!(chat.ok("permission.respond", edit(refund(20)))["applied"], true);
    host.kill();
    let host = host.restart();
    let chat = billing(&host, json!({}));
    assert_says(
        update(&chat),
        r#"Kim corrected this call of refund, which was made with {"orderId":"order-ann","amount":20}"#,
    );
    assert_eq!(refunded(&chat), [20]);
    let item = &chat.ok("activity.list", json!({}))["items"][0];
    assert_eq!((&item["editedBy"], &item["by"]), (&json!("Kim"), &json!("Kim")));
    assert_says(&item["summary"], "20");
    assert_eq!(chat.event("tool.call", |call| call["edited"] == true)["input"], refund(20).to_string());
}

#[test]
fn a_row_with_the_old_value_asks_again_and_no_other_does() {
    let host = Backend::with_config(RULES);
    let chat = billing(&host, json!({}));
    let run = chat.start(&plain_loop());
    let edits = json!([{"row": 3, "input": {"orderId": "order-bob", "amount": 499}}]);
    let answer = json!({"decision": "allow-plan", "edits": edits, "except": [7], "by": "Kim"});
    chat.ok("permission.respond", to(&chat.question(0), answer));
    assert_eq!(chat.events("permission.resolved")[0]["outdated"], json!([4]));
    let again = chat.question(1);
    assert_says(&again["reasons"][0]["text"], "may hold the old value");
    assert_eq!((refunded(&chat), &again["plan"]["rows"]), (vec![400, 499], &json!(1)));
    let mut input = again["input"].clone();
    input["body"] = "Refund: $499.00".into();
    chat.ok("permission.respond", to(&again, json!({"decision": "allow", "input": input})));
    assert_says(&run.wait()["text"], "Kim corrected this call of refund");
    assert_eq!((refunded(&chat), chat.questions().len()), (vec![400, 499, 450], 2));
    assert_eq!(mailed(&chat), ["Refund re-order-ann: $400.00", "Refund: $499.00", "Refund re-order-cyd: $450.00"]);
}

#[test]
fn an_edited_row_keeps_its_unknown_parts_across_a_restart() {
    let host = Backend::start();
    let chat = billing(&host, json!({}));
    chat.ok("run_script", json!({"title": "Test", "script": plain_loop(), "detachAfter": 0}));
    let (question, shown) = (chat.question(0), rows(&chat, &chat.question(0)));
    let mail = |body: &str| {
        let mut input = shown[3]["input"].clone();
        input["body"] = body.into();
        let edits = json!([{"row": 3, "input": {"orderId": "order-bob", "amount": 20}}, {"row": 4, "input": input}]);
        to(&question, json!({"decision": "allow-plan", "edits": edits}))
    };
    assert_says(chat.err("permission.respond", mail("Refund ⟦row 1: /id⟧")), "that the row didn't stand on");
    assert_says(chat.err("permission.respond", mail("Refund ⟦a number⟧")), "still has a gap");
    let host = host.restart();
    host.chat("c").ok("permission.respond", mail("Refund ⟦row 3: /id⟧: $20"));
    let chat = billing(&host, json!({}));
    update(&chat);
    assert_eq!((refunded(&chat), &mailed(&chat)[1][..]), (vec![400, 20, 450, 600], "Refund re-order-bob: $20"));
    assert_eq!((chat.invoked("mail")[1]["key"].as_str().unwrap().len(), chat.questions().len()), (36, 0));
}

#[test]
fn an_edit_that_meets_a_rule_which_was_not_shown_asks_again() {
    let host = Backend::with_config(RULES);
    let chat = billing(&host, json!({}));
    let run = chat.start(&format!("return tools.refund({})", refund(49)));
    let answer = json!({"decision": "allow", "input": refund(600), "roles": ["manager"]});
    chat.ok("permission.respond", to(&chat.question(0), answer));
    let again = chat.question(1);
    assert_eq!((&again["input"], kinds(&again).contains(&"rule"), refunded(&chat)), (&refund(600), true, vec![]));
    chat.ok("permission.respond", to(&again, json!({"decision": "allow", "roles": ["manager"]})));
    assert_eq!((&run.wait()["value"]["id"], refunded(&chat)), (&json!("re-order-ann"), vec![600]));
}

#[test]
fn an_edit_is_no_way_round_a_role_that_only_an_absent_backend_knows() {
    let spec = json!({"name": "refund", "effect": "pay", "amount": "/amount", "inspect": true});
    let open = |host: &Backend| {
        host.chat("c").serve("tool.inspect", |_| Ok(json!({"ask": "A manager approves.", "role": "manager"})));
        host.open("c", json!({}), [crate::backend::Tool::echo(spec.clone())])
    };
    let host = Backend::start();
    let chat = open(&host);
    let script = "for (const amount of [799, 798]) await tools.refund({ amount })";
    chat.ok("run_script", json!({"title": "Test", "script": script, "detachAfter": 0}));
    let question = chat.question(0);
    let edits = json!([{"row": 1, "input": {"amount": 797}}]);
    let answer = to(&question, json!({"decision": "allow-plan", "edits": edits, "except": [2]}));
    assert_eq!(chat.err("permission.respond", answer.clone())["code"], -32003);
    let host = host.restart();
    host.chat("c").ok("permission.respond", answer);
    let chat = open(&host);
    let again = eventually("a question", || chat.questions().pop());
    assert_eq!((&again["role"], &again["input"]["amount"], refunded(&chat)), (&json!("manager"), &json!(797), vec![]));
}

#[test]
fn an_edit_in_a_later_plan_has_the_approved_rest_of_its_group_ask_again() {
    let script = "const r = await tools.refund({ orderId: 'order-ann', amount: 1 });
        await tools.refund({ orderId: 'order-bob', amount: r.fee * 10 });
        await tools.mail({ to: 'bob@x.example', body: 'All of order-bob is refunded' })";
    let host = Backend::start();
    let chat = billing(&host, json!({}));
    let _run = chat.start(script);
    chat.answer(&chat.question(0), "allow-plan");
    let input = json!({"orderId": "order-bob", "amount": 5});
    chat.ok("permission.respond", to(&chat.question(1), json!({"decision": "allow", "input": input})));
    assert_says(&chat.question(2)["reasons"][0]["text"], "may hold the old value");
    assert_eq!((refunded(&chat), mailed(&chat).len()), (vec![1, 5], 0));
}

#[test]
fn an_edit_is_no_way_round_a_rule_that_the_next_host_was_started_without() {
    let host = Backend::with_config(RULES);
    let chat = billing(&host, json!({}));
    let script = format!("await tools.refund({})", refund(750));
    chat.ok("run_script", json!({"title": "Test", "script": script, "detachAfter": 0}));
    let answer = to(&chat.question(0), json!({"decision": "allow", "input": refund(749)}));
    std::fs::write(&host.scratch.config, "").unwrap();
    let host = host.restart();
    assert_eq!(billing(&host, json!({})).err("permission.respond", answer)["code"], -32003);
}
