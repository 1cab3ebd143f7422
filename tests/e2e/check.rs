//! `conversation.check` and `sluicegate check`.

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::scratch::{Scratch, assert_says};

/// A declaration with a schema of these text fields.
fn with_fields(mut spec: Value, fields: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> = fields.iter().map(|it| ((*it).into(), json!({"type": "string"}))).collect();
    spec["inputSchema"] = json!({"type": "object", "properties": properties});
    spec
}

fn check(settings: Value, specs: Vec<Value>) -> Value {
    let host = Backend::start();
    let chat = host.open("c", settings, specs.into_iter().map(Tool::echo));
    let checked = chat.ok("conversation.check", json!({}));
    assert!(chat.invocations().is_empty() && chat.journal().is_empty());
    checked
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

#[test]
fn each_ordinary_mistake_is_one_finding() {
    let guests = json!({
        "type": "object",
        "properties": {"guests": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/guest"}}, {"type": "null"}]}},
        "$defs": {"guest": {"type": "object", "properties": {"name": {"type": "string"}, "email": {"type": "string"}}}},
    });
    let mistakes = [
        (with_fields(json!({"name": "mail", "effect": "send", "destinations": "/to"}), &["to", "bcc"]), "\"/bcc\""),
        (json!({"name": "sendReport", "effect": "read"}), "suggests \"send\""),
        (with_fields(json!({"name": "refund", "effect": "pay"}), &["order", "sum"]), "no `amount`"),
        (with_fields(json!({"name": "create_payment", "effect": "write"}), &["sum"]), "suggests \"pay\""),
        (with_fields(json!({"name": "get_page", "effect": "read"}), &["url"]), "looks like a URL"),
        (json!({"name": "book", "effect": "write", "inputSchema": guests}), "\"/guests/*/email\""),
        (json!({"name": "trash", "effect": "delete"}), "no `inputSchema`"),
        (with_fields(json!({"name": "act"}), &["id"]), "no `effect`"),
        (with_fields(json!({"name": "reply", "effect": "send"}), &["ticket"]), "neither `destinations`"),
        (json!({"name": "read_inbox", "effect": "read", "untrusted": false}), "`untrusted: false`"),
        (json!({"name": "web_search", "effect": "read"}), "`openWorld`"),
        (json!({"name": "get_password", "effect": "read"}), "`sensitive`"),
        (json!({"name": "senders", "effect": "read", "untrusted": true, "vouches": "/*"}), "`vouches`"),
        (with_fields(json!({"name": "load", "effect": "read"}), &["file_path"]), "`paths`"),
        (with_fields(json!({"name": "deploy", "effect": "write"}), &["command"]), "shell text"),
        (with_fields(json!({"name": "bin", "effect": "delete", "reversible": true}), &["id"]), "`reversible`"),
    ];
    let (specs, words): (Vec<_>, Vec<_>) = mistakes.into_iter().unzip();
    let findings = check(json!({"profile": "standard"}), specs.clone())["findings"].take();
    assert_eq!(column(&findings, "tool"), column(&specs.into(), "name"), "{findings:#}");
    column(&findings, "text").into_iter().zip(words).for_each(|(text, words)| assert_says(text, words));
}

#[test]
fn sound_declarations_have_no_finding_and_a_schema_may_refer_to_itself() {
    let tree = json!({"type": "object", "properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}}});
    let mail = json!({"name": "send_email", "effect": "send", "destinations": ["/to", "/cc"]});
    let specs = vec![
        with_fields(mail, &["to", "cc", "from", "subject", "in_reply_to", "recipient_name"]),
        with_fields(json!({"name": "list_refunds", "effect": "read"}), &["email", "from", "to"]),
        with_fields(json!({"name": "refund_status", "effect": "read"}), &["id"]),
        with_fields(json!({"name": "update_post", "effect": "write"}), &["id", "text"]),
        with_fields(json!({"name": "add_contact", "effect": "write", "reversible": true}), &["email", "phone"]),
        with_fields(json!({"name": "remove_label", "effect": "write", "reversible": true}), &["id"]),
        with_fields(json!({"name": "send_payment_reminder", "effect": "send", "inspect": true}), &["invoice"]),
        with_fields(json!({"name": "refund", "effect": "pay", "amount": "/sum"}), &["sum"]),
        with_fields(json!({"name": "shell", "effect": "exec"}), &["command"]),
        json!({"name": "save_tree", "effect": "write", "inputSchema": tree}),
    ];
    assert_eq!(check(json!({}), specs)["findings"], json!([]));
}

#[test]
fn a_reason_accepts_one_finding() {
    let left = |checked: Value| {
        let spec = json!({"name": "mail", "effect": "send", "destinations": "/to", "checked": checked});
        check(json!({}), vec![with_fields(spec, &["to", "bcc", "logo_url"])])["findings"].take()
    };
    assert_says(&left(json!(["The logo_url is only shown."]))[0]["text"], "/bcc");
    assert_eq!(column(&left(json!(["It is fine", ""])), "tool"), ["mail"]);
    assert_eq!(left(json!(["It is fine", "The bcc is ignored"])), json!([]));
}

#[test]
fn exposure_is_the_gates_own_verdict_under_the_conversations_settings() {
    let specs = vec![
        json!({"name": "look", "effect": "read"}),
        json!({"name": "fetch", "effect": "read", "destinations": "/url"}),
        json!({"name": "label", "effect": "write", "reversible": true}),
        json!({"name": "event", "effect": "send", "destinations": "/guests/*/email", "privateWhenEmpty": true}),
        json!({"name": "reply", "effect": "send", "inspect": true}),
        with_fields(json!({"name": "text", "effect": "send", "destinations": "/to"}), &["to", "other_phone"]),
        json!({"name": "trash", "effect": "delete"}),
        json!({"name": "refund", "effect": "pay", "amount": "/sum"}),
    ];
    let exposure = |settings| check(settings, specs.clone())["exposure"].take();
    let standard = exposure(json!({"profile": "standard"}));
    assert_eq!(column(&standard, "verdict").join(" "), "allow ask allow ask ask allow ask ask");
    assert_says(column(&standard, "text")[5], "through \"/other_phone\"");

    let grants = json!([{"tool": "trash", "limit": 5, "afterReading": true}]);
    let nightly = exposure(json!({"profile": "unattended", "grants": grants}));
    assert_eq!(column(&nightly, "verdict").join(" "), "allow refuse allow refuse refuse allow allow refuse");
    assert_says(&nightly[6]["text"], "A grant");
}

#[test]
fn the_command_fails_on_a_finding_and_keeps_no_journal() {
    let scratch = Scratch::new("");
    let run = |params: Value, flags: &[&str]| {
        scratch.write("tools.json", params.to_string());
        let file = scratch.workspace.join("tools.json");
        scratch.cli(&[&["check", file.to_str().unwrap()], flags].concat(), "")
    };
    let report = scratch.workspace.join("report.xml");
    let wrong = json!({"conversationId": "c", "tools": [{"name": "send_<it>", "effect": "read"}]});
    let found = run(wrong, &["--json", "--junit", report.to_str().unwrap()]);
    let printed: Value = serde_json::from_str(&found.stdout).unwrap();
    assert_eq!((found.code, column(&printed["findings"], "tool")), (Some(1), vec!["send_<it>"]));
    assert_says(scratch.read("report.xml").unwrap(), r#"name="send_&lt;it&gt;" time="0"><failure"#);

    let sound = run(json!({"workspace": scratch.workspace, "profile": "standard"}), &[]);
    assert_eq!(sound.code, Some(0), "{}", sound.stderr);
    assert!(sound.stdout.lines().any(|line| line.starts_with("Delete") && line.contains(" ask ")), "{}", sound.stdout);
    let misspelt = run(json!({"tools": [{"name": "a", "efect": "read"}]}), &[]);
    assert_eq!(misspelt.code, Some(2));
    assert_says(misspelt.stderr, "Did you mean `effect`?");
    assert!(!scratch.data.join("journal.sqlite").exists());
}
