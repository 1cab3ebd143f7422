//! A fault that passes, at each step of a job's life. The job finishes once, and what is reported is what was done.

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::backend::{Backend, Chat};
use crate::journal::database;
use crate::office::{kinds, office};
use crate::postgres::Server as Database;
use crate::scratch::{PATIENCE, eventually};
use crate::several_hosts::config;

const SCRIPT: &str = r#"
const { n } = await tools.look({ n: 3 });
for (let id = 0; id < n; id++) {
  await tools.save({ count: id }).catch((error) => { if (error.name !== "Declined") throw error; });
  await new Promise((resolve) => setTimeout(resolve, 100));
}
return n;"#;

/// When the fault begins.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Request,
    Read,
    Question,
    Yes,
    YesOnceParked,
    StopOnceParked,
    /// So many changes have reached the backend.
    Change(usize),
    StopMidway,
}

const STEPS: [Step; 9] = {
    use Step::*;
    [Request, Read, Question, Yes, YesOnceParked, StopOnceParked, Change(1), Change(3), StopMidway]
};

/// Drives one job, with `fault` switched on at `step` and off a seeded time later.
fn live_through(host: &Backend, step: Step, seed: u64, fault: &dyn Fn(bool)) {
    let id = format!("c{seed}");
    let chat = office(host, &id, json!({}));
    let lasts = Duration::from_millis(fastrand::Rng::with_seed(seed).u64(200..1500));
    let request = json!({"title": "Job", "script": SCRIPT, "toolUseId": "job"});
    let mut until = None;
    let mut begin_at = |now: bool| {
        if now && until.is_none() {
            fault(true);
            until = Some(Instant::now() + lasts);
        }
        until
    };
    begin_at(step == Step::Request);
    let mut run = chat.send("run_script", request.clone());
    let (mut answered, mut stop, mut is_over) = (0, None, false);
    let began = Instant::now();
    let result = loop {
        assert!(began.elapsed() < PATIENCE, "{step:?} is stuck after {:#?}", chat.events("").last());
        let saved = chat.invoked("save").len();
        let question = chat.questions().into_iter().nth(answered);
        let waits_to_park = matches!(step, Step::YesOnceParked | Step::StopOnceParked) && answered == 0;
        if question.is_some() && waits_to_park {
            eventually("its worker to end", || host.workers().is_empty().then_some(()));
        }
        let until = begin_at(match step {
            Step::Request => true,
            Step::Read => !chat.invoked("look").is_empty(),
            Step::Question | Step::Yes | Step::YesOnceParked | Step::StopOnceParked => question.is_some(),
            Step::Change(count) => saved >= count,
            Step::StopMidway => saved >= 1,
        });
        if until.is_some_and(|until| until <= Instant::now()) && !std::mem::replace(&mut is_over, true) {
            fault(false);
        }
        if matches!(step, Step::StopOnceParked | Step::StopMidway) && until.is_some() {
            stop.get_or_insert_with(|| chat.send("run.stop", json!({"toolUseId": "job"})));
        } else if let Some(question) = question.filter(|_| step != Step::Question || is_over) {
            answered += 1;
            answer(&chat, question);
        }
        match run.within(Duration::from_millis(5)) {
            Some(Ok(result)) => break result,
            // It was refused, so it is sent again, as the clients do.
            Some(Err(_)) => run = chat.send("run_script", request.clone()),
            None => {}
        }
    };
    if !is_over {
        fault(false);
    }

    let saved: Vec<_> = chat.invoked("save").iter().map(|input| input["count"].as_u64().unwrap()).collect();
    let told = format!("{step:?}: {}", result["text"]);
    assert!(saved.iter().copied().eq(0..saved.len() as u64), "{saved:?} at {told}");
    match result["run"]["state"].as_str().unwrap() {
        "done" => assert_eq!(saved.len(), 3, "{told}"),
        "stopped" => assert!(stop.is_some() && saved.len() < 3, "{told}"),
        _ => assert!(step == Step::Request && saved.is_empty(), "{told}"),
    }
    let journal = chat.journal();
    assert!((1..).zip(&journal).all(|(seq, event)| event["seq"] == seq), "{told}");
    assert_eq!(journal.last().unwrap()["state"], result["run"]["state"], "{told}");
    assert_eq!(chat.ok("conversation.open", json!({}))["runs"], json!([]), "{told}");
    let listed = chat.ok("activity.list", json!({}))["items"].clone();
    let outcomes = |outcome: &str| listed.as_array().unwrap().iter().filter(|item| item["outcome"] == outcome).count();
    assert!(outcomes("done") <= saved.len() && saved.len() <= outcomes("done") + outcomes("uncertain"), "{told}");
    assert_eq!(outcomes("running"), 0, "{told}");
}

/// The person checks whether a call that was cut off got through.
fn answer(chat: &Chat, question: Value) {
    let decision = match question["plan"].is_object() {
        _ if kinds(&question).contains(&"uncertain") && chat.invoked("save").contains(&question["input"]) => "deny",
        true => "allow-plan",
        false => "allow",
    };
    chat.send("permission.respond", json!({"permissionId": question["permissionId"], "decision": decision}));
}

fn at_every_step(fault: fn(&Backend, bool)) {
    thread::scope(|scope| {
        for (seed, step) in (0..).zip(STEPS) {
            scope.spawn(move || {
                let host = Backend::with_config("[runtime]\nwarm_workers = 0");
                live_through(&host, step, seed, &|is_on| fault(&host, is_on));
            });
        }
    });
}

#[test]
fn a_failing_write() {
    at_every_step(|host, is_on| {
        let db = database(&host.scratch);
        for (name, what) in [("a", "INSERT ON events"), ("b", "INSERT ON facts"), ("c", "UPDATE ON jobs")] {
            let on = format!("CREATE TRIGGER {name} BEFORE {what} BEGIN SELECT RAISE(ABORT, 'the disk is full'); END");
            db.execute_batch(&if is_on { on } else { format!("DROP TRIGGER {name}") }).unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_cannot_start() {
    at_every_step(|host, is_on| {
        let maximum = getrlimit(Resource::Nofile).maximum;
        let limit = Rlimit { current: if is_on { Some(1) } else { maximum }, maximum };
        prlimit(Pid::from_raw(host.pid() as i32), Resource::Nofile, limit).unwrap();
    });
}

#[test]
fn an_absent_database() {
    let server = Database::start();
    let host = Backend::with_config(&config(&server.database(), 30));
    for (seed, step) in (0..).zip(STEPS) {
        live_through(&host, step, seed, &|is_on| if is_on { server.stop() } else { server.resume("") });
    }
}
