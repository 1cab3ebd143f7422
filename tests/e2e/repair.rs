//! One second chance for a script that fails before it has changed anything.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::{Scratch, assert_says};

/// A conversation whose backend answers every `script.repair` with `fixed`.
fn open(host: &Backend, fixed: &str) -> Chat {
    let tools = [json!({"name": "look", "effect": "read"}), json!({"name": "save", "effect": "write"})];
    let repair = Tool::fixed(json!({"name": "script.repair", "effect": "read"}), json!({"script": fixed}));
    host.open("c", json!({"mode": "auto"}), tools.map(Tool::echo).into_iter().chain([repair]))
}

fn run(chat: &Chat, script: &str, mut params: Value) -> Value {
    (params["title"], params["script"], params["repair"]) = ("t".into(), script.into(), true.into());
    chat.ok("run_script", params)
}

#[test]
fn the_new_text_continues_the_run_and_the_story_shows_both() {
    let host = Backend::start();
    let fixed = "return await tools.nope().catch((e) => e.step);";
    let chat = open(&host, fixed);
    let broken = "await tools.look();\nnull.x;";
    let result = run(&chat, broken, json!({}));
    assert_eq!((&result["value"], &result["run"]["calls"]), (&json!(2), &json!(2)), "{result}");
    assert_eq!((&result["run"]["script"], &result["run"]["repair"]["script"]), (&json!(fixed), &json!(broken)));
    assert_says(&chat.invoked("script.repair")[0]["error"], "line 2");
    assert_eq!(chat.run(broken)["ok"], false, "without opting in");
}

#[test]
fn it_has_the_same_capabilities_and_what_is_left_of_the_calls_and_a_second_failure_reports_the_first() {
    let host = Backend::start();
    let chat = open(&host, "await tools.look(); await tools.look();");
    let result = run(&chat, "await tools.look(); throw new Error('first');", json!({"calls": 2}));
    assert_says(&result["run"]["error"], "first");
    assert_says(&result["run"]["repair"]["secondError"], "limit of 2");
    assert_eq!((chat.invoked("look").len(), chat.invoked("script.repair").len()), (2, 1));

    let chat = open(&host, "await tools.save();");
    assert_eq!(run(&chat, "null.x", json!({"capabilities": ["read"]}))["ok"], false);
    assert!(chat.invoked("save").is_empty());
}

#[test]
fn nothing_is_repaired_after_a_change_a_no_or_a_bound() {
    let host = Backend::start();
    let chat = open(&host, "return 1;");
    for (script, params) in [
        ("await tools.save(); null.x;", json!({})),
        ("await tools.save().catch(() => {}); null.x;", json!({"capabilities": ["read"]})),
        ("for (;;) await tools.look();", json!({"calls": 1})),
    ] {
        assert_eq!(run(&chat, script, params)["ok"], false, "{script}");
    }
    assert!(chat.invoked("script.repair").is_empty());
}

#[test]
fn the_operators_command_repairs_on_the_command_line() {
    let scratch = Scratch::new(r#"repair.command = ["sh", "-c", "grep -q 'line 1' && echo 'return 6 * 7'"]"#);
    let ran = scratch.cli(&["run", "-"], "return 6 *");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_says(ran.stdout, "42");
}
