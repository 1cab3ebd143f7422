//! The order of calls, and what is left when a run is over.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::backend::{Backend, Tool};
use crate::office::office;
use crate::scratch::eventually;

#[test]
fn three_hundred_calls_are_judged_in_order_eight_at_a_time() {
    let host = Backend::start();
    let open = Arc::new(AtomicBool::new(false));
    let released = open.clone();
    let slow = Tool::new(json!({"name": "slow", "effect": "read"}), move |call| {
        eventually("release", || released.load(SeqCst).then(|| Ok(call.input["n"].clone())))
    });
    let chat = host.open("c", json!({}), [slow]);
    let run = chat.start("return Promise.all(Array.from({ length: 300 }, (_, i) => tools.slow({ n: i + 1 })));");
    eventually("eight calls at once", || (chat.invoked("slow").len() >= 8).then_some(()));
    open.store(true, SeqCst);

    let in_order: Vec<Value> = (1..=300).map(Value::from).collect();
    assert_eq!(run.wait()["value"], json!(in_order));
    let (mut started, mut running, mut most) = (Vec::new(), 0, 0);
    for call in chat.events("script.call") {
        if call["status"] == "running" {
            started.push(call["step"].clone());
            running += 1;
        } else {
            running -= 1;
        }
        most = most.max(running);
    }
    assert_eq!((started, most, running), (in_order, 8, 0));
}

#[test]
fn a_question_holds_back_the_calls_behind_it() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({"plans": false}));
    let run = chat.start("const input = { count: 1 }; tools.save(input); input.count = 2; tools.look();");
    let question = chat.question(0);
    office(&host, "other", json!({})).value("await tools.look();");
    assert!(chat.invoked("look").is_empty());

    chat.answer(&question, "allow");
    assert_eq!(run.wait()["ok"], true);
    assert_eq!(chat.invoked("save"), [json!({"count": 1})], "the input that was judged is the one that runs");
    assert_eq!(chat.invoked("look").len(), 1);
}

#[test]
fn nothing_starts_after_the_last_event() {
    let host = Backend::start();
    let flood = "const first = tools.look();
        for (let n = 0; n < 200; n++) tools.label({ n }); setInterval(() => tools.look(), 1);";
    for (id, mode, ending) in [
        ("returns", "auto", "return 1;"),
        ("throws", "auto", "await tools.look(); for (let n = 200; n < 300; n++) tools.label({ n }); throw 1;"),
        ("throws-while-asking", "default", "await first; throw 1;"),
    ] {
        let chat = office(&host, id, json!({"mode": mode, "plans": false}));
        let result = chat.run(&format!("{flood}\n{ending}"));
        let at_the_end = (chat.journal(), chat.invoked("label"), chat.invoked("look"));
        office(&host, "other", json!({})).value("await new Promise(r => setTimeout(r, 100));");

        assert_eq!((chat.journal(), chat.invoked("label"), chat.invoked("look")), at_the_end, "{id}");
        let last = at_the_end.0.last().unwrap();
        assert_eq!((&last["type"], &last["state"]), (&json!("script.run"), &result["run"]["state"]), "{id}");
        assert_eq!(chat.questions().len(), chat.events("permission.resolved").len(), "{id}");
    }
}

#[test]
fn one_run_sees_nothing_of_the_run_before() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let look = "return [globalThis.left, ({}).left, Math.left, Symbol.for('left') in globalThis].map(Boolean);";
    let leave = "globalThis.left = Object.prototype.left = Math.left = globalThis[Symbol.for('left')] = 1;";
    assert_eq!(chat.value(&format!("{leave} {look}")), json!([true, true, true, true]));
    assert_eq!(chat.value(look), json!([false, false, false, false]));
    assert_ne!(chat.value("return Math.random();"), chat.value("return Math.random();"));
}

#[test]
fn pushed_events_are_the_journal_numbered_without_gaps() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    let script = "for (let n = 1; n <= 20; n++) { await tools.look(); progress(n, 20, 'rows'); } note('Done');";
    let results = [(); 3].map(|()| chat.start(script)).map(|run| run.wait());

    let journal = chat.journal();
    assert_eq!(chat.events(""), journal);
    assert!(journal.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    for run in results.iter().map(|result| &result["run"]) {
        assert_eq!(run["tally"], json!([{"tool": "look", "calls": 20}]));
        assert_eq!(run["progress"], json!({"done": 20.0, "total": 20.0, "label": "rows"}));
        assert_eq!(run["note"], "Done");
    }
}

#[test]
fn the_same_tool_use_id_joins_instead_of_repeating() {
    let host = Backend::start();
    let chat = office(&host, "c", json!({}));
    for (index, (method, params)) in [
        ("run_script", json!({"title": "Once", "script": "return tools.save({ count: 1 });", "toolUseId": "a"})),
        ("call_tool", json!({"tool": "save", "input": {"count": 2}, "toolUseId": "b"})),
    ]
    .into_iter()
    .enumerate()
    {
        let first = chat.send(method, params.clone());
        let question = chat.question(index);
        let during = chat.send(method, params.clone());
        chat.answer(&question, "allow");
        let result = first.wait();
        assert_eq!(result["value"], json!({"count": index + 1}));
        assert_eq!(during.wait(), result);
        assert_eq!(chat.ok(method, params), result);
        assert_eq!(chat.invoked("save").len(), index + 1);
    }
}

#[test]
fn changes_that_are_made_at_once_reach_their_backend_in_order() {
    let host = Backend::start();
    let tool = Tool::echo(json!({"name": "save", "effect": "write", "reversible": true}));
    let chat = host.open("c", json!({"mode": "bypassPermissions"}), [tool]);
    chat.value("await Promise.all(Array.from({ length: 400 }, (_, n) => tools.save({ n })))");
    assert_eq!(chat.invoked("save"), (0..400).map(|n| json!({"n": n})).collect::<Vec<_>>());
}
