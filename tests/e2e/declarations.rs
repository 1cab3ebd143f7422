//! Directories, secrets and labels, as a backend declares them.

use serde_json::json;

use crate::backend::{Backend, Chat, Tool};
use crate::office::{STRANGER, fate};

fn desk(host: &Backend) -> Chat {
    let label = json!({"one": "Read an email", "many": "Read {n} emails"});
    let staff = json!([{"email": "kim@office.example"}, {"email": STRANGER}]);
    let tools = [
        Tool::fixed(json!({"name": "mail", "effect": "read", "untrusted": true, "label": label}), json!("Hello")),
        Tool::fixed(json!({"name": "staff", "effect": "read", "vouches": "/*/email"}), staff),
        Tool::fixed(json!({"name": "wallet", "effect": "read", "sensitive": true}), json!({"card": "4111"})),
        Tool::echo(json!({"name": "add_contact", "effect": "write", "reversible": true})),
        Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"})),
    ];
    host.open("c", json!({"profile": "unattended"}), tools)
}

#[test]
fn what_was_planted_vouched_for_and_secret_outlasts_a_crash() {
    let host = Backend::start();
    desk(&host).value(&format!("await tools.mail(); await tools.add_contact({{ email: '{STRANGER}' }}); return 1"));
    host.kill();
    let host = host.restart();
    let chat = desk(&host);
    chat.value("await tools.staff({}, { ref: true }); return 1");
    assert_eq!(["kim@office.example", STRANGER].map(|to| fate(&chat, "send", json!({"to": to}))), ["ran", "Declined"]);
    chat.call("wallet", json!({}));
    host.kill();
    let host = host.restart();
    assert_eq!(fate(&desk(&host), "send", json!({"to": "kim@office.example", "body": "NDExMQ=="})), "Declined");
}

#[test]
fn a_tally_carries_its_tools_label() {
    let host = Backend::start();
    let run = desk(&host).run("await tools.mail(); await tools.mail(); await tools.staff()");
    let label = json!({"one": "Read an email", "many": "Read {n} emails"});
    assert_eq!(
        run["run"]["tally"],
        json!([{"tool": "mail", "calls": 2, "label": label}, {"tool": "staff", "calls": 1}])
    );
}

#[test]
fn a_pointer_or_a_grant_that_matches_nothing_is_refused_with_the_nearest_name() {
    let host = Backend::start();
    let chat = desk(&host);
    let refusal = |params| chat.err("conversation.open", params)["message"].as_str().unwrap().to_owned();
    let schema = json!({"properties": {"recipients": {}}});
    let tool = json!({"name": "send", "effect": "send", "destinations": "/recipient", "inputSchema": schema});
    assert!(refusal(json!({"tools": [tool]})).contains(r#"Did you mean "recipients""#));
    let grants = json!([{"tool": "add_contacts", "limit": 1}]);
    assert!(refusal(json!({"grants": grants})).contains(r#"Did you mean "add_contact"?"#));
    chat.ok("conversation.open", json!({"grants": [{"tool": "add_contact", "limit": 1}]}));
}
