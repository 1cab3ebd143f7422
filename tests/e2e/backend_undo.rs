//! `tool.undo`: Undo takes a backend's changes back, together with the files.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};

const JOB: &str = "await tools.label({id: 1}); await tools.Write({file_path: 'a.txt', content: 'a'});
    await tools.label({id: 2, note: 'n'.repeat(5000)}); await tools.send({})";

fn mailbox(host: &Backend) -> Chat {
    let label = json!({"one": "Labelled an email", "many": "Labelled {n} emails"});
    let spec = json!({"name": "label", "effect": "write", "reversible": true, "undo": true, "label": label, "timeoutMs": 2000});
    let tools = [Tool::fixed(spec, json!({"had": ["inbox"]})), Tool::echo(json!({"name": "send", "effect": "send"}))];
    host.open("c", json!({"mode": "auto", "workspace": host.scratch.workspace}), tools)
}

fn steps(result: &Value) -> Vec<u64> {
    result["calls"].as_array().into_iter().flatten().map(|call| call["step"].as_u64().unwrap()).collect()
}

#[test]
fn calls_and_files_are_taken_back_in_order_after_a_restart() {
    let host = Backend::start();
    let chat = mailbox(&host);
    let run = json!({"runId": chat.run(JOB)["run"]["runId"]});
    assert_eq!(chat.events("script.call").iter().filter(|call| call["undoable"] == true).count(), 2);
    let host = host.restart();
    let (chat, file, seen) = (mailbox(&host), host.scratch.workspace.join("a.txt"), Arc::new(Mutex::new(Vec::new())));
    let noted = seen.clone();
    chat.serve("tool.undo", move |call| {
        noted.lock().push((call.input["input"]["id"].as_u64().unwrap(), file.exists()));
        Ok(if call.input["direction"] == "redo" { json!({"output": "anew"}) } else { Value::Null })
    });

    let preview = chat.ok("run.undo", json!({"runId": run["runId"], "preview": true}));
    assert_eq!((steps(&preview), &preview["restored"][0]["path"]), (vec![3, 1], &json!("a.txt")));
    assert_eq!((&preview["calls"][0]["summary"], seen.lock().len()), (&json!("Label: id 2"), 0));

    let undone = chat.ok("run.undo", run.clone());
    assert_eq!(*seen.lock(), [(2, true), (1, false)]);
    assert_eq!((steps(&undone), &undone["restored"][0]["action"]), (vec![3, 1], &json!("remove")));
    assert_eq!(undone["irreversible"].as_array().unwrap().iter().map(|it| &it["tool"]).collect::<Vec<_>>(), ["send"]);
    let asked = &chat.invoked("tool.undo")[0];
    assert_eq!((asked["input"]["note"].as_str().unwrap().len(), &asked["output"]), (5000, &json!({"had": ["inbox"]})));
    assert_eq!(chat.events("call.restored").len(), 2);
    assert!(steps(&chat.ok("run.undo", run.clone())).is_empty());

    chat.ok("run.undo", json!({"runId": run["runId"], "direction": "redo"}));
    assert_eq!(seen.lock()[2..], [(1, false), (2, true)]);
    assert_eq!(steps(&chat.ok("run.undo", json!({"callId": undone["calls"][1]["callId"]}))), [1]);
    assert_eq!(chat.invoked("tool.undo")[4]["output"], "anew");
}

#[test]
fn what_fails_is_reported_and_can_be_tried_again() {
    let host = Backend::start();
    let chat = mailbox(&host);
    let run = json!({"runId": chat.run(JOB)["run"]["runId"]});
    chat.serve("tool.undo", |call| {
        if call.input["input"]["id"] == 1 {
            call.until_closed();
        }
        Err("the mailbox is locked".into())
    });
    let failed = chat.ok("run.undo", run.clone());
    assert_eq!(
        (&failed["calls"][0]["error"], &failed["calls"][0]["uncertain"]),
        (&json!("the mailbox is locked"), &Value::Null)
    );
    assert_eq!((&failed["calls"][1]["uncertain"], &failed["restored"][0]["path"]), (&json!(true), &json!("a.txt")));

    let host = host.restart();
    let away = host.chat("c").ok("run.undo", run.clone());
    assert_eq!(away["calls"][0]["error"], "The backend that runs label isn't connected.");
    let chat = mailbox(&host);
    chat.serve("tool.undo", |_| Ok(json!({})));
    let again = chat.ok("run.undo", run);
    assert_eq!(steps(&again), [3, 1]);
    assert!(
        again["calls"].as_array().unwrap().iter().all(|call| call["error"].is_null() && call["uncertain"].is_null())
    );
}

#[test]
fn two_undos_at_once_take_a_call_back_once() {
    let host = Backend::start();
    let chat = mailbox(&host);
    chat.serve("tool.undo", |_| Ok(json!({})));
    let call = json!({"callId": chat.call("label", json!({"id": 1}))["callId"]});
    for undo in [chat.send("run.undo", call.clone()), chat.send("run.undo", call)] {
        undo.wait();
    }
    assert_eq!(chat.invoked("tool.undo").len(), 1);
}

#[test]
fn the_command_names_the_last_run_that_changed_something() {
    let host = Backend::start();
    let chat = mailbox(&host);
    let run = chat.run(JOB)["run"]["runId"].as_str().unwrap().to_owned();
    chat.value("return 1");
    host.close();
    let said = |args: &[&str]| String::from_utf8(host.scratch.command(args).output().unwrap().stdout).unwrap();
    let latest = said(&["undo"]);
    assert!(latest.contains(&format!("The last that did is {run}: sluicegate undo {run}")), "{latest}");
    assert!(host.scratch.workspace.join("a.txt").exists());
    let named = said(&["undo", &run]);
    assert!(named.contains("Only the backend can undo 2 calls") && named.contains("Label: id 1"), "{named}");
    assert!(!host.scratch.workspace.join("a.txt").exists());
}
