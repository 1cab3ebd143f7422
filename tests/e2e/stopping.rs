//! Stop, tools that time out, and the circuit that they open.

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Tool};
use crate::office::{fate, office};
use crate::scratch::{assert_says, eventually};

fn stop(chat: &Chat) {
    chat.ok("run.stop", json!({"runId": chat.event("script.run", |_| true)["runId"]}));
}

fn ending(result: &Value) -> [&Value; 2] {
    [&result["run"]["state"], &result["run"]["stop"]]
}

#[test]
fn stop_ends_a_busy_loop_and_cannot_be_caught() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"mode": "auto"}));
    let run = chat.start("await tools.label(); try { for (;;); } finally { await tools.save(); }");
    chat.event("script.call", |call| call["status"] == "success");
    stop(&chat);

    let result = run.wait();
    assert_eq!(ending(&result), ["stopped", "you"]);
    assert_says(&result["text"], "label");
    assert!(chat.invoked("save").is_empty());
}

#[test]
fn the_end_of_a_turn_stops_its_runs_and_closes_their_questions() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    chat.turn("Save it");
    let run = chat.start("await tools.save();");
    let question = chat.question(0);
    chat.ok("turn.end", json!({}));
    assert_eq!(run.wait()["run"]["state"], "stopped");
    assert_eq!(chat.events("permission.resolved").len(), 1);

    let late = json!({"permissionId": question["permissionId"], "decision": "allow"});
    let _ = chat.send("permission.respond", late).reply();
    assert!(chat.invoked("save").is_empty());
}

#[test]
fn stop_cancels_running_calls_and_drops_queued_ones() {
    let host = Backend::start();
    let slow = Tool::new(json!({"name": "slow", "effect": "write"}), |call| {
        call.until_cancelled();
        if call.input["n"] == 0 { Ok(json!("done anyway")) } else { Err("gave up".into()) }
    });
    let chat = host.open("c", json!({"mode": "auto"}), [slow]);
    let run = chat.start("await Promise.all(Array.from({ length: 30 }, (_, n) => tools.slow({ n })));");
    eventually("eight calls", || (chat.invoked("slow").len() == 8).then_some(()));
    stop(&chat);

    assert_eq!(ending(&run.wait()), ["stopped", "you"]);
    assert_eq!((chat.invoked("slow").len(), chat.cancelled().len()), (8, 8));
    let calls = chat.events("script.call");
    assert!(calls.iter().all(|call| call["uncertain"].is_null()), "each call answered in time");
    let done: Vec<_> = calls.iter().filter(|call| call["status"] == "success").map(|call| &call["step"]).collect();
    assert_eq!(done, [1]);
}

#[test]
fn a_change_that_never_answers_is_uncertain_and_a_read_is_not() {
    let host = Backend::start();
    let tools =
        ["read", "write"].map(|effect| Tool::silent(json!({"name": effect, "effect": effect, "timeoutMs": 50})));
    let chat = host.open("c", json!({"mode": "auto"}), tools);
    let result = chat.run("return [tools.read(), tools.write()].map(call => call.catch(e => e.code));");
    assert_eq!(result["value"], json!(["failed", "failed"]));
    assert_eq!(chat.cancelled().len(), 2);

    let ended = |tool| chat.event("script.call", |call| call["tool"] == tool && call["status"] == "error");
    assert_eq!([&ended("read")["uncertain"], &ended("write")["uncertain"]], [&Value::Null, &json!(true)]);
    let report = chat.ok("run.explain", json!({"runId": result["run"]["runId"]}));
    assert_eq!(report["uncertain"], json!([{"callId": ended("write")["callId"], "step": 2, "tool": "write"}]));
}

#[test]
fn five_timeouts_open_that_tools_circuit() {
    let host = Backend::start();
    let tools = [
        Tool::silent(json!({"name": "down", "effect": "read", "timeoutMs": 20})),
        Tool::echo(json!({"name": "up", "effect": "read"})),
    ];
    let chat = host.open("c", json!({}), tools);
    let fates = [(); 6].map(|()| fate(&chat, "down", json!({})));
    assert_eq!(fates, ["failed", "failed", "failed", "failed", "failed", "refused"]);
    assert_eq!(fate(&chat, "up", json!({})), "ran");
}

#[test]
fn not_found_errors_open_no_circuit() {
    let host = Backend::start();
    let chat =
        host.open("c", json!({}), [Tool::new(json!({"name": "find", "effect": "read"}), |_| Err("not found".into()))]);
    chat.value("for (let n = 0; n < 12; n++) await tools.find({ n }).catch(() => {});");
    assert_eq!(chat.invoked("find").len(), 12);
}
