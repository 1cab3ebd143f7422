//! `infer`: a script asks a model that has no tools.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::rest::{Rest, response};
use crate::scratch::{Scratch, assert_says, eventually};

const DRAFTS: &str = "for (const n of [1, 2, 3]) await tools.send({ to: 'a@a.test', body: await infer(`Draft ${n}`) })";

/// Its model never says the same thing twice.
fn desk(host: &Backend, first: usize) -> Chat {
    let chat = host.open(
        "c",
        json!({"model": true}),
        [Tool::echo(json!({"name": "send", "effect": "send", "destinations": "/to"}))],
    );
    let count = AtomicUsize::new(first);
    chat.serve("model.infer", move |_| Ok(json!({"value": format!("draft {}", count.fetch_add(1, SeqCst))})));
    chat
}

fn description(chat: &Chat) -> String {
    chat.ok("conversation.open", json!({}))["tools"][0]["description"].to_string()
}

#[test]
fn a_plan_shows_the_drafts_that_are_sent_and_none_is_paid_for_twice() {
    let host = Backend::start();
    let chat = desk(&host, 1);
    let request = json!({"title": "Reply", "script": DRAFTS, "toolUseId": "t"});
    let _run = chat.send("run_script", request.clone());
    let question = chat.question(0);
    let rows = chat.ok("permission.plan", json!({"permissionId": question["permissionId"]}))["rows"].take();
    assert_eq!(chat.invoked("model.infer").len(), 3);
    host.kill();

    let host = host.restart();
    let chat = desk(&host, 100);
    chat.answer(&question, "allow-plan");
    let run = chat.ok("run_script", request)["run"]["runId"].take();
    assert_eq!(chat.invoked("send"), [0, 1, 2].map(|row| rows[row]["input"].clone()));
    assert_eq!(chat.invoked("model.infer"), [] as [Value; 0]);
    assert_eq!(chat.ok("run.explain", json!({"runId": run}))["inferences"], 3);
}

#[test]
fn a_restart_during_the_look_ahead_keeps_the_drafts_that_have_come() {
    let host = Backend::start();
    let chat = desk(&host, 1);
    let count = AtomicUsize::new(1);
    chat.serve("model.infer", move |call| {
        let number = count.fetch_add(1, SeqCst);
        (number == 3).then(|| call.until_closed());
        Ok(json!({"value": format!("draft {number}")}))
    });
    let request = json!({"title": "Reply", "script": DRAFTS, "toolUseId": "t"});
    let _run = chat.send("run_script", request.clone());
    eventually("the third draft", || (chat.invoked("model.infer").len() == 3).then_some(()));

    let host = host.restart();
    let chat = desk(&host, 100);
    chat.answer_all(json!({"decision": "allow-plan"}));
    chat.ok("run_script", request);
    let sent: Vec<_> = chat.invoked("send").iter().map(|input| input["body"].clone()).collect();
    assert_eq!(sent, ["draft 1", "draft 2", "draft 100"]);
}

#[test]
fn an_answer_that_does_not_fit_is_asked_for_once_more() {
    let host = Backend::start();
    let chat = desk(&host, 1);
    chat.serve("model.infer", |call| {
        let prompt = call.input["prompt"].as_str().unwrap();
        Ok(json!({"value": if prompt.starts_with("Mood") && prompt.contains("didn't fit") { "```json\n\"angry\"\n```" } else { "furious" }}))
    });
    let ask = |prompt| format!("return await infer('{prompt}', {{ schema: {{ enum: ['angry', 'calm'] }} }})");
    assert_eq!(chat.value(&ask("Mood?")), "angry");
    assert_says(&chat.run(&ask("Other?"))["text"], "didn't fit the schema, twice");
    assert_eq!(chat.invoked("model.infer").len(), 4);
    assert_says(&chat.run("await infer('Hm?', { schema: { $ref: '#' } })")["text"], "with no $ref");
}

