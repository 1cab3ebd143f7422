//! Inputs as models write them. The gate, a plan and the tool all get the same mended input.

use serde_json::json;

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;

fn shop(host: &Backend) -> Chat {
    let fields = json!({"order": {"type": "string"}, "amount": {"type": "number"}, "note": {"type": "string"}});
    let schema = json!({"type": "object", "properties": fields, "required": ["order", "amount"]});
    let refund = json!({"name": "refund", "effect": "pay", "amount": "/amount", "inputSchema": schema});
    host.open("c", json!({"profile": "standard"}), [Tool::echo(refund)])
}

#[test]
fn a_plan_shows_and_covers_the_mended_inputs() {
    let host = Backend::start();
    let chat = shop(&host);
    let run = chat.start("for (const order of ['01', '02']) await tools.refund({ order, amount: '12.5', note: null })");
    let question = chat.question(0);
    let plan = chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}));
    let meant = ["01", "02"].map(|order| json!({"order": order, "amount": 12.5}));
    let shown: Vec<_> = plan["rows"].as_array().unwrap().iter().map(|row| row["input"].clone()).collect();
    assert_eq!(shown, meant);
    chat.answer(&question, "allow-plan");
    assert_eq!(run.wait()["ok"], true);
    assert_eq!(chat.invoked("refund"), meant);
    assert_eq!(chat.questions().len(), 1);
}

#[test]
fn a_misnamed_or_unreadable_argument_is_refused_before_anyone_is_asked() {
    let host = Backend::start();
    let chat = shop(&host);
    for (input, words) in [
        (json!({"order": "1", "amount": 5, "notes": "Sorry"}), r#"no argument "notes"; it takes note"#),
        (json!({"order": "1", "amount": "1,200"}), r#""amount" is not of type "number""#),
        (json!({"order": "1", "amount": null}), r#""amount" is a required property"#),
    ] {
        assert_says(chat.call("refund", input)["error"]["message"].as_str().unwrap(), words);
    }
    assert!(chat.questions().is_empty() && chat.invoked("refund").is_empty());
}
