//! A plan in the person's words.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;

const JOB: &str = "for (const order of await tools.list_orders({})) {
    const refund = await tools.refund_order({ order_id: order.id, amount: order.total });
    await tools.send_email({ to: order.email, body: `Your reference is ${refund.id}.` });
}";

fn shop(host: &Backend) -> Chat {
    let order = |n: u32| {
        let total = if n == 3 { 1250.5 } else { 25.0 };
        json!({"id": format!("ord_{n}"), "customer": format!("Customer {n}"), "email": format!("c{n}@a.test"), "total": total})
    };
    let label = json!({"one": "Refunded an order", "many": "Refunded {n} orders", "do": "Refund {n} orders"});
    let refund = json!({"name": "refund_order", "effect": "pay", "amount": "/amount", "currency": "USD", "label": label,
        "inputSchema": {"properties": {"order_id": {}, "amount": {"type": "number", "title": "Amount"}}}, "untrusted": false});
    let tools = [
        Tool::fixed(json!({"name": "list_orders", "effect": "read", "untrusted": true}), (1..=25).map(order).collect()),
        Tool::fixed(refund, json!({"id": "re_1"})),
        Tool::echo(json!({"name": "send_email", "effect": "send", "destinations": "/to"})),
    ];
    host.open("c", json!({"mode": "auto"}), tools)
}

fn texts(reasons: &Value) -> Vec<&str> {
    reasons.as_array().unwrap().iter().map(|reason| reason["text"].as_str().unwrap()).collect()
}

#[test]
fn a_plan_says_what_it_does_to_whom_and_why_it_asks() {
    let host = Backend::start();
    let chat = shop(&host);
    let _run = chat.start(JOB);
    let question = chat.question(0);
    let plan = &question["plan"];
    let (whole, held) = plan["summary"].as_str().unwrap().split_once(". Not covered by a plain yes").unwrap();
    assert_eq!(whole, "Refund 25 orders, $1,850.50 in all; Send email 25 times to 25 people");
    assert!(held.contains("$1,250.50") && held.contains("c3@a.test"), "{held}");
    assert_eq!(
        texts(&plan["reasons"]),
        [
            "This goes to people or places that you didn't name. Their addresses come from the “email” field of “List orders”.",
            "This makes many payments.",
            "This sends many messages.",
            "The assistant has read “List orders”. Outsiders can write there, so check that this is what you meant.",
        ]
    );
    assert_eq!(question["inputSchemas"]["refund_order"]["properties"]["amount"]["title"], "Amount");

    let rows = chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}))["rows"].take();
    let said = |row: usize| ["about", "summary"].map(|field| rows[row][field].as_str().unwrap());
    assert_eq!(said(0), ["Customer 1", "Refund order: $25.00, order id ord_1"]);
    assert_eq!(said(3), ["Customer 2", "Send email to c2@a.test"]);
    assert_eq!(rows[4]["unusual"], "This is 50 times the usual amount here, which is $25.00.");
    assert_eq!(rows[4]["unusualBecause"][0]["values"], json!({"times": 50, "usual": "$25.00"}));
    for row in rows.as_array().unwrap() {
        let origins = row["destinations"].as_array().unwrap().iter().map(|it| it["origin"]["text"].as_str().unwrap());
        for text in texts(&row["reasons"]).into_iter().chain(origins).chain(row["summary"].as_str()) {
            assert!(!["/", "step", "mode", "_email", "_order"].iter().any(|jargon| text.contains(jargon)), "{text}");
        }
    }
}

#[test]
fn the_model_hears_why_a_row_was_left_out() {
    let host = Backend::start();
    let chat = shop(&host);
    chat.answer_all(json!({"decision": "allow-plan", "except": [3], "message": "She was refunded by phone."}));
    assert_says(&chat.run(JOB)["text"], "the person said: She was refunded by phone.");
    assert_eq!(chat.invoked("refund_order").len(), 23);
}

#[test]
fn a_loops_bounds_are_not_unusual_and_nothing_is_said_to_be_read_before_it_is() {
    let host = Backend::start();
    let comment = json!({"name": "comment", "effect": "send", "destinations": "/id", "untrusted": true});
    let chat = host.open("c", json!({}), [Tool::echo(comment)]);
    let _run = chat.start("for (let n = 0; n < 7; n++) await tools.comment({ id: String(n + 1) })");
    let plan = chat.question(0)["plan"].take();
    assert_eq!((&plan["rows"], &plan["unusual"]), (&json!(7), &json!([])));
    assert_says(*texts(&plan["reasons"]).last().unwrap(), "By its end, the assistant will have read “Comment”.");
}
