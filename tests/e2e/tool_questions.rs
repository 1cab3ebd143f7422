//! `tool.ask`: a running tool's own question.

use std::time::Duration;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};

fn confirming(host: &Backend, settings: Value) -> Chat {
    let spec = json!({"name": "merge", "effect": "write", "timeoutMs": 1000});
    let merge = Tool::new(spec, |call| call.ask("Merge these two?").reply().map_err(|error| error.to_string()));
    host.open("c", settings, [merge])
}

#[test]
fn the_person_answers_and_no_clock_runs_meanwhile() {
    let host = Backend::start();
    let chat = confirming(&host, json!({"mode": "auto"}));
    let run = chat.send(
        "run_script",
        json!({"title": "T", "seconds": 2, "script": "return [await tools.merge(), await tools.merge()]"}),
    );
    let question = chat.question(0);
    let text = "Merge these two?";
    assert_eq!(
        question["reasons"],
        json!([{"kind": "tool", "text": text, "code": "quoted", "values": {"text": text}}])
    );
    assert_eq!((&question["choices"], &question["script"]["step"]), (&json!(["allow", "deny"]), &json!(1)));
    chat.event("script.run", |run| run["waiting"] == "person");
    assert!(run.within(Duration::from_millis(2500)).is_none());
    chat.answer(&question, "allow");
    chat.answer(&chat.question(1), "deny");
    assert_eq!(run.wait()["value"], json!([{"allowed": true}, {"allowed": false}]));
}

#[test]
fn with_nobody_there_or_no_answer_it_is_a_no() {
    let host = Backend::with_config("[limits]\nquestion_seconds = 1");
    let chat = confirming(&host, json!({"mode": "auto", "attended": false}));
    assert_eq!(
        (chat.call("merge", json!({}))["value"].clone(), chat.questions().len()),
        (json!({"allowed": false}), 0)
    );
    chat.ok("conversation.open", json!({"attended": true}));
    assert_eq!(chat.call("merge", json!({}))["value"], json!({"allowed": false}));
    assert_eq!(chat.events("permission.resolved")[0]["decision"], "expired");
}

#[test]
fn the_question_ends_with_its_call() {
    let host = Backend::start();
    let chat = confirming(&host, json!({"mode": "auto"}));
    let run = chat.start("await tools.merge()");
    let question = chat.question(0);
    chat.ok("run.stop", json!({"runId": question["script"]["runId"]}));
    run.wait();
    assert_eq!(chat.events("permission.resolved")[0]["stopped"], true);
    assert_eq!(chat.events("").last().unwrap()["type"], "script.run");
    let late = chat.err("tool.ask", json!({"callId": question["callId"], "text": "Still there?"}));
    assert!(late["message"].as_str().unwrap().contains("isn't running that call"), "{late}");
}

#[test]
fn a_crash_closes_it_and_the_call_is_not_repeated_unasked() {
    let (host, settings) = (Backend::start(), json!({"mode": "auto", "durable": true}));
    let chat = confirming(&host, settings.clone());
    let _run = chat.start("await tools.merge()");
    let first = chat.question(0);
    host.kill();
    let host = host.restart();
    let chat = confirming(&host, settings);
    assert_eq!(chat.question(0)["reasons"][0]["kind"], "uncertain");
    let is_closed =
        |event: &Value| event["type"] == "permission.resolved" && event["permissionId"] == first["permissionId"];
    assert!(chat.journal().iter().any(is_closed));
}
