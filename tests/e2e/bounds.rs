//! The bounds that a script case can't show alone.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::office::office;
use crate::scratch::{assert_says, eventually};

#[test]
fn an_operator_changes_the_bounds() {
    let host = Backend::with_config("[limits]\ncalls = 3\nlog_lines = 2\nscript_chars = 100\ninput_bytes = 50");
    let chat = office(&host, "c", json!({}));
    assert_eq!(chat.run("for (;;) await tools.look();")["run"]["stop"], "calls");
    assert_eq!(chat.invoked("look").len(), 3);
    chat.value("for (let n = 0; n < 3; n++) await tools.look();");
    assert_says(&chat.run("for (let n = 0; n < 9; n++) console.log(n);")["text"], "7 more lines");
    assert_eq!(chat.value("return tools.look({ text: 'x'.repeat(50) }).catch(e => e.code);"), "invalid_input");

    let long = chat.run(&format!("await tools.label(); // {}", "x".repeat(100)));
    assert_eq!((&long["ok"], &long["run"]["calls"]), (&json!(false), &json!(0)));
    assert_says(&long["text"], "100");
}

#[test]
fn a_run_cannot_ask_for_more_than_the_most() {
    let host = Backend::with_config("[limits]\ncalls = 3\nmax_calls = 5");
    let chat = office(&host, "c", json!({}));
    let result =
        chat.ok("run_script", json!({"title": "Greedy", "script": "for (;;) await tools.look();", "calls": 99}));
    assert_eq!(result["ok"], false);
    assert_says(&result["text"], "from 1 to 5");
    assert!(chat.invoked("look").is_empty());
}

#[test]
fn a_tools_time_is_work_time() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::silent(json!({"name": "slow", "effect": "read"}))]);
    let result = chat.ok("run_script", json!({"title": "Slow", "script": "await tools.slow();", "seconds": 1}));
    assert_eq!(result["run"]["stop"], "time");
}

#[test]
fn computing_while_a_question_waits_is_work_time() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"plans": false}));
    let script = "tools.save(); for (;;);";
    let result = chat.ok("run_script", json!({"title": "Spin", "script": script, "seconds": 2}));
    assert_eq!(result["run"]["stop"], "time");
    assert_eq!((chat.questions().len(), chat.events("permission.resolved").len()), (1, 1));
}

#[test]
fn no_clock_runs_while_a_question_waits() {
    let host = Backend::with_config("[limits]\nwall_seconds = 2");
    let chat = office(&host, "c", json!({"durable": false}));
    let run = chat.start("await tools.save();");
    let question = chat.question(0);
    assert!(run.within(std::time::Duration::from_secs(3)).is_none());
    chat.answer(&question, "allow");
    assert_eq!(run.wait()["ok"], true);
}

#[test]
fn a_full_queue_makes_the_script_wait_and_loses_nothing() {
    let host = Backend::with_config("[limits]\nqueued_bytes = 30000");
    let chat = office(&host, "c", json!({}));
    let script = "const calls = Array.from({ length: 80 }, () => tools.look({ text: 'x'.repeat(20_000) }));
        return (await Promise.all(calls)).reduce((sum, answer) => sum + answer.text.length, 0);";
    assert_eq!(chat.value(script), 80 * 20_000);
}

#[test]
fn events_are_shortened_and_the_call_is_not() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    assert_eq!(chat.value("return (await tools.look({ text: 'é\"'.repeat(5000) })).text.length;"), 10_000);
    let call = chat.event("script.call", |call| call["status"] == "success");
    let [input, output] = ["input", "output"].map(|field| call[field].as_str().unwrap());
    assert!(input.chars().count() <= 2000 && output.chars().count() <= 800, "{call}");
    assert!(serde_json::from_str::<Value>(input).is_ok(), "{input}");
}

#[test]
fn the_models_text_keeps_within_its_bound() {
    let host = Backend::start();
    let script = "for (let n = 0; n < 300; n++) console.log('é'.repeat(500)); return 'ü'.repeat(50_000);";
    let result = office(&host, "c", json!({})).run(script);
    let text = result["text"].as_str().unwrap();
    assert!(text.chars().count() <= 20_000 && text.contains('é') && text.contains('ü'), "{text}");
}

#[test]
fn a_killed_worker_is_a_failed_run_and_the_next_one_works() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let run = chat.start("console.log('so far'); await tools.save();");
    chat.question(0);
    let workers = host.workers();
    assert!(!workers.is_empty());
    for worker in &workers {
        kill_process(Pid::from_raw(*worker as i32).unwrap(), Signal::KILL).unwrap();
    }

    let result = run.wait();
    assert_eq!((&result["run"]["state"], &result["run"]["stop"]), (&json!("failed"), &json!("crash")));
    assert_says(&result["text"], "so far");
    let ended =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z"));
    eventually("the idle workers to end", || workers.iter().all(ended).then_some(()));
    assert_eq!(chat.value("return 7;"), 7);
}

#[test]
fn past_its_queue_the_host_says_it_is_busy() {
    let host = Backend::with_config("[limits]\nconversation_runs = 1\nconversation_queued_runs = 0");
    let chat = office(&host, "c", json!({}));
    let first = chat.start("await tools.save();");
    let question = chat.question(0);
    assert_eq!(chat.start("return 1;").reply().unwrap_err()["code"], -32002);
    assert_eq!(office(&host, "other", json!({})).value("return 1;"), 1);

    chat.answer(&question, "allow");
    first.wait();
    assert_eq!(chat.value("return 1;"), 1);
}

#[test]
fn the_call_limit_counts_every_call_that_was_queued() {
    let host = Backend::start();
    let chat = host.open("c", json!({}), [Tool::echo(json!({"name": "echo", "effect": "read"}))]);
    let script = "await Promise.all(Array.from({length: 101}, (_, n) => tools.echo({n})))";
    let result = chat.ok("run_script", json!({"title": "T", "script": script, "calls": 1}));
    assert!(result["text"].as_str().unwrap().contains("Cancelled before starting: 100 queued calls."), "{result}");
}
