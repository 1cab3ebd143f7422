//! A job that waits is a row: it has no task, and its conversation needn't be in memory.

use std::time::Duration;

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::journal::database;
use crate::office::office;
use crate::scratch::{assert_says, eventually};
use crate::server::{Server, Socket, request};

fn until_parked(host: &Backend) {
    let db = database(&host.scratch);
    eventually("a row", || db.query_row("SELECT 1 FROM jobs WHERE waiting IS NOT NULL", [], |_| Ok(())).ok());
}

fn job(script: &str) -> Value {
    json!({"title": "Job", "script": script, "toolUseId": "t"})
}

fn backend(server: &Server, effect: &str) -> Socket {
    let mut socket = server.socket(&server.token).unwrap();
    socket.ask("c", "conversation.open", json!({"tools": [{"name": "work", "effect": effect}]}));
    socket
}

fn serve_one(socket: &mut Socket, answer: &str) {
    let invoke = socket.until(|message| message["method"] == "tool.invoke").unwrap();
    socket.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": answer}));
}

#[test]
fn its_conversation_leaves_memory_and_the_hosts_timer_ends_its_question() {
    let server = Server::start("[limits]\nquestion_seconds = 8");
    let mut socket = backend(&server, "write");
    socket.send(request("c", "run_script", job("console.log('so far'); await tools.work()")));
    eventually("it to be only a row", || {
        let metrics = server.http("GET /metrics", &server.token, &[], "").text();
        ["runs_parked 1\n", "conversations 0\n"].iter().all(|line| metrics.contains(line)).then_some(())
    });
    assert_eq!(
        socket.until(|message| message["params"]["type"] == "permission.resolved").unwrap()["params"]["decision"],
        "expired"
    );
    assert_says(&socket.until(|message| message["id"] == "run_script").unwrap()["result"]["text"], "so far");
}

#[test]
fn it_is_stopped_by_its_tool_use_id_and_tells_what_it_had_come_to() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.send("run_script", job("console.log('so far'); await Promise.all([tools.save(), tools.label()])"));
    until_parked(&host);
    chat.ok("run.stop", json!({"toolUseId": "another"}));
    assert!(run.within(Duration::ZERO).is_none());
    chat.ok("run.stop", json!({"toolUseId": "t"}));
    let result = run.wait();
    assert_eq!([&result["run"]["stop"], &result["run"]["cancelled"]], [&json!("you"), &json!(1)]);
    assert_says(&result["text"], "so far");
    assert_eq!(chat.events("script.call")[0]["status"], "declined");

    let call = chat.send("call_tool", json!({"tool": "save", "toolUseId": "direct"}));
    chat.ok("run.stop", json!({"toolUseId": "direct"}));
    assert_eq!((&call.wait()["ok"], chat.invoked("save")), (&json!(false), vec![]));
}

#[test]
fn a_direct_calls_question_holds_up_its_own_turn_and_no_later_one() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let calls = ["save", "look"].map(|tool| chat.send("call_tool", json!({"tool": tool, "input": {"turn": 1}})));
    until_parked(&host);
    chat.turn("Meanwhile");
    chat.call("look", json!({"turn": 2}));
    chat.ok("turn.end", json!({}));
    assert_eq!(chat.invoked("look"), [json!({"turn": 2})]);
    chat.answer(&chat.question(0), "allow");
    assert_eq!(calls.map(|call| call.wait()["ok"].clone()), [true, true]);
}

#[test]
fn a_large_result_outlasts_a_restart_whatever_the_records_cap() {
    let host = Backend::with_config("[limits]\nrecord_mb = 1");
    let open = |host: &Backend| {
        let export = Tool::fixed(
            json!({"name": "export", "effect": "read"}),
            format!("n\n{}", "1234567\n".repeat(700_000)).into(),
        );
        host.open("c", json!({}), [export, Tool::echo(json!({"name": "save", "effect": "write"}))])
    };
    let script = "const all = await tools.export({}, { ref: true }); await tools.save(); return all.sql('SELECT count(*) AS n FROM data')";
    let chat = open(&host);
    let _run = chat.send("run_script", job(script));
    let question = chat.question(0);
    host.kill();
    let host = host.restart();
    let chat = open(&host);
    chat.answer(&question, "allow");
    assert_eq!(
        (&chat.ok("run_script", job(script))["value"], chat.invoked("export")),
        (&json!([{"n": 700_000}]), vec![])
    );
    assert_eq!(database(&host.scratch).query_row("SELECT count(*) FROM replay_files", [], |row| row.get(0)), Ok(0));
}

#[test]
fn another_replica_takes_over_when_the_last_to_declare_a_tool_leaves() {
    let server = Server::start("");
    let mut first = backend(&server, "read");
    drop(backend(&server, "read"));
    first.send(request("c", "run_script", job("return tools.work()")));
    serve_one(&mut first, "first");
    assert_eq!(first.until(|message| message["id"] == "run_script").unwrap()["result"]["value"], "first");
}

#[test]
fn a_read_moves_from_a_backend_that_has_hung_to_one_that_declares_it() {
    let server = Server::start("");
    let mut hung = backend(&server, "read");
    hung.send(request("c", "run_script", job("return tools.work()")));
    hung.until(|message| message["method"] == "tool.invoke").unwrap();
    let mut second = backend(&server, "read");
    serve_one(&mut second, "second");
    assert_eq!(second.ask("c", "run_script", job("return tools.work()"))["result"]["value"], "second");
}

#[test]
fn a_read_that_loses_its_connection_every_time_fails() {
    let server = Server::start("");
    let mut socket = backend(&server, "read");
    socket.send(request("c", "run_script", job("return tools.work()")));
    for _ in 0..4 {
        socket.until(|message| message["method"] == "tool.invoke").unwrap();
        drop(socket);
        socket = server.socket(&server.token).unwrap();
        socket.send(request("c", "conversation.open", json!({"tools": [{"name": "work", "effect": "read"}]})));
    }
    assert_eq!(socket.ask("c", "run_script", job("return tools.work()"))["result"]["ok"], false);
}

#[test]
fn a_connection_is_sent_the_events_after_the_one_that_it_names() {
    let server = Server::start("");
    server.ok("c", "conversation.open", json!({}));
    for source in ["one", "two", "three"] {
        server.ok("c", "conversation.taint", json!({"source": source}));
    }
    let mut socket = server.socket(&server.token).unwrap();
    socket.send(request("c", "conversation.open", json!({"after": 1})));
    let heard = [(); 3].map(|()| socket.until(|_| true).unwrap());
    assert_eq!([&heard[0]["params"]["seq"], &heard[1]["params"]["seq"], &heard[2]["result"]["lastSeq"]], [2, 3, 3]);
}
