//! Undo never loses later work unasked.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::scratch::assert_says;

fn crm(host: &Backend, id: &str, settings: Value) -> Chat {
    let tools = [
        Tool::echo(
            json!({"name": "update_contact", "effect": "write", "reversible": true, "undo": true, "redo": false}),
        ),
        Tool::echo(json!({"name": "merge_contact", "effect": "write", "reversible": true})),
    ];
    let chat = host.open(id, settings, tools);
    chat.ok("conversation.open", json!({"mode": "auto"}));
    chat.serve("tool.undo", |_| Ok(Value::Null));
    chat
}

fn undone(chat: &Chat) -> Vec<Value> {
    chat.invoked("tool.undo").iter().map(|request| request["input"]["n"].clone()).collect()
}

fn edits(chat: &Chat, host: &Backend) -> [Value; 2] {
    host.scratch.write("f", "a");
    ["b", "c"]
        .map(|content| json!({"callId": chat.call("Write", json!({"file_path": "f", "content": content}))["callId"]}))
}

fn with(request: &Value, more: Value) -> Value {
    request.as_object().into_iter().chain(more.as_object()).flatten().map(|(name, it)| (name, it.clone())).collect()
}

#[test]
fn a_call_is_left_while_a_later_one_has_changed_its_record() {
    let host = Backend::start();
    let chat = crm(&host, "c", json!({}));
    let first = chat.run("for (const [id, n] of [[1, 1], [2, 2], [2, 3]]) await tools.update_contact({ id, n })");
    let first = json!({"runId": first["run"]["runId"]});
    let other = crm(&host, "other", json!({}));
    other.call("merge_contact", json!({"contact_id": 1}));
    crm(&host, "elsewhere", json!({"tenant": "b"})).call("merge_contact", json!({"contact_id": 2}));

    for request in [with(&first, json!({"preview": true})), first.clone()] {
        let calls = chat.ok("run.undo", request)["calls"].take();
        assert_eq!([0, 1, 2].map(|index| calls[index]["changedSince"] == true), [false, false, true]);
        assert_says(&calls[2]["error"], "A later change was made to the same record");
    }
    assert_eq!(undone(&chat), [3, 2]);
    chat.ok("run.undo", with(&first, json!({"force": true})));
    assert_eq!(
        (undone(&chat), &chat.invoked("tool.undo")[2]["force"]),
        (vec![3.into(), 2.into(), 1.into()], &json!(true))
    );

    assert_eq!(chat.events("call.restored")[0]["noRedo"], true);
    assert_says(&chat.ok("run.undo", with(&first, json!({"direction": "redo"})))["calls"][0]["error"], "can't make");
}

#[test]
fn two_edits_of_a_file_are_undone_last_first_and_redone_first_first() {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    let [first, second] = edits(&chat, &host);
    let forced =
        |call: &Value, direction| chat.ok("run.undo", with(call, json!({"force": true, "direction": direction})));
    assert_says(&forced(&first, "undo")["skipped"][0]["reason"], "Undo that one first");
    assert_eq!(host.scratch.read("f").unwrap(), "c");
    forced(&second, "undo");
    forced(&first, "undo");
    assert_says(&forced(&second, "redo")["skipped"][0]["reason"], "Redo that one first");
    assert_eq!(host.scratch.read("f").unwrap(), "a");
}

#[test]
fn a_forced_undo_does_only_what_its_preview_showed() {
    let host = Backend::start();
    let chat = host.open_files("c", "auto");
    let [_, second] = edits(&chat, &host);
    host.scratch.write("f", b"\0mine");
    let forced = with(&second, json!({"force": true}));
    let previewed = || {
        with(&forced, json!({"previewId": chat.ok("run.undo", with(&forced, json!({"preview": true})))["previewId"]}))
    };
    let request = previewed();
    host.scratch.write("f", b"\0mine, again");
    assert_says(&chat.err("run.undo", request)["message"], "changed since the preview");
    assert_eq!(host.scratch.read("f").unwrap(), "\0mine, again");
    chat.ok("run.undo", previewed());
    assert_eq!(host.scratch.read("f").unwrap(), "b");
}

#[test]
fn a_selection_is_undone_in_one_request_and_stop_ends_an_undo() {
    let host = Backend::start();
    let chat = crm(&host, "c", json!({}));
    let run = chat.run("for (let n = 1; n <= 6; n++) await tools.update_contact({ id: n, n })")["run"]["runId"].take();
    let ids: Vec<_> = chat.invocations().iter().map(|call| call["callId"].clone()).collect();
    chat.ok("run.undo", json!({"callIds": [ids[1], ids[3]]}));
    assert_eq!(undone(&chat), [4, 2]);
    assert_says(
        &chat.err("run.undo", json!({"callIds": [ids[0], "call_x"]}))["message"],
        "call_x isn't a call of the same run",
    );

    let (stopper, stopped) = (chat.clone(), json!({"runId": run}));
    chat.serve("tool.undo", move |_| Ok(stopper.ok("run.stop", stopped.clone())));
    let result = chat.ok("run.undo", json!({"runId": run}));
    assert_eq!((&result["stopped"], undone(&chat)), (&json!(true), vec![4.into(), 2.into(), 6.into()]));
    chat.serve("tool.undo", |_| Ok(Value::Null));
    chat.ok("run.undo", json!({"runId": run}));
    assert_eq!(undone(&chat)[3..], [5, 3, 1]);
}
