//! A scheduled job's check, which says whether to wake the model.

use serde_json::{Value, json};

use crate::backend::Backend;
use crate::scratch::Scratch;

#[test]
fn only_a_plain_no_lets_the_model_sleep() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), []);
    let check = |script| chat.ok("run_script", json!({"title": "T", "script": script, "wake": true, "seconds": 1}));
    let mut last = Value::Null;
    for (script, wake) in [
        ("return false", false),
        ("return {wake: false, seen: 3}", false),
        ("return", true),
        ("return 0", true),
        ("return 'false'", true),
        ("return {wake: null}", true),
        ("throw false", true),
        ("for (;;);", true),
    ] {
        last = check(script);
        assert_eq!((&last["wake"], &last["run"]["wake"]), (&json!(wake), &json!(wake)), "{script}");
    }
    assert_eq!(chat.run("return false").get("wake"), None);
    let report = chat.ok("run.explain", json!({"runId": last["run"]["runId"]}));
    assert_eq!(report["checks"], json!({"total": 8, "skipped": 2, "shareSkipped": 0.25}));
}

#[test]
fn the_command_exits_with_3_for_a_skip() {
    let scratch = Scratch::new("");
    let file = scratch.workspace.join("check.js");
    let check = |script: &str| {
        std::fs::write(&file, script).unwrap();
        scratch
            .command(&["run", "--wake", "--conversation", "nightly", file.to_str().unwrap()])
            .output()
            .unwrap()
            .status
            .code()
    };
    let new_mail = "const isNew = await load('last') !== 7; await store('last', 7); return isNew";
    assert_eq!([new_mail, new_mail, "throw 1"].map(check), [0, 3, 1].map(Some));
}
