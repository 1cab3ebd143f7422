//! A billing backend whose large refunds need a manager.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::eventually;

pub const RULES: &str = r#"
[[gate.rules]]
tools = ["refund"]
when = "amount > 500"
ask = "A manager approves refunds over $500."
role = "manager"

[[gate.rules]]
when = "amount > 900"
refuse = "Nobody refunds that much."
"#;

/// For each order `o`: its refund, and then a mail that has the refund's id, the sum and a key.
pub const ITEM: &str = "const r = await tools.refund({ orderId: o.id, amount: o.amount });
    await tools.mail({ to: o.email, body: `Refund ${r.id}: $${o.amount.toFixed(2)}`, key: crypto.randomUUID() });";

pub fn plain_loop() -> String {
    format!("for (const o of await tools.orders()) {{ {ITEM} }} return 'all done'")
}

pub fn billing(host: &Backend, params: Value) -> Chat {
    let order =
        |(name, amount)| json!({"id": format!("order-{name}"), "email": format!("{name}@x.example"), "amount": amount});
    let orders = [("ann", 400), ("bob", 799), ("cyd", 450), ("dee", 600)].map(order);
    let schema = json!({"type": "object", "properties": {"orderId": {"type": "string"}, "amount": {"type": "number"}}});
    let refund =
        json!({"name": "refund", "effect": "pay", "amount": "/amount", "inputSchema": schema, "untrusted": false});
    let tools = [
        Tool::fixed(json!({"name": "orders", "effect": "read", "untrusted": false}), json!(orders)),
        Tool::new(refund, |call| match call.input["amount"].as_u64() {
            Some(666) => Err("the bank said no".into()),
            _ => Ok(json!({"id": format!("re-{}", call.input["orderId"].as_str().unwrap()), "fee": 3})),
        }),
        Tool::echo(json!({"name": "mail", "effect": "send", "destinations": "/to", "untrusted": false})),
    ];
    host.open("c", params, tools)
}

pub fn refunded(chat: &Chat) -> Vec<u64> {
    chat.invoked("refund").iter().map(|input| input["amount"].as_u64().unwrap()).collect()
}

pub fn mailed(chat: &Chat) -> Vec<String> {
    chat.invoked("mail").iter().map(|input| input["body"].as_str().unwrap().to_owned()).collect()
}

/// The params that give `answer` to a question.
pub fn to(question: &Value, mut answer: Value) -> Value {
    answer["permissionId"] = question["permissionId"].clone();
    answer
}

pub fn waiting(chat: &Chat) -> Vec<Value> {
    chat.ok("permission.list", json!({}))["questions"].as_array().unwrap().clone()
}

/// What the model is told at the first turn after a detached job has ended.
pub fn update(chat: &Chat) -> String {
    eventually("an update", || Some(chat.ok("turn.start", json!({"message": "Well?"}))["updates"].as_str()?.to_owned()))
}
