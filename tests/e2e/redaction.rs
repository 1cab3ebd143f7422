//! Secrets that the operator names.

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::scratch::assert_says;

/// The quote makes it look different inside JSON text.
const SECRET: &str = r#"kq7Zp"4mXw9"#;

#[test]
fn a_secret_reaches_its_tool_and_no_event_text_or_stored_file() {
    let host = Backend::with_config(&format!("[redact]\nvalues = ['{SECRET}']"));
    let tools = [
        Tool::fixed(json!({"name": "vault", "effect": "read"}), json!({"key": SECRET})),
        Tool::new(json!({"name": "login", "effect": "write"}), |call| Err(format!("rejected {}", call.input["key"]))),
    ];
    let chat = host.open("c", json!({}), tools);
    chat.answer_all(json!({"decision": "allow"}));
    let prelude = "const { key } = await tools.vault();";
    let results = [
        "console.log('before', key, { key }); note(key); progress(1, 2, key); return { key, [key]: 1 };",
        "await tools.login({ key });",
        "throw new Error(key);",
        "await tools[key]();",
        // The secret lies across the place where an event is cut.
        "for (let n = 770; n < 800; n += 6) await tools.vault({ pad: 'x'.repeat(n + 1200) + key });",
    ]
    .map(|script| {
        chat.ok("run_script", json!({"title": SECRET, "script": format!("{prelude} {script}"), "toolUseId": script}))
    });
    let direct = chat.ok("call_tool", json!({"tool": "vault", "toolUseId": "direct"}));

    assert_eq!(chat.invoked("login"), [json!({"key": SECRET})]);
    assert_says(&results[0]["text"], "before");
    for call in chat.events("script.call") {
        assert!(serde_json::from_str::<Value>(call["input"].as_str().unwrap()).is_ok(), "{call}");
    }
    let leaks = |text: &str| SECRET.split('"').any(|half| text.contains(half));
    for shown in results.iter().chain([&direct]).chain(&chat.journal()) {
        assert!(!leaks(&shown.to_string()), "{shown}");
    }
    host.close();
    for file in std::fs::read_dir(&host.scratch.data).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!file.is_file() || !leaks(&String::from_utf8_lossy(&std::fs::read(&file).unwrap())), "{file:?}");
    }
}
