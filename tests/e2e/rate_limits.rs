//! Calls that are made again because they did nothing, a tool's `concurrency`, and a profile's own bounds.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, RETRY_AFTER, Tool};
use crate::scratch::{assert_says, eventually};

const JOB: &str = "for (let id = 1; id <= 6; id++) await tools.create({ id })";

/// It answers `wait` to each call for which `is_limited` holds, given how many it has had.
fn api(host: &Backend, wait: f64, is_limited: fn(usize) -> bool) -> Chat {
    let count = AtomicUsize::new(0);
    let create = Tool::new(json!({"name": "create", "effect": "write"}), move |_| {
        match is_limited(count.fetch_add(1, SeqCst)) {
            true => Err(format!("{RETRY_AFTER}{wait}")),
            false => Ok(Value::Null),
        }
    });
    host.open("c", json!({}), [create])
}

fn ids(chat: &Chat) -> Vec<u64> {
    chat.invoked("create").iter().map(|input| input["id"].as_u64().unwrap()).collect()
}

#[test]
fn a_call_that_is_put_off_is_made_again_under_the_same_yes() {
    let host = Backend::start();
    let chat = api(&host, 0.05, |count| [2, 3, 6].contains(&count));
    chat.answer_all(json!({"decision": "allow-plan"}));
    assert_eq!(chat.run(JOB)["ok"], true);
    assert_eq!((ids(&chat), chat.questions().len()), (vec![1, 2, 3, 3, 3, 4, 5, 5, 6], 1));
    let listed = chat.ok("activity.list", json!({}))["items"].take();
    assert_eq!(listed.as_array().unwrap().iter().map(|item| &item["outcome"]).collect::<Vec<_>>(), ["done"; 6]);

    let chat = api(&host, 86_400.0, |_| true);
    chat.answer_all(json!({"decision": "allow"}));
    assert_says(&chat.call("create", json!({}))["error"]["message"], "too long or too often to wait");
}

#[test]
fn a_kill_during_the_wait_leaves_nothing_uncertain() {
    let host = Backend::start();
    let chat = api(&host, 4.0, |count| count >= 2);
    chat.answer_all(json!({"decision": "allow-plan"}));
    let request = json!({"title": "Migrate", "script": JOB, "toolUseId": "t"});
    let _run = chat.send("run_script", request.clone());
    assert!(chat.event("script.run", |run| run["waiting"] == "rateLimit")["retryAt"].is_u64());
    host.kill();

    let host = host.restart();
    let chat = api(&host, 0.0, |_| false);
    chat.answer_all(json!({"decision": "deny"}));
    assert_eq!(chat.ok("run_script", request)["ok"], true);
    assert_eq!(ids(&chat), [3, 4, 5, 6]);
}

#[test]
fn stop_ends_the_wait() {
    let host = Backend::start();
    let chat = api(&host, 3000.0, |_| true);
    chat.answer_all(json!({"decision": "allow-plan"}));
    let run = chat.start(JOB);
    let waiting = chat.event("script.run", |run| run["waiting"] == "rateLimit");
    chat.ok("run.stop", json!({"runId": waiting["runId"]}));
    let text = run.wait()["text"].to_string();
    assert!(text.contains("stopped it") && !text.contains("Uncertain"), "{text}");
}

#[test]
fn a_tool_has_its_own_bound_above_or_below_the_runs() {
    for bound in [1, 12] {
        let host = Backend::start();
        let (barrier, running, most) = (Barrier::new(bound), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let seen = most.clone();
        let get = Tool::new(json!({"name": "get", "effect": "read", "concurrency": bound}), move |_| {
            seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            barrier.wait();
            std::thread::sleep(std::time::Duration::from_millis(5));
            running.fetch_sub(1, SeqCst);
            Ok(Value::Null)
        });
        host.open("c", json!({}), [get])
            .value("await Promise.all([...Array(24)].map((_, n) => tools.get({ n }))); return 1");
        assert_eq!(most.load(SeqCst), bound);
    }
}

#[test]
fn a_profile_raises_the_bounds_of_its_own_runs_only() {
    let host = Backend::with_config(
        "limits = { calls = 5, max_calls = 5 }\ngate.patterns.writes = 3\n\
         [profiles.migration]\nmode = 'auto'\nlimits = { calls = 20 }\npatterns = { writes = 100 }",
    );
    let open = |id, settings| host.open(id, settings, [Tool::echo(json!({"name": "create", "effect": "write"}))]);
    let (own, other) = (open("own", json!({"profile": "migration"})), open("other", json!({"mode": "auto"})));
    assert_eq!((&own.run(JOB)["ok"], own.questions().len()), (&json!(true), 0));
    assert_says(&own.ok("conversation.open", json!({}))["tools"][0]["description"], "20 calls");
    assert_says(&other.run(JOB)["text"], "over 5 tool calls");
    let _run = other.start("for (let id = 1; id <= 4; id++) await tools.create({ id })");
    assert_says(&other.question(0)["plan"]["reasons"], "changes many items");
}

#[test]
fn a_call_that_a_leaving_backend_never_began_is_not_uncertain() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::silent(json!({"name": "create", "effect": "write"}))]);
    chat.answer_all(json!({"decision": "allow-plan"}));
    let script = "await Promise.all([1, 2, 3].map((id) => tools.create({ id })))";
    let request = json!({"title": "Migrate", "script": script, "toolUseId": "t"});
    let _run = chat.send("run_script", request.clone());
    eventually("three calls", || (chat.invoked("create").len() == 3).then_some(()));
    host.list("backend.leave", json!({"unanswered": ["invoke-3"]}));

    let host = host.restart();
    let chat = api(&host, 0.0, |_| false);
    let _run = chat.send("run_script", request);
    let question = chat.question(0);
    assert_eq!((&question["input"]["id"], &question["reasons"][0]["kind"]), (&json!(3), &json!("uncertain")));
    eventually("the other two", || (ids(&chat).len() == 2).then_some(()));
}

#[test]
fn an_undo_waits_out_a_rate_limit_too() {
    let host = Backend::start();
    let create = Tool::echo(json!({"name": "create", "effect": "write", "undo": true}));
    let chat = host.open("c", json!({"mode": "auto"}), [create]);
    let count = AtomicUsize::new(0);
    chat.serve("tool.undo", move |_| match count.fetch_add(1, SeqCst) {
        2 | 3 => Err(format!("{RETRY_AFTER}0.05")),
        _ => Ok(Value::Null),
    });
    let undone = chat.ok("run.undo", json!({"runId": chat.run(JOB)["run"]["runId"]}))["calls"].take();
    assert_eq!(undone.as_array().unwrap().iter().map(|call| &call["error"]).collect::<Vec<_>>(), [&Value::Null; 6]);
    assert_eq!(chat.invoked("tool.undo").len(), 8);
}

#[test]
fn a_call_that_was_put_off_and_never_made_uses_no_quota() {
    let host = Backend::with_config(
        "[[gate.quotas]]\ntools = ['create']\nper = 'user'\nhours = 1\ncalls = 1\nrefuse = 'No more.'",
    );
    host.open("c", json!({"userId": "u", "mode": "auto"}), []);
    let chat = api(&host, 3000.0, |count| count == 0);
    let run = chat.start("await tools.create({ id: 1 })");
    chat.ok("run.stop", json!({"runId": chat.event("script.run", |run| run["waiting"] == "rateLimit")["runId"]}));
    run.wait();
    assert_eq!([2, 3].map(|id| chat.call("create", json!({"id": id}))["ok"].take()), [true, false]);
}
