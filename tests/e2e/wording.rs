//! The text that the model reads. `INSTA_UPDATE=always` rewrites the snapshots.

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::office::office;

/// A result's text, without the one part that varies.
fn timeless(result: &Value) -> String {
    let seconds = result["run"]["durationMs"].as_f64().unwrap() / 1000.0;
    result["text"].as_str().unwrap().replace(&format!(" in {seconds:.1} s"), " in _ s")
}

#[test]
fn how_a_run_ended() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "acceptEdits", "capabilities": ["read", "write"]}));
    chat.answer_all(json!({"decision": "deny"}));
    let page = [
        "console.log('Found', 2);\nreturn { ids: [1, 2] };",
        "await tools.look();",
        "setTimeout(() => {}, 60_000);\nreturn 1;",
        "const a = ;",
        "await tools.label({ n: 1 });\nawait tools.label({ n: 2 });\nnull.name;",
        "await tools.lable();",
        "await tools.save({ count: 'many' });",
        "await tools.save();",
        "await tools.send({ to: 'ana@office.example' });",
        "await tools.save().catch(() => {});\nreturn 'All saved';",
        "await new Promise(() => {});",
        "for (let n = 0; ; n++) await tools.label({ n });",
        "return 'x'.repeat(3e6);",
        "new Array(2 ** 28).fill(0);",
    ]
    .map(|script| (script, chat.ok("run_script", json!({"title": "Test", "script": script, "calls": 5}))))
    .map(|(script, result)| format!("--- script\n{script}\n--- text\n{}\n", timeless(&result)));
    insta::assert_snapshot!(page.join("\n"));
}

#[test]
fn a_stop_with_a_change_in_doubt() {
    let host = Backend::start();
    let tools = [
        Tool::echo(json!({"name": "label", "effect": "write"})),
        Tool::silent(json!({"name": "send", "effect": "send"})),
    ];
    let chat = host.open("c", json!({"mode": "auto"}), tools);
    let run = chat.start("await tools.label(); console.log('Labelled'); await tools.send();");
    let sending = chat.event("script.call", |call| call["tool"] == "send");
    crate::scratch::eventually("the send", || chat.invoked("send").pop());
    chat.ok("run.stop", json!({"runId": sending["runId"]}));
    insta::assert_snapshot!(timeless(&run.wait()));
}

#[test]
fn the_definition_of_run_script() {
    let host = Backend::start();
    let look = json!({"name": "look", "effect": "read", "description": "Looks something up."});
    let opened = host.chat("c").ok("conversation.open", json!({"tools": [look]}));
    let definition = &opened["tools"][0];
    // Every request to the model pays for it, so it doesn't grow.
    assert!(definition["description"].as_str().unwrap().chars().count() <= 1_875);
    insta::assert_snapshot!(format!(
        "{}\n\n{:#}",
        definition["description"].as_str().unwrap(),
        definition["inputSchema"]
    ));
}
