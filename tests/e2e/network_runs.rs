//! Runs over the network, while connections come, stall and go.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::scratch::{assert_says, eventually};
use crate::server::{Server, Socket, request};

/// A backend whose script waits on the `tool.invoke` that is given with it.
fn mid_call(server: &Server, script: &str) -> (Socket, Value) {
    let mut backend = server.socket(&server.token).unwrap();
    backend.ask(
        "c",
        "conversation.open",
        json!({"mode": "auto", "durable": false, "tools": [{"name": "save", "effect": "write"}]}),
    );
    backend.send(request("c", "run_script", json!({"title": "Test", "script": script, "toolUseId": "t"})));
    let invoke = backend.until(|message| message["method"] == "tool.invoke").unwrap();
    (backend, invoke)
}

#[test]
fn a_run_outlives_its_backend_whose_call_is_left_uncertain() {
    let server = Server::start("");
    let script = "await tools.save({}).catch(() => {}); return 'went on'";
    drop(mid_call(&server, script));
    let joined = server.ok("c", "run_script", json!({"title": "Test", "script": script, "toolUseId": "t"}));
    assert_eq!(joined["value"], "went on");
    assert_eq!(server.ok("c", "run.explain", json!({"runId": joined["run"]["runId"]}))["uncertain"][0]["tool"], "save");
}

#[test]
fn only_the_connection_that_was_asked_can_answer_a_call() {
    let server = Server::start("");
    let (mut backend, invoke) = mid_call(&server, "return await tools.save({})");
    let mut other = server.socket(&server.token).unwrap();
    other.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": "forged"}));
    other.ask("c", "conversation.events", json!({}));
    backend.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": "real"}));
    assert_eq!(backend.until(|message| message["id"] == "run_script").unwrap()["result"]["value"], "real");

    let over_post = server.post(&server.token, "c", "conversation.open", json!({"tools": [{"name": "a"}]}));
    assert_says(&over_post["error"]["message"], "WebSocket");
}

#[test]
fn events_resume_with_no_gap_or_repeat_past_readers_that_never_read() {
    let server = Server::start("[server]\nworkspace_roots = ['workspace']");
    server.scratch.write("a", "x".repeat(800));
    server.ok("c", "conversation.open", json!({"workspace": "."}));
    let _stalled_stream = server.events(&server.token, "c", &[]);
    let mut stalled = server.socket(&server.token).unwrap();
    // Some 8 MB of events, which is more than the sockets' buffers take.
    let script =
        "await Promise.all(Array.from({ length: 2000 }, () => tools.Read({ file_path: './'.repeat(800) + 'a' })))";
    stalled.send(request("c", "run_script", json!({"title": "Test", "script": script, "calls": 2000, "seconds": 600})));

    let mut seen: Vec<Value> = Vec::new();
    let is_last = |event: &Value| event["type"] == "script.run" && event["state"] != "running";
    while !seen.last().is_some_and(is_last) {
        for event in server.events(&server.token, "c", &[&format!("Last-Event-ID: {}", seen.len())]).stream().take(700)
        {
            seen.push(event);
            if seen.last().is_some_and(is_last) {
                break;
            }
        }
    }
    assert_eq!(seen.last().unwrap()["state"], "done");
    assert!(json!(seen) == server.ok("c", "conversation.events", json!({}))["events"]);
    assert_eq!(stalled.until(|message| message["id"] == "run_script").unwrap()["result"]["ok"], true);
    for wrong in ["Last-Event-ID: soon", "Last-Event-ID: 999999"] {
        assert_eq!(server.events(&server.token, "c", &[wrong]).status, 400);
    }
}

#[test]
fn past_its_bounds_the_server_says_that_it_is_busy() {
    let server = Server::start("[limits]\nruns = 1\nqueued_runs = 0");
    let _running = mid_call(&server, "await tools.save({})");
    let refused = server.post(&server.token, "c", "run_script", json!({"title": "Test", "script": "return 1"}));
    assert_eq!(refused["error"]["code"], -32002);
    let metrics = server.http("GET /metrics", &server.token, &[], "").text();
    assert_says(&metrics, "# TYPE sluicegate_runs_running gauge\nsluicegate_runs_running 1\n");
    assert_says(&metrics, "sluicegate_runs_total{state=\"done\"} 0\n");
}

#[test]
fn sigterm_lets_a_run_finish_and_a_second_one_stops_it() {
    for (signals, state) in [(1, "done"), (2, "stopped")] {
        let mut server = Server::start("[server]\ndrain_seconds = 600");
        let (mut backend, invoke) = mid_call(&server, "await tools.save({})");
        let events = server.events(&server.token, "c", &[]);
        let terminate = || kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
        terminate();
        eventually("draining", || (server.http("GET /healthz", "", &[], "").status == 503).then_some(()));
        let late = server.post(&server.token, "c", "run_script", json!({"title": "Test", "script": "return 1"}));
        assert_eq!(late["error"]["code"], -32006);

        if signals == 2 {
            terminate();
            backend.until(|message| message["method"] == "tool.cancel").unwrap();
        }
        backend.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": null}));
        assert_eq!(backend.until(|message| message["id"] == "run_script").unwrap()["result"]["run"]["state"], state);
        assert_eq!(events.stream().last().unwrap()["state"], state);
        assert!(eventually("the server to exit", || server.child.try_wait().unwrap()).success());
    }
}

#[test]
fn a_connection_that_is_full_can_still_stop_its_run() {
    let server = Server::start("");
    let (mut backend, invoke) = mid_call(&server, "await tools.save({})");
    let join = request("c", "run_script", json!({"title": "Test", "script": "await tools.save({})", "toolUseId": "t"}));
    (0..16_384).for_each(|_| backend.send(join.clone()));
    assert_eq!(backend.until(|message| message["id"] == "run_script").unwrap()["error"]["code"], -32002);
    backend.send(request("c", "turn.end", json!({})));
    let cancel = backend.until(|message| message["method"] == "tool.cancel").unwrap();
    assert_eq!(cancel["params"]["callId"], invoke["params"]["callId"]);
}
