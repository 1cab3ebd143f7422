//! Webhooks, to a receiver that is down, slow or failing. The example backend's test verifies their signatures.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::backend::Backend;
use crate::billing::{RULES, billing, plain_loop, to};
use crate::postgres::SHARED;
use crate::scratch::{Scratch, assert_says, eventually};
use crate::several_hosts::config;

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    /// It closes the connection unread.
    Down,
    /// It never answers.
    Slow,
    Failing,
    Well,
}

struct Receiver {
    url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    mood: Mood,
    attempts: usize,
    /// By `webhook-id`.
    received: BTreeMap<String, Value>,
}

impl Receiver {
    fn start(mood: Mood) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { mood, attempts: 0, received: BTreeMap::new() }));
        let shared = state.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let mut state = shared.lock();
                state.attempts += 1;
                let request = (state.mood != Mood::Down).then(|| crate::collector::read(&stream));
                let Some((head, body)) = request.flatten() else { continue };
                if state.mood == Mood::Slow {
                    unanswered.push(stream);
                    continue;
                }
                if state.mood == Mood::Well {
                    let id = head.lines().find_map(|line| line.strip_prefix("webhook-id: ")).unwrap();
                    state.received.insert(id.into(), serde_json::from_slice(&body).unwrap());
                }
                let status = if state.mood == Mood::Well { 204 } else { 500 };
                write!(stream, "HTTP/1.1 {status} Status\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").ok();
            }
        });
        Self { url, state }
    }

    fn host(&self, more: &str) -> Backend {
        let config = format!("{more}\n{RULES}\n[[webhooks]]\nurl = '{}'\nsecret_env = 'HOOK'", self.url);
        Backend::on(Arc::new(Scratch::new(&config).with_variables(&[("HOOK", SECRET)])), &[])
    }

    fn tried(&self) {
        eventually("an attempt", || (self.state.lock().attempts > 0).then_some(()));
    }

    /// Gets well, and waits for this many.
    fn receive(&self, count: usize) -> Vec<Value> {
        self.state.lock().mood = Mood::Well;
        eventually("the webhooks", || {
            Some(self.state.lock().received.values().cloned().collect()).filter(|all: &Vec<_>| all.len() >= count)
        })
    }
}

#[test]
fn a_webhook_outlasts_a_bad_receiver_and_a_kill_and_holds_no_input() {
    std::thread::scope(|scope| {
        for (mood, is_killed) in [(Mood::Down, true), (Mood::Failing, false), (Mood::Slow, false), (Mood::Slow, true)] {
            scope.spawn(move || {
                let receiver = Receiver::start(mood);
                let mut host = receiver.host("");
                let chat = billing(&host, json!({"userId": "u", "tenant": "t"}));
                chat.value("return 'a run that is not detached has none'");
                chat.ok("run_script", json!({"title": "Test", "script": plain_loop(), "detachAfter": 0}));
                let question = chat.question(0);
                receiver.tried();
                if is_killed {
                    host.kill();
                    host = host.restart();
                }
                let chat = billing(&host, json!({}));
                chat.ok("permission.respond", to(&question, json!({"decision": "allow-plan", "roles": ["manager"]})));
                let [ended, closed, opened] = &receiver.receive(3)[..] else { panic!("there are three") };
                let (run, id) = (&question["script"]["runId"], &question["permissionId"]);
                let mut data = json!({
                    "conversationId": "c", "userId": "u", "tenant": "t", "permissionId": id, "runId": run,
                    "callId": question["callId"], "role": "manager", "summary": "4 calls of refund, 4 calls of mail",
                });
                assert_eq!((&opened["type"], &opened["data"]), (&json!("question.opened"), &data));
                data["decision"] = "allow-plan".into();
                assert_eq!((&closed["type"], &closed["data"]), (&json!("question.closed"), &data));
                let data = json!({"conversationId": "c", "userId": "u", "tenant": "t", "runId": run, "ok": true});
                assert_eq!((&ended["type"], &ended["data"]), (&json!("job.ended"), &data));
            });
        }
    });
}

#[test]
fn with_two_hosts_none_is_lost_when_one_is_killed_with_them_in_hand() {
    let (receiver, journal) = (Receiver::start(Mood::Slow), config(&SHARED.database(), 5));
    let first = receiver.host(&journal);
    let chat = billing(&first, json!({}));
    for amount in 1..=20 {
        chat.ok("call_tool", json!({"tool": "refund", "input": {"orderId": "a", "amount": amount}, "detachAfter": 0}));
    }
    receiver.tried();
    let second = receiver.host(&journal);
    let questions = crate::billing::waiting(&second.chat("c"));
    first.kill();
    let told: Vec<_> = receiver.receive(20).iter().map(|webhook| webhook["data"]["permissionId"].clone()).collect();
    assert!(questions.len() == 20 && questions.iter().all(|question| told.contains(&question["permissionId"])));
}

#[test]
fn a_webhook_with_no_usable_secret_or_url_stops_start_up() {
    for (url, secret, words) in [
        ("http://127.0.0.1:9/", "", "HOOK is not set"),
        ("http://127.0.0.1:9/", "short", "24 or more bytes"),
        ("hooks.example/in", SECRET, "line 2: webhooks.url: expected an http or https URL"),
    ] {
        let scratch = Scratch::new(&format!("[[webhooks]]\nurl = '{url}'\nsecret_env = 'HOOK'"));
        assert_says(scratch.with_variables(&[("HOOK", secret)]).cli(&["serve", "--stdio"], "").stderr, words);
    }
}