#[test]
fn calls_run_side_by_side_under_their_own_bound_in_both_languages() {
    let host =
        Backend::with_config("limits = { parallel_calls = 2, parallel_inferences = 5 }\nredact.values = ['hunter2']");
    let chat = desk(&host, 1);
    let (barrier, running, most) = (Barrier::new(5), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    chat.serve("model.infer", move |call| {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        barrier.wait();
        running.fetch_sub(1, SeqCst);
        Ok(json!({"value": call.input["prompt"].as_str().unwrap().len()}))
    });
    let js = "return await Promise.all([...Array(10)].map((_, n) => infer('x'.repeat(n + 1), { schema: { type: 'integer' } })))";
    let py = "import asyncio\nreturn await asyncio.gather(*[infer('x' * (n + 1), schema={'type': 'integer'}) for n in range(10)])";
    for (language, script) in [("js", js), ("py", py)] {
        let result = chat.ok("run_script", json!({"title": "Count", "script": script, "language": language}));
        assert_eq!(result["value"], json!([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]), "{}", result["text"]);
    }
    assert_eq!(most.load(SeqCst), 5);
    chat.serve("model.infer", |call| Ok(json!({"value": call.input["prompt"].as_str().unwrap().contains("hunter2")})));
    assert_eq!(chat.value("return await infer('The key is hunter' + 2)"), "false");
}

#[test]
fn without_a_model_it_is_not_described_and_nothing_runs() {
    let host = Backend::start();
    assert_says(description(&desk(&host, 1)), "await infer(");
    let chat = host.open("none", json!({"mode": "auto"}), [Tool::echo(json!({"name": "save", "effect": "write"}))]);
    assert!(!description(&chat).contains("infer"));
    let scripts =
        [("js", "await tools.save({}); try { await infer('Hm?') } catch {}"), ("py", "tools.save({})\ninfer('Hm?')")];
    for (language, script) in scripts {
        let result = chat.ok("run_script", json!({"title": "Ask", "script": script, "language": language}));
        assert_says(&result["text"], "There is no model here");
    }
    assert_eq!(chat.invoked("save"), [] as [Value; 0]);
    assert_eq!(chat.value("function infer(n) { return n + 1 }\nreturn infer(1)"), 2);
}

#[test]
fn the_operators_model_gets_the_prompt_the_schema_and_its_key_and_a_429_is_waited_out() {
    let requests = AtomicUsize::new(0);
    let said = |text| response(200, &[], json!({"choices": [{"message": {"content": text}}]}));
    let server = Rest::start(move |_| match requests.fetch_add(1, SeqCst) {
        0 => response(429, &["Retry-After: 0"], json!({})),
        1 => said(r#"{"value": "42"}"#),
        2 => said("Dear Kim"),
        _ => response(401, &[], json!({"error": {"message": "key-of-the-model is wrong"}})),
    });
    let config = format!("[model]\nurl = '{}/v1'\nname = 'small'\nkey_env = 'MODEL_KEY'", server.url);
    let host = Backend::on(Arc::new(Scratch::new(&config).with_variables(&[("MODEL_KEY", "key-of-the-model")])), &[]);
    let chat = host.open("c", json!({}), []);
    let both = "return [await infer('Which?', { schema: { type: 'string' } }), await infer('Draft')]";
    assert_eq!(chat.value(both), json!(["42", "Dear Kim"]));
    assert_says(&chat.run("await infer('Again')")["text"], "401 Unauthorized. [redacted] is wrong");

    let request = server.requests().remove(1);
    assert_eq!(request.line, "POST /v1/chat/completions");
    assert_eq!(request.header("authorization"), "Bearer key-of-the-model");
    let body: Value = serde_json::from_str(&request.body).unwrap();
    assert_eq!((&body["model"], &body["tools"]), (&json!("small"), &Value::Null));
    assert_eq!(body["response_format"]["json_schema"]["schema"]["properties"]["value"], json!({"type": "string"}));
    assert_says(&body["messages"][0]["content"], "Which?");
}
