//! `conversation.events`: its pages, and lists that are too long to hold.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scratch::assert_says;
use crate::server::{Server, request};

/// A server whose conversation `c` has these events, each padded with so many bytes, and has not been loaded yet.
fn with_events(config: &str, count: u64, padding: usize) -> (Server, Vec<Value>) {
    let first = Server::start(config);
    first.ok("c", "conversation.open", json!({}));
    first.ok("c", "conversation.taint", json!({"source": "a page"}));
    let mut event = first.ok("c", "conversation.events", json!({}))["events"][0].take();
    event["source"]["label"] = format!("é\u{2028}{}", "x".repeat(padding)).into();
    let numbered = |seq| {
        event["seq"] = json!(seq);
        event.clone()
    };
    let events: Vec<_> = (1..=count).map(numbered).collect();
    let server = first.restart(|scratch| {
        let mut db = rusqlite::Connection::open(scratch.data.join("journal.sqlite")).unwrap();
        let change = db.transaction().unwrap();
        for event in &events {
            let insert = "INSERT OR REPLACE INTO events (conversation, seq, at, body) VALUES ('c', ?, ?, ?)";
            let record = json!({"tainted": {"source": event["source"]}}).to_string();
            change.execute(insert, (event["seq"].as_i64(), event["at"].as_i64(), record)).unwrap();
        }
        change.commit().unwrap();
    });
    (server, events)
}

/// The response to one message over POST, the WebSocket and stdio.
fn everywhere(server: &Server, message: &Value) -> [Value; 3] {
    let posted = server.http("POST /rpc", &server.token, &[], &message.to_string()).text();
    let mut socket = server.socket(&server.token).unwrap();
    socket.send(message.clone());

    let mut command = server.scratch.command(&["serve", "--stdio"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "{message}").unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    child.wait().unwrap();
    assert!(!line.contains('\u{2028}'));
    [serde_json::from_str(&posted).unwrap(), socket.until(|_| true).unwrap(), serde_json::from_str(&line).unwrap()]
}

#[test]
fn a_limit_gives_a_page_and_says_whether_more_remain() {
    let (server, events) = with_events("", 600, 100);
    for (params, expected) in [
        (json!({"limit": 1}), json!({"events": events[..1], "more": true})),
        (json!({"limit": 599}), json!({"events": events[..599], "more": true})),
        (json!({"limit": 300, "after": 7}), json!({"events": events[7..307], "more": true})),
        (json!({"limit": 600}), json!({"events": events})),
        (json!({"limit": u64::MAX, "after": 598}), json!({"events": events[598..]})),
        (json!({"limit": 5, "after": 600}), json!({"events": []})),
        (json!({"after": u64::MAX}), json!({"events": []})),
        (json!({}), json!({"events": events})),
    ] {
        assert!(server.ok("c", "conversation.events", params.clone()) == expected, "{params}");
    }
    for limit in [json!(0), json!(-1), json!(1.5), json!("2")] {
        let error = &server.post(&server.token, "c", "conversation.events", json!({"limit": limit}))["error"];
        assert_eq!(error["code"], -32602);
        assert_says(&error["message"], "limit");
    }
}

#[test]
fn a_long_list_comes_whole_on_every_transport_alone_or_in_a_batch() {
    let (server, events) = with_events("", 600, 5000);
    let list = |params| request("c", "conversation.events", params);
    for response in everywhere(&server, &list(json!({}))) {
        assert!(response["result"] == json!({"events": events}));
    }
    for responses in everywhere(&server, &json!([list(json!({"after": 500})), 5, list(json!({"limit": 100}))])) {
        assert!(responses[0]["result"] == json!({"events": events[500..]}));
        assert_eq!(responses[1]["error"]["code"], -32600);
        assert!(responses[2]["result"] == json!({"events": events[..100], "more": true}));
    }
}

#[test]
fn a_damaged_event_is_an_error_and_never_a_shorter_list() {
    let (server, _) = with_events("", 600, 1000);
    let db = rusqlite::Connection::open(server.scratch.data.join("journal.sqlite")).unwrap();
    db.execute("UPDATE events SET body = CAST(x'ff' AS TEXT) WHERE seq = 590", []).unwrap();
    for response in everywhere(&server, &request("c", "conversation.events", json!({}))) {
        assert_eq!(response["error"]["code"], -32005);
    }
    assert_eq!(server.ok("c", "conversation.events", json!({"after": 590}))["events"][9]["seq"], 600);
}

#[test]
#[cfg(target_os = "linux")]
fn lists_of_over_a_hundred_megabytes_are_never_held_in_memory() {
    let (server, _) = with_events("", 2000, 2000);
    let peak_mb = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
    };
    let token = server.person("c");
    let (before, list) = (peak_mb(), request("c", "conversation.events", json!({})));
    assert!(server.http("POST /rpc", &token, &[], &json!(vec![&list; 32]).to_string()).text().len() > 128_000_000);
    let mut socket = server.socket(&token).unwrap();
    (0..32).for_each(|_| socket.send(list.clone()));
    for _ in 0..32 {
        assert!(std::iter::repeat_with(|| socket.0.read().unwrap()).find(|it| it.is_text()).unwrap().len() > 4_000_000);
    }
    assert!(peak_mb() - before < 50, "it grew from {before} MB to {} MB", peak_mb());
}

#[test]
fn a_reader_that_never_reads_is_cut_off_and_frees_its_token() {
    let (server, _) = with_events("[server]\nwrite_seconds = 1\nperson_requests = 8", 2000, 2000);
    let token = server.person("c");
    let batch = json!(vec![request("c", "conversation.events", json!({})); 8]).to_string();
    let unread = server.http("POST /rpc", &token, &[], &batch);
    crate::scratch::eventually("room", || (server.events(&token, "c", &[]).status == 200).then_some(()));
    assert!(!unread.bytes().ends_with(b"]}}]"));
}
