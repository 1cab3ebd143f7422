//! A tool's `retryAfter` and `concurrency`, and a profile's own bounds.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, RETRY_AFTER, Tool};
use crate::scratch::assert_says;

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
