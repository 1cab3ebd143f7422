//! `serve --stdio`, byte by byte: what a careless or hurried backend sends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::scratch::{PATIENCE, Scratch, assert_says};

struct Wire {
    child: Child,
    lines: Receiver<String>,
    events: Vec<Value>,
    _scratch: Scratch,
}

fn request(id: impl Into<Value>, method: &str, mut params: Value) -> Value {
    params["conversationId"] = "c".into();
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

fn open() -> Value {
    request(
        "open",
        "conversation.open",
        json!({"mode": "auto", "tools": [{"name": "save", "effect": "write", "untrusted": false}]}),
    )
}

fn run(script: &str) -> Value {
    request("run", "run_script", json!({"title": "Test", "script": script}))
}

impl Wire {
    fn start() -> Self {
        let scratch = Scratch::new("");
        let mut child =
            scratch.command(&["serve", "--stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, events: Vec::new(), _scratch: scratch }
    }

    fn opened() -> Self {
        let mut wire = Self::start();
        assert!(wire.ask(open())["result"].is_object());
        wire
    }

    fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// The next message that is not an event.
    fn next(&mut self) -> Value {
        loop {
            let mut message: Value = serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap();
            if message["method"] != "event" {
                return message;
            }
            self.events.push(message["params"].take());
        }
    }

    fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.write(format!("{line}\n"));
        self.next()
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn each_bad_message_gets_an_error_and_the_connection_goes_on() {
    let mut wire = Wire::opened();
    let with_input =
        |input: String| format!(r#"{{"jsonrpc":"2.0","id":7,"method":"call_tool","params":{{"input":{input}}}}}"#);
    let line = |method, params| request(7, method, params).to_string();
    for (line, id, code, words) in [
        ("{nope".to_owned(), json!(null), -32700, "not JSON"),
        ("42".to_owned(), json!(null), -32600, "JSON object"),
        ("[]".to_owned(), json!(null), -32600, "batch"),
        (r#"{"id":7,"method":"turn.end"}"#.to_owned(), json!(7), -32600, "jsonrpc"),
        (r#"{"jsonrpc":"2.0","id":7,"method":"turn.end"}"#.to_owned(), json!(7), -32602, "conversationId"),
        (with_input(format!("\"{}\"", "x".repeat(20 << 20))), json!(7), -32600, "too large"),
        (with_input("[".repeat(100_000)), json!(7), -32600, "nested"),
        (line("run.script", json!({})), json!(7), -32601, "Did you mean `run_script`?"),
        (line("token.create", json!({})), json!(7), -32601, "--listen"),
        (line("run_script", json!({"script": ""})), json!(7), -32602, "title"),
        (
            line("conversation.open", json!({"tools": [{"name": "a", "efect": "read"}]})),
            json!(7),
            -32602,
            "tools[0].efect",
        ),
        (line("conversation.open", json!({"attended": "yes"})), json!(7), -32602, "attended: invalid type"),
        (line("run.stop", json!({"runId": "gone"})), json!(7), -32001, "gone"),
    ] {
        let response = wire.ask(line);
        assert_eq!([&response["id"], &response["error"]["code"]], [&id, &json!(code)], "{response}");
        assert_says(&response["error"]["message"], words);
    }
    wire.write(b"\xff\xfe\n");
    assert_eq!(wire.next()["error"]["code"], -32700);
    assert_eq!(wire.ask(format!("\r\n\u{feff}{}\r", run("return 1")))["result"]["value"], 1);
}

#[test]
fn pipelined_requests_take_effect_in_order_and_events_come_before_their_response() {
    let mut wire = Wire::start();
    let taint = request("taint", "conversation.taint", json!({"source": "a page"}));
    let unattended = request("again", "conversation.open", json!({"attended": false}));
    wire.write(format!("{}\n{taint}\n{unattended}\n{}\n", open(), run("await tools.save({})")));
    let result = std::iter::repeat_with(|| wire.next()).find(|response| response["id"] == "run").unwrap();
    assert_says(&result["result"]["text"], "Declined");
    assert_eq!(wire.events[0]["type"], "taint");
    assert_eq!(wire.events.last().unwrap()["state"], "failed");
    assert!(wire.events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
}

#[test]
fn a_batch_gets_one_response_for_each_request_and_a_notification_gets_none() {
    let mut notification = open();
    notification.as_object_mut().unwrap().remove("id");
    let responses = Wire::start().ask(json!([notification, run("return 2"), 5]));
    assert_eq!(responses.as_array().unwrap().len(), 2);
    assert_eq!([&responses[0]["result"]["value"], &responses[1]["error"]["code"]], [2, -32600]);
}

#[test]
fn a_tools_odd_replies_settle_its_call() {
    let mut wire = Wire::opened();
    let mut outcome = |reply: &str| {
        // The gate asks about a change that keeps being repeated in one turn.
        assert!(wire.ask(request("turn", "turn.start", json!({"message": "Again"})))["result"].is_object());
        let id = wire.ask(run("return await tools.save({}).catch((error) => error.message)"))["id"].clone();
        wire.write(format!("{{\"jsonrpc\":\"2.0\",\"id\":{id}{reply}}}\n"));
        std::iter::repeat_with(|| wire.next()).find(|response| response["id"] == "run").unwrap()["result"]["value"]
            .take()
    };
    assert_eq!(outcome(""), json!(null));
    assert_eq!(outcome(r#","result":"cut \ud83d","error":null"#), "cut \u{fffd}");
    assert_says(outcome(r#","error":"out of ink""#), "out of ink");
    assert_says(outcome(&format!(r#","result":"{}""#, "x".repeat(20 << 20))), "too large");
    assert_says(outcome(r#","result":1e400"#), "could not be read");
}

#[test]
fn the_end_of_input_ends_work_that_is_not_durable_and_leaves_an_unanswered_change_uncertain() {
    let mut wire = Wire::opened();
    wire.ask(crate::server::request("c", "conversation.open", json!({"durable": false})));
    assert_eq!(
        wire.ask(run("await tools.save({}).catch(() => {}); await new Promise((go) => setTimeout(go, 1e5));"))["method"],
        "tool.invoke"
    );
    wire.child.stdin.take();
    let result = std::iter::repeat_with(|| wire.next()).find(|response| response["id"] == "run").unwrap();
    assert_eq!(result["result"]["run"]["state"], "stopped");
    assert!(wire.events.iter().any(|event| event["uncertain"] == true));
    assert!(wire.child.wait().unwrap().success());
}

#[test]
fn a_backend_can_leave_out_a_scripts_calls() {
    let host = Backend::start();
    let chat = host.open("c", json!({"callEvents": false}), [Tool::echo(json!({"name": "echo", "effect": "read"}))]);
    let calls = |events: Vec<Value>| events.iter().filter(|event| event["type"] == "script.call").count();
    chat.value("await tools.echo()");
    assert_eq!((calls(chat.events("")), calls(chat.journal())), (0, 2));
    assert_eq!(chat.events("script.run").last().unwrap()["state"], "done");
    chat.ok("conversation.open", json!({"callEvents": true}));
    chat.value("await tools.echo()");
    assert_eq!(calls(chat.events("")), 2);
}
