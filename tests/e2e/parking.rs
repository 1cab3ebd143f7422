//! A run that waits gives up its worker, and nobody can tell.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::backend::{Backend, Chat, Pending, Tool};
use crate::office::office;
use crate::scratch::{Scratch, eventually};

const NO_SPARES: &str = "[runtime]\nwarm_workers = 0";

/// Starts a script, and waits until it is parked at its question.
fn park(host: &Backend, chat: &Chat, language: &str, script: &str) -> (Pending, Value) {
    let asked = chat.questions().len();
    let run = chat.send("run_script", json!({"title": "Test", "script": script, "language": language}));
    let question = chat.question(asked);
    eventually("its worker to end", || host.workers().is_empty().then_some(()));
    (run, question)
}

#[test]
fn a_parked_script_wakes_with_all_that_it_had() {
    let js = "const order = [], wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms, ms));
        await Promise.all([1, 2, 3, 4].map((n) => tools.look({ n }).then(() => order.push(n))));
        const winner = await Promise.race([wait(1), tools.look({ n: 5 }), wait(30)]);
        const had = { order, winner, now: Date.now(), chance: [Math.random(), crypto.randomUUID()] };
        console.log('once'); await tools.save(had); return had;";
    let python = "import random, time, uuid\ntime.sleep(0.01)
had = {'order': list({'a', 'b', 'c', 'd'}), 'now': time.time(), 'chance': [random.random(), str(uuid.uuid4())]}
print('once')\ntools.save(had)\nreturn had";
    let host = Backend::with_config(NO_SPARES);
    let chat = office(&host, "c", json!({}));
    for (language, script) in [("js", js), ("py", python)] {
        let (run, question) = park(&host, &chat, language, script);
        chat.answer(&question, "allow");
        let result = run.wait();
        assert_eq!(result["value"], question["input"], "{}", result["text"]);
        assert_eq!(result["text"].as_str().unwrap().matches("once").count(), 1);
    }
    assert_eq!((chat.invoked("look").len(), chat.invoked("save").len()), (5, 2));
}

#[test]
fn a_parked_run_takes_no_place_in_the_queue_and_can_be_stopped() {
    let host = Backend::with_config(&format!("{NO_SPARES}\n[limits]\nconversation_runs = 1"));
    let chat = office(&host, "c", json!({}));
    let (run, question) = park(&host, &chat, "js", "await tools.save()");
    assert_eq!(chat.value("return 1"), 1);
    chat.ok("run.stop", json!({"runId": question["script"]["runId"]}));
    assert_eq!(run.wait()["run"]["stop"], "you");
    assert_eq!(chat.events("permission.resolved")[0]["stopped"], true);
}

#[test]
fn a_worker_that_lies_in_a_replay_makes_no_call_with_the_yes() {
    let host = Backend::on(Arc::new(Scratch::impostor(NO_SPARES)), &[]);
    let tools = || [Tool::echo(json!({"name": "echo", "effect": "write"}))];
    let lies = ["another input", "another tool", "a skipped step", "an early result", "nothing"];
    let jobs = lies.map(|lie| json!({"title": "Lie", "script": format!("in a replay: {lie}"), "toolUseId": lie}));
    let questions = jobs.each_ref().map(|job| {
        let chat = host.open(job["toolUseId"].as_str().unwrap(), json!({"durable": true}), tools());
        let _run = chat.send("run_script", job.clone());
        chat.question(0)
    });
    let host = host.restart();
    for (job, question) in jobs.into_iter().zip(questions) {
        let chat = host.open(job["toolUseId"].as_str().unwrap(), json!({}), tools());
        chat.answer(&question, "allow");
        let result = chat.ok("run_script", job);
        assert_eq!((&result["run"]["stop"], chat.invoked("echo")), (&json!("crash"), vec![]), "{result}");
    }
}

#[test]
fn a_run_with_an_interval_keeps_nobody_waiting_at_its_question() {
    let host = Backend::with_config(&format!("{NO_SPARES}\n[limits]\nruns = 1"));
    let chat = office(&host, "c", json!({"durable": true}));
    let _run = chat.start("let ticks = 0; setInterval(() => note(`tick ${++ticks}`), 300); await tools.save()");
    chat.question(0);
    assert_eq!(office(&host, "other", json!({})).value("return 1"), 1);
}
