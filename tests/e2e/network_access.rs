//! Who gets into the network server, and how far.

use std::io::Write;

use serde_json::json;
use sluicegate_protocol::Method;

use crate::scratch::{Scratch, assert_says};
use crate::server::{Server, request};

fn person(server: &Server, conversation: &str, seconds: u64) -> String {
    server.ok(conversation, "token.create", json!({"seconds": seconds}))["token"].as_str().unwrap().to_owned()
}

#[test]
fn nothing_with_data_is_served_without_the_token() {
    let server = Server::start("");
    server.ok("c", "conversation.open", json!({}));
    let in_query = format!("GET /conversations/c/events?token={0}&access_token={0}", server.token);
    for token in ["", "wrong", &server.token[1..]] {
        for line in ["POST /rpc", "GET /rpc", "GET /metrics", "GET /conversations/c/events", &in_query] {
            assert_eq!(server.http(line, token, &[], "").status, 401, "{line}");
        }
    }
    assert!(server.socket("wrong").is_none());
    assert_eq!(server.http("GET /healthz", "", &[], "").text(), "ok\n");
    let console = server.http("GET /", "", &[], "");
    assert_says(&console.headers, "content-security-policy: default-src 'none'");
    assert!(!console.text().contains(&server.token));
}

#[test]
fn an_empty_token_is_refused_at_start() {
    let scratch = Scratch::new("");
    let output = scratch.command(&["serve", "--listen", "0"]).env("SLUICEGATE_TOKEN", " ").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn a_person_token_is_refused_on_every_other_conversation_and_method() {
    let server = Server::start("");
    for id in ["own", "other"] {
        server.ok(id, "conversation.open", json!({}));
    }
    let token = person(&server, "own", 3600);
    let mut socket = server.socket(&token).unwrap();
    for name in Method::ALL.iter().map(|method| method.name()).filter(|name| *name != "ping") {
        for id in ["own", "other", "missing"] {
            let allowed = id == "own"
                && [
                    "conversation.events",
                    "conversation.reveal",
                    "permission.list",
                    "permission.plan",
                    "permission.respond",
                    "grant.list",
                    "grant.withdraw",
                    "run.stop",
                    "run.undo",
                ]
                .contains(&name);
            let claim = json!({"caller": "backend"});
            for response in [server.post(&token, id, name, claim.clone()), socket.ask(id, name, claim)] {
                // Where it is let in, it gets as far as being told that there is no such field.
                assert_eq!(response["error"]["code"], if allowed { -32602 } else { -32003 }, "{name} on {id}");
            }
        }
    }
    assert_eq!(socket.ask("", "ping", json!({}))["result"], json!({}));
    assert_eq!(["own", "other", "missing"].map(|id| server.events(&token, id, &[]).status), [200, 403, 403]);
    assert_eq!(server.http("GET /metrics", &token, &[], "").status, 403);

    // Being refused on a conversation must not subscribe the socket to it.
    for id in ["other", "own"] {
        server.ok(id, "conversation.taint", json!({"source": "a page"}));
    }
    assert_eq!(socket.until(|message| message["method"] == "event").unwrap()["params"]["conversationId"], "own");
}

#[test]
fn a_person_answers_stops_and_undoes() {
    let server = Server::start("[server]\nworkspace_roots = ['workspace']");
    server.ok("c", "conversation.open", json!({"workspace": "."}));
    let token = person(&server, "c", 3600);
    let script = "await tools.Write({ file_path: 'a', content: '' }); await new Promise((go) => setTimeout(go, 1e5));";
    let mut backend = server.socket(&server.token).unwrap();
    backend.send(request("c", "run_script", json!({"title": "Test", "script": script})));

    let mut events = server.events(&token, "c", &[]).stream();
    let question = events.find(|event| event["type"] == "permission.requested").unwrap();
    server.post(
        &token,
        "c",
        "permission.respond",
        json!({"permissionId": question["permissionId"], "decision": "allow"}),
    );
    let run = json!({"runId": events.find(|event| event["type"] == "files.changed").unwrap()["runId"]});
    server.post(&token, "c", "run.stop", run.clone());
    assert_eq!(backend.until(|message| message["id"] == "run_script").unwrap()["result"]["run"]["stop"], "you");

    server.ok("other", "conversation.open", json!({"workspace": "."}));
    let stranger = person(&server, "other", 3600);
    assert_eq!(server.post(&stranger, "other", "run.undo", run.clone())["error"]["code"], -32001);
    assert!(server.scratch.read("a").is_some());
    server.post(&token, "c", "run.undo", run);
    assert_eq!(server.scratch.read("a"), None);
}

#[test]
fn a_token_that_expires_ends_its_streams() {
    let server = Server::start("");
    server.ok("c", "conversation.open", json!({}));
    let token = person(&server, "c", 2);
    let socket = server.socket(&token);
    server.events(&token, "c", &[]).text();
    if let Some(mut socket) = socket {
        assert!(socket.0.read().unwrap().is_close());
    }
    assert_eq!(server.events(&token, "c", &[]).status, 401);
    assert_eq!(server.post(&server.token, "c", "token.create", json!({"seconds": 86_401}))["error"]["code"], -32602);
}

#[test]
fn a_persons_token_outlasts_a_restart_and_is_stored_only_as_a_hash() {
    let server = Server::start("");
    for id in ["own", "other"] {
        server.ok(id, "conversation.open", json!({}));
    }
    let token = person(&server, "own", 3600);
    let server = server.restart(|scratch| {
        let files =
            std::fs::read_dir(&scratch.data).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
        assert!(stored.contains("other") && !stored.contains(&token));
    });
    assert_eq!(server.post(&token, "own", "grant.list", json!({}))["result"], json!({"grants": []}));
    assert_eq!(server.post(&token, "other", "grant.list", json!({}))["error"]["code"], -32003);
    assert_eq!(server.post(&token, "own", "token.create", json!({}))["error"]["code"], -32003);
}

#[test]
fn only_the_health_check_is_answered_whatever_the_host() {
    let server = Server::start("");
    for (head, status) in [
        ("GET /healthz HTTP/1.0", "200"),
        ("HEAD /healthz HTTP/1.0", "200"),
        ("OPTIONS /healthz HTTP/1.0", "200"),
        ("GET /healthz HTTP/1.0\r\nHost: balancer.test", "200"),
        ("GET / HTTP/1.0", "403"),
        ("GET /healthz/../metrics HTTP/1.0", "403"),
    ] {
        let mut stream = server.connect();
        write!(stream, "{head}\r\n\r\n").unwrap();
        assert_eq!(&std::io::read_to_string(stream).unwrap()[9..12], status, "{head}");
    }
}

#[test]
fn other_hosts_and_origins_are_refused_unless_configured() {
    let server = Server::start("[server]\nallowed_origins = ['https://Chat.test/']\nallowed_hosts = ['gate.test']");
    let own = format!("Origin: http://{}", server.address);
    for (headers, status) in [
        (&[own.as_str()][..], 200),
        (&["Host: localhost:1"], 200),
        (&["Host: GATE.test", "Origin: https://gate.test"], 200),
        (&["Origin: https://chat.test"], 200),
        (&["Host: evil.test", "Origin: http://evil.test"], 403),
        (&["Host: 127.0.0.1.evil.test"], 403),
        (&["Origin: http://chat.test"], 403),
        (&["Origin: https://chat.test.evil.test"], 403),
        (&["Origin: http://127.0.0.1:1"], 403),
        (&["Origin: null"], 403),
    ] {
        assert_eq!(server.http("GET /metrics", &server.token, headers, "").status, status, "{headers:?}");
    }
    let preflight = server.http("OPTIONS /rpc", "", &["Origin: https://chat.test"], "");
    assert_eq!(preflight.status, 204);
    assert_says(preflight.headers, "access-control-allow-origin: https://chat.test");
}

#[test]
fn a_workspace_must_lie_under_a_root() {
    let server = Server::start("[server]\nworkspace_roots = ['workspace']");
    let Scratch { workspace, home, .. } = &*server.scratch;
    server.scratch.write("inner/file", "");
    std::os::unix::fs::symlink(home, workspace.join("link")).unwrap();
    std::fs::create_dir(workspace.with_extension("2")).unwrap();
    let code = |server: &Server, path| {
        server.post(&server.token, "c", "conversation.open", json!({"workspace": path}))["error"]["code"].as_i64()
    };
    assert_eq!(code(&server, workspace.join("inner")), None);
    for outside in [home.clone(), workspace.join("link"), "../home".into(), workspace.with_extension("2")] {
        assert_eq!(code(&server, outside), Some(-32003));
    }
    assert_eq!(code(&Server::start(""), workspace.clone()), Some(-32003));
}

#[test]
fn a_persons_socket_reads_nothing_once_its_conversation_is_deleted() {
    let server = Server::start("");
    server.ok("c", "conversation.open", json!({}));
    let mut tab = server.socket(&person(&server, "c", 3600)).unwrap();
    assert!(tab.ask("c", "conversation.events", json!({}))["result"].is_object());
    server.ok("c", "conversation.delete", json!({}));
    server.ok("c", "conversation.open", json!({}));
    crate::scratch::assert_says(&tab.ask("c", "conversation.events", json!({}))["error"], "This token has ended");
}
