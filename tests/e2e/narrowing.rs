//! Capabilities, holds and the operator's rules for single tools.

use serde_json::json;

use crate::backend::{Backend, Tool};
use crate::office::{fate, kinds, office};
use crate::server::{Server, request};

#[test]
fn a_call_outside_a_hold_asks_even_in_bypass_until_it_is_lifted() {
    let host = Backend::start();
    let hold = json!({"name": "Research", "capabilities": ["read"]});
    let chat = office(&host, "c", json!({"mode": "bypassPermissions", "hold": hold}));
    chat.answer_all(json!({"decision": "deny"}));
    assert_eq!(["look", "save"].map(|tool| fate(&chat, tool, json!({}))), ["ran", "Declined"]);
    assert_eq!(kinds(&chat.question(0)), ["hold"]);
    crate::scratch::assert_says(&chat.question(0)["reasons"], "Research");

    chat.ok("conversation.open", json!({"hold": null}));
    assert_eq!(fate(&chat, "save", json!({})), "ran");
}

#[test]
fn a_question_lists_every_reason_gravest_first() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"hold": {"name": "Research", "capabilities": ["read"]}}));
    chat.answer_all(json!({"decision": "deny"}));
    chat.run(
        "await tools.read_mail(); await tools.send({ to: Array.from({ length: 30 }, (_, n) => `p${n}@x.example`) });",
    );
    let question = chat.question(0);
    let mut kinds = kinds(&question);
    kinds.dedup();
    assert_eq!(kinds, ["pattern", "hold", "taint", "mode"]);
}

#[test]
fn a_run_can_narrow_its_capabilities_and_not_widen_them() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "bypassPermissions", "capabilities": ["read", "write"]}));
    let script = "return ['look', 'save', 'send'].map(name => tools[name]().then(() => 'ran', e => e.code));";
    let run =
        |capabilities| chat.ok("run_script", json!({"title": "Try", "script": script, "capabilities": capabilities}));
    assert_eq!(run(json!(["read", "message"]))["value"], json!(["ran", "refused", "refused"]));
    assert_eq!(run(json!(null))["value"], json!(["ran", "ran", "refused"]));
}

#[test]
fn an_operator_allows_asks_about_or_denies_one_tool() {
    let host = Backend::with_config("[gate.tools]\nsave = 'allow'\nlook = 'ask'\nlabel = 'deny'");
    let chat = office(&host, "c", json!({"attended": false}));
    assert_eq!(["save", "look", "label"].map(|tool| fate(&chat, tool, json!({}))), ["ran", "Declined", "refused"]);
    chat.call("read_mail", json!({}));
    assert_eq!(fate(&chat, "save", json!({})), "Declined", "allow skips only the mode's question");
}

#[test]
fn a_tool_can_be_kept_from_scripts_or_keep_its_text() {
    let host = Backend::start();
    let tools = [
        Tool::echo(json!({"name": "direct", "effect": "read", "scriptable": false})),
        Tool::fixed(json!({"name": "text", "effect": "read", "output": "text"}), json!("[1]")),
    ];
    let chat = host.open("c", json!({}), tools);
    let script = "return [Object.keys(tools), tools.direct().catch(e => e.name), tools.text()];";
    assert_eq!(chat.value(script), json!([["text"], "ToolError", "[1]"]));
    assert_eq!(fate(&chat, "direct", json!({})), "ran");
    assert_eq!(chat.invoked("direct").len(), 1);
}

#[test]
fn a_run_keeps_its_mode_and_builtins_only_if_its_conversation_says_so_and_across_a_restart() {
    for keep in [true, false] {
        let server = Server::start("[server]\nworkspace_roots = ['workspace']");
        let open = json!({"workspace": ".", "durable": true, "keepSettings": keep});
        let roots = server.ok("c", "conversation.open", open)["workspaceRoots"].take();
        assert_eq!(roots, json!([server.scratch.workspace]));
        let script = "for (const file_path of 'ab') await tools.Write({ file_path, content: '' })";
        let job = json!({"title": "Write", "script": script, "toolUseId": "t"});
        let mut socket = server.socket(&server.token).unwrap();
        socket.send(request("c", "run_script", job.clone()));
        let is_question = |event: &serde_json::Value| event["type"] == "permission.requested";
        let first = socket.until(|message| is_question(&message["params"])).unwrap()["params"].take();
        server.ok(
            "c",
            "conversation.open",
            json!({"mode": "auto", "builtins": if keep { vec![] } else { vec!["files"] }}),
        );

        let server = server.restart(|_| {});
        let answer = |question: &serde_json::Value, decision| {
            server.ok(
                "c",
                "permission.respond",
                json!({"permissionId": question["permissionId"], "decision": decision}),
            )
        };
        answer(&first, "allow");
        if keep {
            answer(&server.events(&server.token, "c", &[]).stream().filter(is_question).nth(1).unwrap(), "deny");
        }
        let settings = json!({"mode": "default", "builtins": ["files"], "workspace": roots[0]});
        assert_eq!(server.ok("c", "run_script", job)["run"]["settings"], json!(keep.then_some(settings)));
        assert_eq!(["a", "b"].map(|name| server.scratch.read(name).is_some()), [true, !keep]);
    }
}
