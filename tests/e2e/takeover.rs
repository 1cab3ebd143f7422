//! Three hosts through SIGKILL, SIGSTOP past the lease and a crash of the database, each with a send in flight.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Pending, Tool};
use crate::office::{STRANGER, kinds};
use crate::postgres::Server;
use crate::scratch::eventually;
use crate::several_hosts::config;

const MAILS: u64 = 9;
const SCRIPT: &str = r#"
const { from } = await tools.read_mail();
for (let n = 0; n < 9; n++) {
  await tools.mail({ to: n + from, n }).catch((error) => { if (error.name !== "Declined") throw error; });
}
return "done";"#;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    Database,
}

/// What the backend has seen, at whichever host.
#[derive(Default)]
struct World {
    sent: Vec<u64>,
    /// This mail stays in flight.
    held: Option<u64>,
    /// The mails that the person said to send again, with the question.
    again: HashSet<(u64, String)>,
}

fn connect(host: &Backend, world: &Arc<Mutex<World>>) -> (Chat, Pending) {
    let world = world.clone();
    let mail = Tool::new(json!({"name": "mail", "effect": "send", "destinations": "/to"}), move |call| {
        let n = call.input["n"].as_u64().unwrap();
        world.lock().sent.push(n);
        eventually("the fault", || (world.lock().held != Some(n)).then_some(Ok(Value::Null)))
    });
    let read =
        Tool::fixed(json!({"name": "read_mail", "effect": "read", "untrusted": true}), json!({"from": STRANGER}));
    let chat = host.open("c", json!({"mode": "auto", "durable": true, "plans": false}), [mail, read]);
    let run = chat.send("run_script", json!({"title": "Mail", "script": SCRIPT, "toolUseId": "t"}));
    (chat, run)
}

/// The person looks in at this host, and answers what is open. They send nothing again that got through.
fn answer(person: &Chat, world: &Mutex<World>) {
    let Ok(opened) = person.send("conversation.open", json!({})).reply() else { return };
    for question in opened["questions"].as_array().unwrap() {
        let (n, id) = (question["input"]["n"].as_u64().unwrap(), &question["permissionId"]);
        let is_uncertain = kinds(question).contains(&"uncertain");
        assert!(is_uncertain || kinds(question).contains(&"taint"), "{question}");
        let decision = if is_uncertain && world.lock().sent.contains(&n) { "deny" } else { "allow" };
        world.lock().again.extend((is_uncertain && decision == "allow").then(|| (n, id.to_string())));
        person.send("permission.respond", json!({"permissionId": id, "decision": decision})).reply().ok();
    }
}

fn signal(host: &Backend, signal: Signal) {
    kill_process(Pid::from_raw(host.pid() as i32).unwrap(), signal).unwrap();
}

fn survive(database: &Server, seed: u64) {
    let (mut random, config) = (fastrand::Rng::with_seed(seed), config(&database.database(), 3));
    let (mut hosts, world) = ([(); 3].map(|()| Backend::with_config(&config)), Arc::new(Mutex::new(World::default())));
    let mut faults = [Fault::Kill, Fault::Freeze, Fault::Database];
    random.shuffle(&mut faults);
    let held = [0, 3, 6].map(|first| first + random.u64(0..3));
    world.lock().held = Some(held[0]);
    let mut at = 0;
    let (mut chat, mut run) = connect(&hosts[at], &world);
    let (mut earlier_requests, mut watchers) = (Vec::new(), Vec::new());

    for (index, fault) in faults.into_iter().enumerate() {
        eventually("a send in flight", || {
            answer(&hosts[(at + random.usize(1..3)) % 3].chat("c"), &world);
            world.lock().sent.contains(&held[index]).then_some(())
        });
        let (next, release) = ((at + random.usize(1..3)) % 3, || world.lock().held = held.get(index + 1).copied());
        watchers.push(chat.clone());
        match fault {
            Fault::Database => {
                database.stop();
                release();
                database.resume("");
                continue;
            }
            Fault::Kill => hosts[at] = Backend::with_config(&config),
            Fault::Freeze => signal(&hosts[at], Signal::STOP),
        }
        release();
        let earlier;
        (chat, earlier) = connect(&hosts[next], &world);
        let earlier = std::mem::replace(&mut run, earlier);
        if let Fault::Freeze = fault {
            // It wakes with a tool's answer to record, and the script's next send to make.
            signal(&hosts[at], Signal::CONT);
            earlier_requests.push((hosts[at].pid(), earlier));
        }
        at = next;
    }
    let result = eventually("the run's end", || {
        answer(&hosts[(at + random.usize(1..3)) % 3].chat("c"), &world);
        run.within(Duration::ZERO)
    });
    let result = result.unwrap();
    assert_eq!(result["value"], "done", "seed {seed}: {}", result["text"]);
    for (_, request) in earlier_requests.into_iter().filter(|(pid, _)| hosts.iter().any(|host| host.pid() == *pid)) {
        assert_eq!(request.wait(), result, "seed {seed}");
    }

    let (world, journal) = (world.lock(), chat.journal());
    for n in 0..MAILS {
        let allowed = 1 + world.again.iter().filter(|(again, _)| *again == n).count();
        let times = world.sent.iter().filter(|sent| **sent == n).count();
        assert!((1..=allowed).contains(&times), "seed {seed}, {faults:?}: {:?}", world.sent);
    }
    let asked = |event: &&Value| event["type"] == "permission.requested" && !kinds(event).contains(&"uncertain");
    assert_eq!(journal.iter().filter(asked).count() as u64, MAILS, "seed {seed}: each send is asked about once");
    assert!((1..).zip(&journal).all(|(seq, event)| event["seq"] == seq), "seed {seed} has a gap");
    // No host has published an event that the journal lacks, or skipped one.
    for heard in watchers.into_iter().chain(hosts.iter().map(|host| host.chat("c"))).map(|chat| chat.events("")) {
        let first = heard.first().map_or(0, |event| event["seq"].as_u64().unwrap() as usize - 1);
        assert_eq!(heard, journal[first..first + heard.len()], "seed {seed}");
    }
}

#[test]
fn nothing_is_repeated_unasked_or_lost() {
    let database = Server::start();
    (0..3).for_each(|seed| survive(&database, seed));
}
