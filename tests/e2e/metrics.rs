//! What `/metrics` counts and times.

use serde_json::{Value, json};

use crate::scratch::assert_says;
use crate::server::{Server, Socket, request};

/// Runs a script, answering its calls with nothing and its questions with `decisions`.
fn run(socket: &mut Socket, script: &str, mut decisions: &[&str]) -> Value {
    socket.send(request("c", "run_script", json!({"title": "Job", "script": script})));
    loop {
        let message = socket.until(|_| true).unwrap();
        if message["id"] == "run_script" {
            return message["result"].clone();
        } else if message["method"] == "tool.invoke" {
            socket.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": null}));
        } else if message["params"]["type"] == "permission.requested" {
            let answer =
                json!({"permissionId": message["params"]["permissionId"], "decision": decisions.split_off_first()});
            socket.send(request("c", "permission.respond", answer));
        }
    }
}

fn serving(tools: Value) -> (Server, Socket) {
    let server = Server::start("");
    let mut socket = server.socket(&server.token).unwrap();
    socket.ask("c", "conversation.open", json!({"tools": tools}));
    (server, socket)
}

#[test]
fn calls_are_counted_by_tool_and_verdict_and_everything_is_timed() {
    let (server, mut socket) =
        serving(json!([{"name": "a \"b\" \\ é", "effect": "read"}, {"name": "save", "effect": "write"}]));
    let script = r#"await tools['a "b" \\ é'](); await tools.save({ n: 1 }); await tools.save({ n: 2 })"#;
    assert_eq!(run(&mut socket, script, &["allow", "deny"])["ok"], false);
    server.ok("c", "call_tool", json!({"tool": "private"}));

    let page = server.http("GET /metrics", &server.token, &[], "").text();
    for sample in [
        "calls_total 4",
        "questions_total 2",
        r#"runs_total{state="failed"} 1"#,
        r#"tool_calls_total{tool="a \"b\" \\ é",verdict="allowed",outcome="done"} 1"#,
        r#"tool_calls_total{tool="save",verdict="approved",outcome="done"} 1"#,
        r#"tool_calls_total{tool="save",verdict="declined",outcome="skipped"} 1"#,
        r#"tool_calls_total{tool="(unknown)",verdict="invalid",outcome="skipped"} 1"#,
        r#"run_duration_seconds_bucket{state="failed",le="300"} 1"#,
        r#"run_duration_seconds_count{state="done"} 0"#,
        "run_work_seconds_count 1",
        r#"call_duration_seconds_bucket{tool="save",le="+Inf"} 1"#,
        r#"question_wait_seconds_count{decision="allow"} 1"#,
        r#"question_wait_seconds_count{decision="deny"} 1"#,
    ] {
        assert_says(&page, &format!("\nsluicegate_{sample}\n"));
    }
    assert!(!page.contains("private"));
}

#[test]
fn tools_past_the_first_200_are_counted_together() {
    let (server, mut socket) = serving((0..210).map(|n| json!({"name": format!("t{n}"), "effect": "read"})).collect());
    assert_eq!(run(&mut socket, "for (let n = 0; n < 210; n++) await tools['t' + n]()", &[])["ok"], true);
    let page = server.http("GET /metrics", &server.token, &[], "").text();
    assert_eq!(page.lines().filter(|line| line.starts_with("sluicegate_tool_calls_total")).count(), 201);
    assert_says(&page, "{tool=\"(other)\",verdict=\"allowed\",outcome=\"done\"} 10\n");
}
