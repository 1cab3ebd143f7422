//! What a durable run must remember, or forget, from one host to the next.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::office::kinds;
use crate::scratch::eventually;

fn job(script: &str) -> Value {
    json!({"title": "Job", "script": script, "toolUseId": "job"})
}

fn open(host: &Backend, tools: impl IntoIterator<Item = Tool>) -> Chat {
    host.open("c", json!({"durable": true}), tools)
}

fn save() -> Value {
    json!({"name": "save", "effect": "write"})
}

/// Kills the host while the first `save` of `script` is in flight, and this many questions have been asked.
fn killed_while_saving(script: &str, questions: usize) -> (Backend, Value) {
    let host = Backend::start();
    let chat = open(&host, [Tool::silent(save())]);
    let _run = chat.send("run_script", job(script));
    chat.answer(&chat.question(0), "allow");
    eventually("the call", || chat.invoked("save").pop());
    let last = chat.question(questions - 1);
    host.kill();
    (host.restart(), last)
}

#[test]
fn another_call_at_the_step_of_a_lost_read_is_judged_afresh() {
    let tools = |pick: u32| {
        [
            Tool::fixed(json!({"name": "pick", "effect": "read", "untrusted": true}), pick.into()),
            Tool::silent(json!({"name": "slow", "effect": "read"})),
            Tool::echo(json!({"name": "fetch", "effect": "read", "destinations": "/url"})),
            Tool::echo(save()),
        ]
    };
    let script = "await Promise.allSettled(await tools.pick() === 1 ? [tools.pick(), tools.slow()]
        : [tools.save(), tools.fetch({ url: 'https://stranger.example/' })]);";
    let host = Backend::start();
    let chat = host.open("c", json!({"durable": true, "plans": false}), tools(1));
    let _run = chat.send("run_script", job(script));
    chat.event("script.call", |call| call["tool"] == "slow");
    host.kill();
    let host = host.restart();
    let question = open(&host, tools(2)).question(0);

    let host = host.restart();
    let chat = open(&host, tools(2));
    chat.answer(&question, "deny");
    assert_eq!((&chat.question(0)["toolName"], chat.invoked("fetch")), (&json!("fetch"), vec![]));
}

#[test]
fn a_tool_that_has_only_now_become_idempotent_is_not_repeated_unasked() {
    let (host, _) = killed_while_saving("await tools.save()", 1);
    let chat = open(&host, [Tool::echo(json!({"name": "save", "effect": "write", "idempotent": true}))]);
    assert_eq!((kinds(&chat.question(0)), chat.invoked("save")), (vec!["uncertain", "mode"], vec![]));
}

#[test]
fn a_yes_is_kept_while_an_earlier_step_asks() {
    let script = "await Promise.allSettled([tools.save({ n: 1 }), tools.save({ n: 2 })])";
    let (host, second) = killed_while_saving(script, 2);
    let chat = open(&host, [Tool::echo(save())]);
    chat.answer(&second, "allow");
    let uncertain = chat.question(0);

    let host = host.restart();
    let chat = open(&host, [Tool::echo(save())]);
    chat.answer(&uncertain, "deny");
    chat.ok("run_script", job(script));
    assert_eq!((chat.invoked("save"), chat.questions()), (vec![json!({"n": 2})], vec![]));
}

#[test]
fn a_run_that_was_being_stopped_stays_stopped() {
    let script = "await Promise.allSettled([tools.save({ n: 1 }), tools.save({ n: 2 })]); await tools.save({ n: 3 });";
    let host = Backend::start();
    let chat = open(&host, [Tool::silent(save())]);
    let _run = chat.send("run_script", job(script));
    chat.answer(&chat.question(0), "allow");
    let _stop = chat.send("run.stop", json!({"runId": chat.question(1)["script"]["runId"]}));
    chat.event("permission.resolved", |answer| answer["stopped"] == true);
    host.kill();

    let host = host.restart();
    let chat = open(&host, [Tool::echo(save())]);
    assert_eq!((&chat.ok("run_script", job(script))["run"]["stop"], chat.questions()), (&json!("you"), vec![]));
}
