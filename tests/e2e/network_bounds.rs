//! What one token, and all connections together, can take from the network server.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::scratch::{assert_says, eventually};
use crate::server::{Server, request};

fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_token_is_bounded_across_its_connections_and_can_still_answer_and_stop() {
    let server = Server::start("[server]\nperson_requests = 3");
    let mut backend = server.socket(&server.token).unwrap();
    backend.ask("c", "conversation.open", json!({"tools": [{"name": "save", "effect": "write"}]}));
    backend.send(request("c", "run_script", json!({"title": "Test", "script": "await tools.save({})"})));
    let question =
        backend.until(|message| message["params"]["type"] == "permission.requested").unwrap()["params"].take();

    let token = server.person("c");
    let mut streams = vec![server.events(&token, "c", &[]), server.events(&token, "c", &[])];
    let batch = json!(vec![request("c", "conversation.events", json!({})); 2]).to_string();
    let responses: serde_json::Value =
        serde_json::from_str(&server.http("POST /rpc", &token, &[], &batch).text()).unwrap();
    assert!(responses[0]["result"].is_object());
    assert_eq!(responses[1]["error"]["code"], -32002);

    streams.push(server.events(&token, "c", &[]));
    assert!(streams.iter().all(|stream| stream.status == 200));
    assert_eq!(server.events(&token, "c", &[]).status, 429);
    let mut sockets: Vec<_> = (0..4).map_while(|_| server.socket(&token)).collect();
    assert_eq!(sockets.len(), 3);
    assert_eq!(sockets[0].ask("c", "conversation.events", json!({}))["error"]["code"], -32002);
    assert_says(server.post(&token, "c", "run.undo", json!({"runId": "r", "preview": true})), "limit of 3 open");
    assert_eq!(server.events(&server.person("c"), "c", &[]).status, 200);

    let answer = json!({"permissionId": question["permissionId"], "decision": "allow"});
    assert_eq!(server.post(&token, "c", "permission.respond", answer)["result"], json!({"applied": true}));
    let invoke = backend.until(|message| message["method"] == "tool.invoke").unwrap();
    sockets[1].send(request("c", "run.stop", json!({"runId": question["script"]["runId"]})));
    backend.until(|message| message["method"] == "tool.cancel").unwrap();
    backend.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": null}));
    assert_eq!(sockets[1].until(|message| message["id"] == "run.stop").unwrap()["result"], json!({}));

    streams.pop();
    eventually("room", || server.post(&token, "c", "conversation.events", json!({})).get("result").map(drop));
}

#[test]
fn hanging_up_frees_no_room_while_the_work_goes_on() {
    let server = Server::start("[server]\nbackend_requests = 1");
    let mut backend = server.socket(&server.token).unwrap();
    backend.ask("c", "conversation.open", json!({"tools": [{"name": "wait", "effect": "read"}]}));
    let body = request("c", "call_tool", json!({"tool": "wait", "input": {}})).to_string();
    let head = format!("POST /rpc HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}", server.token);
    // The request before it may keep its room for a moment after its response.
    let post = eventually("a call that isn't refused", || {
        let mut post = server.connect();
        write!(post, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        post.set_read_timeout(Some(std::time::Duration::from_secs(2))).unwrap();
        post.peek(&mut [0]).is_err().then_some(post)
    });
    post.set_read_timeout(Some(crate::scratch::PATIENCE)).unwrap();
    let invoke = backend.until(|message| message["method"] == "tool.invoke").unwrap();
    post.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(until_closed(post), "");

    assert_eq!(backend.ask("c", "conversation.events", json!({}))["error"]["code"], -32002);
    backend.send(json!({"jsonrpc": "2.0", "id": invoke["id"], "result": null}));
    eventually("room", || backend.ask("c", "conversation.events", json!({})).get("result").map(drop));
}

#[test]
fn past_the_cap_a_connection_is_refused_until_another_closes() {
    let server = Server::start("[server]\nmax_connections = 2");
    let (socket, _silent) = (server.socket(&server.token).unwrap(), server.connect());
    let refused = server.http("GET /healthz", "", &[], "");
    assert_eq!(refused.status, 503);
    assert_says(refused.text(), "limit of 2 connections");
    drop(socket);
    eventually("room", || (server.http("GET /healthz", "", &[], "").status == 200).then_some(()));
}

#[test]
fn a_first_request_whose_headers_never_end_is_closed() {
    let server = Server::start("[server]\nheader_seconds = 1\nidle_seconds = 86400");
    let (silent, mut partial) = (server.connect(), server.connect());
    partial.write_all(b"GET /healthz HTTP/1.1\r\nHost: loc").unwrap();
    assert_eq!([until_closed(silent), until_closed(partial)], ["", ""]);
}

#[test]
fn slow_bodies_and_idle_connections_are_closed_but_long_runs_sockets_and_streams_are_not() {
    let server = Server::start("[server]\nheader_seconds = 2\nbody_seconds = 2\nidle_seconds = 2\nwrite_seconds = 2");
    server.ok("c", "conversation.open", json!({}));
    let (mut socket, events) = (server.socket(&server.token).unwrap(), server.events(&server.token, "c", &[]));
    let (mut idle, mut slow) = (server.connect(), server.connect());
    idle.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let head = format!("POST /rpc HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}", server.token);
    write!(slow, "{head}\r\nContent-Length: 100\r\n\r\n{{").unwrap();

    let script = "await new Promise((resolve) => setTimeout(resolve, 3000)); return 1";
    assert_eq!(server.ok("c", "run_script", json!({"title": "Test", "script": script}))["value"], 1);
    assert_says(until_closed(idle), "200 OK");
    assert_says(until_closed(slow), "408 Request Timeout");
    assert!(events.stream().any(|event| event["state"] == "done"));
    assert!(socket.ask("c", "conversation.events", json!({}))["result"].is_object());
}

#[test]
#[cfg(target_os = "linux")]
fn the_server_outlasts_having_no_descriptors_left() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    let server = Server::start("");
    assert_eq!(server.http("GET /healthz", "", &[], "").status, 200);
    let (pid, maximum) = (Some(Pid::from_child(&server.child)), getrlimit(Resource::Nofile).maximum);
    let open = || std::fs::read_dir(format!("/proc/{}/fd", server.child.id())).unwrap().count() as u64;
    let limit = open() + 10;
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(limit), maximum }).unwrap();
    let crowd: Vec<_> = (0..30).map(|_| server.connect()).collect();
    eventually("the descriptors to run out", || (open() >= limit).then_some(()));
    drop(crowd);
    assert_eq!(server.http("GET /healthz", "", &[], "").status, 200);
}
