//! A durable run whose host is killed again and again, at seeded points.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::office::kinds;
use crate::scratch::{PATIENCE, Scratch};

const JS: &str = r#"
const tag = crypto.randomUUID() + Date.now();
const unlessDone = (call) => call.catch((error) => { if (error.name !== "Declined") throw error; });
let sum = 0;
for (let round = 0; round < 3; round++) {
  for (const found of await Promise.all([0, 1, 2].map((n) => tools.look({ n: round * 3 + n })))) sum += found.n;
  const id = `${tag} ${round}`;
  await Promise.all([tools.mail({ id: id + "a" }), tools.book({ id }), tools.mail({ id: id + "b" })].map(unlessDone));
  await tools.Edit({ file_path: "log.txt", old_string: ".", new_string: `${round}.` });
  await new Promise((resolve) => setTimeout(resolve, 10));
  await unlessDone(tools.pay({ id, amount: 5 }));
}
return { sum, tag };"#;

const PYTHON: &str = r#"
import time, uuid
tag = f"{uuid.uuid4()}{time.time()}"
def unless_done(tool, **given):
    try:
        tool(**given)
    except Declined:
        pass
total = 0
for round in range(3):
    total += sum(tools.look(n=round * 3 + n)["n"] for n in range(3))
    id = f"{tag} {round}"
    unless_done(tools.mail, id=id + "a")
    tools.book(id=id)
    unless_done(tools.mail, id=id + "b")
    tools.Edit(file_path="log.txt", old_string=".", new_string=f"{round}.")
    time.sleep(0.01)
    unless_done(tools.pay, id=id, amount=5)
return {"sum": total, "tag": tag}"#;

/// Runs a script to its end under hosts that each live for a few events. Gives the number of kills.
fn survive(seed: u64, language: &str, script: &str) -> u32 {
    let mut random = fastrand::Rng::with_seed(seed);
    let scratch = Arc::new(Scratch::new(""));
    scratch.write("log.txt", ".");
    // Every mail and payment that reached the backend, and the ids of the calls for each booking.
    let (mut done, booked) = (Vec::<Value>::new(), Arc::new(Mutex::new(HashMap::<String, Vec<String>>::new())));
    for kills in 0..200 {
        let (host, bookings) = (Backend::on(scratch.clone(), &[]), booked.clone());
        let tools = [
            Tool::echo(json!({"name": "look", "effect": "read"})),
            Tool::echo(json!({"name": "mail", "effect": "send"})),
            Tool::echo(json!({"name": "pay", "effect": "pay", "amount": "/amount"})),
            Tool::new(json!({"name": "book", "effect": "write", "idempotent": true}), move |call| {
                bookings.lock().entry(call.input["id"].to_string()).or_default().push(call.id.clone());
                Ok(Value::Null)
            }),
        ];
        let chat = host.open("c", json!({"mode": "auto", "durable": true, "workspace": scratch.workspace}), tools);
        let mut open = chat.ok("conversation.open", json!({}))["questions"].as_array().unwrap().clone();
        let request = json!({"title": "Job", "script": script, "language": language, "toolUseId": "job"});
        let (run, lifetime, began) = (chat.send("run_script", request), random.usize(1..16), Instant::now());
        let mut heard = 0;
        let result = loop {
            open.extend(chat.questions().into_iter().skip(heard).inspect(|_| heard += 1));
            for question in open.drain(..) {
                // The person checks whether a call that was cut off got through.
                let is_done = kinds(&question).contains(&"uncertain") && done.contains(&question["input"]);
                let decision = if is_done { "deny" } else { "allow" };
                chat.send(
                    "permission.respond",
                    json!({"permissionId": question["permissionId"], "decision": decision}),
                );
            }
            let result = run.within(Duration::from_micros(random.u64(50..500)));
            if result.is_some() || chat.events("").len() >= lifetime {
                break result.map(Result::unwrap);
            }
            assert!(began.elapsed() < PATIENCE, "seed {seed} is stuck after {:#?}", chat.journal().last());
        };
        let journal = result.as_ref().map(|_| chat.journal());
        host.kill();
        done.extend(["mail", "pay"].iter().flat_map(|tool| chat.invoked(tool)));
        let (Some(result), Some(journal)) = (result, journal) else { continue };

        assert_eq!(result["value"]["sum"], 36, "seed {seed}: {}", result["text"]);
        let tag = result["value"]["tag"].as_str().unwrap();
        let mut ids: Vec<_> = done.iter().map(|input| input["id"].as_str().unwrap().replace(tag, "")).collect();
        ids.sort();
        assert_eq!(ids, [" 0", " 0a", " 0b", " 1", " 1a", " 1b", " 2", " 2a", " 2b"], "seed {seed}");
        let booked = booked.lock();
        assert!(booked.len() == 3 && booked.values().all(|ids| ids.iter().all(|id| *id == ids[0])), "{booked:?}");
        assert_eq!(scratch.read("log.txt").unwrap(), "012.", "seed {seed}");
        assert!((1..).zip(&journal).all(|(seq, event)| event["seq"] == seq), "seed {seed} has a gap");
        assert_eq!(result["run"]["calls"], 24, "seed {seed}");
        return kills;
    }
    panic!("seed {seed} gets nowhere");
}

#[test]
fn a_javascript_run_ends_right_and_repeats_nothing() {
    let mut kills = 0;
    for seed in (0..).take_while(|seed| *seed < 50) {
        kills += survive(seed, "js", JS);
        if kills >= 60 {
            return;
        }
    }
    panic!("there were only {kills} kills");
}

#[test]
fn a_python_run_ends_right_and_repeats_nothing() {
    assert!((0..2).map(|seed| survive(seed, "py", PYTHON)).sum::<u32>() > 0);
}
